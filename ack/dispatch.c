#include "ack/dispatch.h"

enum {
	LONGEST_RETRY_AFTER_MS = 3600 * 1000,
	/* The wall clock may jump, so the end of a period is looked for, not waited for. */
	BUDGET_POLL_MS = 1000,
	MOST_EARLY_DISCONNECTS = 3,
	/* Finding one bad event takes some twenty overlaps. */
	LONGEST_OVERLAP_TO_CONFIRM_MS = 10 * 1000,
};

void dispatch_init(struct dispatch *dispatch, struct spool *spool,
		   const struct destination *destination, void (*wake)(struct dispatch *dispatch))
{
	*dispatch = (struct dispatch){.context = {.spool = spool,
						  .output_id = destination->id,
						  .config = destination_config(destination),
						  .health.output_id = destination->id},
				      .meter.rate = destination->config.bandwidth,
				      .wake = wake};
	STAILQ_INIT(&dispatch->finished);
	STAILQ_INIT(&dispatch->spare);
	budget_load(&dispatch->budget, &destination->config.budget, spool, destination->id);
	for (size_t i = 0; i < LANES; i++)
		lane_init(&dispatch->lanes[i], &dispatch->context, i == REPLAY);
}

void dispatch_free(struct dispatch *dispatch)
{
	for (struct attempt *attempt; (attempt = STAILQ_FIRST(&dispatch->spare));) {
		STAILQ_REMOVE_HEAD(&dispatch->spare, entry);
		send_batch_free(&attempt->batch);
		arena_free(&attempt->shipment.arena);
		free(attempt);
	}
	for (size_t i = 0; i < LANES; i++)
		lane_free(&dispatch->lanes[i]);
	hosts_free(&dispatch->context.hosts);
}

struct dispatch *dispatch_of(struct link_context *context)
{
	return CONTAINER_OF(host_of(context)->all, struct dispatch, context.hosts);
}

/* Settling */

static void on_finished(struct shipment *shipment)
{
	struct attempt *attempt = CONTAINER_OF(shipment, struct attempt, shipment);
	struct dispatch *dispatch = dispatch_of(&attempt->host->context);

	STAILQ_INSERT_TAIL(&dispatch->finished, attempt, entry);
	dispatch->wake(dispatch);
}

void dispatch_disconnected(struct link_context *context, const char *reason)
{
	struct host *host = host_of(context);
	struct dispatch *dispatch = dispatch_of(context);

	if (!host->disconnect_reason && hosts_use_overlap(host->all))
		host->disconnect_reason = mem_strdup(reason);
	dispatch->wake(dispatch);
}

static void recycle(struct dispatch *dispatch, struct attempt *attempt)
{
	attempt->batch.count = attempt->batch.weight = 0;
	arena_reset(&attempt->shipment.arena);
	STAILQ_INSERT_HEAD(&dispatch->spare, attempt, entry);
}

static void pause_for(struct dispatch *dispatch, uint64_t pause_ms, uint64_t now_ms)
{
	dispatch->paused_until_ms = MAX(dispatch->paused_until_ms, now_ms + pause_ms);
}

static void settle_attempt(struct dispatch *dispatch, struct attempt *attempt, uint64_t now_ms)
{
	struct host *host = attempt->host;

	pause_for(dispatch, MIN(attempt->shipment.retry_after_ms, LONGEST_RETRY_AFTER_MS), now_ms);
	dispatch->events_in_flight -= attempt->batch.count;
	dispatch->weight_in_flight -= attempt->batch.weight;
	host->attempts--;
	if (attempt->lane)
		attempt->lane->attempts--;
	attempt->is_excused = dispatch->is_halted || attempt->failure_epoch != host->failure_epoch;

	if (attempt->lane && attempt_settle(attempt, now_ms)) {
		for (struct lane *other = dispatch->lanes; other < dispatch->lanes + LANES; other++)
			if (other != attempt->lane)
				lane_note_acceptance(other, host, UINT64_MAX, false, now_ms);
	} else if (!attempt->lane) {
		enum verdict verdict = attempt->shipment.outcome.verdict;

		host->needs_health_probe = false;
		if (verdict == VERDICT_TRY_LATER || verdict == VERDICT_FAILED) {
			host_failed(host);
			host_back_off(host, true, now_ms);
		}
	}
	recycle(dispatch, attempt);
}

static void resend_unconfirmed(struct dispatch *dispatch, struct host *host, uint64_t now_ms)
{
	struct lane_context *context = &dispatch->context;
	bool resends = host->failures > 0;

	for (size_t i = 0; i < LANES; i++)
		resends = lane_resend_unconfirmed(&dispatch->lanes[i]) || resends;
	if (resends) {
		bool is_stuck = ++host->early_disconnects >= MOST_EARLY_DISCONNECTS;

		context->hosts.confirms_each =
			is_stuck && context->config.overlap_ms <= LONGEST_OVERLAP_TO_CONFIRM_MS;
		if (host->failures == 0) {
			host_failed(host);
			context->health.retries++;
		}
		if (host->early_disconnects > 1)
			host_back_off(host, false, now_ms);
		health_fault(&context->health, host->disconnect_reason,
			     is_stuck ? "no connection lasts long enough; if the receiver closes "
					"idle connections, set `overlap` below its idle time"
				      : "the latest events will be sent again",
			     now_ms);
	}
	free(host->disconnect_reason);
	host->disconnect_reason = NULL;
}

void dispatch_settle(struct dispatch *dispatch, uint64_t now_ms)
{
	struct hosts *hosts = &dispatch->context.hosts;
	bool has_unconfirmed = false;

	/* Beyond the events that connections kept ending at, the overlap is enough again. */
	for (const struct lane *lane = dispatch->lanes; lane < dispatch->lanes + LANES; lane++)
		has_unconfirmed |= lane->is_active && lane->acknowledged < lane->unconfirmed_to;
	hosts->confirms_each &= has_unconfirmed;
	for (struct attempt *attempt; (attempt = STAILQ_FIRST(&dispatch->finished));) {
		STAILQ_REMOVE_HEAD(&dispatch->finished, entry);
		settle_attempt(dispatch, attempt, now_ms);
	}
	for (size_t i = 0; i < hosts->count; i++)
		if (hosts->items[i].disconnect_reason)
			resend_unconfirmed(dispatch, &hosts->items[i], now_ms);
	budget_charge(&dispatch->budget, dispatch->meter.sent + dispatch->meter.received);
}

/* Sending */

static struct attempt *take_spare(struct dispatch *dispatch)
{
	struct attempt *attempt = STAILQ_FIRST(&dispatch->spare);

	if (!attempt)
		return mem_alloc(sizeof(*attempt));
	STAILQ_REMOVE_HEAD(&dispatch->spare, entry);
	return attempt;
}

static void start_attempt(struct dispatch *dispatch, struct attempt *attempt, struct host *host)
{
	attempt->host = host;
	attempt->failure_epoch = host->failure_epoch;
	attempt->shipment = (struct shipment){.events = attempt->batch.events,
					      .count = attempt->batch.count,
					      .arena = attempt->shipment.arena,
					      .finished = on_finished};
	if (host->all->confirms_each)
		attempt->shipment.confirm_ms = dispatch->context.config.overlap_ms;
	dispatch->events_in_flight += attempt->batch.count;
	dispatch->weight_in_flight += attempt->batch.weight;
	host->attempts++;
	if (attempt->lane)
		attempt->lane->attempts++;
	dispatch->context.hosts.type->send(host->handle, &attempt->shipment);
}

static uint64_t budget_allowance(const struct dispatch *dispatch)
{
	uint64_t left = budget_left(&dispatch->budget);

	return left - MIN(left, dispatch->weight_in_flight);
}

/* An event larger than the whole budget goes at the start of a period. */
static bool budget_allows(const struct dispatch *dispatch, size_t weight)
{
	return weight <= budget_allowance(dispatch) ||
	       (dispatch->budget.used == 0 && dispatch->weight_in_flight == 0);
}

static bool send_from(struct dispatch *dispatch, struct lane *lane, uint64_t now_ms)
{
	struct hosts *hosts = &dispatch->context.hosts;
	const struct slot *next = window_first_waiting(&lane->window);
	struct host *host = hosts_choose(hosts, next ? next->accepting_host : NULL, now_ms);

	if (!host)
		return false;
	struct batch_limits limits = host_limits(host, now_ms);
	struct attempt *attempt = take_spare(dispatch);
	limits.weight = (size_t)MIN(limits.weight, budget_allowance(dispatch));
	attempt->lane = lane;
	attempt->purpose = lane_fill_batch(lane, &attempt->batch, limits, now_ms);
	if (!budget_allows(dispatch, attempt->batch.weight)) {
		dispatch->weight_wanted = attempt->batch.weight;
		lane_return_batch(lane, &attempt->batch, attempt->purpose);
		attempt->purpose = PURPOSE_NONE;
	}
	if (attempt->purpose == PURPOSE_NONE) {
		recycle(dispatch, attempt);
		return false;
	}
	dispatch->weight_wanted = 0;
	if (dispatch->context.config.loadbalance && attempt->purpose == PURPOSE_DELIVER)
		hosts_rotate(hosts);
	start_attempt(dispatch, attempt, host);
	return true;
}

static void send_health_probes(struct dispatch *dispatch, uint64_t now_ms)
{
	for (struct host *host;
	     (host = hosts_due_health_probe(&dispatch->context.hosts, now_ms));) {
		struct attempt *attempt = take_spare(dispatch);

		attempt->lane = NULL;
		attempt->purpose = PURPOSE_HEALTH_PROBE;
		start_attempt(dispatch, attempt, host);
	}
}

bool dispatch_is_budget_spent(const struct dispatch *dispatch)
{
	return !budget_allows(dispatch, dispatch->weight_wanted);
}

void dispatch_send(struct dispatch *dispatch, uint64_t now_ms)
{
	for (size_t misses = 0; misses < LANES;) {
		pause_for(dispatch, meter_wait_ms(&dispatch->meter), now_ms);
		if (dispatch->is_halted || now_ms < dispatch->paused_until_ms ||
		    dispatch_is_budget_spent(dispatch))
			return;
		struct lane *lane = &dispatch->lanes[(dispatch->lane_turn + misses) % LANES];
		if (!send_from(dispatch, lane, now_ms)) {
			misses++;
			continue;
		}
		dispatch->lane_turn = (size_t)(lane - dispatch->lanes) + 1;
		misses = 0;
		send_health_probes(dispatch, now_ms);
	}
}

uint64_t dispatch_next_ms(const struct dispatch *dispatch, uint64_t now_ms)
{
	uint64_t next_ms = hosts_next_retry_ms(&dispatch->context.hosts, now_ms);

	for (size_t i = 0; i < LANES; i++)
		next_ms = MIN(next_ms, lane_next_ms(&dispatch->lanes[i], now_ms));
	if (dispatch->paused_until_ms > now_ms)
		next_ms = MIN(next_ms, dispatch->paused_until_ms);
	if (dispatch_is_budget_spent(dispatch))
		next_ms = MIN(next_ms, now_ms + BUDGET_POLL_MS);
	return next_ms;
}
