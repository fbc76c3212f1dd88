#include "ack/outsized.h"

enum { LONGEST_TURN_MS = 3000, KEPT_MS = 2 * OUTSIZED_POLL_MS };

/* Its senders are only compared, since they may be gone. */
static _Thread_local struct turn {
	const struct outsized_sender *owner;
	uint64_t until_ms;
	bool has_begun;			    /* or it is only kept for its owner */
	const struct outsized_sender *next; /* the first that was refused during it, or NULL */
} turn;

static _Thread_local uint64_t lapses;

bool outsized_begin_turn(struct outsized_sender *sender, uint64_t now_ms)
{
	if (turn.owner && now_ms >= turn.until_ms) {
		lapses += turn.has_begun;
		turn = (struct turn){0};
	}
	if (!sender->is_waiting)
		sender->lapses_seen = lapses;

	bool is_taken = turn.owner && turn.owner != sender;
	sender->is_waiting = is_taken && sender->lapses_seen == lapses;
	if (sender->is_waiting && !turn.next)
		turn.next = sender;
	if (!is_taken && !turn.has_begun)
		turn = (struct turn){sender, now_ms + LONGEST_TURN_MS, true, turn.next};
	return !sender->is_waiting;
}

/* One that has waited gets the time to ask again, or a busy output would always be there first. */
void outsized_end_turn(const struct outsized_sender *sender, uint64_t now_ms)
{
	if (sender == turn.owner)
		turn = (struct turn){.owner = turn.next, .until_ms = now_ms + KEPT_MS};
}
