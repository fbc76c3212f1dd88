#include "inputs/filestream/upkeep.h"

#include "inputs/filestream/file.h"
#include "inputs/filestream/harvest.h"
#include "inputs/filestream/orphans.h"
#include "inputs/filestream/queue.h"
#include "inputs/filestream/source.h"

enum {
	/* Nothing reports on a file that has no name, so it is polled often. */
	DETACHED_POLL_MS = 250,
	/* A file that is still written to this long after its rename was not rotated away. */
	ROTATION_MS = 60 * 1000,
	READER_RETRY_MS = 250,
};

/* When the writer is taken to be done. An event that lacks only further lines has a timeout of its
 * own, and may go on in the next file until then. */
static uint64_t finish_time(const struct tailer *tailer, const struct source *source)
{
	const struct file *file = source->file;
	uint64_t quiet_ms = tailer->config.unterminated_timeout_ms;
	/* Longer than it stays open, so that a copy can take it over first. */
	uint64_t settle_ms = file && file->stat.is_deleted ? 2 * SETTLE_MS : SETTLE_MS;

	if (reader_has_partial_line(source->reader) &&
	    (!file || (file->rotated_ms && source->active_ms < file->rotated_ms + ROTATION_MS)))
		quiet_ms = quiet_ms ? MIN(quiet_ms, settle_ms) : settle_ms;
	return quiet_ms ? source->active_ms + quiet_ms : NEVER;
}

/* Whether the rest of what it holds may be in a file that has yet to be read. */
static bool may_go_on_elsewhere(struct tailer *tailer, const struct source *source)
{
	if (source->file)
		return source->file->rotated_ms && family_has_next_file(tailer, source->family);
	return !source_has_settled(tailer, source) || family_awaits_files(tailer, source->family) ||
	       family_has_next_file(tailer, source->family);
}

static uint64_t tend_reader(struct tailer *tailer, struct source *source, uint64_t now_ms)
{
	struct file *file = source->file;

	if (!source_is_holding(source)) {
		if (!file)
			source_drop_reader(tailer, source);
		return NEVER;
	}
	if (file && file->state != FILE_IDLE)
		return NEVER;

	uint64_t finish_ms = finish_time(tailer, source);
	uint64_t deadline_ms = reader_deadline(source->reader);
	uint64_t due_ms = deadline_ms ? MIN(deadline_ms, finish_ms) : finish_ms;
	if (due_ms > now_ms)
		return due_ms;
	if (!intake_has_room(tailer->intake) || may_go_on_elsewhere(tailer, source))
		return now_ms + READER_RETRY_MS;
	if (!file || !file_poll(tailer, file))
		(finish_ms <= now_ms ? harvest_finish : harvest_expire)(tailer, source);
	return now_ms;
}

static uint64_t close_time(const struct tailer_config *config, const struct file *file)
{
	uint64_t quiet_ms = config->close_inactive_ms;

	if (file->stat.is_deleted && config->close_removed)
		quiet_ms = MIN(quiet_ms, SETTLE_MS);
	else if (file->rotated_ms && config->close_renamed)
		quiet_ms = 0;
	return file->changed_ms + quiet_ms;
}

static void plan_poll(const struct tailer_config *config, struct file *file, uint64_t now_ms)
{
	uint64_t longest_ms = MAX(config->backoff_init_ms, config->backoff_max_ms);

	file->backoff_ms =
		file->backoff_ms ? MIN(file->backoff_ms * 2, longest_ms) : config->backoff_init_ms;
	uint64_t wait_ms =
		file->is_detached ? MIN(file->backoff_ms, DETACHED_POLL_MS) : file->backoff_ms;
	/* Rounded, so that quiet files share their wake-ups. */
	file->poll_ms = (now_ms / wait_ms + 1) * wait_ms;
}

static uint64_t tend_file(struct tailer *tailer, struct file *file, uint64_t now_ms)
{
	const struct tailer_config *config = &tailer->config;
	uint64_t limit_ms = config->close_after_ms && !file->is_archive
				    ? file->opened_ms + config->close_after_ms
				    : NEVER;

	if (limit_ms <= now_ms) {
		file_close(tailer, file);
		return now_ms;
	}
	if (file->state != FILE_IDLE && (file->state != FILE_WAITING || file->retry_ms != NEVER))
		return limit_ms;

	bool is_closing = close_time(config, file) <= now_ms;
	if ((is_closing || (file->poll_ms && file->poll_ms <= now_ms)) && file_poll(tailer, file))
		return now_ms;
	if (is_closing) {
		file_close(tailer, file);
		return now_ms;
	}
	if (file->poll_ms <= now_ms)
		plan_poll(config, file, now_ms);
	return MIN(MIN(file->poll_ms, limit_ms), close_time(config, file));
}

static uint64_t retry_files(struct tailer *tailer, uint64_t now_ms)
{
	struct file *file;

	if (tailer->retry_ms > now_ms)
		return tailer->retry_ms;
	tailer->retry_ms = NEVER;
	TAILQ_FOREACH (file, &tailer->files, in_all) {
		if (file->retry_ms <= now_ms)
			file_examine(tailer, file);
		tailer->retry_ms = MIN(tailer->retry_ms, file->retry_ms);
	}
	return tailer->retry_ms;
}

uint64_t tailer_upkeep(struct tailer *tailer)
{
	uint64_t now_ms = clock_monotonic_ms();
	uint64_t next_ms = retry_files(tailer, now_ms);
	struct source *next_source;
	struct file *next_file;

	if (tailer->intake->once || tailer->phase != TAILER_READING)
		return next_ms;
	for (struct source *source = TAILQ_FIRST(&tailer->reading); source; source = next_source) {
		next_source = TAILQ_NEXT(source, in_reading);
		uint64_t due_ms = tend_reader(tailer, source, now_ms);
		next_ms = MIN(next_ms, due_ms);
	}
	for (struct file *file = TAILQ_FIRST(&tailer->open); file; file = next_file) {
		next_file = TAILQ_NEXT(file, in_open);
		uint64_t due_ms = tend_file(tailer, file, now_ms);
		next_ms = MIN(next_ms, due_ms);
	}
	uint64_t due_ms = orphans_review(tailer);
	return MIN(next_ms, due_ms);
}
