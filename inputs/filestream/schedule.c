#include "inputs/filestream/schedule.h"

#include "core/base/log.h"
#include "inputs/filestream/complaints.h"
#include "inputs/filestream/file.h"
#include "inputs/filestream/harvest.h"
#include "inputs/filestream/identify.h"
#include "inputs/filestream/orphans.h"
#include "inputs/filestream/queue.h"
#include "inputs/filestream/scan.h"
#include "inputs/filestream/source.h"
#include "inputs/filestream/upkeep.h"

enum {
	MOST_TURNS_AT_ONCE = 64,
	UPKEEP_SPACING_MS = 50,
	SCAN_DELAY_MS = 5, /* the steps of one rotation are seen together */

	/* The pause after a scan, as a multiple of the processor time that it took. */
	PAUSE_BEFORE_WANTED_SCAN = 20,
	PAUSE_BEFORE_ROUTINE_SCAN = 200,
	LONGEST_PAUSE_MS = 10 * 1000,

	LONGEST_DRAIN_MS = 1000,
	DRAIN_POLL_MS = 5,
};

static void start_no_later(uv_timer_t *timer, uv_timer_cb callback, uint64_t delay_ms)
{
	if (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_due_in(timer) > delay_ms)
		uv_timer_start(timer, callback, delay_ms, 0);
}

static void on_work(uv_idle_t *idle);
static void on_scan(uv_timer_t *timer);

static bool has_room(struct tailer *tailer)
{
	return intake_has_room(tailer->intake) || tailer->spare_room > 0;
}

static bool has_work(struct tailer *tailer)
{
	return tailer->is_starting || queue_next_unidentified(tailer, RANKS) ||
	       (!TAILQ_EMPTY(&tailer->turns) && has_room(tailer));
}

static bool has_read_all(struct tailer *tailer)
{
	return !has_work(tailer) && TAILQ_EMPTY(&tailer->turns) && !tailer->blocked_count &&
	       !tailer->is_scan_wanted;
}

static void plan_work(struct tailer *tailer)
{
	uint64_t now_ms = clock_monotonic_ms();
	uint64_t scan_ms = tailer->phase == TAILER_READING ? tailer->earliest_scan_ms : 0;

	if (tailer->is_scan_wanted && !tailer->scanning)
		start_no_later(&tailer->scan_timer, on_scan,
			       MAX(scan_ms, now_ms + SCAN_DELAY_MS) - now_ms);
	if (tailer->scanning || has_work(tailer) || (tailer->intake->once && has_read_all(tailer)))
		uv_idle_start(&tailer->work, on_work);
	else
		uv_idle_stop(&tailer->work);
}

static void on_upkeep(uv_timer_t *timer)
{
	uint64_t next_ms = tailer_upkeep(timer->data);
	uint64_t now_ms = clock_monotonic_ms();

	if (next_ms != NEVER)
		start_no_later(timer, on_upkeep, MAX(next_ms, now_ms + UPKEEP_SPACING_MS) - now_ms);
	plan_work(timer->data);
}

void schedule_update(struct tailer *tailer)
{
	if (tailer->phase != TAILER_ENDED)
		plan_work(tailer);
}

static void stop_handles(struct tailer *tailer)
{
	tailer->phase = TAILER_ENDED;
	uv_idle_stop(&tailer->work);
	uv_timer_stop(&tailer->scan_timer);
	uv_timer_stop(&tailer->upkeep_timer);
}

static void end_run(struct tailer *tailer)
{
	struct source *source;

	TAILQ_FOREACH (source, &tailer->reading, in_reading)
		if (!source->file || source->file->state == FILE_IDLE)
			harvest_finish(tailer, source);
	orphans_review_all(tailer);
	stop_handles(tailer);
	tailer->intake->bytes_unread = 0;
	intake_ended(tailer->intake, tailer->failure.text[0] ? &tailer->failure : NULL);
}

/* Returns whether it is done, but for an archive that takes long. */
static bool identify_some(struct tailer *tailer)
{
	for (unsigned count = 0; count < MOST_TURNS_AT_ONCE; count++) {
		struct file *file = queue_next_unidentified(tailer, RANKS);

		if (!file)
			return true;
		/* Even one that is soon done may have been inflated for some milliseconds. */
		count += file->list == &tailer->unidentified[RANK_ARCHIVE] ? 7 : 0;
		if (!identify_file(tailer, file))
			return true;
	}
	return false;
}

static void read_some(struct tailer *tailer)
{
	size_t bytes = 0;

	for (unsigned turns = 0; turns < MOST_TURNS_AT_ONCE && bytes < LARGEST_READ; turns++) {
		struct file *file = has_room(tailer) ? queue_next_turn(tailer) : NULL;

		if (!file)
			return;
		size_t len = harvest_turn(tailer, file);
		bytes += len;
		if (tailer->spare_room && !intake_has_room(tailer->intake))
			tailer->spare_room -= MIN(len, tailer->spare_room);
	}
}

/* As far as no archive takes long. */
static void identify_all(struct tailer *tailer)
{
	struct file *file;

	while ((file = queue_next_unidentified(tailer, RANKS)) && identify_file(tailer, file))
		;
}

static void end_first_scan(struct tailer *tailer)
{
	struct file *file;

	TAILQ_FOREACH (file, &tailer->files, in_all)
		if (file->start != START_AT_BEGINNING)
			tailer->is_starting = true;
	if (!tailer->is_starting || identify_some(tailer))
		sources_save_start(tailer);
	if (TAILQ_EMPTY(&tailer->files))
		log_info("input %s: no file matches its paths%s", tailer->intake->id,
			 tailer->intake->once ? "" : " yet");
}

static void scan_some(struct tailer *tailer)
{
	bool may_pause = tailer->phase == TAILER_READING; /* a stop has a deadline */
	int64_t started_ns = clock_thread_cpu_ns();
	bool is_done = scan_continue(
		tailer, may_pause ? clock_coarse_ns() + INPUT_TURN_MS * NS_PER_MS : INT64_MAX);

	tailer->scan_cost_ns += clock_thread_cpu_ns() - started_ns;
	if (!is_done) {
		uv_timer_stop(&tailer->upkeep_timer);
		return;
	}
	if (tailer->scan == 1)
		end_first_scan(tailer);
	complaints_expire(tailer);
	if (tailer->intake->once || tailer->phase != TAILER_READING)
		return;
	uint64_t cost_us = (uint64_t)tailer->scan_cost_ns / 1000;
	uint64_t pause_ms = MIN(cost_us * PAUSE_BEFORE_ROUTINE_SCAN / 1000, LONGEST_PAUSE_MS);

	tailer->earliest_scan_ms =
		clock_monotonic_ms() + MIN(cost_us * PAUSE_BEFORE_WANTED_SCAN / 1000, pause_ms);
	uv_timer_start(&tailer->scan_timer, on_scan,
		       MAX(pause_ms, tailer->config.check_interval_ms), 0);
	start_no_later(&tailer->upkeep_timer, on_upkeep, UPKEEP_SPACING_MS);
}

static void on_work(uv_idle_t *idle)
{
	struct tailer *tailer = idle->data;

	if (tailer->scanning) {
		scan_some(tailer);
		plan_work(tailer);
		return;
	}
	if (tailer->intake->once && tailer->phase == TAILER_READING && has_read_all(tailer)) {
		end_run(tailer);
		return;
	}
	bool is_identified = identify_some(tailer);
	if (is_identified && tailer->is_starting)
		sources_save_start(tailer);
	/* Any new file may continue an orphan, and then goes before the rest of that log. */
	if (is_identified || (TAILQ_EMPTY(&tailer->orphans) && !tailer->is_starting))
		read_some(tailer);
	if (tailer->phase == TAILER_READING)
		start_no_later(&tailer->upkeep_timer, on_upkeep, UPKEEP_SPACING_MS);
	plan_work(tailer);
}

static void on_scan(uv_timer_t *timer)
{
	struct tailer *tailer = timer->data;

	tailer->scan_cost_ns = 0;
	scan_begin(tailer);
	scan_some(tailer);
	plan_work(tailer);
}

static void on_changed(struct watcher *watcher, struct str path)
{
	struct tailer *tailer = CONTAINER_OF(watcher, struct tailer, watcher);
	struct file *file = path.ptr ? file_at(tailer, path) : NULL;

	if (file)
		file_wake(tailer, file);
	else if (!path.ptr && tailer->phase == TAILER_READING)
		tailer->is_scan_wanted = true;
	schedule_update(tailer);
}

void schedule_start(struct tailer *tailer)
{
	uv_idle_init(tailer->intake->loop, &tailer->work);
	uv_timer_init(tailer->intake->loop, &tailer->scan_timer);
	uv_timer_init(tailer->intake->loop, &tailer->upkeep_timer);
	tailer->work.data = tailer->scan_timer.data = tailer->upkeep_timer.data = tailer;
	tailer->watcher.changed = on_changed;
	on_scan(&tailer->scan_timer);
}

void schedule_finish_scan(struct tailer *tailer)
{
	while (tailer->scanning)
		scan_some(tailer);
	if (tailer->is_starting) {
		identify_all(tailer);
		sources_save_start(tailer);
	}
}

static void on_drain_timer(uv_timer_t *timer)
{
	struct tailer *tailer = timer->data;

	if (!has_read_all(tailer) && clock_monotonic_ms() < tailer->drain_until_ms) {
		plan_work(tailer);
		return;
	}
	stop_handles(tailer);
	identify_all(tailer);
	tailer->drained(tailer);
}

void schedule_drain(struct tailer *tailer, void (*drained)(struct tailer *tailer))
{
	bool has_ended = tailer->phase == TAILER_ENDED;
	bool has_departed = !TAILQ_EMPTY(&tailer->orphans);
	struct file *file;

	/* A deletion may be so recent that no scan has seen it. */
	TAILQ_FOREACH (file, &tailer->open, in_open) {
		file_poll(tailer, file);
		has_departed = has_departed || file->stat.is_deleted || file->is_detached;
	}
	stop_handles(tailer);
	if (has_ended || !has_departed) {
		drained(tailer);
		return;
	}
	tailer->phase = TAILER_DRAINING;
	tailer->drained = drained;
	tailer->spare_room = LARGEST_READ / 2; /* a full spool still takes one batch */
	tailer->drain_until_ms = clock_monotonic_ms() + LONGEST_DRAIN_MS;
	TAILQ_FOREACH (file, &tailer->files, in_all)
		if (file->is_detached || file->state == FILE_QUEUED)
			file_examine(tailer, file);
	uv_timer_start(&tailer->upkeep_timer, on_drain_timer, DRAIN_POLL_MS, DRAIN_POLL_MS);
	on_scan(&tailer->scan_timer);
}

static void on_closed(uv_handle_t *handle)
{
	struct tailer *tailer = handle->data;

	if (--tailer->open_handles == 0)
		intake_closed(tailer->intake);
}

void schedule_stop(struct tailer *tailer)
{
	void *handles[] = {&tailer->work, &tailer->scan_timer, &tailer->upkeep_timer};

	tailer->phase = TAILER_ENDED;
	tailer->open_handles = ARRAY_SIZE(handles);
	for (size_t i = 0; i < ARRAY_SIZE(handles); i++)
		uv_close(handles[i], on_closed);
}
