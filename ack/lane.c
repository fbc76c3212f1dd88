#include "ack/lane.h"

#include "core/base/clock.h"

enum {
	/* Pages may be empty or tiny; neither may keep the loop or take much memory. */
	READ_SLICE_MS = 10,
	MOST_READS_FOR_PROBE = 8,
	MOST_PAGES = 256,
	/* How far others may get ahead of a suspect that waits for a flaky host to prove steady. */
	MOST_WEIGHT_AHEAD = 16 * 1024 * 1024,
	/* Under drop_oldest, room for dead letters comes with the next commit. */
	ROOM_PATIENCE_MS = 1000,
	/* Classes of this priority or a higher one do not wait for batch.max_wait. */
	URGENT_PRIORITY = 1,
};

struct pending_letter {
	STAILQ_ENTRY(pending_letter) entry;
	struct event event;
	struct slot *slot;
	char *reason;
};

static uint64_t cursor_of(const struct lane *lane)
{
	return spool_cursor(lane->context->spool, lane->class_id, lane->context->output_id);
}

static uint64_t cursor_revision(const struct lane *lane)
{
	return spool_cursor_revision(lane->context->spool, lane->class_id,
				     lane->context->output_id);
}

static bool next_replay(const struct lane *lane, struct spool_replay *replay)
{
	return spool_replay_next(lane->context->spool, lane->class_id, lane->context->output_id,
				 replay);
}

uint64_t lane_waiting(const struct lane *lane)
{
	const struct lane_context *context = lane->context;

	return lane->is_replay ? 0
			       : spool_waiting(context->spool, lane->class_id, context->output_id);
}

bool lane_has_work(const struct lane *lane)
{
	return lane->is_replay ? lane->is_active : lane->window.count > 0 || lane_waiting(lane) > 0;
}

static void begin_at(struct lane *lane, uint64_t position)
{
	lane->acknowledged = position;
	lane->revision = cursor_revision(lane);
	lane->is_stale = false;
	lane->gathered_to =
		lane->is_replay ? NEVER : spool_end(lane->context->spool, lane->class_id);
	lane->gather_until_ms = 0;
	lane->weight_wanted = 0;
	window_init(&lane->window, position);
}

void lane_init(struct lane *lane, struct lane_context *context, unsigned class_id, bool is_replay)
{
	*lane = (struct lane){.context = context,
			      .class_id = class_id,
			      .is_replay = is_replay,
			      .is_active = !is_replay};
	lane->priority = lane_class(lane)->priority;
	STAILQ_INIT(&lane->pending_letters);
	begin_at(lane, is_replay ? 0 : cursor_of(lane));
}

static void drop_first_letter(struct lane *lane)
{
	struct pending_letter *letter = STAILQ_FIRST(&lane->pending_letters);

	STAILQ_REMOVE_HEAD(&lane->pending_letters, entry);
	free(letter->reason);
	free(letter);
}

void lane_free(struct lane *lane)
{
	while (!STAILQ_EMPTY(&lane->pending_letters))
		drop_first_letter(lane);
	window_free(&lane->window);
	spool_page_free(&lane->probe_page);
	lane->check = (struct refusal_check){0};
	overlap_free(&lane->overlap);
}

static uint64_t lane_end(const struct lane *lane)
{
	if (!lane->is_replay)
		return spool_end(lane->context->spool, lane->class_id);
	return lane->is_active
		       ? spool_replay_end(lane->context->spool, lane->class_id, lane->replay.id)
		       : 0;
}

static int lane_read(struct lane *lane, uint64_t from, struct spool_page *page, struct err *err)
{
	const struct lane_context *context = lane->context;

	*page = (struct spool_page){0};
	return lane->is_replay ? spool_replay_read(context->spool, lane->class_id, lane->replay.id,
						   from, page, err)
			       : spool_read(context->spool, lane->class_id, context->output_id,
					    from, page, err);
}

void lane_settle(struct lane *lane, const struct event *event, struct slot *slot,
		 enum slot_state state, const char *reason, uint64_t now_ms)
{
	struct refusal_check *check = &lane->check;

	if (state == SLOT_SUSPECT && check->recheck_at_ms == 0)
		check->recheck_at_ms =
			now_ms + hosts_backoff_ms(&lane->context->hosts, check->rechecks + 1);
	if (state != SLOT_DEAD_LETTER) {
		window_set_state(&lane->window, slot, state);
		return;
	}
	struct pending_letter *letter = mem_alloc(sizeof(*letter));

	*letter = (struct pending_letter){
		.event = *event, .slot = slot, .reason = mem_strdup(reason)};
	if (STAILQ_EMPTY(&lane->pending_letters))
		lane->complain_at_ms = now_ms + ROOM_PATIENCE_MS;
	STAILQ_INSERT_TAIL(&lane->pending_letters, letter, entry);
}

static void store_dead_letters(struct lane *lane, uint64_t now_ms)
{
	struct lane_context *context = lane->context;

	for (struct pending_letter *first; (first = STAILQ_FIRST(&lane->pending_letters));) {
		if (spool_dead_letter(context->spool, lane->class_id, context->output_id,
				      &first->event, first->reason) != 0) {
			if (now_ms >= lane->complain_at_ms)
				health_fault(&context->health,
					     "there is no room for another dead letter",
					     "events wait until `holdfast purge --dead` makes some",
					     now_ms);
			return;
		}
		window_set_state(&lane->window, first->slot, SLOT_DEAD_LETTER);
		health_dead_letter(&context->health, first->reason);
		lane->complain_at_ms = now_ms + ROOM_PATIENCE_MS;
		drop_first_letter(lane);
	}
}

static void acknowledge(struct lane *lane, const struct progress *progress)
{
	struct lane_context *context = lane->context;

	if (lane->is_replay)
		spool_replay_acknowledge(context->spool, lane->class_id, lane->replay.id,
					 progress->position, progress->delivered);
	else
		spool_acknowledge(context->spool, lane->class_id, context->output_id,
				  progress->position, progress->delivered);
	lane->acknowledged = progress->position;
}

static bool pass(struct lane *lane, uint64_t now_ms, uint64_t overlap_ms)
{
	struct lane_context *context = lane->context;
	struct progress progress;

	store_dead_letters(lane, now_ms);
	bool has_moved = window_pass(&lane->window, &progress);

	if (hosts_use_overlap(&context->hosts)) {
		if (has_moved)
			overlap_add(&lane->overlap, &context->hosts, &progress);
		has_moved = overlap_release(&lane->overlap, &context->hosts, overlap_ms, now_ms,
					    &progress);
		if (has_moved && progress.delivered && !hosts_all_fail(&context->hosts)) {
			hosts_confirmed(&context->hosts);
			health_recovered(&context->health);
		}
	}
	if (has_moved)
		acknowledge(lane, &progress);
	return has_moved;
}

/* Whether the output has become owed events that the window has read past. */
static bool is_outdated(const struct lane *lane)
{
	return lane->revision != cursor_revision(lane);
}

static void restart_live(struct lane *lane)
{
	const struct lane_context *context = lane->context;
	uint64_t cursor = cursor_of(lane);
	struct progress progress;

	/* A gap may have swallowed only a part of what was in flight, and delivered. */
	window_pass(&lane->window, &progress);
	bool is_ahead = !context->hosts.lack_acks && !is_outdated(lane) &&
			cursor > lane->acknowledged && progress.position > cursor;
	lane_free(lane);
	begin_at(lane, cursor);
	if (is_ahead) {
		progress.delivered = MIN(progress.delivered, progress.position - cursor);
		acknowledge(lane, &progress);
		window_init(&lane->window, progress.position);
	}
}

static void restart_replay(struct lane *lane)
{
	lane_free(lane);
	lane->is_active = next_replay(lane, &lane->replay);
	begin_at(lane, lane->is_active ? lane->replay.next : 0);
	/* A replay of nothing has no page whose passing would finish it. */
	if (lane->is_active && lane->replay.next >= lane->replay.end)
		acknowledge(lane, &(struct progress){.position = lane->replay.end});
}

/* Whether the spool's position is the one that this lane last gave it. */
static bool is_in_step(const struct lane *lane)
{
	struct spool_replay replay;

	if (!lane->is_replay)
		return cursor_of(lane) == lane->acknowledged && !is_outdated(lane);
	if (!next_replay(lane, &replay))
		return !lane->is_active;
	return lane->is_active && replay.id == lane->replay.id && replay.next == lane->acknowledged;
}

bool lane_advance(struct lane *lane, uint64_t now_ms, uint64_t overlap_ms)
{
	bool has_moved = !lane->is_stale && is_in_step(lane) && pass(lane, now_ms, overlap_ms);

	lane->is_stale = lane->is_stale || !is_in_step(lane);
	if (!lane->is_stale || lane->attempts)
		return has_moved;
	if (lane->is_replay)
		restart_replay(lane);
	else
		restart_live(lane);
	return true;
}

bool lane_resend_unconfirmed(struct lane *lane)
{
	struct progress progress;
	bool was_delivered = window_pass(&lane->window, &progress) || lane->overlap.count > 0;

	lane->is_stale = lane->is_stale || was_delivered || lane->window.count > 0;
	lane->unconfirmed_to = lane->window.read_to;
	overlap_free(&lane->overlap);
	return was_delivered;
}

/* Events gather in the spool, not in memory. Once it is time, all that waits then is sent. */
static bool is_gathering(struct lane *lane, uint64_t now_ms)
{
	const struct lane_context *context = lane->context;

	if (context->config.max_wait_ms == 0 || lane->priority <= URGENT_PRIORITY ||
	    lane->window.read_to < lane->gathered_to)
		return false;
	if (lane->gather_until_ms == 0)
		lane->gather_until_ms = now_ms + context->config.max_wait_ms;
	uint64_t waiting = lane_waiting(lane);
	if (!context->is_hurried && now_ms < lane->gather_until_ms && waiting > 0 &&
	    !spool_class_is_full(context->spool, lane->class_id) &&
	    waiting < lane->window.count + context->config.batch_events)
		return true;
	lane->gather_until_ms = 0;
	lane->gathered_to = lane_end(lane);
	return false;
}

/* Bounds memory, and what a restart repeats, while an early event stays unsettled. */
static bool is_window_full(const struct lane *lane)
{
	const struct consumer_config *config = &lane->context->config;
	uint64_t batches = config->window * (config->loadbalance ? lane->context->hosts.count : 1);

	if (lane->check.awaits_steady_host && lane->window.weight < MOST_WEIGHT_AHEAD)
		return lane->window.page_count >= MOST_PAGES;
	return lane->window.page_count >= MOST_PAGES ||
	       lane->window.count >= (batches + 1) * config->batch_events ||
	       lane->window.weight >= (batches + 1) * config->batch_bytes;
}

static bool read_page(struct lane *lane, uint64_t now_ms)
{
	struct spool_page page;
	struct err err;

	if (lane->window.read_to >= lane_end(lane) || is_window_full(lane) ||
	    is_gathering(lane, now_ms))
		return false;
	if (lane_read(lane, lane->window.read_to, &page, &err) != 0) {
		health_fault(&lane->context->health, err.text,
			     "reading the spool will be tried again", now_ms);
		lane->read_again_ms = now_ms + lane->context->config.backoff_init_ms;
		return false;
	}
	window_add(&lane->window, &page);
	return true;
}

static void take_waiting(struct lane *lane, struct send_batch *batch, struct batch_limits limits,
			 uint64_t now_ms)
{
	uint64_t until_ms = clock_monotonic_ms() + READ_SLICE_MS;
	bool has_time = true;

	while (!window_take(&lane->window, batch, limits, lane->check.accepted_probes) &&
	       has_time && read_page(lane, now_ms))
		has_time = clock_monotonic_ms() < until_ms;
}

void lane_skip(struct lane *lane, uint64_t now_ms)
{
	if (lane->is_replay || lane->is_stale || now_ms < lane->read_again_ms)
		return;
	while (lane->window.count == 0 && read_page(lane, now_ms) &&
	       clock_monotonic_ms() < now_ms + READ_SLICE_MS)
		continue;
}

/* A probe that cannot be read is left out: reading in turn will meet the fault and report it. */
static bool fill_with_probe(struct lane *lane, struct send_batch *batch, uint64_t from)
{
	struct spool_page *page = &lane->probe_page;
	struct err ignored;

	for (int reads = 0; reads < MOST_READS_FOR_PROBE && from < lane_end(lane); reads++) {
		spool_page_free(page);
		if (lane_read(lane, from, page, &ignored) != 0)
			return false;
		if (page->batch.count) {
			lane->probe_slot.weight = window_weigh(page->batch.events);
			send_batch_add(batch, page->batch.events, &lane->probe_slot);
			return true;
		}
		from = page->next_seq;
	}
	return false;
}

static enum purpose fill_with_check(struct lane *lane, struct send_batch *batch, bool is_stuck,
				    uint64_t now_ms)
{
	struct refusal_check *check = &lane->check;
	const struct event *oldest;
	struct slot *slot = window_first_suspect(&lane->window, &oldest);

	for (uint64_t seq;
	     !check->is_recheck_next &&
	     (seq = refusal_check_next_probe(check, lane->window.suspects, oldest->seq,
					     lane_end(lane) - 1, is_stuck));)
		if (fill_with_probe(lane, batch, seq))
			return PURPOSE_PROBE;
	if (!refusal_check_start_recheck(check, now_ms)) {
		check->is_recheck_next = slot->failures > 0;
		return PURPOSE_NONE;
	}
	window_set_state(&lane->window, slot, SLOT_SENT);
	send_batch_add(batch, oldest, slot);
	return PURPOSE_RECHECK;
}

static bool is_held_up(const struct lane *lane, uint64_t now_ms)
{
	return !lane->is_active || lane->is_stale || lane->is_checking ||
	       now_ms < lane->read_again_ms || !STAILQ_EMPTY(&lane->pending_letters) ||
	       now_ms < lane->postponed_until_ms || (lane->postponements && lane->attempts);
}

bool lane_is_sending(struct lane *lane, uint64_t now_ms)
{
	if (lane->window.suspects || lane->postponements)
		return false;
	return lane->attempts ||
	       (!is_held_up(lane, now_ms) &&
		(window_first_waiting(&lane->window) ||
		 (lane->window.read_to < lane_end(lane) && now_ms >= lane->gather_until_ms)));
}

enum purpose lane_fill_batch(struct lane *lane, struct send_batch *batch,
			     struct batch_limits limits, uint64_t now_ms)
{
	if (is_held_up(lane, now_ms))
		return PURPOSE_NONE;

	bool is_blocked = refusal_check_blocks(&lane->check, &lane->window);
	if (!is_blocked && !lane->check.is_recheck_next)
		take_waiting(lane, batch, limits, now_ms);
	if (batch->count)
		return PURPOSE_DELIVER;
	if (lane->window.suspects == 0 || lane->attempts)
		return PURPOSE_NONE;
	enum purpose purpose =
		fill_with_check(lane, batch, is_blocked || is_window_full(lane), now_ms);
	lane->is_checking = purpose != PURPOSE_NONE;
	return purpose;
}

void lane_note_acceptance(struct lane *lane, struct host *host, uint64_t seq, bool was_probe,
			  uint64_t now_ms)
{
	struct window *window = &lane->window;
	bool is_drained =
		window->suspects &&
		(was_probe || (lane->attempts == 0 && !window_first_waiting(window) &&
			       (window->read_to >= lane_end(lane) || is_window_full(lane))));
	/* Several events have failed through a backoff, so the host may be up only for a moment. */
	bool follows_outage = window->suspects > 1 && lane->check.rechecks > 0;

	window_release_suspects(window, seq, host, host_trusted_weight(host, is_drained, now_ms),
				follows_outage);
	lane->check.awaits_steady_host = window->suspects && now_ms < host->flaky_until_ms;
	refusal_check_accepted(&lane->check, window, was_probe ? seq : 0);
}

void lane_return_batch(struct lane *lane, const struct send_batch *batch, enum purpose purpose)
{
	lane->is_checking = false;
	for (size_t i = 0; purpose != PURPOSE_PROBE && i < batch->count; i++)
		window_set_state(&lane->window, batch->slots[i],
				 purpose == PURPOSE_RECHECK ? SLOT_SUSPECT : SLOT_WAITING);
}

void lane_postpone(struct lane *lane, uint64_t wait_ms, uint64_t now_ms)
{
	/* Shipments that were sent together are postponed as one. */
	lane->postponements += lane->postponements == 0 || now_ms >= lane->postponed_until_ms;
	wait_ms = MAX(wait_ms, hosts_backoff_ms(&lane->context->hosts, lane->postponements));
	lane->postponed_until_ms = MAX(lane->postponed_until_ms, now_ms + wait_ms);
}

void lane_flush(struct lane *lane, uint64_t now_ms)
{
	lane->gathered_to = MAX(lane->gathered_to, lane_end(lane));
	lane->gather_until_ms = lane->postponed_until_ms = lane->read_again_ms = 0;
	lane->check.recheck_at_ms = MIN(lane->check.recheck_at_ms, now_ms);
}

bool lane_is_sent(const struct lane *lane)
{
	struct spool_replay replay;

	if (lane->is_replay)
		return lane->attempts == 0 && !next_replay(lane, &replay);
	return lane->attempts == 0 && !lane->is_stale && lane->window.passed_to >= lane_end(lane) &&
	       cursor_of(lane) >= lane->acknowledged;
}

static uint64_t if_ahead(uint64_t time_ms, uint64_t now_ms)
{
	return time_ms > now_ms ? time_ms : NEVER;
}

uint64_t lane_next_ms(const struct lane *lane, uint64_t now_ms)
{
	uint64_t next_ms =
		MIN(if_ahead(lane->read_again_ms, now_ms), if_ahead(lane->gather_until_ms, now_ms));

	next_ms = MIN(next_ms, if_ahead(lane->postponed_until_ms, now_ms));
	if (!STAILQ_EMPTY(&lane->pending_letters))
		next_ms = MIN(next_ms, if_ahead(lane->complain_at_ms, now_ms));
	if (lane->window.suspects)
		next_ms = MIN(next_ms, if_ahead(lane->check.recheck_at_ms, now_ms));
	return next_ms;
}
