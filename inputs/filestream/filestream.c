/* The filestream input as the agent sees it. tailer.h describes how it works. */
#include "inputs/filestream/filestream.h"

#include "core/base/report.h"
#include "inputs/filestream/file.h"
#include "inputs/filestream/harvest.h"
#include "inputs/filestream/orphans.h"
#include "inputs/filestream/queue.h"
#include "inputs/filestream/scan.h"
#include "inputs/filestream/schedule.h"
#include "inputs/filestream/source.h"

#include <fcntl.h>

static int start(void *self, struct intake *intake, struct err *err)
{
	struct tailer *tailer = self;
	struct timespec now = {0};
	struct file_stat spool;

	/* The clock that stamps files, which runs a little behind the precise one. */
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	tailer->start_ns = now.tv_sec * NS_PER_SECOND + now.tv_nsec;
	tailer->intake = intake;
	if (intake->spool_path && stat_path(intake->spool_path, 0, &spool) == 0)
		tailer->spool_id = spool.id;
	TAILQ_INIT(&tailer->files);
	TAILQ_INIT(&tailer->open);
	TAILQ_INIT(&tailer->turns);
	for (size_t rank = 0; rank < RANKS; rank++)
		TAILQ_INIT(&tailer->unidentified[rank]);
	TAILQ_INIT(&tailer->orphans);
	TAILQ_INIT(&tailer->reading);
	tailer->retry_ms = NEVER;
	tailer->is_reloaded = intake->reload.is_replacement;
	sources_restore(tailer);
	if (intake->reload.files)
		scan_adopt(tailer, intake->reload.files);
	schedule_start(tailer);
	return 0;
}

static void resume(void *self)
{
	schedule_update(self);
}

/* What a reader holds of a file that is gone cannot be read again, unless a copy is on its way. */
static void finish_lost_events(struct tailer *tailer)
{
	struct source *reading;

	TAILQ_FOREACH (reading, &tailer->reading, in_reading) {
		struct source *source = reading;

		while (source && source->file)
			source = source->earlier;
		if (source && !source->family->waiting &&
		    (source->later || source_has_settled(tailer, source) ||
		     source->state == SOURCE_DELETED))
			harvest_finish(tailer, source);
	}
}

static void release_file(struct tailer *tailer, struct file *file)
{
	struct source *source = file->source;
	struct kept_files *kept = tailer->intake->reload.files;

	if (source && source->known_end != source->saved_known_end)
		source_save(tailer, source);
	if (kept && file_is_open(file) && !file_is_spare(file))
		kept_files_add(kept, tailer->intake->id, file_yield_descriptor(tailer, file),
			       file->path, file->symlink, file->is_detached ? file->unread : 0);
	file_free(tailer, file);
}

static void give_up_detached_files(struct tailer *tailer)
{
	struct file *next;

	for (struct file *file = TAILQ_FIRST(&tailer->open); file; file = next) {
		next = TAILQ_NEXT(file, in_open);
		if (file->is_detached)
			file_remove(tailer, file);
	}
	orphans_record_gaps(tailer);
}

static void release(struct tailer *tailer)
{
	finish_lost_events(tailer);
	if (!tailer->intake->reload.files)
		give_up_detached_files(tailer);
	schedule_stop(tailer);
	while (!TAILQ_EMPTY(&tailer->files))
		release_file(tailer, TAILQ_FIRST(&tailer->files));
	while (!TAILQ_EMPTY(&tailer->orphans))
		source_free(tailer, TAILQ_FIRST(&tailer->orphans));
	watcher_free(&tailer->watcher);
	index_free(&tailer->in_place);
	index_free(&tailer->departed);
	map_free(&tailer->files_by_id, NULL);
	map_free(&tailer->rotated_by_path, NULL);
	map_free(&tailer->families, NULL);
	map_free(&tailer->missing_by_id, NULL);
	map_free(&tailer->complaints, free);
	replace_text(&tailer->unreachable.path, NULL);
	free(tailer->has_run_before);
	batch_free(&tailer->batch);
	buf_free(&tailer->encoded);
}

static void stop(void *self)
{
	struct tailer *tailer = self;

	schedule_finish_scan(tailer);
	if (tailer->intake->reload.is_replacement)
		release(tailer);
	else
		schedule_drain(tailer, release);
}

static void report_file(cJSON *item, const struct file *file)
{
	uint64_t offset = file->stat.size - MIN(file->unread, file->stat.size);

	if (!file->is_archive)
		offset = file->source ? source_offset(file->source) : 0;
	report_text(item, "path", file_shown_path(file));
	report_count(item, "offset", offset);
	report_count(item, "size", file->stat.size);
	if (file->problem)
		report_failing(item, file->problem, file->problem_since_ns);
}

static void report(void *self, cJSON *entry)
{
	const struct tailer *tailer = self;
	cJSON *files = cJSON_AddArrayToObject(entry, "files");
	const struct file *file;

	/* A zeroed list is empty too, so this holds before the start. */
	TAILQ_FOREACH (file, &tailer->files, in_all)
		if (file->is_matched || file->unread || (file->source && file_is_open(file)))
			report_file(report_item(files), file);
	if (tailer->unreachable.path) {
		cJSON *item = report_item(cJSON_AddArrayToObject(entry, "unreachable"));

		report_text(item, "path", tailer->unreachable.path);
		report_failing(item, strerror(-tailer->unreachable.code),
			       tailer->unreachable.since_ns);
	}
	report_count(entry, "open_files", tailer->open_count);
	report_count(entry, "saved_positions", tailer->source_count);
	reader_config_report(&tailer->config.reader, entry);
}

static int sample(void *self, struct intake *intake, struct str bytes, struct err *err)
{
	const struct tailer_config *config = &((const struct tailer *)self)->config;
	struct arena arena = {0};
	int rc = reader_sample(&config->reader, intake,
			       harvest_origin(intake, &arena, config->paths.items[0]), true, bytes,
			       err);

	arena_free(&arena);
	return rc;
}

static bool reads_path(const void *self, const char *path)
{
	return tailer_wants(self, path);
}

bool filestream_is_idle(const void *self)
{
	const struct tailer *tailer = self;

	return TAILQ_EMPTY(&tailer->open) && TAILQ_EMPTY(&tailer->turns) &&
	       TAILQ_EMPTY(&tailer->reading) && !queue_next_unidentified(tailer, RANKS) &&
	       !tailer->is_scan_wanted && !tailer->scanning;
}

void filestream_encode_unread(struct buf *position, const char *path, uint64_t size)
{
	saved_encode(position, &(struct saved){.known_end = size, .path = str_from(path)});
}

void filestream_report_unread(struct intake *intake, struct str position)
{
	struct saved saved;
	uint64_t bytes;

	if (!saved_decode(&saved, position) || !saved_has_unread(&saved, &bytes))
		return;
	char *path = mem_check(strndup(saved.path.ptr, saved.path.len));
	intake_report_gap(intake, path, bytes);
	free(path);
}

struct listing {
	struct glob_visitor visitor;
	const struct tailer_config *config;
	void (*visit)(void *context, const char *path);
	void *context;
};

static void list_match(struct glob_visitor *visitor, const char *path, bool is_named)
{
	const struct listing *listing = CONTAINER_OF(visitor, struct listing, visitor);
	struct file_stat stat;

	if (tailer_includes(listing->config, path) &&
	    stat_path(path, listing->config->symlinks ? 0 : AT_SYMLINK_NOFOLLOW, &stat) == 0 &&
	    S_ISREG(stat.mode))
		listing->visit(listing->context, path);
}

static void each_file(const void *self, void (*visit)(void *context, const char *path),
		      void *context)
{
	const struct tailer_config *config = &((const struct tailer *)self)->config;
	struct listing listing = {{.match = list_match}, config, visit, context};

	for (size_t i = 0; i < config->patterns.count; i++)
		glob_walk(&config->patterns.globs[i], &listing.visitor);
}

static void each_source(void *self, void (*visit)(void *context, const char *path), void *context)
{
	const struct tailer *tailer = self;
	const struct file *file;

	TAILQ_FOREACH (file, &tailer->files, in_all)
		if (file->is_matched || file->source)
			visit(context, file_shown_path(file));
}

const struct input_type filestream_input = {
	.name = "filestream",
	.summary = "Reads log files, and follows them as they grow and rotate.",
	.settings = tailer_settings,
	.size = sizeof(struct tailer),
	.has_end = true,
	.sets_ids = true,
	.keeps_files = true,
	.check = tailer_check,
	.reads_path = reads_path,
	.each_file = each_file,
	.each_source = each_source,
	.start = start,
	.resume = resume,
	.stop = stop,
	.report = report,
	.sample = sample,
};
