/* The contents of a block of events. The body is four columns, so that like bytes lie together for
 * zstd; the clear part says how many of the events each output is owed.
 *
 * A column starts afresh with its first event, so blocks are joined column by column, without
 * decoding them. */
#pragma once

#include "spool/format/block.h"
#include "spool/spool.h"

enum column { COLUMN_RUNS, COLUMN_NUMBERS, COLUMN_FIELDS, COLUMN_MESSAGES, COLUMN_COUNT };

/* The outputs that a block's events are owed to. Item i is bit i of an event's `outputs`. */
struct block_outputs {
	size_t count;
	struct str names[EVENT_MAX_OUTPUTS];
	uint64_t events[EVENT_MAX_OUTPUTS];
};

/* What encoder and decoder both expect of the next event. */
struct predictor {
	uint64_t time;
	uint64_t message_end; /* the previous event's offset and length, or EVENT_NO_OFFSET */
	uint64_t separator;   /* what lay between the last two messages in their file */
};

/* Events on their way into a block. A zeroed one is empty and ready. */
struct columns {
	struct buf bytes[COLUMN_COUNT];
	struct buf origin; /* the latest one, encoded */
	struct buf next_origin;
	struct predictor predictor;
	int64_t arrival_ns; /* of the latest run */
	uint32_t count;
	struct time_range times;
	struct time_range arrivals;
	uint64_t owed[EVENT_MAX_OUTPUTS];
};

size_t columns_size(const struct columns *columns);

/* Adds events until the block is full, and returns how many it took: some, if it was empty. */
size_t columns_add(struct columns *columns, const struct event *events, size_t count,
		   int64_t arrival_ns);

/* Empties the columns into a new block, whose writer and first_seq are left to the caller. */
struct block *columns_take(struct columns *columns, char *const *outputs, size_t output_count);
void columns_free(struct columns *columns);

/* Borrows from `clear`. */
bool block_outputs_parse(struct block_outputs *owed, struct str clear);

/* Whether `next` continues `block`, with the same writer and the same outputs. */
bool columns_can_join(const struct block *block, const struct block *next);

/* Replaces `joined` with blocks that can be joined. */
void columns_join(struct block *joined, struct block *const *blocks, size_t count);

/* Fills an empty page, whose events borrow from `plain`. False if the bytes are malformed. */
bool columns_decode(const struct block_header *header, struct str plain, struct spool_page *page);

/* Removes the events that `keep` does not want. */
typedef bool (*event_filter_fn)(void *context, const struct event *event, int64_t arrival_ns);
void page_filter(struct spool_page *page, event_filter_fn keep, void *context);
