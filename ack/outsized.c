#include "ack/outsized.h"

enum { LONGEST_TURN_MS = 3000 };

static _Thread_local struct turn {
	const void *output;
	uint64_t until_ms;
	const void *next; /* the first that was refused during this turn, or NULL */
} turn;

bool outsized_begin_turn(const void *output, uint64_t now_ms)
{
	if (output != turn.output && now_ms < turn.until_ms) {
		turn.next = turn.next ? turn.next : output;
		return false;
	}
	turn = (struct turn){output, now_ms + LONGEST_TURN_MS,
			     turn.next == output ? NULL : turn.next};
	return true;
}

/* One that has waited gets the time to ask again, or a busy output would always be there first. */
void outsized_end_turn(const void *output, uint64_t now_ms)
{
	if (output == turn.output)
		turn = (struct turn){turn.next, turn.next ? now_ms + 2 * OUTSIZED_POLL_MS : 0,
				     NULL};
}
