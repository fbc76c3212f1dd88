#include "ack/refusal_check.h"

#include "core/base/random.h"

/* A failure that gives no reason may be chance, so only this many in a row count as a refusal. A
 * host that has never been seen to fail at an event gets more tries before the first dead letter.
 */
enum { TRIES = 6, TRIES_BEFORE_FIRST_LETTER = 16 };

enum slot_state refusal_check_decide(const struct window *window, struct slot *slot,
				     enum verdict verdict, const struct host *host,
				     bool has_evidence)
{
	bool is_repeat = slot->accepting_host == host;
	unsigned tries = is_repeat && !host->fails_at_events ? TRIES_BEFORE_FIRST_LETTER : TRIES;

	has_evidence = has_evidence || is_repeat;
	/* The first tries keep the order through a short outage. Behind a suspect it is lost
	 * anyway. */
	if (verdict == VERDICT_FAILED && ++slot->failures < tries &&
	    (has_evidence || window->suspects == 0))
		return SLOT_WAITING;
	return has_evidence ? SLOT_DEAD_LETTER : SLOT_SUSPECT;
}

/* The most dead letters that one acceptance may lead to. More are risked only along a run of bad
 * events, once probes beyond it have shown that the host works. The window bounds the last. */
static const size_t suspect_limits[] = {8, 128, SIZE_MAX};

bool refusal_check_blocks(const struct refusal_check *check, const struct window *window)
{
	size_t level = window->passed_to < check->accepted_probes.last ? check->acceptances : 0;

	return window->suspects >= suspect_limits[MIN(level, ARRAY_SIZE(suspect_limits) - 1)];
}

uint64_t refusal_check_next_probe(struct refusal_check *check, size_t suspects, uint64_t oldest,
				  uint64_t newest, bool is_stuck)
{
	const struct span accepted = check->accepted_probes;

	if (oldest >= newest)
		return 0;
	check->probes_neighbour = accepted.first > oldest && check->next_probe != PROBE_ELSEWHERE;
	if (check->probes_neighbour) {
		const uint64_t seqs[] = {accepted.last + 1, accepted.first - 1, accepted.last};

		return seqs[check->next_probe++];
	}
	/* The next few events in line, then ever further up to the newest. */
	if (is_stuck && !check->has_searched) {
		check->distance += check->distance < suspects
					   ? suspects - check->distance
					   : MAX((check->distance - suspects) / 2, 1);
		check->has_searched = check->distance >= newest - oldest;
		return check->has_searched ? newest : oldest + check->distance;
	}
	if (!check->is_probe_due)
		return 0;
	check->is_probe_due = false;
	return check->rechecks % 2 ? newest : newest - random_below(newest - oldest);
}

bool refusal_check_start_recheck(struct refusal_check *check, uint64_t now_ms)
{
	if (now_ms < check->recheck_at_ms)
		return false;
	check->rechecks++;
	check->recheck_at_ms = 0;
	check->is_recheck_next = false;
	/* The probe follows at once, so a destination that recovers is nearly always found out by
	 * the oldest event, and order is kept. */
	check->is_probe_due = true;
	check->next_probe = MIN(check->next_probe, PROBE_SAME);
	return true;
}

bool refusal_check_clears(struct refusal_check *check, const struct shipment *shipment,
			  const struct host *host)
{
	if (host != check->failed_at || shipment->events[0].seq > check->failed.last)
		return false;
	for (size_t i = 0; i < shipment->count && check->unaccepted > 0; i++)
		if (shipment_outcome(shipment, i)->verdict == VERDICT_DELIVERED &&
		    span_contains(check->failed, shipment->events[i].seq) &&
		    --check->unaccepted == 0)
			return true;
	return false;
}

bool refusal_check_singles_out(const struct refusal_check *check, uint64_t seq,
			       const struct host *host)
{
	return span_contains(check->failed, seq) && check->failed_at == host &&
	       check->unaccepted == 1;
}

void refusal_check_accepted(struct refusal_check *check, const struct window *window,
			    uint64_t probe)
{
	struct span *accepted = &check->accepted_probes;

	if (!probe) {
		check->acceptances = 0;
	} else if (check->probes_neighbour) {
		*accepted = (struct span){MIN(accepted->first, probe), MAX(accepted->last, probe)};
		check->acceptances++;
	} else {
		*accepted = (struct span){probe, probe};
		check->acceptances = 1;
	}
	check->next_probe = PROBE_AFTER;
	check->distance = 0;
	check->has_searched = check->is_probe_due = false;
	/* Suspects that are left must not draw one probe after another. */
	check->is_recheck_next = probe && window->suspects;
	if (window->suspects == 0)
		check->recheck_at_ms = check->rechecks = 0;
}
