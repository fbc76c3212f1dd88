/* How much may be on its way to a host, so that a higher class never waits long behind it.
 * The link's speed is not known, so the limit starts small and follows how long what was on its way
 * took to arrive. That includes what sits in socket buffers, and the pace of an uplink. */
#pragma once

#include <stdint.h>

/* Amounts are weights, which are roughly bytes. */
struct queue_limit {
	uint64_t weight;
	uint64_t quickest_ms; /* what even a small amount takes: the round trip and the reply */

	/* One measurement runs at a time. */
	uint64_t measured; /* what was on its way when it began, or 0 */
	uint64_t began_ms;
	uint64_t added; /* sent since then */
};

/* Also for after a failure, when the link may be another. */
void queue_limit_reset(struct queue_limit *limit);

/* Call after sending: `added` more has gone, and `queued` is now on its way in all. */
void queue_limit_sent(struct queue_limit *limit, uint64_t added, uint64_t queued, uint64_t now_ms);

/* Call when some may have arrived. */
void queue_limit_drained(struct queue_limit *limit, uint64_t queued, uint64_t now_ms);
