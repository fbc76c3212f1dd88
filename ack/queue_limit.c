#include "ack/queue_limit.h"

#include "core/base/clock.h"

enum { SMALLEST_QUEUE = 2048, TARGET_MS = 1250 };

void queue_limit_reset(struct queue_limit *limit)
{
	*limit = (struct queue_limit){.weight = SMALLEST_QUEUE, .quickest_ms = NEVER};
}

void queue_limit_sent(struct queue_limit *limit, uint64_t added, uint64_t queued, uint64_t now_ms)
{
	if (limit->measured) {
		limit->added += added;
	} else {
		limit->measured = queued;
		limit->began_ms = now_ms;
		limit->added = 0;
	}
}

void queue_limit_drained(struct queue_limit *limit, uint64_t queued, uint64_t now_ms)
{
	if (limit->measured == 0 || queued > limit->added)
		return;
	uint64_t took_ms = MAX(now_ms - limit->began_ms, 1);

	/* A destination that is slow to answer anything would gain nothing from small batches. */
	if (limit->weight == SMALLEST_QUEUE || took_ms < limit->quickest_ms)
		limit->quickest_ms = took_ms;
	uint64_t target_ms = MAX(TARGET_MS, 2 * limit->quickest_ms);
	uint64_t fits = limit->measured * target_ms / took_ms;

	if (took_ms > target_ms)
		limit->weight = MAX(MIN(limit->weight, fits), SMALLEST_QUEUE);
	else
		limit->weight = MAX(limit->weight, MIN(fits, 2 * limit->measured));
	limit->measured = 0;
}
