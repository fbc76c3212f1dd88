/* Ranges of numbers, of events or of the chain's links, that the spool knows it no longer has.
 * Whatever is missing outside them is damage that nobody has recorded yet, or tampering. */
#pragma once

#include "spool/format/block.h"

struct missing_range {
	uint64_t first;
	uint64_t end;
	bool is_lost; /* to damage; else it was deleted by the rules */
	/* In the chain: the hashes of the block before the range and of the last block in it.
	 * Zeroes if unknown. */
	struct hash before;
	struct hash after;
	/* Of deleted events: when they happened and arrived, and the least time for which one was
	 * kept. Format 1 knew none of it. */
	bool has_times;
	struct time_range times;
	struct time_range arrivals;
	uint64_t kept_ms;
};

/* In order, and without overlaps. */
typedef ARRAY(struct missing_range) range_list;

/* The new range replaces what it overlaps, and joins neighbours of its kind. */
void ranges_add(range_list *ranges, struct missing_range range);

/* The range that a number is in, or NULL. */
const struct missing_range *ranges_find(const range_list *ranges, uint64_t number);

/* The first number at or after this one that is in no range. */
uint64_t ranges_skip(const range_list *ranges, uint64_t number);

/* Whether all from first to just before end was deleted by the rules. */
bool ranges_were_deleted(const range_list *ranges, uint64_t first, uint64_t end);

/* Adds to `parts` those parts of `range` that are not in `known`. */
void ranges_subtract(range_list *parts, struct missing_range range, const range_list *known);
