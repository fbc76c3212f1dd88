/* One commit runs at a time, and each starts from a timer, so that it never divides what one
 * callback staged.
 *
 * If new events do not fit, they stay staged with their positions and intake pauses. Commits of the
 * ledger alone go on meanwhile, since moving cursors and deleting segments is what makes room. */
#include "spool/scheduler.h"

#include "core/base/blocking_job.h"
#include "core/base/clock.h"
#include "core/base/units.h"
#include "spool/state.h"
#include "spool/upkeep/merge.h"
#include "spool/upkeep/reclaim.h"
#include "spool/write/records.h"

enum { TICK_MS = 500, RECLAIM_INTERVAL_MS = 100, JOB_SLICE_MS = 10, CLOSING_SEARCH_MS = 1000 };

static void fail(struct spool *spool, const struct err *err)
{
	spool->committer.phase = COMMITTER_FAILED;
	spool->listener->failed(spool->listener, err);
}

static void measure_room(struct spool *spool, const struct commit *failed)
{
	space_measure_room(&spool->space, spool->committer.writer.lmdb);
	space_log(&spool->space, failed, uv_now(spool->loop));
}

static void run_commit(void *spool)
{
	commit_run(&((struct spool *)spool)->committer.commit);
}

static void on_commit_done(void *self, int job_rc)
{
	struct spool *spool = self;
	struct commit *commit = &spool->committer.commit;
	struct err err = commit->err;
	int rc = job_rc != 0 ? blocking_job_failure(&err) : commit->rc;

	/* Waiting would not bring memory. */
	if (rc == -ENOMEM || (rc != 0 && !error_is_transient(rc))) {
		commit_free(commit);
		err_prefix(&err, rc, "spool");
		fail(spool, &err);
		return;
	}
	spool->committer.phase = COMMITTER_IDLE;
	committer_apply(spool);
	merge_apply(spool);
	if (rc == 0)
		purge_apply(spool, commit->rewrite_rc != 0 ? &err : NULL);
	measure_room(spool, rc != 0 ? commit : NULL);
	if (rc == 0 && commit->is_last)
		spool->scheduler.closing = CLOSE_DONE;
	commit_free(commit);
	keys_rotate(spool);
	if (space_is_full(&spool->space))
		staging_due_within(&spool->staged, 0); /* which deletes what it can */
	if (rc == 0 && !spool->scheduler.closing) {
		records_announce(spool);
		spool->listener->committed(spool->listener, spool->staged.saved_ticket);
	}
}

static void start_commit(struct spool *spool, bool with_intake, bool is_last)
{
	static const struct blocking_job_ops committing = {.run = run_commit,
							   .done = on_commit_done};

	retention_check_clock(spool);
	if (!spool->scheduler.closing)
		merge_prepare(spool);
	committer_prepare(spool, with_intake, is_last);
	spool->committer.phase = COMMITTER_RUNNING;
	blocking_job_start(spool->loop, &committing, spool);
}

/* Events that did not fit are not compressed again before there is room for them. */
static bool may_commit_intake(const struct space *space, uint64_t now_ms)
{
	return space->state == SPACE_OK ||
	       (now_ms >= space->retry_at_ms && space->intake_room >= space->wanted);
}

static void commit_what_is_due(struct spool *spool, uint64_t now_ms)
{
	struct staging *staged = &spool->staged;

	staged->due_ms = NOT_DUE;
	if (now_ms >= spool->scheduler.reclaim_at_ms || space_is_full(&spool->space)) {
		spool->scheduler.reclaim_at_ms = now_ms + RECLAIM_INTERVAL_MS;
		reclaim_segments(spool);
	}
	if (spool->space.state == SPACE_ALL_WAIT && now_ms < spool->space.retry_at_ms)
		return;
	purge_prepare(spool, false);

	bool has_intake = staging_has_intake(staged);
	if (has_intake && may_commit_intake(&spool->space, now_ms)) {
		start_commit(spool, true, false);
	} else if (!spool_ledger_is_saved(spool)) {
		/* Events that do not fit stay behind. With none, the commit covers every ticket. */
		start_commit(spool, !has_intake, false);
	} else if (!has_intake &&
		   (staged->saved_ticket < staged->ticket || spool->space.state != SPACE_OK)) {
		/* There is nothing to write, so the tickets are honoured as they are. */
		space_note_nothing_waits(&spool->space);
		staged->saved_ticket = staged->ticket;
		spool->listener->committed(spool->listener, staged->saved_ticket);
	}
}

static void on_handle_closed(uv_handle_t *handle)
{
	struct spool *spool = handle->data;

	if (--spool->scheduler.open_handles == 0)
		spool->scheduler.closed(spool);
}

static void report_unsaved(struct spool *spool)
{
	uint64_t left_out = 0;
	struct err err;

	staging_cut_blocks(&spool->staged);
	ARRAY_EACH (cls, &spool->view.ledger.classes)
		left_out += spool->staged.classes[cls->id].next_seq - cls->end.seq;
	if (left_out) {
		err_set(&err, -ENOSPC,
			"the spool had no room for the last %s events; files will be read again "
			"from before them and senders were not acknowledged, but any from standard "
			"input, UDP or plain TCP are lost",
			units_count(left_out).text);
		fail(spool, &err);
	} else if (spool->space.state == SPACE_ALL_WAIT) {
		log_warn("spool: there was no room to save the cursors; some events will be sent "
			 "again");
	}
}

/* False if there is nothing more to try. */
static bool start_closing_commit(struct spool *spool)
{
	enum closing_step step = spool->scheduler.closing;

	if (step == CLOSE_DONE)
		return false;
	/* A replay's position is saved only after the letters that it delivered are removed. */
	purge_prepare(spool, true);
	if (spool->purge.is_prepared && spool->space.state != SPACE_ALL_WAIT) {
		start_commit(spool, false, false);
		return true;
	}
	reclaim_segments(spool);
	if (!spool->committer.writer.lmdb && !staging_has_intake(&spool->staged) &&
	    spool_ledger_is_saved(spool))
		return false;
	spool->scheduler.closing++;
	start_commit(spool, step == CLOSE_WITH_EVENTS || step == CLOSE_WITH_EVENTS_AGAIN,
		     step != CLOSE_MAKING_ROOM);
	return true;
}

static void continue_closing(struct spool *spool)
{
	if (spool->committer.phase == COMMITTER_IDLE) {
		if (start_closing_commit(spool))
			return;
		report_unsaved(spool);
	}
	uv_close((uv_handle_t *)&spool->scheduler.each_turn, on_handle_closed);
	uv_close((uv_handle_t *)&spool->scheduler.timer, on_handle_closed);
	uv_close((uv_handle_t *)&spool->scheduler.tick, on_handle_closed);
}

static void work_on_job(struct spool *spool)
{
	struct job *job = &spool->job;
	uint64_t until_ms = clock_monotonic_ms() + JOB_SLICE_MS;

	do
		job->rc = job->step(spool, job);
	while (job->rc == -EINPROGRESS && clock_monotonic_ms() < until_ms);
	if (job->rc != -EINPROGRESS) {
		job_end(job);
		staging_note_urgent_change(&spool->staged);
	}
}

/* Or an agent that runs for moments would never get through a large segment. */
static bool searches_before_closing(struct spool *spool)
{
	if (spool->scheduler.closing != CLOSE_WITH_EVENTS || spool->config.is_offline ||
	    spool->committer.phase != COMMITTER_IDLE || staging_has_intake(&spool->staged) ||
	    uv_now(spool->loop) >= spool->scheduler.closing_since_ms + CLOSING_SEARCH_MS)
		return false;
	holds_search(spool);
	return spool->holds.has_more;
}

static void on_timer(uv_timer_t *timer)
{
	struct spool *spool = timer->data;

	if (spool->committer.phase == COMMITTER_RUNNING) {
		struct block *block = staging_block_to_compress(&spool->staged);

		if (block)
			block_make_frames(&spool->view.block_context, block);
		return;
	}
	if (spool->scheduler.closing) {
		if (!searches_before_closing(spool))
			continue_closing(spool);
		return;
	}
	if (spool->job.step)
		work_on_job(spool);
	if (spool->holds.has_more)
		holds_search(spool);
	if (uv_now(spool->loop) >= spool->staged.due_ms)
		commit_what_is_due(spool, uv_now(spool->loop));
}

/* Runs just before the loop waits, and so sees what every callback of this turn has staged. */
static void set_timer(uv_prepare_t *each_turn)
{
	struct spool *spool = each_turn->data;
	uint64_t due_ms = spool->scheduler.closing || spool->job.step || spool->holds.has_more
				  ? 0
				  : spool->staged.due_ms;

	if (spool->committer.phase == COMMITTER_RUNNING)
		due_ms = staging_block_to_compress(&spool->staged) ? 0 : NOT_DUE;
	else if (spool->committer.phase == COMMITTER_FAILED && !spool->scheduler.closing)
		due_ms = NOT_DUE;
	if (due_ms == NOT_DUE)
		uv_timer_stop(&spool->scheduler.timer);
	else
		uv_timer_start(&spool->scheduler.timer, on_timer,
			       sub_or_zero(due_ms, uv_now(spool->loop)), 0);
}

static void on_tick(uv_timer_t *timer)
{
	struct spool *spool = timer->data;
	uint64_t now_ms = uv_now(spool->loop);
	uint64_t full_classes = spool->space.full_classes;
	struct err err;

	if (spool->committer.phase != COMMITTER_IDLE)
		return;
	block_cache_trim(&spool->view.cache, 0);
	/* Other programs take and free disk space too. A new ticket leads to `committed`, which
	 * resumes the inputs. */
	measure_room(spool, NULL);
	if (full_classes & ~spool->space.full_classes)
		spool_commit_soon(spool);
	space_log_forecast(&spool->space, now_ms);
	reclaim_segments(spool);
	if (signer_is_due(&spool->signer, now_ms) ||
	    committer_old_segments(&spool->committer, now_ms) ||
	    (spool->view.undeleted.count && spool_ledger_is_saved(spool)))
		staging_note_change(&spool->staged);
	if (folder_check_path(&spool->view.folder, &err) != 0)
		staging_note_urgent_change(&spool->staged); /* its commit fails, and says why */
	if (spool->space.state != SPACE_OK)
		staging_due_within(&spool->staged, 0);
}

void scheduler_start(struct spool *spool, void (*closed)(struct spool *spool))
{
	struct scheduler *scheduler = &spool->scheduler;

	uv_prepare_init(spool->loop, &scheduler->each_turn);
	uv_timer_init(spool->loop, &scheduler->timer);
	uv_timer_init(spool->loop, &scheduler->tick);
	scheduler->each_turn.data = scheduler->timer.data = scheduler->tick.data = spool;
	scheduler->open_handles = 3;
	scheduler->closed = closed;
	uv_prepare_start(&scheduler->each_turn, set_timer);
	uv_timer_start(&scheduler->tick, on_tick, TICK_MS, TICK_MS);
}

void spool_close(struct spool *spool)
{
	spool->scheduler.closing = CLOSE_WITH_EVENTS;
	spool->scheduler.closing_since_ms = uv_now(spool->loop);
	uv_timer_stop(&spool->scheduler.tick);
}
