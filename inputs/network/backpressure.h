/* The intake's room, for inputs whose senders cannot be asked to send again. */
#pragma once

#include "inputs/input.h"

/* Start with a zeroed one. */
struct backpressure {
	bool is_applied;
	uint64_t applied_since_ms;
};

/* intake_has_room, remembering since when the answer is no. */
static inline bool backpressure_has_room(struct backpressure *backpressure, struct intake *intake)
{
	if (!backpressure->is_applied)
		backpressure->applied_since_ms = uv_now(intake->loop);
	backpressure->is_applied = !intake_has_room(intake);
	return !backpressure->is_applied;
}

/* How many bytes to take in at a stop, without asking for room. Backpressure of under a second
 * is a commit under way. After longer the spool is full, and more would fail its last commit. */
static inline size_t backpressure_allowance_at_stop(const struct backpressure *backpressure,
						    const struct intake *intake)
{
	enum { MOMENT_MS = 1000 };

	if (backpressure->is_applied &&
	    uv_now(intake->loop) - backpressure->applied_since_ms > MOMENT_MS)
		return 0;
	return MIN(8 * MIB, intake->max_event_size);
}
