#include "inputs/filestream/identify.h"

#include "core/base/log.h"
#include "inputs/filestream/file.h"
#include "inputs/filestream/harvest.h"
#include "inputs/filestream/match.h"
#include "inputs/filestream/names.h"
#include "inputs/filestream/queue.h"
#include "inputs/filestream/source.h"

#include <inttypes.h>

/* For a log that is being written again from its start: how long it may be quiet, and the longest
 * that it may take. */
enum { REWRITE_QUIET_MS = 1000, LONGEST_REWRITE_MS = 10 * 1000 };

/* The file holds its source. */
static void proceed(struct tailer *tailer, struct file *file)
{
	struct source *source = file->source;
	uint64_t size = file->stat.size;
	uint64_t offset = source->reader || source->later ? source->read_at : source_offset(source);
	bool is_read = file->is_archive ? source->is_complete && offset == source->mark.end
					: offset == size;

	source->is_restored = false;
	file_set_problem(file, NULL);
	file_note_length(file);
	/* Its turn may not come before it is deleted and the agent is killed, and then a gap must
	 * say how much it held. Saving every growth would fill what room the spool has left. */
	uint64_t saved_unread = source->saved_known_end - MIN(offset, source->saved_known_end);
	if (source->known_end >
	    source->saved_known_end + (file->is_detached ? 0 : saved_unread / 8))
		source_save(tailer, source);
	if (file->is_detached && !is_read && !intake_has_room(tailer->intake))
		intake_commit_soon(tailer->intake);

	file_set_unread(tailer, file, is_read ? 0 : file->is_archive ? size : size - offset);
	if (is_read) {
		harvest_rest(tailer, file);
	} else {
		file_enqueue(tailer, file);
		file_close_if_over_limit(tailer, file);
	}
}

/* A file that vanished before it could be opened has left an orphan with nothing to know it by.
 * What appears next under its name or a rotated one, and could hold as much, is taken to be it. */
static void forget_unopened(struct tailer *tailer, const struct file *file)
{
	for (struct source *source = TAILQ_FIRST(&file->family->sources);
	     source && source_has_departed(source); source = TAILQ_NEXT(source, in_family)) {
		if (!source->file && !source_has_content(source) && source->known_end &&
		    (file_has_rotated_name(file) || file->stat.size >= source->known_end)) {
			source_forget(tailer, source);
			return;
		}
	}
}

/* Another file holds all that this one does, so only what is added to it will be read. */
static void set_aside(struct tailer *tailer, struct file *file)
{
	file->start = START_AS_SPARE;
	file->size_when_found = file->stat.size;
	file_set_unread(tailer, file, 0);
	file_examine(tailer, file);
}

static void take_over(struct tailer *tailer, struct file *file, struct source *orphan,
		      const struct mark *mark)
{
	log_debug("input %s: %s continues %s from offset %" PRIu64, tailer->intake->id, file->path,
		  orphan->path, reader_position_offset(&mark->position));
	if (orphan->file) {
		struct file *replaced = orphan->file;

		source_orphan(tailer, orphan, SOURCE_TRUNCATED);
		set_aside(tailer, replaced);
	}
	if (file->source)
		source_forget(tailer, file->source);
	forget_unopened(tailer, file);
	orphan->seal = content_seal(&file->content);
	source_bind(tailer, orphan, file);
	source_set_mark(tailer, orphan, mark);
	proceed(tailer, file);
}

static int take_whole(struct tailer *tailer, struct file *file, struct source *orphan,
		      struct err *err)
{
	struct content *content = &file->content;

	/* The archive is inflated up to the mark now, so this spares a second pass. */
	if (!file->is_archive || orphan->seal != content_seal(content)) {
		int has_more = file->is_archive
				       ? content_reaches(content, orphan->mark.end + 1, err)
				       : true;

		if (has_more < 0)
			return has_more;
		orphan->is_complete = !has_more && !content_is_unfinished(content);
	}
	take_over(tailer, file, orphan, &orphan->mark);
	return 0;
}

/* What the orphan was seen to hold beyond the end of this file, and has not emitted, is lost. */
static int take_part(struct tailer *tailer, struct file *file, const struct match *match,
		     struct err *err)
{
	const struct checkpoint *ends = &match->part_ends;
	struct source *orphan = match->part;
	uint64_t length = file->is_archive ? content_length(&file->content) : file->stat.size;
	struct mark mark = orphan->mark;

	if (ends->end) {
		mark = (struct mark){0};
		int rc = mark_advance(&mark, &file->content, ends->end, STR(""), err);
		if (rc != 0)
			return rc == -ENODATA ? -ESTALE : rc;
		harvest_finish(tailer, orphan);
		source_drop_reader(tailer, orphan);
		mark.position = reader_position_at(
			ends->end == length ? MIN(source_offset(orphan), length) : ends->offset);
		struct checkpoints *list = orphan->checkpoints;

		while (list->count && list->at[list->count - 1].end >= ends->end)
			list->count--;
	}
	uint64_t kept = MAX(length, source_offset(orphan));
	if (orphan->known_end > kept)
		intake_report_gap(tailer->intake, orphan->path, orphan->known_end - kept);
	orphan->known_end = mark.end;
	orphan->is_complete = false;
	take_over(tailer, file, orphan, &mark);
	return 0;
}

/* Has the file's source know it by its head. Nothing has been read from it. */
static void note_head(struct tailer *tailer, struct file *file, const struct excerpt *head)
{
	bool is_new = !file->source;
	struct source *source = is_new ? source_new(tailer, file) : file->source;
	/* Not by NULs, which may be filled later. */
	size_t len = strnlen(head->bytes, head->len);
	uint64_t hash = content_hash(str_of(head->bytes, len));
	bool had_content = source_has_content(source);

	if (!had_content) {
		source->made_in_scan = tailer->scan;
		source->known_end = 0;
	}
	source->seal = content_seal(&file->content);
	source->is_complete = source->seal && head->len == 0;
	source_set_mark(tailer, source, &(struct mark){.end = len, .head = hash, .tail = hash});
	file_note_length(file);
	source_save(tailer, source);
	if (!had_content && source_has_content(source))
		forget_unopened(tailer, file);
	/* After a kill, the source is all that can tell where the file went, or that it is gone. */
	if (is_new || (!had_content && source_has_content(source)))
		intake_commit_soon(tailer->intake);
}

/* Whether it is named as older than a file that was being read in an earlier run. */
static bool is_before_known_files(const struct file *file)
{
	const struct source *source;

	TAILQ_FOREACH (source, &file->family->sources, in_family)
		if (source->is_from_earlier_run && source->file &&
		    (!file_has_rotated_name(source->file) ||
		     name_compare_endings(file_ending(file), file_ending(source->file)) < 0))
			return true;
	return false;
}

static int skip_to_end(struct tailer *tailer, struct file *file, struct err *err)
{
	struct mark mark = {0};

	if (!file->is_archive) {
		int rc = mark_advance(&mark, &file->content, file->size_when_found, STR(""), err);

		if (rc != 0)
			return rc == -ENODATA ? 0 : rc;
		mark.position = reader_position_at(mark.end);
	}
	file->source->known_end = 0;
	file->source->is_complete = file->is_archive;
	file->source->state = SOURCE_BOUND;
	file->source->mark = (struct mark){0};
	source_set_mark(tailer, file->source, &mark);
	return 0;
}

/* Whether no file is left, seen or unseen, that could have a better claim to the orphan. */
static bool is_unclaimed(struct tailer *tailer, const struct source *orphan)
{
	return source_has_settled(tailer, orphan) && !queue_next_unidentified(tailer, RANK_AGAIN);
}

/* What an orphan left unread comes before its family's new content. */
static bool follows_unsettled_orphan(struct tailer *tailer, const struct file *file)
{
	if (file_has_rotated_name(file) || file->is_detached)
		return false;
	for (const struct source *source = TAILQ_FIRST(&file->family->sources);
	     source && source_has_departed(source); source = TAILQ_NEXT(source, in_family))
		if (!source->file && source_has_content(source) && !is_unclaimed(tailer, source))
			return true;
	return false;
}

/* The file continues no source, as far as can be told yet. */
static int take_as_new(struct tailer *tailer, struct file *file, const struct excerpt *head,
		       const struct match *match, struct err *err)
{
	uint64_t rewritten_ms =
		MIN(file->changed_ms + REWRITE_QUIET_MS, file->found_ms + LONGEST_REWRITE_MS);
	int rc = 0;

	note_head(tailer, file, head);
	if (match->may_be_rewriting && !tailer->intake->once &&
	    rewritten_ms > clock_monotonic_ms()) {
		file_block(tailer, file, rewritten_ms);
		return 0;
	}
	if (source_has_content(file->source) &&
	    (follows_unsettled_orphan(tailer, file) ||
	     (match->part && !is_unclaimed(tailer, match->part)) ||
	     (file->start == START_AT_END_IF_OLDEST &&
	      queue_next_unidentified(tailer, RANK_AGAIN)))) {
		file_block(tailer, file, NEVER);
		tailer->is_scan_wanted = true;
		return 0;
	}
	if (match->part)
		return take_part(tailer, file, match, err);

	if (source_has_content(file->source))
		file->source->state = SOURCE_BOUND;
	if (file->size_when_found &&
	    (file->start == START_AT_END || file->start == START_AS_SPARE ||
	     (file->start == START_AT_END_IF_OLDEST && is_before_known_files(file))))
		rc = skip_to_end(tailer, file, err);
	if (rc != 0)
		return rc;
	if (source_has_content(file->source))
		log_debug("input %s: %s is new, and is read from offset %" PRIu64,
			  tailer->intake->id, file->path, source_offset(file->source));
	bool is_history = file->start != START_AT_BEGINNING && !file->is_matched;
	file->start = START_AT_BEGINNING;
	proceed(tailer, file);
	if (is_history && file->state == FILE_IDLE)
		file_close(tailer, file);
	return 0;
}

static void wait_as_copy(struct tailer *tailer, struct file *file, const struct match *match)
{
	log_debug("input %s: %s waits, as it may be a copy of %s", tailer->intake->id, file->path,
		  match->awaited->base);
	/* Forgetting may free the awaited family, which the wait keeps. */
	file_wait(tailer, file, match->awaited, match->until_ms);
	if (file->source)
		source_forget(tailer, file->source);
	file->family_changes = match->awaited->changes;
	file->has_waited = true;
	forget_unopened(tailer, file);
	file_set_unread(tailer, file, 0);
	if (match->is_unfinished)
		file_wait_for_archive(tailer, file, match->awaited);
	else if (file_is_deleted(file)) /* the original may be hard to find a second time */
		set_aside(tailer, file);
	else if (tailer->intake->once)
		file_close(tailer, file);
	else
		file_close_if_over_limit(tailer, file);
}

static int identify(struct tailer *tailer, struct file *file, struct err *err)
{
	struct match match = {0};
	struct excerpt head = {.len = 0};
	int rc = file_prepare(tailer, file, err);

	/* Too short to tell whether it is an archive: as good as empty. */
	bool is_blank = rc == -ENODATA;
	if (rc != 0 && !is_blank)
		return rc;
	int holds = file->source ? file_holds_source(file, err) : true;
	if (holds <= 0) {
		if (holds == 0)
			file_lose_source(tailer, file);
		return holds;
	}
	if (file->source && file->source->state == SOURCE_BOUND) {
		proceed(tailer, file);
		return 0;
	}
	if (!file->source && file_is_older_than(file, tailer->config.clean_inactive_ms)) {
		file->start = START_AT_BEGINNING;
		file_set_unread(tailer, file, 0);
		file_rest(tailer, file);
		file_close(tailer, file);
		return 0;
	}
	/* Without a source, which a later copy of the log could take for its own. */
	if (file_is_spare(file)) {
		harvest_rest(tailer, file);
		return 0;
	}
	if (is_blank) {
		note_head(tailer, file, &head);
		harvest_rest(tailer, file);
		return 0;
	}

	bool is_read_anew = tailer->config.from_start && !tailer->is_reloaded &&
			    file->found_in_scan == 1 && file->is_matched;
	rc = content_head(&file->content, &head, err);
	if (rc == 0 && !is_read_anew && file->start != START_AS_SPARE)
		rc = match_file(tailer, file, &head, &match, err);
	if (rc != 0)
		return rc;
	if (match.whole)
		return take_whole(tailer, file, match.whole, err);
	if (!match.awaited || (file->start == START_AT_END && !match.is_unfinished))
		return take_as_new(tailer, file, &head, &match, err);
	wait_as_copy(tailer, file, &match);
	return 0;
}

bool identify_file(struct tailer *tailer, struct file *file)
{
	struct file_id id = file->stat.id;
	struct err err;
	int rc = identify(tailer, file, &err);

	if (rc == -EINPROGRESS)
		return false;
	if (rc != 0)
		file_fail(tailer, file, rc, &err);
	file = map_get(&tailer->files_by_id, file_id_key(&id));
	if (file)
		content_stop_inflating(&file->content);
	return true;
}
