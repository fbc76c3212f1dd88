/* What the readers of a syslog header share. */
#pragma once

#include "core/base/zone.h"
#include "core/event/value.h"

/* Parts that are absent are empty. */
struct syslog_header {
	int64_t time_ns; /* now, until a time has been read */
	bool has_time;
	bool has_ambiguous_time; /* which is still in the text */
	struct str version;
	struct str host;
	struct str app;
	struct str process_id;
	struct str message_id;
	struct str sequence;
	struct value structured;
	size_t structured_count;
};

enum syslog_time {
	SYSLOG_TIME_NONE,
	SYSLOG_TIME_AMBIGUOUS, /* in an unknown zone, or with day and month in either order */
	SYSLOG_TIME_TAKEN,
};

/* Takes a time in any of the spellings that devices use, and the colon or space after it.
 * *time_ns must be now. Neither it nor the text changes unless the time is taken. */
enum syslog_time syslog_take_time(struct str *text, const struct zone *zone, int64_t *time_ns);

/* Takes ten digits of seconds since 1970, and a fraction with or without a point. */
bool syslog_take_epoch(struct str *text, int64_t *time_ns);

/* Takes printable ASCII up to one of `enders`. */
struct str syslog_take_name(struct str *text, const char *enders);

/* Takes what it understands of a header that is not RFC 5424, after any priority. */
void syslog_take_rfc3164(struct str *text, const struct zone *zone, bool has_priority,
			 struct syslog_header *header);

/* Meraki's "1 1700000000.123456789 host ", which only starts like RFC 5424. */
bool syslog_take_meraki(struct str *text, struct syslog_header *header);
