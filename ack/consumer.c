/* Whatever happens (a commit, a finished shipment, a timer) only asks for a turn. A turn runs from
 * the loop, settles what has finished, moves the cursors, sends what may go, and sets the timer. So
 * neither an output nor the listener is ever re-entered.
 *
 * Calls run down this list:
 *   consumer       life cycle and turns
 *   dispatch       what may be sent now: pauses, bandwidth, budget
 *   attempt        what a shipment's verdicts mean
 *   lane           live events or a replay
 *   refusal_check  which events are at fault; overlap, what is not confirmed
 *   hosts          backoff and batch sizes; window, the events in hand */
#include "ack/consumer.h"

#include "ack/dispatch.h"
#include "core/base/clock.h"
#include "core/base/report.h"

enum {
	POLL_MS = 25, /* for what nothing reports: the overlap's progress, and the last commit */
	/* At the end, how long a connection without acknowledgements gets to show a fault. */
	LAST_OVERLAP_MS = 50,
	/* The last events may be sent in this part of the grace, which leaves time for answers. */
	LAST_SEND_DIVISOR = 5,
};

/* Only ever forward. */
enum phase { RUNNING, FAILING, FAILED, STOPPING, CLOSING, CLOSED };

struct consumer {
	struct dispatch dispatch;
	struct consumer_listener *listener; /* NULL if it never started */
	enum phase phase;
	uint64_t stop_by_ms;
	uint64_t last_send_ms; /* until then a stop waits for the last commit */
	bool sends_last_events;
	bool was_idle;
	struct err failure;
	uv_idle_t soon;
	uv_timer_t later;
};

static bool advance(struct dispatch *dispatch, uint64_t now_ms, uint64_t overlap_ms)
{
	bool has_moved = false;

	for (size_t i = 0; i < LANES; i++)
		has_moved = lane_advance(&dispatch->lanes[i], now_ms, overlap_ms) || has_moved;
	return has_moved;
}

static bool has_settled_down(const struct lane *lane, uint64_t now_ms)
{
	return lane->attempts == 0 && overlap_arrived_by(&lane->overlap, now_ms - LAST_OVERLAP_MS);
}

bool consumer_is_idle(const struct consumer *consumer)
{
	const struct lane_context *context = &consumer->dispatch.context;
	const struct lane *live = &consumer->dispatch.lanes[LIVE];
	struct spool_replay replay;

	return lane_is_sent(live) && consumer->dispatch.lanes[REPLAY].attempts == 0 &&
	       spool_cursor(context->spool, CLASS_DEFAULT, context->output_id) >=
		       live->acknowledged &&
	       !spool_replay_next(context->spool, CLASS_DEFAULT, context->output_id, &replay) &&
	       (live->overlap.count == 0 ||
		(context->is_hurried && has_settled_down(live, clock_monotonic_ms())));
}

/* Closing */

static void free_consumer(uv_handle_t *timer)
{
	struct consumer *consumer = CONTAINER_OF(timer, struct consumer, later);
	struct consumer_listener *listener = consumer->listener;

	dispatch_free(&consumer->dispatch);
	free(consumer);
	if (listener)
		listener->stopped(listener);
}

static void close_timer(uv_handle_t *idle)
{
	uv_close((uv_handle_t *)&CONTAINER_OF(idle, struct consumer, soon)->later, free_consumer);
}

static bool awaits_last_commit(const struct consumer *consumer, uint64_t now_ms)
{
	return now_ms < consumer->last_send_ms &&
	       spool_expects_events(consumer->dispatch.context.spool);
}

static bool is_time_to_close(const struct consumer *consumer, uint64_t now_ms)
{
	const struct lane *lanes = consumer->dispatch.lanes;

	if (consumer->phase != STOPPING || awaits_last_commit(consumer, now_ms))
		return false;
	return now_ms >= consumer->stop_by_ms ||
	       (has_settled_down(&lanes[LIVE], now_ms) && has_settled_down(&lanes[REPLAY], now_ms));
}

static void close_links(struct consumer *consumer)
{
	consumer->phase = CLOSING;
	consumer->dispatch.is_halted = true;
	uv_timer_stop(&consumer->later);
	hosts_close(&consumer->dispatch.context.hosts);
	consumer_wake(consumer);
}

static void finish_closing(struct consumer *consumer, uint64_t now_ms)
{
	/* Unless a link broke as it closed, what had arrived by then is delivered. */
	if (consumer->listener) {
		dispatch_settle(&consumer->dispatch, now_ms);
		advance(&consumer->dispatch, now_ms, 0);
	}
	consumer->phase = CLOSED;
	uv_close((uv_handle_t *)&consumer->soon, close_timer);
}

/* Turns */

static void on_later(uv_timer_t *timer)
{
	consumer_wake(CONTAINER_OF(timer, struct consumer, later));
}

static void plan_next_turn(struct consumer *consumer, uint64_t now_ms)
{
	uint64_t next_ms = dispatch_next_ms(&consumer->dispatch, now_ms);

	for (size_t i = 0; i < LANES; i++) {
		const struct lane *lane = &consumer->dispatch.lanes[i];

		/* Pages may have been read that held nothing to send. */
		if (window_can_pass(&lane->window) && !lane->is_stale)
			consumer_wake(consumer);
		if (lane->overlap.count)
			next_ms = MIN(next_ms, now_ms + POLL_MS);
	}
	if (consumer->phase == STOPPING)
		next_ms = MIN(next_ms, consumer->stop_by_ms);
	if (awaits_last_commit(consumer, now_ms))
		next_ms = MIN(next_ms, now_ms + POLL_MS);
	if (next_ms == NEVER)
		uv_timer_stop(&consumer->later);
	else
		uv_timer_start(&consumer->later, on_later, next_ms - now_ms, 0);
}

static bool waits_for_budget(const struct dispatch *dispatch)
{
	return dispatch->events_in_flight == 0 && dispatch_is_budget_spent(dispatch);
}

/* True if it has just fallen idle. */
static bool note_idleness(struct consumer *consumer, uint64_t now_ms)
{
	struct dispatch *dispatch = &consumer->dispatch;
	bool was_idle = consumer->was_idle;

	consumer->was_idle = consumer_is_idle(consumer);
	if (consumer->was_idle)
		health_idle(&dispatch->context.health);
	else if (waits_for_budget(dispatch))
		budget_announce(&dispatch->budget);
	else if (was_idle)
		health_resumed(&dispatch->context.health, now_ms);
	return consumer->was_idle && !was_idle;
}

static void take_turn(uv_idle_t *idle)
{
	struct consumer *consumer = CONTAINER_OF(idle, struct consumer, soon);
	struct dispatch *dispatch = &consumer->dispatch;
	uint64_t now_ms = clock_monotonic_ms();

	uv_idle_stop(idle);
	if (consumer->phase == CLOSING) {
		if (dispatch->context.hosts.open == 0)
			finish_closing(consumer, now_ms);
		return;
	}
	dispatch_settle(dispatch, now_ms);
	bool has_moved = advance(dispatch, now_ms, dispatch->context.config.overlap_ms);
	if (consumer->phase == RUNNING ||
	    (consumer->sends_last_events && now_ms < consumer->last_send_ms))
		dispatch_send(dispatch, now_ms);
	if (is_time_to_close(consumer, now_ms)) {
		close_links(consumer);
		return;
	}
	plan_next_turn(consumer, now_ms);

	bool fell_idle = note_idleness(consumer, now_ms);
	if (consumer->phase == FAILING) {
		consumer->phase = FAILED;
		consumer->listener->failed(consumer->listener, &consumer->failure);
	} else if (has_moved || fell_idle) {
		consumer->listener->progressed(consumer->listener);
	}
}

void consumer_wake(struct consumer *consumer)
{
	if (consumer->phase != CLOSED)
		uv_idle_start(&consumer->soon, take_turn);
}

/* Life cycle */

static void on_wake(struct dispatch *dispatch)
{
	consumer_wake(CONTAINER_OF(dispatch, struct consumer, dispatch));
}

static void on_link_failed(struct link_context *context, const char *reason)
{
	struct consumer *consumer = CONTAINER_OF(dispatch_of(context), struct consumer, dispatch);

	consumer->dispatch.is_halted = true;
	if (consumer->phase != RUNNING)
		return;
	consumer->phase = FAILING;
	health_note(&consumer->dispatch.context.health, reason);
	err_set(&consumer->failure, 0, "output %s: %s", context->output_id, reason);
	consumer_wake(consumer);
}

static void on_link_closed(struct link_context *context)
{
	host_of(context)->all->open--;
	on_wake(dispatch_of(context));
}

int consumer_start(struct consumer **started, uv_loop_t *loop, struct spool *spool,
		   const struct destination *destination, struct consumer_listener *listener,
		   struct err *err)
{
	struct consumer *consumer = mem_alloc(sizeof(*consumer));
	struct lane_context *context = &consumer->dispatch.context;
	const struct link_context model = {.loop = loop,
					   .name = destination->name,
					   .output_id = destination->id,
					   .timeout_ms = destination->config.timeout_ms,
					   .meter = &consumer->dispatch.meter,
					   .disconnected = dispatch_disconnected,
					   .fail = on_link_failed,
					   .closed = on_link_closed};

	consumer->was_idle = true;
	uv_idle_init(loop, &consumer->soon);
	uv_timer_init(loop, &consumer->later);
	dispatch_init(&consumer->dispatch, spool, destination, on_wake);
	int rc = hosts_open(&context->hosts, destination, &context->config, &model, err);
	if (rc != 0) {
		close_links(consumer);
		return rc;
	}
	consumer->listener = listener;
	consumer_wake(consumer);
	*started = consumer;
	return 0;
}

void consumer_hurry(struct consumer *consumer)
{
	consumer->dispatch.context.is_hurried = true;
	consumer_wake(consumer);
}

static bool is_keeping_up(const struct dispatch *dispatch)
{
	const struct lane_context *context = &dispatch->context;

	return !context->health.failing_since_ns && !dispatch->lanes[REPLAY].is_active &&
	       spool_waiting(context->spool, CLASS_DEFAULT, context->output_id) <=
		       context->config.batch_events;
}

void consumer_stop(struct consumer *consumer, uint64_t grace_ms)
{
	const struct lane_context *context = &consumer->dispatch.context;
	uint64_t now_ms = clock_monotonic_ms();

	if (consumer->phase >= STOPPING)
		return;
	consumer->phase = STOPPING;
	consumer->stop_by_ms = now_ms + grace_ms;
	consumer->last_send_ms = context->is_hurried ? now_ms + grace_ms / LAST_SEND_DIVISOR : 0;
	consumer->sends_last_events = is_keeping_up(&consumer->dispatch);
	consumer_wake(consumer);
}

/* Status */

static const char *state_name(const struct consumer *consumer)
{
	const struct dispatch *dispatch = &consumer->dispatch;
	const struct lane *live = &dispatch->lanes[LIVE];

	if (consumer->phase != RUNNING)
		return consumer->phase >= STOPPING ? "stopping" : "failed";
	if (consumer_is_idle(consumer))
		return "idle";
	if (waits_for_budget(dispatch))
		return "budget_spent";
	if (dispatch->context.health.failing_since_ns || live->window.suspects)
		return "retrying";
	return dispatch->events_in_flight == 0 && live->gather_until_ms ? "gathering" : "sending";
}

void consumer_report(const struct consumer *consumer, cJSON *entry)
{
	const struct dispatch *dispatch = &consumer->dispatch;
	const struct lane_context *context = &dispatch->context;

	report_text(entry, "state", state_name(consumer));
	health_report(&context->health,
		      spool_waiting(context->spool, CLASS_DEFAULT, context->output_id),
		      clock_monotonic_ms(), entry);
	report_count(entry, "in_flight", dispatch->events_in_flight);
	report_count(entry, "sent_bytes", dispatch->meter.sent);
	report_count(entry, "received_bytes", dispatch->meter.received);
	cJSON_AddBoolToObject(entry, "replaying", dispatch->lanes[REPLAY].is_active);
	hosts_report(&context->hosts, entry);
	budget_report(&dispatch->budget, entry);
}
