#include "core/net/admission.h"

#include "core/net/socket.h"

static void move(struct admission *admission, struct waiter *waiter, struct waiters *to)
{
	if (waiter->list == &admission->inside)
		admission->used -= waiter->size;
	if (waiter->list)
		TAILQ_REMOVE(waiter->list, waiter, in_list);
	waiter->list = to;
	if (to)
		TAILQ_INSERT_TAIL(to, waiter, in_list);
	if (to == &admission->inside)
		admission->used += waiter->size;
}

static bool fits(const struct admission *admission, const struct waiter *waiter)
{
	return admission->used == 0 || admission->used + waiter->size <= admission->limit;
}

static void on_stalled(uv_timer_t *timer)
{
	struct admission *admission = timer->data;
	struct waiter *waiter;

	if (TAILQ_EMPTY(&admission->waiting))
		return;
	while ((waiter = TAILQ_FIRST(&admission->inside)))
		move(admission, waiter, NULL);
	while ((waiter = TAILQ_FIRST(&admission->waiting))) {
		move(admission, waiter, NULL);
		admission->admit(waiter);
	}
}

/* The loop's clock stands still during a turn, which is long when many clients arrive at once. */
static void restart_timer(struct admission *admission)
{
	uv_update_time(admission->timer->loop);
	uv_timer_start(admission->timer, on_stalled, admission->patience_ms, 0);
}

void admission_open(struct admission *admission, uv_loop_t *loop, uint64_t limit,
		    uint64_t patience_ms, admit_fn admit)
{
	*admission = (struct admission){.limit = limit,
					.patience_ms = patience_ms,
					.admit = admit,
					.timer = timer_new(loop, admission)};
	TAILQ_INIT(&admission->inside);
	TAILQ_INIT(&admission->waiting);
}

void admission_close(struct admission *admission)
{
	handle_free(admission->timer);
}

bool admission_ask(struct admission *admission, struct waiter *waiter, uint64_t size)
{
	bool is_first = TAILQ_EMPTY(&admission->waiting);

	waiter->size = size;
	bool is_admitted = is_first && fits(admission, waiter);
	move(admission, waiter, is_admitted ? &admission->inside : &admission->waiting);
	if (is_first && !is_admitted)
		restart_timer(admission);
	return is_admitted;
}

void admission_leave(struct admission *admission, struct waiter *waiter)
{
	struct waiter *next;

	move(admission, waiter, NULL);
	while ((next = TAILQ_FIRST(&admission->waiting)) && fits(admission, next)) {
		move(admission, next, &admission->inside);
		restart_timer(admission);
		admission->admit(next);
	}
}
