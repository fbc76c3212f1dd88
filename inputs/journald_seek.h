/* Where in a journal to read, and which of its entries. */
#pragma once

#include "core/base/buf.h"
#include "core/config/setting.h"
#include "inputs/journald_library.h"

enum journald_seek { JOURNALD_HEAD, JOURNALD_TAIL, JOURNALD_SINCE };

struct journald_filter {
	struct text_list units;
	struct text_list identifiers;
	struct text_list transports;
	struct text_list facilities;
	struct text_list matches;
};

/* Where a journal is read from for the first time. */
struct journald_start {
	enum journald_seek seek;
	uint64_t since_ms;
	const char *cursor; /* unless NULL, it is read after this */
};

/* The last entry of a boot that was read; without a cursor, it stands before the first. */
struct journald_position {
	sd_id128_t boot;
	uint64_t monotonic_us;
	char *cursor; /* owned */
};

void journald_position_encode(struct buf *out, const struct journald_position *position);
bool journald_position_decode(struct journald_position *position, struct str bytes);
void journald_position_copy(struct journald_position *to, const struct journald_position *from);
void journald_position_clear(struct journald_position *position); /* frees the cursor */

bool journald_is_at(sd_journal *journal, const struct journald_position *position);

/* The rest return -errno for a failure. */

/* Moves the position to the current entry, which is of its boot. */
int journald_tell(sd_journal *journal, struct journald_position *position);

/* Goes to the boot's last entry before the start. 1 if there is one, else 0. */
int journald_seek_before(sd_journal *journal, sd_id128_t boot, const struct journald_start *start);

/* For a position whose entry was deleted. 1 if unread entries may have gone with it, else 0. */
int journald_mend_position(sd_journal *journal, struct journald_position *position);

/* Selects the entries that pass the filter and, unless that is NULL, are of the boot. The next one
 * is that of the cursor if it is among them; without a cursor, the first. */
int journald_select(sd_journal *journal, const struct journald_filter *filter,
		    const sd_id128_t *boot, const char *cursor);
