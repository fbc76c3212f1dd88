/* When commits happen. One runs at a time, and each starts from a timer, so that it never divides
 * what one callback staged.
 *
 * If new events do not fit, they stay staged with their positions and intake pauses. Commits of the
 * ledger alone go on meanwhile, since moving cursors and deleting segments is what makes room. */
#include "spool/write/state.h"

#include "core/base/clock.h"
#include "core/base/units.h"

enum { TICK_MS = 500, RECLAIM_INTERVAL_MS = 100, CLOSING_STEPS = 4 };

/* What a crash may repeat beyond the events in flight. Fewer than this in a flush interval cause
 * no commit of their own. */
enum { MOST_UNSAVED_ACKS = 1000, FLOOD_WAIT_MS = 20 };

#define FORECAST_AFTER_NS (3600 * NS_PER_SECOND)

static void on_commit_timer(uv_timer_t *timer);

void spool_schedule_commit(struct spool *spool, uint64_t within_ms)
{
	uv_timer_t *timer = &spool->commit_timer;

	if (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_due_in(timer) > within_ms)
		uv_timer_start(timer, on_commit_timer, within_ms, 0);
}

void spool_schedule_change(struct spool *spool)
{
	spool->changes++;
	spool_schedule_commit(spool, spool->config.flush_interval_ms);
}

void spool_schedule_acks(struct spool *spool, uint64_t events)
{
	spool->unsaved_acks += events;
	spool_schedule_change(spool);
	/* In a flood of events a commit by size is about to come, and serves. */
	if (spool->unsaved_acks >= MOST_UNSAVED_ACKS)
		spool_schedule_commit(spool, spool_expects_events(spool) ? FLOOD_WAIT_MS : 0);
}

void spool_schedule_roll(struct spool *spool)
{
	spool->wants_roll = true;
	spool->changes++;
	spool_schedule_commit(spool, 0);
}

static bool has_intake(const struct spool *spool)
{
	return spool->blocks.count || spool->columns.count ||
	       spool->view.positions.layers[LAYER_STAGED].count;
}

bool spool_expects_events(const struct spool *spool)
{
	return (spool->blocks.count || spool->columns.count) && !spool->is_refused &&
	       !spool->has_failed;
}

bool spool_is_recorded(const struct spool *spool)
{
	return spool->changes == spool->saved_changes;
}

static void fail(struct spool *spool, const struct err *err)
{
	spool->has_failed = true;
	spool->listener->failed(spool->listener, err);
}

static void on_handle_closed(uv_handle_t *handle)
{
	struct spool *spool = handle->data;
	struct spool_listener *listener = spool->listener;

	if (--spool->open_handles > 0)
		return;
	spool_free(spool);
	listener->closed(listener);
}

static void finish_closing(struct spool *spool)
{
	uint64_t left_out = spool->next_seq - spool->view.end_seq + spool->columns.count;
	struct err err;

	if (!spool->has_failed && left_out) {
		err_set(&err, -ENOSPC,
			"the spool had no room for the last %s events; files will be read again "
			"from before them and senders were not acknowledged, but any from standard "
			"input, UDP or plain TCP are lost",
			units_count(left_out).text);
		fail(spool, &err);
	} else if (!spool->has_failed && !spool_is_recorded(spool)) {
		log_warn("spool: there was no room to save the cursors; some events will be sent "
			 "again");
	}
	uv_close((uv_handle_t *)&spool->commit_timer, on_handle_closed);
	uv_close((uv_handle_t *)&spool->tick_timer, on_handle_closed);
}

static void log_space(struct spool *spool, const struct err *refusal)
{
	bool may_drop = spool->config.when_full == SPOOL_DROP_OLDEST && !spool_retains(spool);
	bool is_at_limit = spool_is_full(spool) && !spool->is_refused && !may_drop;

	if (refusal && !spool->lacks_room)
		log_fault(&spool->full_fault, "spool: %s; intake waits", refusal->text);
	else if (refusal)
		log_fault(&spool->full_fault,
			  "spool is full: %s; intake waits while delivery goes on", refusal->text);
	else if (is_at_limit && folder_free_bytes(&spool->view.folder) <
					spool->intake_margin + view_reserve_target(&spool->view))
		log_fault(&spool->full_fault,
			  "spool is full: the disk of %s has no space left; intake waits while "
			  "delivery goes on",
			  spool->view.folder.path);
	else if (is_at_limit)
		log_fault(&spool->full_fault, "spool is full at max_size %s; intake waits until %s",
			  units_size(spool->view.ledger.max_size).text,
			  spool_retains(spool) ? "events expire or max_size is raised"
					       : "the outputs catch up");
	else if (!spool->is_refused &&
		 spool->intake_room > spool->intake_margin + 2 * spool_segment_target(spool) &&
		 log_fault_clear(&spool->full_fault))
		log_info("spool has room again");
}

static void note_outcome(struct spool *spool)
{
	const struct commit *commit = &spool->commit;
	bool had_events = commit->blocks.count > commit->tail_count;

	spool->is_stuck = commit->rc != 0 && !had_events;
	if (commit->rc != 0) {
		spool->is_refused = true;
		spool->lacks_room = error_is_no_room(commit->rc);
		spool->retry_at_ms = uv_now(spool->loop) + TICK_MS;
		if (had_events)
			spool->wanted = commit->allocator.wanted;
	} else if (spool->pending.has_intake) {
		spool->is_refused = spool->lacks_room = false;
	}
	if (commit->removed_count)
		spool->retry_at_ms = 0;
}

static void run_commit(uv_work_t *work)
{
	commit_run(&CONTAINER_OF(work, struct spool, work)->commit);
}

static void on_committed(uv_work_t *work, int status)
{
	struct spool *spool = CONTAINER_OF(work, struct spool, work);
	struct err err = spool->commit.err;
	int rc = spool->commit.rc;
	bool was_last = spool->commit.is_last && rc == 0;

	spool->is_committing = false;
	if (rc != 0 && !error_is_transient(rc)) {
		commit_free(&spool->commit);
		spool_schedule_commit(spool, 0);
		err_prefix(&err, rc, "spool");
		fail(spool, &err);
		return;
	}
	note_outcome(spool);
	pending_commit_apply(spool);
	log_space(spool, rc != 0 ? &err : NULL);
	if (was_last)
		spool->closing_step = CLOSING_STEPS;
	if (spool->pending.is_overdue || spool->is_closing || spool->wants_roll ||
	    spool_is_full(spool))
		spool_schedule_commit(spool, 0);
	if (rc == 0 && !spool->is_closing)
		spool->listener->committed(spool->listener, spool->honoured_ticket);
}

static void start_commit(struct spool *spool, bool with_intake, bool is_last)
{
	pending_commit_prepare(spool, with_intake, is_last);
	spool->is_committing = true;
	uv_queue_work(spool->loop, &spool->work, run_commit, on_committed);
}

bool spool_has_room_to_retry(const struct spool *spool)
{
	return spool->intake_room >= spool->wanted;
}

/* Compressing it all again is not worth trying before there is room. */
static bool may_retry(const struct spool *spool)
{
	if (uv_now(spool->loop) < spool->retry_at_ms)
		return false;
	return !spool->lacks_room || flight_is_outsized(spool) || spool_has_room_to_retry(spool);
}

/* Everything; if that does not fit, the ledger, which may make room; and both once more. */
static void advance_closing(struct spool *spool)
{
	/* A replay's position is saved only after its files are rewritten. */
	spool_plan_rewrite(spool);
	if (spool->is_rewrite_planned && !spool->is_stuck && !spool->has_failed) {
		start_commit(spool, false, false);
		return;
	}

	unsigned step = spool->closing_step++;
	if (spool->has_failed || step >= CLOSING_STEPS) {
		finish_closing(spool);
		return;
	}
	spool_reclaim(spool);
	if (spool->writer.lmdb || has_intake(spool) || !spool_is_recorded(spool))
		start_commit(spool, step % 2 == 0, step != 1);
	else
		finish_closing(spool);
}

static void advance(struct spool *spool)
{
	uint64_t now_ms = uv_now(spool->loop);

	if (now_ms >= spool->reclaim_at_ms || spool_is_full(spool)) {
		spool->reclaim_at_ms = now_ms + RECLAIM_INTERVAL_MS;
		spool_reclaim(spool);
	}
	if (spool->is_stuck && now_ms < spool->retry_at_ms)
		return;
	spool_plan_rewrite(spool);
	if (has_intake(spool) && (!spool->is_refused || may_retry(spool))) {
		start_commit(spool, true, false);
	} else if (!spool_is_recorded(spool)) {
		start_commit(spool, !has_intake(spool), false);
	} else if (!has_intake(spool) &&
		   (spool->honoured_ticket < spool->ticket || spool->is_refused)) {
		spool->is_refused = spool->lacks_room = spool->is_stuck = false;
		spool->honoured_ticket = spool->ticket;
		spool->listener->committed(spool->listener, spool->honoured_ticket);
	}
}

static void on_commit_timer(uv_timer_t *timer)
{
	struct spool *spool = timer->data;

	if (spool->is_committing)
		spool->pending.is_overdue = true;
	else if (spool->is_closing)
		advance_closing(spool);
	else if (!spool->has_failed)
		advance(spool);
	/* What was staged just now is in the commit that has started. */
	if (spool->is_committing && !spool->pending.is_overdue)
		uv_timer_stop(timer);
}

static void warn_of_forecast(struct spool *spool)
{
	const struct segment *oldest = spool->view.segments.items;
	int64_t now_ns = clock_wall_ns();

	if (!oldest || !spool_retains(spool) || oldest->kept_from_ns > now_ns - FORECAST_AFTER_NS ||
	    !view_full_at(&spool->view, now_ns))
		log_fault_clear(&spool->forecast_fault);
	else
		log_fault(&spool->forecast_fault,
			  "spool: at this rate, retained events will reach max_size and intake "
			  "will pause; `holdfast status` has the date");
}

/* Other programs take and free disk space too. A ticket makes `committed` wake the inputs. */
static void watch_room(struct spool *spool)
{
	bool was_full = spool_is_full(spool);

	flight_measure_room(spool);
	log_space(spool, NULL);
	if (was_full && !spool_is_full(spool))
		spool_commit_soon(spool);
}

static void on_tick(uv_timer_t *timer)
{
	struct spool *spool = timer->data;
	uint64_t now_ms = uv_now(spool->loop);

	if (spool->is_committing || spool->has_failed)
		return;
	block_cache_trim(&spool->view.cache, 0);
	watch_room(spool);
	warn_of_forecast(spool);
	if (spool->sign_at_ms && now_ms >= spool->sign_at_ms && !spool->wants_signature) {
		spool->wants_signature = true;
		spool_schedule_change(spool);
	}
	if (spool->close_at_ms && now_ms >= spool->close_at_ms && !spool->wants_closing) {
		spool->wants_closing = true;
		spool_schedule_change(spool);
	}
	spool_reclaim(spool);
	if (spool->view.undeleted.count && spool_is_recorded(spool))
		spool_schedule_change(spool);
	if (spool->is_refused)
		spool_schedule_commit(spool, 0);
}

void spool_schedule_start(struct spool *spool)
{
	uv_timer_init(spool->loop, &spool->commit_timer);
	uv_timer_init(spool->loop, &spool->tick_timer);
	spool->commit_timer.data = spool->tick_timer.data = spool;
	spool->open_handles = 2;
	uv_timer_start(&spool->tick_timer, on_tick, TICK_MS, TICK_MS);
}

void spool_close(struct spool *spool)
{
	spool->is_closing = true;
	uv_timer_stop(&spool->tick_timer);
	spool_schedule_commit(spool, 0);
}
