/* An event of megabytes can take six times its size as JSON, once for each output that is sending
 * it. So the outputs of a loop take turns with such events. A turn lapses after a few seconds, lest
 * a destination that is slow or hangs hold up the others. */
#pragma once

#include "ack/window.h"

enum { OUTSIZED_POLL_MS = 20 };

static inline bool is_outsized(const struct send_batch *batch)
{
	return batch->count == 1 && batch->weight > 2 * MIB;
}

/* `output` only tells one from another. After false, ask again in OUTSIZED_POLL_MS. */
bool outsized_begin_turn(const void *output, uint64_t now_ms);
void outsized_end_turn(const void *output, uint64_t now_ms);
