/* The boots in a journal, and how far each is read. libsystemd merges files by wall time, so one
 * position would pass over a boot whose clock is behind, or a machine whose file is late. */
#pragma once

#include "core/base/array.h"
#include "inputs/journald_seek.h"

struct journald_boot {
	struct journald_position read;	/* out of date while the boot is being read */
	struct journald_position first; /* of one without that: the earliest entry that was met */
	uint64_t met_us;		/* the monotonic time of the latest */
	struct journald_position last;	/* as of the latest survey */
	uint64_t last_wall_us;
	bool is_present;
	bool has_unread;
};

struct journald_boots {
	ARRAY(struct journald_boot) all;
	bool is_incomplete; /* the latest survey could not find them all */
	bool has_lost;	    /* it missed one that had unread entries */
};

void journald_boots_encode(struct buf *out, const struct journald_boots *boots);
bool journald_boots_decode(struct journald_boots *boots, struct str bytes);
void journald_boots_free(struct journald_boots *boots);

/* Notes the journal's current entry, which is passed over. In a damaged file, that may be all that
 * tells of its boot. */
void journald_boots_meet(struct journald_boots *boots, sd_journal *journal);

/* The cursor from which to read the position's boot, or NULL if none is known. */
const char *journald_boots_cursor(const struct journald_boots *boots,
				  const struct journald_position *position);

/* The next two return 0 or -errno, and leave the journal's matches and place undefined. */

/* Counts all that precedes the start as read. */
int journald_boots_begin(struct journald_boots *boots, sd_journal *journal,
			 const struct journald_start *start);

/* Finds new boots, and those that have grown. */
int journald_boots_survey(struct journald_boots *boots, sd_journal *journal);

/* For a position at the end of its boot: replaces it with that of the oldest boot that has unread
 * entries. False if there is none. */
bool journald_boots_next(struct journald_boots *boots, struct journald_position *position);
