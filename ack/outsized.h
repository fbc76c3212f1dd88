/* An event of megabytes can take six times its size as JSON, once for each output that is sending
 * it. So the outputs of a loop take turns with such events. A turn lapses after a few seconds, and
 * then all who wait go at once, lest each destination that is slow or hangs add to their delay. */
#pragma once

#include "ack/window.h"

enum { OUTSIZED_POLL_MS = 20 };

/* One for each output. A zeroed one is ready. */
struct outsized_sender {
	bool is_waiting;
	uint64_t lapses_seen; /* when it began to wait */
};

static inline bool is_outsized(const struct send_batch *batch)
{
	return batch->count == 1 && batch->weight > 2 * MIB;
}

/* After false, ask again in OUTSIZED_POLL_MS. */
bool outsized_begin_turn(struct outsized_sender *sender, uint64_t now_ms);
void outsized_end_turn(const struct outsized_sender *sender, uint64_t now_ms);
