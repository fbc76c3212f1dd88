/* The JSON body of Loki's push API, and what its refusals mean. */
#pragma once

#include "core/base/buf.h"

#define LOKI_EMPTY_PUSH "{\"streams\":[]}"

struct loki_entry {
	int64_t time_ns;
	struct str line;
	struct str id; /* sent as structured metadata, unless empty */
};

/* A push of one stream, whose labels are a JSON object that is not empty. */
void loki_push_begin(struct buf *out, struct str labels);
void loki_push_add(struct buf *out, const struct loki_entry *entry);
void loki_push_finish(struct buf *out);

/* Loki before 3.7 keeps one of the entries that share a time and a line. This keeps entries with
 * different numbers apart, in digits that their source left unused: it adds less than a millisecond
 * to a time in whole milliseconds, and less than a microsecond to any other. */
int64_t loki_distinct_time(int64_t time_ns, uint64_t number);

bool loki_is_label_name(const char *name);

/* Whether the body of a 429 is about the stream, rather than the whole tenant. */
bool loki_limits_stream(struct str reply);

/* Whether the body of a 400 blames entries, for their age or size, rather than the request. */
bool loki_blames_entries(struct str reply);

/* From such a body, for a push of `count` entries: a time before which all of them were refused.
 * INT64_MIN if it gives none. */
int64_t loki_refused_before(struct str reply, size_t count);
