/* Whatever happens (a commit, a finished shipment, a timer) only asks for a turn. A turn runs from
 * the loop, settles what has finished, moves the cursors, sends what may go, and sets the timer. So
 * neither an output nor the listener is ever re-entered.
 *
 * Calls run down this list:
 *   consumer       life cycle and turns
 *   dispatch       what may be sent now; outsized, whose turn it is with a huge event
 *   attempt        what a shipment's verdicts mean; lanes, their order
 *   lane           a class's live events, or its replay
 *   refusal_check  which events are at fault; overlap, what is not confirmed
 *   hosts          backoff and batch sizes; window, the events in hand
 *   uplink         bandwidth, budget and turns, shared with other outputs; pauses */
#include "ack/consumer.h"

#include "ack/dispatch.h"
#include "ack/spool_access.h"
#include "core/base/clock.h"
#include "core/base/report.h"

enum {
	POLL_MS = 25, /* for what nothing reports: the overlap's progress, and the last commit */
	/* At the end, how long a connection without acknowledgements gets to show a fault. */
	LAST_OVERLAP_MS = 50,
	/* The last events may be sent in this part of the grace, which leaves time for answers. */
	LAST_SEND_DIVISOR = 5,
	PAUSE_GRACE_MS = 3000,
};

/* Only ever forward. */
enum phase { RUNNING, FAILING, FAILED, STOPPING, CLOSING, CLOSED };

/* Around and around, as the whole output is paused and resumed. */
enum transport_phase {
	TRANSPORTS_OPEN,
	TRANSPORTS_FINISHING,
	TRANSPORTS_CLOSING,
	TRANSPORTS_CLOSED
};

struct consumer {
	struct dispatch dispatch;
	struct consumer_listener *listener; /* NULL if it never started */
	enum phase phase;
	enum transport_phase transports;
	struct pauses pauses;
	uint64_t close_by_ms;  /* when a stop or a pause waits no longer for answers, or NEVER */
	uint64_t last_send_ms; /* until then a stop waits for the last commit */
	bool was_idle;
	struct err failure;
	uv_idle_t soon;
	uv_timer_t later;
};

static bool advance(struct dispatch *dispatch, uint64_t now_ms, uint64_t overlap_ms)
{
	bool has_moved = false;

	LANES_EACH (lane, &dispatch->lanes)
		has_moved = lane_advance(lane, now_ms, overlap_ms) || has_moved;
	return has_moved;
}

static bool has_settled_down(const struct lane *lane, uint64_t now_ms)
{
	return lane->attempts == 0 && overlap_arrived_by(&lane->overlap, now_ms - LAST_OVERLAP_MS);
}

static bool is_lane_idle(const struct lane *lane)
{
	return (lane->is_paused ? lane->attempts == 0 : lane_is_sent(lane)) &&
	       (lane->overlap.count == 0 ||
		(lane->context->is_hurried && has_settled_down(lane, clock_monotonic_ms())));
}

bool consumer_is_idle(const struct consumer *consumer)
{
	const struct dispatch *dispatch = &consumer->dispatch;

	LANES_EACH (lane, &dispatch->lanes)
		if (!is_lane_idle(lane))
			return false;
	return !dispatch_awaits_news(dispatch) &&
	       dispatch->lanes.class_count == spool_class_count(dispatch->context.spool);
}

bool consumer_is_done(const struct consumer *consumer)
{
	return consumer_is_idle(consumer) || dispatch_spent_lane(&consumer->dispatch);
}

static void fail(struct consumer *consumer, const char *reason)
{
	struct lane_context *context = &consumer->dispatch.context;

	consumer->dispatch.is_halted = true;
	if (consumer->phase != RUNNING)
		return;
	consumer->phase = FAILING;
	health_note(&context->health, reason);
	err_set(&consumer->failure, 0, "output %s: %s", context->output_id, reason);
	consumer_wake(consumer);
}

static void flush(struct dispatch *dispatch, uint64_t now_ms)
{
	hosts_end_backoff(&dispatch->context.hosts);
	LANES_EACH (lane, &dispatch->lanes)
		lane_flush(lane, now_ms);
}

/* Closing */

static void free_consumer(uv_handle_t *timer)
{
	struct consumer *consumer = CONTAINER_OF(timer, struct consumer, later);
	struct consumer_listener *listener = consumer->listener;

	dispatch_free(&consumer->dispatch);
	pauses_free(&consumer->pauses);
	free(consumer);
	if (listener)
		listener->stopped(listener);
}

static void close_timer(uv_handle_t *idle)
{
	uv_close((uv_handle_t *)&CONTAINER_OF(idle, struct consumer, soon)->later, free_consumer);
}

/* At a stop, a class that was keeping up may be waiting only for its turn on the uplink. */
static bool has_last_events(const struct lane *lane)
{
	return !lane->is_stopped && !lane->is_paused && !lane->weight_wanted &&
	       !lane->context->health.failing_since_ns && !lane->window.suspects &&
	       !lane_is_sent(lane);
}

static bool awaits_last_events(const struct consumer *consumer, uint64_t now_ms)
{
	if (now_ms >= consumer->last_send_ms)
		return false;
	LANES_EACH (lane, &consumer->dispatch.lanes)
		if (has_last_events(lane))
			return true;
	return spool_expects_events(consumer->dispatch.context.spool);
}

static bool is_time_to_close(const struct consumer *consumer, uint64_t now_ms)
{
	LANES_EACH (lane, &consumer->dispatch.lanes)
		if (now_ms < consumer->close_by_ms && !has_settled_down(lane, now_ms))
			return false;
	return true;
}

static void close_transports(struct consumer *consumer)
{
	consumer->transports = TRANSPORTS_CLOSING;
	consumer->dispatch.is_halted = true;
	hosts_close(&consumer->dispatch.context.hosts);
	consumer_wake(consumer);
}

/* Unless a connection broke as it closed, what had arrived by then is delivered. */
static void settle_closed_transports(struct consumer *consumer, uint64_t now_ms)
{
	consumer->transports = TRANSPORTS_CLOSED;
	dispatch_settle(&consumer->dispatch, now_ms);
	advance(&consumer->dispatch, now_ms, 0);
}

static void begin_closing(struct consumer *consumer)
{
	consumer->phase = CLOSING;
	uv_timer_stop(&consumer->later);
	close_transports(consumer);
}

static void finish_closing(struct consumer *consumer, uint64_t now_ms)
{
	if (consumer->listener)
		settle_closed_transports(consumer, now_ms);
	consumer->phase = CLOSED;
	uv_close((uv_handle_t *)&consumer->soon, close_timer);
}

/* Pausing */

static void read_pauses(struct consumer *consumer)
{
	struct dispatch *dispatch = &consumer->dispatch;

	pauses_load(&consumer->pauses, dispatch->context.spool);
	lanes_update(&dispatch->lanes, &dispatch->context, &consumer->pauses);
}

static int open_transports(struct consumer *consumer, uint64_t now_ms, struct err *err)
{
	consumer->transports = TRANSPORTS_OPEN;
	consumer->dispatch.is_halted = false;
	flush(&consumer->dispatch, now_ms);
	return hosts_open(&consumer->dispatch.context.hosts, err);
}

/* A paused output has no transports, as even an idle one probes its peer or connects again. */
static void follow_pause(struct consumer *consumer, uint64_t now_ms)
{
	bool is_paused = lanes_are_paused(&consumer->dispatch.lanes);
	struct err err;

	if (consumer->transports == TRANSPORTS_OPEN && is_paused) {
		consumer->transports = TRANSPORTS_FINISHING;
		consumer->close_by_ms = now_ms + PAUSE_GRACE_MS;
	}
	if (consumer->transports == TRANSPORTS_FINISHING &&
	    (!is_paused || is_time_to_close(consumer, now_ms))) {
		consumer->close_by_ms = NEVER;
		consumer->transports = TRANSPORTS_OPEN;
		if (is_paused)
			close_transports(consumer);
	}
	if (consumer->transports == TRANSPORTS_CLOSING &&
	    consumer->dispatch.context.hosts.open == 0) {
		settle_closed_transports(consumer, now_ms);
		health_idle(&consumer->dispatch.context.health);
	}
	if (consumer->transports == TRANSPORTS_CLOSED && !is_paused &&
	    open_transports(consumer, now_ms, &err) != 0)
		fail(consumer, err.text);
}

/* Turns */

static void on_later(uv_timer_t *timer)
{
	consumer_wake(CONTAINER_OF(timer, struct consumer, later));
}

static void plan_next_turn(struct consumer *consumer, uint64_t now_ms)
{
	uint64_t next_ms = dispatch_next_ms(&consumer->dispatch, now_ms);

	LANES_EACH (lane, &consumer->dispatch.lanes) {
		/* Pages may have been read that held nothing to send. */
		if (window_can_pass(&lane->window) && !lane->is_stale)
			consumer_wake(consumer);
		if (lane->overlap.count)
			next_ms = MIN(next_ms, now_ms + POLL_MS);
	}
	if (consumer->pauses.wait_ms != NEVER)
		next_ms = MIN(next_ms, now_ms + consumer->pauses.wait_ms);
	next_ms = MIN(next_ms, consumer->close_by_ms);
	if (awaits_last_events(consumer, now_ms))
		next_ms = MIN(next_ms, now_ms + POLL_MS);
	if (next_ms == NEVER)
		uv_timer_stop(&consumer->later);
	else
		uv_timer_start(&consumer->later, on_later, next_ms - now_ms, 0);
}

/* True if it has just fallen idle. */
static bool note_idleness(struct consumer *consumer, uint64_t now_ms)
{
	struct dispatch *dispatch = &consumer->dispatch;
	const struct lane *spent = dispatch_spent_lane(dispatch);
	bool was_idle = consumer->was_idle;

	consumer->was_idle = consumer_is_idle(consumer);
	if (consumer->was_idle)
		health_idle(&dispatch->context.health);
	else if (spent)
		uplink_announce_spent(dispatch->member.uplink, lane_class(spent));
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
	read_pauses(consumer);
	dispatch_settle(dispatch, now_ms);
	bool has_moved = advance(dispatch, now_ms, dispatch->context.config.overlap_ms);
	uplink_charge(dispatch->member.uplink,
		      has_moved || spool_expects_events(dispatch->context.spool), now_ms);
	if (consumer->phase == RUNNING)
		follow_pause(consumer, now_ms);
	else if (now_ms >= consumer->last_send_ms)
		LANES_EACH (lane, &dispatch->lanes)
			lane->is_stopped = true;
	dispatch_send(dispatch, now_ms);
	if (consumer->phase == STOPPING && !awaits_last_events(consumer, now_ms) &&
	    is_time_to_close(consumer, now_ms)) {
		begin_closing(consumer);
		return;
	}
	plan_next_turn(consumer, now_ms);

	bool fell_idle = note_idleness(consumer, now_ms);
	if (consumer->phase == FAILING) {
		consumer->phase = FAILED;
		consumer->listener->failed(consumer->listener, &consumer->failure);
	} else if (has_moved || fell_idle || dispatch_spent_lane(dispatch)) {
		consumer->listener->progressed(consumer->listener);
	}
}

void consumer_wake(struct consumer *consumer)
{
	if (consumer->phase != CLOSED)
		uv_idle_start(&consumer->soon, take_turn);
}

/* Life cycle */

static void on_wake(struct uplink_member *member)
{
	consumer_wake(CONTAINER_OF(member, struct consumer, dispatch.member));
}

static void on_transport_failed(struct transport_context *context, const char *reason)
{
	fail(CONTAINER_OF(dispatch_of(context), struct consumer, dispatch), reason);
}

static void collect_news(struct transport_context *context, struct relay_news *news)
{
	struct consumer *consumer = CONTAINER_OF(dispatch_of(context), struct consumer, dispatch);

	consumer->listener->collect_news(consumer->listener, news);
}

static void on_transport_closed(struct transport_context *context)
{
	host_of(context)->all->open--;
	on_wake(&dispatch_of(context)->member);
}

int consumer_start(struct consumer **started, uv_loop_t *loop, struct spool *spool,
		   struct uplinks *uplinks, const struct destination *destination,
		   struct consumer_listener *listener, struct err *err)
{
	struct consumer *consumer = mem_alloc(sizeof(*consumer));
	struct lane_context *context = &consumer->dispatch.context;
	const struct transport_context model = {.loop = loop,
						.name = destination->name,
						.spool = &consumer_spool_access,
						.output_id = destination->id,
						.timeout_ms = destination->config.timeout_ms,
						.meter = &consumer->dispatch.member.meter,
						.disconnected = dispatch_disconnected,
						.collect_news = collect_news,
						.fail = on_transport_failed,
						.closed = on_transport_closed};

	consumer->was_idle = true;
	consumer->transports = TRANSPORTS_CLOSED;
	consumer->close_by_ms = NEVER;
	uv_idle_init(loop, &consumer->soon);
	uv_timer_init(loop, &consumer->later);
	dispatch_init(&consumer->dispatch, spool, uplinks, destination, on_wake);
	consumer->dispatch.is_halted = true;
	hosts_init(&context->hosts, destination, &context->config, &model);
	if (destination->type->begin)
		destination->type->begin(destination->type_config, &context->hosts.items->context);
	read_pauses(consumer);
	int rc = lanes_are_paused(&consumer->dispatch.lanes)
			 ? 0
			 : open_transports(consumer, clock_monotonic_ms(), err);
	if (rc != 0) {
		begin_closing(consumer);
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

void consumer_flush(struct consumer *consumer)
{
	flush(&consumer->dispatch, clock_monotonic_ms());
	consumer_wake(consumer);
}

static bool is_keeping_up(const struct lane *lane)
{
	return !lane->context->health.failing_since_ns && !lane->is_replay &&
	       lane_waiting(lane) <= lane->context->config.batch_events;
}

void consumer_stop(struct consumer *consumer, uint64_t grace_ms)
{
	const struct lane_context *context = &consumer->dispatch.context;
	uint64_t now_ms = clock_monotonic_ms();

	if (consumer->phase >= STOPPING)
		return;
	consumer->phase = STOPPING;
	consumer->close_by_ms = now_ms + grace_ms;
	consumer->last_send_ms = context->is_hurried ? now_ms + grace_ms / LAST_SEND_DIVISOR : 0;
	LANES_EACH (lane, &consumer->dispatch.lanes)
		lane->is_stopped = !is_keeping_up(lane);
	consumer_wake(consumer);
}

/* Status */

struct summary {
	uint64_t waiting;
	bool has_paused_work;
	bool has_suspects;
	bool is_gathering;
	bool is_replaying;
};

static struct summary summarize(const struct lanes *lanes)
{
	struct summary sum = {0};

	LANES_EACH (lane, lanes) {
		sum.waiting += lane_waiting(lane);
		sum.is_replaying |= lane->is_replay && lane->is_active;
		sum.has_paused_work |= lane->is_paused && lane_has_work(lane);
		sum.has_suspects |= !lane->is_paused && !lane->is_replay && lane->window.suspects;
		sum.is_gathering |= !lane->is_paused && lane->gather_until_ms;
	}
	return sum;
}

static const char *state_name(const struct consumer *consumer, const struct summary *sum)
{
	const struct dispatch *dispatch = &consumer->dispatch;

	if (consumer->phase != RUNNING)
		return consumer->phase >= STOPPING ? "stopping" : "failed";
	if (lanes_are_paused(&dispatch->lanes))
		return "paused";
	if (consumer_is_idle(consumer))
		return sum->has_paused_work ? "paused" : "idle";
	if (dispatch_spent_lane(dispatch))
		return "budget_spent";
	if (dispatch->context.health.failing_since_ns || sum->has_suspects)
		return "retrying";
	return dispatch->events_in_flight == 0 && sum->is_gathering ? "gathering" : "sending";
}

void consumer_report(const struct consumer *consumer, cJSON *entry)
{
	const struct dispatch *dispatch = &consumer->dispatch;
	const struct lane_context *context = &dispatch->context;
	const struct summary sum = summarize(&dispatch->lanes);

	report_text(entry, "state", state_name(consumer, &sum));
	health_report(&context->health, sum.waiting, clock_monotonic_ms(), entry);
	report_count(entry, "in_flight", dispatch->events_in_flight);
	report_count(entry, "sent_bytes", dispatch->member.meter.sent);
	report_count(entry, "received_bytes", dispatch->member.meter.received);
	cJSON_AddBoolToObject(entry, "replaying", sum.is_replaying);
	cJSON_AddBoolToObject(entry, "paused", lanes_are_paused(&dispatch->lanes));
	hosts_report(&context->hosts, entry);
	uplink_report(dispatch->member.uplink, entry);
}
