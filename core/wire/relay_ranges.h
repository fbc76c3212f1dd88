/* Which of a sender's sequence numbers a receiver has. A number names an event only together with
 * its writer, since a restored or cloned spool uses numbers again. */
#pragma once

#include "core/base/array.h"
#include "core/base/bytes.h"
#include "core/event/event.h"

enum { RELAY_MOST_RANGES = 256 };

/* An import may bring more, so a receiver also keeps its ranges in parts. Each is named by the
 * output, this character, which no name has, and a number. */
#define RELAY_PART_SEPARATOR '\n'

struct relay_range {
	uint64_t first;
	uint64_t end;
	uint8_t writer[WRITER_ID_SIZE];
	bool has_holes; /* some of its numbers were not for the output that sent the others */

	/* These go with `end`. Copies of a running machine share a writer, and only the first tells
	 * whose events a range holds. */
	uint32_t fingerprint; /* of the last event; 0 if it is not known */
	uint32_t connection;  /* these two are not sent or saved: the receiver's that added it, */
	uint64_t added_at;    /* and when, by the clock of its table */
};

/* Never 0. A time from before the clock was set may be corrected later, so it is left out. */
uint32_t relay_fingerprint(const struct event *event);

enum likeness { LIKENESS_UNKNOWN, LIKENESS_SAME, LIKENESS_OTHER };

/* Unknown for a fingerprint of 0, and for one that may be of this event with its time corrected. */
enum likeness relay_compare(uint32_t fingerprint, const struct event *event);

/* The one that was added to most recently comes last. A zeroed list is empty and ready. */
struct relay_ranges {
	struct relay_range *items;
	size_t count;
	size_t capacity;
};

/* Whether a range holds `seq`. Lowers *until to a number below which the answer stays the same. */
bool relay_ranges_hold(const struct relay_ranges *ranges, const uint8_t *writer, uint64_t seq,
		       bool allows_holes, uint64_t *until);

/* Joins it with the ranges that it touches. Past RELAY_MOST_RANGES the least recent is forgotten,
 * which can cause a repeat but no loss. True if any but the last range changed. */
bool relay_ranges_add(struct relay_ranges *ranges, struct relay_range added);

void relay_add_range(struct buf *out, const struct relay_range *range);
struct relay_range relay_take_range(struct byte_reader *in);
