/* The contents of a block of events. The body is columns; the clear part says how many of the
 * events each output is owed. */
#pragma once

#include "spool/format/block.h"
#include "spool/spool.h"

/* The outputs that a block's events are owed to. Item i is bit i of an event's `outputs`. */
struct block_outputs {
	size_t count;
	struct str names[EVENT_MAX_OUTPUTS];
	uint64_t events[EVENT_MAX_OUTPUTS];
};

/* Empties the columns into a new block, whose writer and first_seq are left to the caller. */
struct block *columns_take(struct columns *columns, char *const *outputs, size_t output_count);

/* Borrows from `clear`. */
bool block_outputs_parse(struct block_outputs *owed, struct str clear);

/* Whether `next` continues `block`, with the same writer and the same outputs. */
bool columns_can_join(const struct block *block, const struct block *next);

/* Replaces `joined` with blocks that can be joined. */
void columns_join(struct block *joined, struct block *const *blocks, size_t count);

/* Fills an empty page, whose events borrow from `plain`, the name and any frames. False if the
 * bytes are malformed. */
bool columns_decode(const struct block_header *header, const char *class_name, struct str plain,
		    const struct frames *frames, struct spool_page *page);

/* Removes the events that `keep` does not want. */
typedef bool (*event_filter_fn)(void *context, const struct event *event, int64_t arrival_ns);
void page_filter(struct spool_page *page, event_filter_fn keep, void *context);

/* Sets `skipped` and `is_unrouted` in a whole block's page, for the output with this bit or none.
 */
void page_note_routing(struct spool_page *page, uint64_t output_bit);
