/* Which segments the holds keep: those that have an event that one covers. Where the times in the
 * catalog leave that open, the segment is read, once, and is kept until then. So is one that cannot
 * be read. */
#pragma once

#include "spool/format/class.h"

/* A zeroed one is ready. */
struct hold_search {
	uint64_t changes;		 /* of the holds */
	uint64_t round;			 /* that the rest is for */
	uint64_t next_link[MAX_CLASSES]; /* the segments before it are decided */
	bool has_more;			 /* holds_search is due again at once */
};

bool holds_keep(const struct spool *spool, const struct spool_class *cls,
		const struct segment *segment);

/* Reads for a few milliseconds at most, and only what is past its period. Only between commits. */
void holds_search(struct spool *spool);

/* The segment is new among older ones, or has other times. */
void holds_note_change(struct hold_search *search, const struct segment *segment);
