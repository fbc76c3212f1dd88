#include "ack/attempt.h"

#include "core/base/url.h"

struct tally {
	size_t delivered;
	uint64_t newest_delivered;
	size_t postponed;
	const char *postponed_for;
	size_t blamed_together; /* with nothing but the verdict on the whole shipment */
};

static const struct outcome *outcome_of(const struct shipment *shipment, size_t index)
{
	return shipment->outcomes ? &shipment->outcomes[index] : &shipment->outcome;
}

static struct tally count_outcomes(const struct shipment *shipment)
{
	struct tally tally = {0};

	for (size_t i = 0; i < shipment->count; i++) {
		const struct outcome *outcome = outcome_of(shipment, i);

		if (outcome->verdict == VERDICT_DELIVERED) {
			tally.delivered++;
			tally.newest_delivered = shipment->events[i].seq;
		} else if (outcome->verdict == VERDICT_TRY_LATER) {
			tally.postponed++;
			tally.postponed_for = outcome->reason;
		} else {
			tally.blamed_together += !outcome->is_individual;
		}
	}
	return tally;
}

static bool is_own_fault(const struct attempt *attempt, size_t index)
{
	const struct outcome *outcome = outcome_of(&attempt->shipment, index);
	const struct slot *slot = attempt->batch.slots[index];
	const struct lane *lane = attempt->lane;

	if (outcome->verdict == VERDICT_REJECTED || slot->accepting_host == attempt->host ||
	    (lane->is_replay && lane->replay.is_dead_letters))
		return true;
	if (outcome->verdict == VERDICT_TOO_LARGE)
		return outcome->is_individual ||
		       host_condemns_as_oversized(attempt->host, slot->weight);
	/* While events may still come, a later one is the better proof and waiting costs nothing.
	 */
	return attempt->purpose == PURPOSE_RECHECK && lane->context->is_hurried &&
	       refusal_check_singles_out(&lane->check, attempt->batch.events[index].seq,
					 attempt->host);
}

static void settle_event(struct attempt *attempt, size_t index, const struct tally *tally,
			 uint64_t now_ms)
{
	const struct outcome *outcome = outcome_of(&attempt->shipment, index);
	struct slot *slot = attempt->batch.slots[index];
	struct window *window = &attempt->lane->window;

	if (outcome->verdict == VERDICT_DELIVERED) {
		slot->state = SLOT_DELIVERED;
	} else if (outcome->verdict == VERDICT_TRY_LATER) {
		slot->group = (uint32_t)tally->postponed;
		window_set_state(window, slot, SLOT_WAITING);
	} else if (!outcome->is_individual && tally->blamed_together > 1) {
		slot->group = (uint32_t)(tally->blamed_together + 1) / 2;
		window_set_state(window, slot, SLOT_WAITING);
	} else if (is_own_fault(attempt, index)) {
		lane_add_dead_letter(attempt->lane, &attempt->batch.events[index], slot,
				     outcome->reason, now_ms);
	} else {
		refusal_check_add_suspect(attempt->lane, slot, now_ms);
	}
}

static void note_postponement(struct attempt *attempt, const char *reason, uint64_t now_ms)
{
	struct lane_context *context = attempt->lane->context;
	struct host *host = attempt->host;

	if (attempt->is_excused)
		return;
	host_failed(host, attempt->shipment.link_failed ? &attempt->batch : NULL, now_ms);
	if (context->hosts.count == 1) {
		health_fault(&context->health, reason, "events are kept and will be sent again",
			     now_ms);
		return;
	}
	struct buf located = {0};
	url_add_masked(&located, str_from(host->context.host));
	buf_printf(&located, ": %s", reason);
	health_fault(&context->health, buf_cstr(&located),
		     "trying the other hosts, and this one again later", now_ms);
	buf_free(&located);
}

static void note_acceptance(struct attempt *attempt, const struct tally *tally, uint64_t now_ms)
{
	struct lane_context *context = attempt->lane->context;

	host_took(attempt->host, &attempt->batch);
	health_delivered(&context->health, tally->delivered, now_ms);
	if (tally->postponed == 0 && !context->hosts.lack_acks)
		health_recovered(&context->health);
	refusal_check_close(attempt->lane, tally->newest_delivered,
			    attempt->purpose == PURPOSE_PROBE, attempt->host);
}

static void note_refusal(struct attempt *attempt, uint64_t now_ms)
{
	const struct outcome *outcome = outcome_of(&attempt->shipment, 0);
	struct lane *lane = attempt->lane;
	struct lane_context *context = lane->context;

	host_answered(attempt->host);
	if (attempt->shipment.outcome.verdict == VERDICT_TOO_LARGE && attempt->batch.count > 1)
		host_found_too_large(attempt->host, &attempt->batch, now_ms);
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
	/* Balancing moves on to the next host by itself. */
	if (!context->config.loadbalance)
		hosts_rotate(&context->hosts);
}

static void settle_health_probe(const struct attempt *attempt, uint64_t now_ms)
{
	if (attempt->shipment.outcome.verdict == VERDICT_TRY_LATER)
		host_failed(attempt->host, NULL, now_ms);
	else
		attempt->host->is_reachable = true;
}

uint64_t attempt_settle(struct attempt *attempt, uint64_t now_ms)
{
	struct lane *lane = attempt->lane;

	if (attempt->purpose == PURPOSE_HEALTH_PROBE) {
		settle_health_probe(attempt, now_ms);
		return 0;
	}

	struct tally tally = count_outcomes(&attempt->shipment);
	lane->check.is_in_flight = false;
	if (attempt->purpose != PURPOSE_PROBE)
		refusal_check_note_batch(&lane->check, &attempt->shipment, attempt->host);
	if (tally.postponed == attempt->batch.count || attempt->purpose == PURPOSE_PROBE)
		lane_unload(lane, &attempt->batch, attempt->purpose);
	else
		for (size_t i = 0; i < attempt->batch.count; i++)
			settle_event(attempt, i, &tally, now_ms);

	if (tally.delivered)
		note_acceptance(attempt, &tally, now_ms);
	if (tally.postponed)
		note_postponement(attempt, tally.postponed_for, now_ms);
	if (!tally.delivered && !tally.postponed)
		note_refusal(attempt, now_ms);
	lane->context->health.retries += tally.postponed || tally.blamed_together;
	return tally.newest_delivered;
}
