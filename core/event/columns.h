/* Events as bytes, for the spool and the relay protocol alike: four columns, so that like bytes lie
 * together for zstd. docs/spool-format.md draws them.
 *
 * A column starts afresh with its first event, so columns are joined without decoding them. */
#pragma once

#include "core/base/time_range.h"
#include "core/event/event.h"
#include "core/event/frames.h"

#define COLUMNS_TARGET (256 * KIB)

/* What encoder and decoder both expect of the next event. */
struct predictor {
	uint64_t time;
	uint64_t message_end; /* the previous event's offset and length, or EVENT_NO_OFFSET */
	uint64_t separator;   /* what lay between the last two messages in their file */
	uint64_t source_end;  /* of the latest run that has a source */
};

/* Events on their way into a block. A zeroed one is empty and ready. */
struct columns {
	struct buf bytes[COLUMN_COUNT];
	struct buf origin; /* the latest one, encoded */
	struct buf next_origin;
	struct predictor predictor;
	int64_t arrival_ns;		 /* of the latest run */
	const struct original *original; /* if the events are just those of one */
	struct str borrowed; /* messages that lay side by side, and follow those of the column */
	bool omits_outputs;  /* set by the owner: every event is written as owed to none */
	uint32_t count;
	struct time_range times;
	struct time_range arrivals;
	uint64_t owed[EVENT_MAX_OUTPUTS];
};

size_t columns_size(const struct columns *columns);

/* Adds events up to COLUMNS_TARGET, and returns how many it took: some, if it was empty.
 * Events that are all of an original are kept apart from any others. The columns then borrow it,
 * and must be written next. */
size_t columns_add(struct columns *columns, const struct event *events, size_t count,
		   int64_t arrival_ns);

/* Empties the columns into `plain`. Empty `frames` get those that still hold. */
void columns_write(struct columns *columns, struct buf *plain, struct frames *frames);
void columns_free(struct columns *columns);

/* What the bytes do not say about their events. */
struct columns_context {
	uint32_t count;
	uint64_t first_seq;
	struct origin origin;	     /* each origin starts as a copy of it */
	const struct frames *frames; /* NULL, or those of `plain`; the events then borrow them */
	size_t head_size;	     /* of what comes before the columns in `plain` */
	size_t most_members;	     /* of all objects and arrays together */
	bool is_foreign; /* from a peer: repeated keys go, and a number that is none becomes text */
	int64_t *arrivals_ns; /* if not NULL, it is given `count` times */
};

/* Fills an empty batch, whose events borrow from `plain`. False if the bytes are malformed. */
bool columns_read(struct batch *batch, struct str plain, const struct columns_context *context);
