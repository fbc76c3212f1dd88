#include "ack/attempt.h"

#include "core/base/url.h"

enum { LONGEST_RETRY_AFTER_MS = 3600 * 1000 };

struct tally {
	size_t delivered;
	size_t delivered_weight;
	uint64_t newest_delivered;
	bool had_failed;	       /* one of the delivered had failed alone before */
	size_t failed_alone;	       /* not delivered, with an outcome of their own */
	size_t failed_together;	       /* not delivered, with that of the whole shipment */
	const struct outcome *failure; /* the one that says most about the host, or NULL */
	bool is_inconclusive;	       /* VERDICT_FAILED says nothing about the events this time */
};

static struct tally count_outcomes(const struct attempt *attempt)
{
	const struct shipment *shipment = &attempt->shipment;
	struct tally tally = {0};

	for (size_t i = 0; i < shipment->count; i++) {
		const struct outcome *outcome = shipment_outcome(shipment, i);

		if (outcome->verdict == VERDICT_DELIVERED) {
			tally.delivered++;
			tally.delivered_weight += attempt->batch.slots[i]->weight;
			tally.had_failed |= attempt->batch.slots[i]->failures > 0 ||
					    attempt->batch.slots[i]->was_suspect;
			tally.newest_delivered = shipment->events[i].seq;
			continue;
		}
		++*(outcome->is_individual ? &tally.failed_alone : &tally.failed_together);
		if (!tally.failure || outcome->verdict < tally.failure->verdict)
			tally.failure = outcome;
	}
	/* Receivers and proxies close connections that have served, some after every reply. */
	tally.is_inconclusive =
		attempt->is_excused || tally.delivered || attempt->host->failures == 0;
	return tally;
}

/* For an event that failed alone, or with an outcome of its own. */
static enum slot_state decide(const struct attempt *attempt, size_t index, uint64_t now_ms)
{
	enum verdict verdict = shipment_outcome(&attempt->shipment, index)->verdict;
	struct slot *slot = attempt->batch.slots[index];
	struct host *host = attempt->host;
	const struct lane *lane = attempt->lane;

	if (verdict == VERDICT_REJECTED ||
	    (verdict == VERDICT_TOO_LARGE && host_believe_too_large(host, slot->weight)))
		return SLOT_DEAD_LETTER;
	/* It may have waited behind a higher class since that acceptance, and into an outage. */
	if (host->failed_priority < lane->priority)
		slot->accepting_host = NULL;
	/* From a flaky host, such as a balancer with one broken backend, a refusal may be chance.
	 */
	if (verdict == VERDICT_REFUSED && slot->accepting_host && now_ms < host->flaky_until_ms)
		return refusal_check_decide(&lane->window, slot, VERDICT_FAILED, host, false);
	/* A host may have turned out flaky since it accepted another event. */
	bool is_trusted = verdict != VERDICT_FAILED ||
			  slot->weight <= host_trusted_weight(host, true, now_ms);
	if (!is_trusted)
		slot->accepting_host = NULL;
	/* At the end of the input no later event will come, so the rest of its batch must do. */
	bool is_singled_out =
		is_trusted && lane->context->is_hurried && attempt->purpose == PURPOSE_RECHECK &&
		refusal_check_singles_out(&lane->check, attempt->batch.events[index].seq, host);
	bool was_dead_letter = lane->is_replay && lane->replay.is_dead_letters;
	return refusal_check_decide(&lane->window, slot, verdict, host,
				    is_singled_out || was_dead_letter);
}

static void settle_event(struct attempt *attempt, size_t index, const struct tally *tally,
			 uint64_t now_ms)
{
	const struct outcome *outcome = shipment_outcome(&attempt->shipment, index);
	struct slot *slot = attempt->batch.slots[index];
	enum slot_state state = SLOT_WAITING;

	if (outcome->verdict == VERDICT_DELIVERED) {
		slot->state = SLOT_DELIVERED;
		return;
	}
	bool counts = outcome->verdict != VERDICT_TRY_LATER &&
		      !(outcome->verdict == VERDICT_FAILED && tally->is_inconclusive);
	/* The next batch with this event has at most `group` events; halving finds the bad one. */
	if (counts || tally->delivered)
		slot->group = (uint32_t)(outcome->is_individual ? tally->failed_alone
								: (tally->failed_together + 1) / 2);
	if (counts && (outcome->is_individual || tally->failed_together == 1))
		state = decide(attempt, index, now_ms);
	else if (attempt->purpose == PURPOSE_RECHECK)
		state = SLOT_SUSPECT;
	if (state == SLOT_DEAD_LETTER)
		attempt->host->failed_priority = NO_PRIORITY;
	else if (state == SLOT_SUSPECT)
		attempt->host->failed_priority =
			MIN(attempt->host->failed_priority, attempt->lane->priority);
	if (state == SLOT_DEAD_LETTER && outcome->verdict == VERDICT_FAILED)
		attempt->host->fails_at_events = true;
	lane_settle(attempt->lane, &attempt->batch.events[index], slot, state, outcome->reason,
		    now_ms);
}

static void note_acceptance(struct attempt *attempt, const struct tally *tally, uint64_t now_ms)
{
	struct lane *lane = attempt->lane;
	struct lane_context *context = lane->context;
	bool is_probe = attempt->purpose == PURPOSE_PROBE;

	host_accepted(attempt->host, tally->delivered_weight);
	lane->postponements = 0;
	if ((!is_probe && refusal_check_clears(&lane->check, &attempt->shipment, attempt->host)) ||
	    tally->had_failed)
		host_found_flaky(attempt->host, now_ms);
	health_delivered(&context->health, tally->delivered, now_ms);
	if (!hosts_use_overlap(&context->hosts) &&
	    !(tally->failure && tally->failure->verdict == VERDICT_TRY_LATER))
		health_recovered(&context->health);
	lane_note_acceptance(lane, attempt->host, tally->newest_delivered, is_probe, now_ms);
}

void attempt_report_fault(struct lane_context *context, const struct host *host, const char *reason,
			  uint64_t now_ms)
{
	bool has_others = context->hosts.count > 1;
	struct buf text = {0};

	if (has_others) {
		url_add_origin(&text, str_from(host->context.host));
		buf_add_str(&text, STR(": "));
	}
	buf_add_str(&text, str_from(reason));
	health_fault(&context->health, buf_cstr(&text),
		     has_others ? "trying the other hosts, and this one again later"
				: "events are kept and will be sent again",
		     now_ms);
	buf_free(&text);
}

/* A failure without a reason is waited out like an outage, unless an event is the likelier cause.
 * `is_oldest`: the oldest suspect has just failed, so this is the moment to try another event. */
static void note_failure(struct attempt *attempt, const struct tally *tally, bool is_oldest,
			 uint64_t now_ms)
{
	struct host *host = attempt->host;
	struct lane *lane = attempt->lane;
	bool is_unexplained = tally->failure->verdict == VERDICT_FAILED;

	/* If probes too moved on to the next host, one of two would get them all. */
	if (attempt->purpose != PURPOSE_PROBE)
		host_failed(host);
	if (is_unexplained && tally->is_inconclusive && host->largest_accepted)
		health_note(&lane->context->health, tally->failure->reason);
	else
		attempt_report_fault(attempt->lane->context, attempt->host, tally->failure->reason,
				     now_ms);
	if (is_unexplained && tally->is_inconclusive)
		return;
	bool is_halved = is_unexplained && tally->failed_together > 1;
	if (is_halved)
		host_found_cut(host, attempt->batch.weight);
	if (is_unexplained && (is_oldest || attempt->batch.slots[0]->accepting_host == host ||
			       (host->fails_at_events && hosts_all_fail(host->all))))
		return;
	host_back_off(host, lane->priority, !is_halved, now_ms);
	if (is_unexplained && lane->window.suspects) {
		lane->check.is_recheck_next = true;
		lane->check.recheck_at_ms = now_ms;
	}
}

static void note_refusal(struct attempt *attempt, const struct outcome *outcome, uint64_t now_ms)
{
	struct lane *lane = attempt->lane;
	struct lane_context *context = lane->context;

	host_answered(attempt->host);
	if (outcome->verdict == VERDICT_TOO_LARGE && attempt->batch.count > 1)
		host_found_too_large(attempt->host, attempt->batch.weight, now_ms);
	if (attempt->purpose != PURPOSE_RECHECK || lane->window.suspects == 0) {
		health_note(&context->health, outcome->reason);
		return;
	}
	health_fault(
		&context->health, outcome->reason,
		context->is_hurried
			? "refused events are kept, since it has accepted no later one; trying "
			  "again until an interrupt or --timeout"
			: "refused events are kept, and become dead letters only if it accepts "
			  "a later one",
		now_ms);
	hosts_rotate(&context->hosts);
}

static void note_postponement(struct attempt *attempt, const char *reason, uint64_t now_ms)
{
	struct lane *lane = attempt->lane;

	host_answered(attempt->host);
	lane_postpone(lane, attempt_retry_after_ms(attempt), now_ms);
	health_fault(&lane->context->health, reason,
		     "that class is kept and will be sent again, and the others go on", now_ms);
}

uint64_t attempt_retry_after_ms(const struct attempt *attempt)
{
	return MIN(attempt->shipment.retry_after_ms, LONGEST_RETRY_AFTER_MS);
}

bool attempt_settle(struct attempt *attempt, uint64_t now_ms)
{
	const struct send_batch *batch = &attempt->batch;
	struct lane *lane = attempt->lane;
	struct tally tally = count_outcomes(attempt);
	enum verdict verdict = attempt->shipment.outcome.verdict;
	bool had_suspects = lane->window.suspects > 0;

	lane->is_checking = false;
	for (size_t i = 0; attempt->purpose != PURPOSE_PROBE && i < batch->count; i++)
		settle_event(attempt, i, &tally, now_ms);
	if (tally.delivered)
		note_acceptance(attempt, &tally, now_ms);
	if (!tally.failure)
		return true;

	if (tally.failed_together > 1 &&
	    (verdict == VERDICT_REFUSED || (verdict == VERDICT_FAILED && !tally.is_inconclusive))) {
		lane->check.failed =
			(struct span){batch->events[0].seq, batch->events[batch->count - 1].seq};
		lane->check.failed_at = attempt->host;
		lane->check.unaccepted = tally.failed_together;
	}
	bool is_oldest =
		attempt->purpose == PURPOSE_RECHECK || (!had_suspects && lane->window.suspects > 0);
	if (tally.failure->verdict == VERDICT_TRY_LATER && attempt->shipment.postpones_class)
		note_postponement(attempt, tally.failure->reason, now_ms);
	else if (tally.failure->verdict > VERDICT_FAILED && !tally.delivered)
		note_refusal(attempt, tally.failure, now_ms);
	else if (tally.failure->verdict <= VERDICT_FAILED && !attempt->is_excused)
		note_failure(attempt, &tally, is_oldest, now_ms);
	lane->context->health.retries +=
		tally.failed_together || tally.failure->verdict <= VERDICT_FAILED;
	return tally.delivered > 0;
}
