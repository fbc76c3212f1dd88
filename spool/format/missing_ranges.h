/* Ranges of numbers, of events or of the chain's links, that the spool knows it no longer has.
 * Whatever is missing outside them is damage that nobody has recorded yet, or tampering. */
#pragma once

#include "spool/format/block.h"

struct hole {
	uint64_t first;
	uint64_t end;
	bool is_lost; /* to damage; else it was deleted by the rules */
	/* In the chain: the hashes of the block before the hole and of the last block in it.
	 * Zeroes if unknown. */
	struct hash before;
	struct hash after;
};

/* In order, and without overlaps. */
typedef ARRAY(struct hole) hole_list;

/* The new hole replaces what it overlaps, and joins neighbours of its kind. */
void holes_add(hole_list *holes, struct hole hole);

/* The hole that a number is in, or NULL. */
const struct hole *holes_find(const hole_list *holes, uint64_t number);

/* The first number at or after this one that is in no hole. */
uint64_t holes_skip(const hole_list *holes, uint64_t number);

/* Whether all from first to just before end was deleted by the rules. */
bool holes_have_deleted(const hole_list *holes, uint64_t first, uint64_t end);

/* Adds to `parts` those parts of `range` that are not in `known`. */
void holes_subtract(hole_list *parts, struct hole range, const hole_list *known);
