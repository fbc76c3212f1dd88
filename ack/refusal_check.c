#include "ack/refusal_check.h"

#include "ack/lane.h"
#include "core/base/random.h"

enum { MOST_READS_FOR_PROBE = 8 };

/* The most events that one acceptance may condemn. More are risked only along a run of bad events,
 * once witnesses beyond it have shown that the destination works. The window bounds the last. */
static const size_t suspect_limits[] = {8, 128, SIZE_MAX};

bool refusal_check_blocks(const struct refusal_check *check, const struct window *window)
{
	size_t testimonies = window->passed_to < check->witnesses.last ? check->testimonies : 0;

	return window->suspects >= suspect_limits[MIN(testimonies, ARRAY_SIZE(suspect_limits) - 1)];
}

static uint64_t call_witness(struct refusal_check *check)
{
	switch (check->call++) {
	case CALL_AFTER:
		return check->witnesses.last + 1;
	case CALL_BEFORE:
		return check->witnesses.first - 1;
	default:
		return check->witnesses.last;
	}
}

/* The next few events in line, then ever further up to the newest. */
static uint64_t sweep(struct refusal_check *check, size_t suspects, uint64_t oldest,
		      uint64_t newest)
{
	if (check->reach < suspects)
		check->reach = suspects;
	else
		check->reach += MAX((check->reach - suspects) / 2, 1);
	check->is_swept = check->reach >= newest - oldest;
	return check->is_swept ? newest : oldest + check->reach;
}

/* A probe that cannot be read is left out: reading in turn will meet the fault and report it. */
static const struct event *read_probe(struct lane *lane, uint64_t from)
{
	struct spool_page *page = &lane->check.probe_page;
	struct err ignored;

	for (int reads = 0; reads < MOST_READS_FOR_PROBE && from < lane_end(lane); reads++) {
		spool_page_free(page);
		if (lane_read(lane, from, page, &ignored) != 0)
			return NULL;
		if (page->batch.count)
			return &page->batch.events[0];
		from = page->next_seq;
	}
	return NULL;
}

bool refusal_check_load_probe(struct lane *lane, struct send_batch *batch, bool is_blocked)
{
	struct refusal_check *check = &lane->check;
	uint64_t newest = lane_end(lane) - 1;
	const struct event *oldest;
	const struct event *probe = NULL;

	window_first_suspect(&lane->window, &oldest);
	if (oldest->seq >= newest)
		return false;
	while (!probe && check->witnesses.first > oldest->seq && check->call != CALLED_ALL)
		probe = read_probe(lane, call_witness(check));
	check->probes_witness = probe != NULL;
	while (!probe && is_blocked && !check->is_swept)
		probe = read_probe(lane, sweep(check, lane->window.suspects, oldest->seq, newest));
	if (!probe && check->is_probe_due) {
		bool tries_newest = check->rounds % 2 && newest != check->newest_probed;
		uint64_t back = tries_newest ? 0 : random_below(newest - oldest->seq);

		if (tries_newest)
			check->newest_probed = newest;
		check->is_probe_due = false;
		probe = read_probe(lane, newest - back);
	}
	if (!probe)
		return false;
	check->probe_slot.weight = (uint32_t)probe->message.len;
	send_batch_add(batch, probe, &check->probe_slot);
	check->is_in_flight = true;
	return true;
}

bool refusal_check_load_recheck(struct lane *lane, struct send_batch *batch, uint64_t now_ms)
{
	struct refusal_check *check = &lane->check;
	const struct event *event;

	if (now_ms < check->recheck_at_ms)
		return false;
	struct slot *slot = window_first_suspect(&lane->window, &event);
	window_set_state(&lane->window, slot, SLOT_SENT);
	send_batch_add(batch, event, slot);
	check->rounds++;
	check->call = CALL_AGAIN;
	check->recheck_at_ms = 0;
	/* The probe follows at once, so a destination that recovers is nearly always found out by
	 * the oldest event, and order is kept. */
	check->is_probe_due = check->is_in_flight = true;
	return true;
}

void refusal_check_add_suspect(struct lane *lane, struct slot *slot, uint64_t now_ms)
{
	struct refusal_check *check = &lane->check;

	slot->group = 1;
	window_set_state(&lane->window, slot, SLOT_SUSPECT);
	if (check->recheck_at_ms == 0)
		check->recheck_at_ms =
			now_ms + backoff_ms(&lane->context->config, check->rounds + 1);
}

void refusal_check_note_batch(struct refusal_check *check, const struct shipment *shipment,
			      const struct host *host)
{
	struct span events = {shipment->events[0].seq, shipment->events[shipment->count - 1].seq};
	enum verdict verdict = shipment->outcome.verdict;

	if (shipment->outcomes)
		return;
	if (verdict == VERDICT_REFUSED && shipment->count > 1 &&
	    events.last >= check->batch.events.last) {
		check->batch.events = events;
		check->batch.host = host;
		check->batch.uncleared = shipment->count;
	} else if (verdict == VERDICT_DELIVERED && host == check->batch.host &&
		   events.first <= check->batch.events.last) {
		for (size_t i = 0; i < shipment->count; i++)
			check->batch.uncleared -=
				span_holds(check->batch.events, shipment->events[i].seq);
	}
}

bool refusal_check_singles_out(const struct refusal_check *check, uint64_t seq,
			       const struct host *host)
{
	return check->batch.events.last == seq && check->batch.host == host &&
	       check->batch.uncleared == 1;
}

void refusal_check_close(struct lane *lane, uint64_t seq, bool was_probe, struct host *host)
{
	struct refusal_check *check = &lane->check;

	window_release_suspects(&lane->window, seq, host);
	if (!was_probe) {
		check->testimonies = 0;
	} else if (check->probes_witness) {
		check->witnesses.first = MIN(check->witnesses.first, seq);
		check->witnesses.last = MAX(check->witnesses.last, seq);
		check->testimonies++;
	} else {
		check->witnesses = (struct span){seq, seq};
		check->testimonies = 1;
	}
	check->call = CALL_AFTER;
	check->rounds = 0;
	check->recheck_at_ms = check->reach = 0;
	check->is_swept = check->is_probe_due = false;
}

void refusal_check_free(struct refusal_check *check)
{
	spool_page_free(&check->probe_page);
	*check = (struct refusal_check){0};
}
