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

/* The last entry that was read; without a cursor, it stands before the first. The cursor alone
 * is not enough. If its entry is gone, systemd falls back on sequence numbers and wall time,
 * and both can run backwards after a power cut: new entries would be skipped. */
struct journald_position {
	sd_id128_t boot;
	uint64_t monotonic_us;
	char *cursor; /* owned */
};

void journald_position_encode(struct buf *out, const struct journald_position *position);
bool journald_position_decode(struct journald_position *position, struct str bytes);
void journald_position_clear(struct journald_position *position); /* frees the cursor */

/* Why entries may never be read. */
struct journald_losses {
	bool is_gone;	     /* the position's entry was deleted */
	bool is_boot_hidden; /* the journal orders the running boot before the position */
};

/* The next three return 0 or -errno. */

/* Replaces `position` with that of the current entry. */
int journald_tell(sd_journal *journal, struct journald_position *position);

/* Moves a zeroed position to where a journal is read from for the first time. */
int journald_first_position(sd_journal *journal, enum journald_seek seek, uint64_t since_ms,
			    struct journald_position *position);

/* Sets the filter and goes to the position. The next entry may be the one at the position itself,
 * which journald_is_at tells. */
int journald_resume(sd_journal *journal, const struct journald_filter *filter,
		    struct journald_position *position, struct journald_losses *losses);

bool journald_is_at(sd_journal *journal, const struct journald_position *position);
