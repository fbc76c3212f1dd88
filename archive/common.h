/* What exports and buckets have in common. */
#pragma once

#include "core/base/time_range.h"
#include "core/query/selection.h"
#include "spool/format/keys.h"

enum { ARCHIVE_FORMAT = 2 };

/* The JSON lives in the arena, and is NULL if the text is none. Call this before other checks: a
 * newer format, -EPROTONOSUPPORT, may be signed in another way, and must not read as tampering. */
int archive_parse_manifest(cJSON **json, struct arena *arena, struct str text, struct err *err);

/* The keys that a user trusts. With none, an archive is held only against the key that it names. */
struct signers {
	const struct public_key *keys;
	size_t count;
};

/* `signer` is NULL for what is not signed. */
int signers_check(struct signers signers, const struct public_key *signer, struct err *err);

/* To the nanosecond; null for the beginning or the end of all time. */
void archive_report_time(cJSON *json, const char *name, int64_t time_ns);

/* "earliest" and "latest". Where they are null or left out they read as all time. */
void archive_report_times(cJSON *json, struct time_range times);
struct time_range archive_get_times(const cJSON *json);

/* False if no event of these times can be selected. The matcher may be NULL. */
bool archive_may_match(const struct matcher *matcher, struct time_range times);

/* For a selected class of which an archive has no trace: -ENOENT, unless every spool has it. */
int archive_check_absent_class(const char *class_name, struct err *err);

bool is_bucket_url(const char *place);
