/* Limits how much work is under way, and queues the rest in order, so that a burst of clients
 * waits in the kernel rather than in memory. If the queue does not move for patience_ms, those
 * that were admitted may have stalled: they stop counting, and the whole queue is admitted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <uv.h>

/* Start with a zeroed one. */
struct waiter {
	TAILQ_ENTRY(waiter) in_list;
	struct waiters *list;
	uint64_t size;
};

TAILQ_HEAD(waiters, waiter);

typedef void (*admit_fn)(struct waiter *waiter);

struct admission {
	uint64_t limit;
	uint64_t patience_ms;
	uint64_t used;
	admit_fn admit;
	struct waiters inside;
	struct waiters waiting;
	uv_timer_t *timer;
};

void admission_open(struct admission *admission, uv_loop_t *loop, uint64_t limit,
		    uint64_t patience_ms, admit_fn admit);

/* Everyone must have left. */
void admission_close(struct admission *admission);

/* After a no, `admit` follows. */
bool admission_ask(struct admission *admission, struct waiter *waiter, uint64_t size);

/* For one that was admitted or is queued; it does nothing for any other. */
void admission_leave(struct admission *admission, struct waiter *waiter);
