/* Forgetting too soon repeats a whole file, so one that is only out of sight is kept. */
#include "inputs/filestream/orphans.h"

#include "core/base/log.h"
#include "inputs/filestream/harvest.h"
#include "inputs/filestream/names.h"
#include "inputs/filestream/queue.h"
#include "inputs/filestream/source.h"

#include <inttypes.h>

enum { REVIEW_SOON_MS = 1000, REVIEW_AGAIN_MS = 10 * 60 * 1000 };

/* A disk may be mounted late, or be unplugged for a while. */
#define MISSING_FOLDER_WAIT_NS (NS_PER_SECOND * 24 * 3600)

static bool may_exist(const char *path, struct file_stat *stat)
{
	*stat = (struct file_stat){0};
	int rc = stat_path(path, 0, stat);

	return rc != -ENOENT && rc != -ENOTDIR;
}

static bool is_folder_there(const struct source *source)
{
	struct str folder = name_folder(str_from(source->path));
	char *path = mem_check(strndup(folder.ptr, folder.len));
	struct file_stat stat;
	bool is_there = stat_path(path, 0, &stat) == 0 && stat.id.device == source->id.device;

	free(path);
	return is_there;
}

static bool is_gone(struct tailer *tailer, struct source *source)
{
	const struct family *family = source->family;
	struct file_stat stat;
	bool path_exists = may_exist(source->path, &stat);

	if (source->state != SOURCE_MISSING)
		return true;
	if (path_exists && (stat.mode == 0 || file_id_equal(&stat.id, &source->id)))
		return false;
	/* Another run, with other paths, may come back to it or to what rotation made of it. */
	if (!family->is_followed && (path_exists || may_exist(family->base, &stat)) &&
	    !tailer_wants(&tailer->config, source->path))
		return false;
	if (path_exists || is_folder_there(source))
		return true;

	int64_t now_ns = clock_wall_ns();
	if (!source->missing_since_ns || source->missing_since_ns > now_ns) {
		source->missing_since_ns = now_ns;
		source_save(tailer, source);
	}
	return source->missing_since_ns < now_ns - MISSING_FOLDER_WAIT_NS;
}

static bool has_unread(const struct source *source, uint64_t *bytes)
{
	struct saved saved = source_describe(source);

	return saved_has_unread(&saved, bytes);
}

static void give_up(struct tailer *tailer, struct source *source)
{
	uint64_t bytes;
	bool is_gap = has_unread(source, &bytes);

	if (is_gap)
		intake_report_gap(tailer->intake, source->path, bytes);
	else if (source->is_restored && source->mark.end >= EXCERPT_SIZE && source->family->live &&
		 strcmp(source->path, source->family->base) == 0 && tailer->config.clean_removed)
		log_warn(
			"input %s: %s was rotated or rewritten while it was not being read, and no "
			"copy was found; anything that it held after offset %" PRIu64 " is lost",
			tailer->intake->id, source->path, source->mark.end);
	if (tailer->config.clean_removed) {
		source_forget(tailer, source);
	} else if (is_gap) {
		/* If it comes back after all, it is better repeated than skipped. */
		source->known_end = source->seal = 0;
		source_set_mark(tailer, source, &(struct mark){0});
	}
}

static bool may_review(struct tailer *tailer, struct source *source)
{
	if (family_awaits_files(tailer, source->family) || !source_has_settled(tailer, source))
		return false;
	return !source_is_holding(source) || !family_has_next_file(tailer, source->family);
}

uint64_t orphans_review(struct tailer *tailer)
{
	uint64_t now_ms = clock_monotonic_ms();
	uint64_t next_ms = NEVER;
	struct source *next;

	for (struct source *source = TAILQ_FIRST(&tailer->orphans); source; source = next) {
		bool is_due = now_ms >= source->review_ms && may_review(tailer, source);

		next = TAILQ_NEXT(source, in_orphans);
		if (now_ms >= source->review_ms)
			source->review_ms = now_ms + (is_due ? REVIEW_AGAIN_MS : REVIEW_SOON_MS);
		next_ms = MIN(next_ms, source->review_ms);
		if (!is_due)
			continue;
		harvest_finish(tailer, source);
		if (is_gone(tailer, source))
			give_up(tailer, source);
	}
	return next_ms;
}

void orphans_review_all(struct tailer *tailer)
{
	struct source *next;

	for (struct source *source = TAILQ_FIRST(&tailer->orphans); source; source = next) {
		next = TAILQ_NEXT(source, in_orphans);
		if (!family_awaits_files(tailer, source->family) && is_gone(tailer, source))
			give_up(tailer, source);
	}
}

void orphans_record_gaps(struct tailer *tailer)
{
	struct source *next;
	uint64_t bytes;

	for (struct source *source = TAILQ_FIRST(&tailer->orphans); source; source = next) {
		next = TAILQ_NEXT(source, in_orphans);
		if (has_unread(source, &bytes) && !family_awaits_files(tailer, source->family) &&
		    (source->state != SOURCE_MISSING || source_has_settled(tailer, source)) &&
		    is_gone(tailer, source))
			give_up(tailer, source);
	}
}
