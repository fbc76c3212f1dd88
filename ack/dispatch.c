#include "ack/dispatch.h"

#include "spool/manage.h"

enum {
	HIGHEST_PRIORITY = 0,
	/* The wall clock may jump, so the end of a period is looked for, not waited for. */
	BUDGET_POLL_MS = 1000,
	MOST_EARLY_DISCONNECTS = 3,
	/* Beyond so many outputs, batches shrink; sooner where they are likely to be wasted. */
	MOST_FULL_OUTPUTS = 16,
	MOST_FULL_UNPROVEN_OUTPUTS = 4,
	/* Finding one bad event takes some twenty overlaps. */
	LONGEST_OVERLAP_TO_CONFIRM_MS = 10 * 1000,
};

void dispatch_init(struct dispatch *dispatch, struct spool *spool, struct uplinks *uplinks,
		   const struct destination *destination,
		   void (*wake)(struct uplink_member *member))
{
	*dispatch = (struct dispatch){.context = {.spool = spool,
						  .output_id = destination->id,
						  .config = destination_config(destination),
						  .health.output_id = destination->id},
				      .member = {.output_id = destination->id, .wake = wake},
				      .send_again_ms = NEVER};
	STAILQ_INIT(&dispatch->finished);
	STAILQ_INIT(&dispatch->spare);
	lanes_init(&dispatch->lanes);
	uplink_join(uplinks, spool, &destination->uplink, &dispatch->member);
}

void dispatch_free(struct dispatch *dispatch)
{
	for (struct attempt *attempt; (attempt = STAILQ_FIRST(&dispatch->spare));) {
		STAILQ_REMOVE_HEAD(&dispatch->spare, entry);
		send_batch_free(&attempt->batch);
		arena_free(&attempt->shipment.arena);
		free(attempt);
	}
	lanes_free(&dispatch->lanes);
	uplink_leave(&dispatch->member);
	hosts_free(&dispatch->context.hosts);
}

struct dispatch *dispatch_of(struct transport_context *context)
{
	return CONTAINER_OF(host_of(context)->all, struct dispatch, context.hosts);
}

/* Settling */

static void on_finished(struct shipment *shipment)
{
	struct attempt *attempt = CONTAINER_OF(shipment, struct attempt, shipment);
	struct dispatch *dispatch = dispatch_of(&attempt->host->context);

	STAILQ_INSERT_TAIL(&dispatch->finished, attempt, entry);
	dispatch->member.wake(&dispatch->member);
}

void dispatch_disconnected(struct transport_context *context, const char *reason)
{
	struct host *host = host_of(context);
	struct dispatch *dispatch = dispatch_of(context);

	if (!host->disconnect_reason && hosts_use_overlap(host->all))
		host->disconnect_reason = mem_strdup(reason);
	dispatch->member.wake(&dispatch->member);
}

static void recycle(struct dispatch *dispatch, struct attempt *attempt)
{
	attempt->batch.count = attempt->batch.weight = 0;
	arena_reset(&attempt->shipment.arena);
	STAILQ_INSERT_HEAD(&dispatch->spare, attempt, entry);
}

static uint64_t bytes_moved(const struct dispatch *dispatch)
{
	return dispatch->member.meter.sent + dispatch->member.meter.received;
}

/* Lets the backoff grow beyond backoff.max while attempts like this one would eat the budget. */
static void price_retries(struct dispatch *dispatch, const struct attempt *attempt)
{
	struct lane_context *context = &dispatch->context;
	uint64_t bytes = (bytes_moved(dispatch) - attempt->bytes_before) * context->hosts.count;

	context->hosts.longest_backoff_ms =
		MAX(context->config.backoff_max_ms,
		    uplink_retry_interval_ms(dispatch->member.uplink, bytes));
}

static void settle_health_probe(const struct attempt *attempt, uint64_t now_ms)
{
	enum verdict verdict = attempt->shipment.outcome.verdict;

	attempt->host->needs_health_probe = false;
	if (verdict == VERDICT_TRY_LATER || verdict == VERDICT_FAILED) {
		host_failed(attempt->host);
		host_back_off(attempt->host, HIGHEST_PRIORITY, true, now_ms);
	}
}

static void settle_contact(struct dispatch *dispatch, const struct attempt *attempt,
			   uint64_t now_ms)
{
	const struct outcome *outcome = &attempt->shipment.outcome;

	dispatch->is_contacting = false;
	if (outcome->verdict == VERDICT_DELIVERED) {
		host_answered(attempt->host);
		health_recovered(&dispatch->context.health);
	} else if (!attempt->is_excused) {
		attempt_report_fault(&dispatch->context, attempt->host, outcome->reason, now_ms);
		settle_health_probe(attempt, now_ms);
	}
}

static void settle_attempt(struct dispatch *dispatch, struct attempt *attempt, uint64_t now_ms)
{
	struct host *host = attempt->host;

	if (!attempt->shipment.postpones_class)
		dispatch->retry_after_ms =
			MAX(dispatch->retry_after_ms, now_ms + attempt_retry_after_ms(attempt));
	price_retries(dispatch, attempt);
	if (is_outsized(&attempt->batch))
		outsized_end_turn(&dispatch->outsized, now_ms);
	dispatch->events_in_flight -= attempt->batch.count;
	dispatch->member.weight_in_flight -= attempt->batch.weight;
	host->weight_in_flight -= attempt->batch.weight;
	host->attempts--;
	if (attempt->lane)
		attempt->lane->attempts--;
	attempt->is_excused = dispatch->is_halted || attempt->failure_epoch != host->failure_epoch;

	if (attempt->purpose == PURPOSE_CONTACT)
		settle_contact(dispatch, attempt, now_ms);
	else if (!attempt->lane)
		settle_health_probe(attempt, now_ms);
	else if (attempt_settle(attempt, now_ms))
		LANES_EACH (other, &dispatch->lanes)
			if (other != attempt->lane && other->window.suspects && !other->is_paused)
				lane_note_acceptance(other, host, UINT64_MAX, false, now_ms);
	recycle(dispatch, attempt);
}

static void resend_unconfirmed(struct dispatch *dispatch, struct host *host, uint64_t now_ms)
{
	struct lane_context *context = &dispatch->context;
	bool resends = host->failures > 0;

	LANES_EACH (lane, &dispatch->lanes)
		resends = lane_resend_unconfirmed(lane) || resends;
	if (resends) {
		bool is_stuck = ++host->early_disconnects >= MOST_EARLY_DISCONNECTS;

		context->hosts.confirms_each =
			is_stuck && context->config.overlap_ms <= LONGEST_OVERLAP_TO_CONFIRM_MS;
		if (host->failures == 0) {
			host_failed(host);
			context->health.retries++;
		}
		if (host->early_disconnects > 1)
			host_back_off(host, HIGHEST_PRIORITY, false, now_ms);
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
	LANES_EACH (lane, &dispatch->lanes)
		has_unconfirmed |= lane->is_active && lane->acknowledged < lane->unconfirmed_to;
	hosts->confirms_each &= has_unconfirmed;
	dispatch->is_rewinding =
		dispatch->is_rewinding && spool_job_result(dispatch->context.spool, &(uint64_t){0},
							   &(struct err){0}) == -EINPROGRESS;
	for (struct attempt *attempt; (attempt = STAILQ_FIRST(&dispatch->finished));) {
		STAILQ_REMOVE_HEAD(&dispatch->finished, entry);
		settle_attempt(dispatch, attempt, now_ms);
	}
	for (size_t i = 0; i < hosts->count; i++)
		if (hosts->items[i].disconnect_reason)
			resend_unconfirmed(dispatch, &hosts->items[i], now_ms);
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
	attempt->bytes_before = bytes_moved(dispatch);
	attempt->shipment =
		(struct shipment){.events = attempt->batch.events,
				  .count = attempt->batch.count,
				  .is_replay = attempt->lane && attempt->lane->is_replay,
				  .is_dead_letters = attempt->lane && attempt->lane->is_replay &&
						     attempt->lane->replay.is_dead_letters,
				  .arena = attempt->shipment.arena,
				  .finished = on_finished};
	if (host->all->confirms_each)
		attempt->shipment.confirm_ms = dispatch->context.config.overlap_ms;
	dispatch->events_in_flight += attempt->batch.count;
	dispatch->member.weight_in_flight += attempt->batch.weight;
	host->weight_in_flight += attempt->batch.weight;
	host->weight_added += attempt->batch.weight;
	host->attempts++;
	dispatch->has_sent = true;
	if (attempt->lane)
		attempt->lane->attempts++;
	dispatch->context.hosts.type->send(host->handle, &attempt->shipment);
}

/* The weight of a batch with which all outputs together take no more memory than a few would. */
static uint64_t memory_share(const struct lane_context *context, const struct host *host)
{
	bool is_proven = host->largest_accepted && host->failures == 0;

	return context->config.batch_bytes *
	       (is_proven ? MOST_FULL_OUTPUTS : MOST_FULL_UNPROVEN_OUTPUTS) /
	       MAX(spool_output_count(context->spool), 1);
}

/* Returns a weight of 0 if the host has enough on its way. */
static struct batch_limits limits_for(const struct dispatch *dispatch, const struct lane *lane,
				      struct host *host, uint64_t now_ms)
{
	const struct uplink *uplink = dispatch->member.uplink;
	struct batch_limits limits = host_limits(host, now_ms);
	uint64_t weight = lane->postponements ? 0 : uplink_batch_limit(uplink, host->waits > 0);

	weight = MIN(weight, memory_share(&dispatch->context, host));
	weight = MIN(MAX(weight, SMALLEST_BATCH),
		     MAX(uplink_allowance(uplink, lane_class(lane)), 1));
	if (lane->is_outranked || host->all->type->first_queue)
		weight = MIN(weight, host_queue_room(host));
	limits.weight = (size_t)MIN(limits.weight, weight);
	return limits;
}

/* If not, the lane is to wait. */
static bool may_go_now(struct dispatch *dispatch, const struct attempt *attempt, uint64_t now_ms)
{
	struct lane *lane = attempt->lane;

	if (!uplink_affords(dispatch->member.uplink, lane_class(lane), attempt->batch.weight)) {
		lane->weight_wanted = attempt->batch.weight;
		return false;
	}
	if (is_outsized(&attempt->batch) && !outsized_begin_turn(&dispatch->outsized, now_ms)) {
		lane->read_again_ms = now_ms + OUTSIZED_POLL_MS;
		return false;
	}
	return true;
}

static bool send_from(struct dispatch *dispatch, struct lane *lane, uint64_t now_ms)
{
	struct hosts *hosts = &dispatch->context.hosts;
	const struct slot *next = window_first_waiting(&lane->window);
	struct host *host =
		hosts_choose(hosts, next ? next->accepting_host : NULL, lane->priority, now_ms);
	struct batch_limits limits =
		host ? limits_for(dispatch, lane, host, now_ms) : (struct batch_limits){0};

	if (limits.weight == 0)
		return false;
	struct attempt *attempt = take_spare(dispatch);
	struct refusal_check check = lane->check;

	attempt->lane = lane;
	attempt->purpose = lane_fill_batch(lane, &attempt->batch, limits, now_ms);
	if (attempt->purpose != PURPOSE_NONE && !may_go_now(dispatch, attempt, now_ms)) {
		lane_return_batch(lane, &attempt->batch, attempt->purpose);
		lane->check = check;
		attempt->purpose = PURPOSE_NONE;
	}
	if (attempt->purpose == PURPOSE_NONE) {
		recycle(dispatch, attempt);
		return false;
	}
	lane->weight_wanted = 0;
	if (dispatch->context.config.loadbalance && attempt->purpose == PURPOSE_DELIVER)
		hosts_rotate(hosts);
	start_attempt(dispatch, attempt, host);
	return true;
}

static void send_nothing(struct dispatch *dispatch, struct host *host, enum purpose purpose)
{
	struct attempt *attempt = take_spare(dispatch);

	attempt->lane = NULL;
	attempt->purpose = purpose;
	start_attempt(dispatch, attempt, host);
}

static void send_health_probes(struct dispatch *dispatch, uint64_t now_ms)
{
	for (struct host *host; (host = hosts_due_health_probe(&dispatch->context.hosts, now_ms));)
		send_nothing(dispatch, host, PURPOSE_HEALTH_PROBE);
}

/* When the next contact is due, or NEVER. A run that is to end tries one, if it has sent nothing.
 */
static uint64_t next_contact_ms(const struct dispatch *dispatch, struct host **host)
{
	if (dispatch->is_halted || dispatch->is_contacting ||
	    (dispatch->context.is_hurried && dispatch->has_sent))
		return NEVER;
	return MAX(hosts_next_contact_ms(&dispatch->context.hosts, host), dispatch->retry_after_ms);
}

static void send_contact(struct dispatch *dispatch, uint64_t now_ms)
{
	struct host *host = NULL;

	if (next_contact_ms(dispatch, &host) > now_ms || !host ||
	    !uplink_affords(dispatch->member.uplink,
			    spool_class(dispatch->context.spool, CLASS_HOLDFAST), 0))
		return;
	dispatch->is_contacting = true;
	send_nothing(dispatch, host, PURPOSE_CONTACT);
}

bool dispatch_awaits_news(const struct dispatch *dispatch)
{
	struct host *host;

	return dispatch->is_contacting || dispatch->is_rewinding ||
	       (!dispatch->has_begun && next_contact_ms(dispatch, &host) != NEVER);
}

static bool may_send(const struct lane *lane)
{
	return !lane->is_paused && !lane->is_stopped && lane_has_work(lane);
}

static bool is_affordable(const struct dispatch *dispatch, const struct lane *lane)
{
	return uplink_affords(dispatch->member.uplink, lane_class(lane), lane->weight_wanted);
}

/* Sends one batch, from the first lane that can. */
static bool send_next(struct dispatch *dispatch, uint64_t now_ms)
{
	LANES_EACH (lane, &dispatch->lanes) {
		if (!may_send(lane) || !is_affordable(dispatch, lane))
			continue;
		uint64_t wait_ms = uplink_wait_ms(&dispatch->member, lane->priority, now_ms);
		if (wait_ms) {
			dispatch->send_again_ms = now_ms + wait_ms;
			return false;
		}
		if (send_from(dispatch, lane, now_ms)) {
			lanes_put_behind_equals(&dispatch->lanes, lane);
			return true;
		}
	}
	return false;
}

static bool is_open(const struct dispatch *dispatch, uint64_t now_ms)
{
	return !dispatch->is_halted && !dispatch->is_rewinding &&
	       now_ms >= dispatch->retry_after_ms;
}

/* The priority for which the uplink's other members are to wait. */
static uint64_t wanted_priority(const struct dispatch *dispatch, uint64_t now_ms)
{
	if (!is_open(dispatch, now_ms) || hosts_all_fail(&dispatch->context.hosts))
		return NO_PRIORITY;
	LANES_EACH (lane, &dispatch->lanes)
		if (may_send(lane) && is_affordable(dispatch, lane) &&
		    lane_is_sending(lane, now_ms))
			return lane->priority;
	return NO_PRIORITY;
}

void dispatch_send(struct dispatch *dispatch, uint64_t now_ms)
{
	struct hosts *hosts = &dispatch->context.hosts;
	uint64_t active_ms = 0;

	dispatch->send_again_ms = NEVER;
	LANES_EACH (lane, &dispatch->lanes)
		if (!lane_has_work(lane))
			lane_skip(lane, now_ms);
	hosts_note_arrivals(hosts, now_ms);
	while (is_open(dispatch, now_ms) && send_next(dispatch, now_ms)) {
		send_health_probes(dispatch, now_ms);
		active_ms = now_ms;
	}
	send_contact(dispatch, now_ms);
	dispatch->has_begun = true;
	hosts_note_sending(hosts, now_ms);
	lanes_gather_together(&dispatch->lanes, now_ms);
	if (dispatch->send_again_ms != NEVER && dispatch->events_in_flight == 0)
		active_ms = dispatch->send_again_ms;
	uplink_claim(&dispatch->member, wanted_priority(dispatch, now_ms), active_ms);
}

const struct lane *dispatch_spent_lane(const struct dispatch *dispatch)
{
	const struct lane *spent = NULL;

	if (dispatch->events_in_flight)
		return NULL;
	LANES_EACH (lane, &dispatch->lanes) {
		if (!may_send(lane))
			continue;
		if (!uplink_is_spent(dispatch->member.uplink, lane_class(lane),
				     lane->weight_wanted))
			return NULL;
		spent = spent ? spent : lane;
	}
	return spent;
}

uint64_t dispatch_next_ms(const struct dispatch *dispatch, uint64_t now_ms)
{
	uint64_t next_ms =
		MIN(hosts_next_retry_ms(&dispatch->context.hosts, now_ms), dispatch->send_again_ms);
	uint64_t contact_ms = next_contact_ms(dispatch, &(struct host *){NULL});

	LANES_EACH (lane, &dispatch->lanes) {
		next_ms = MIN(next_ms, lane_next_ms(lane, now_ms));
		if (!is_affordable(dispatch, lane) && may_send(lane))
			next_ms = MIN(next_ms, now_ms + BUDGET_POLL_MS);
	}
	/* One that is overdue waits for the budget. */
	if (contact_ms != NEVER)
		next_ms = MIN(next_ms, contact_ms > now_ms ? contact_ms : now_ms + BUDGET_POLL_MS);
	if (dispatch->retry_after_ms > now_ms)
		next_ms = MIN(next_ms, dispatch->retry_after_ms);
	return next_ms;
}
