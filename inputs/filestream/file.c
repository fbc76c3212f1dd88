#include "inputs/filestream/file.h"

#include "core/base/descriptors.h"
#include "inputs/filestream/complaints.h"
#include "inputs/filestream/queue.h"
#include "inputs/filestream/source.h"

enum {
	MOST_LOOKED_AT_FOR_ROOM = 64,
	MOST_STALE_OPENS = 5,
	ARCHIVE_QUIET_MS = 300,
	UNFINISHED_RETRY_MS = 60 * 1000,
};

static _Thread_local size_t open_in_all_inputs;

struct file *file_new(struct tailer *tailer, const struct file_stat *stat)
{
	struct file *file = mem_alloc(sizeof(*file));

	file->stat = *stat;
	file->size_when_found = stat->size;
	file->retry_ms = NEVER;
	file->content.fd = -1;
	file->found_in_scan = tailer->scan;
	file->found_ms = file->changed_ms = clock_monotonic_ms();
	TAILQ_INSERT_TAIL(&tailer->files, file, in_all);
	map_put(&tailer->files_by_id, file_id_key(&stat->id), file);
	return file;
}

static void unlist_path(struct tailer *tailer, const struct file *file)
{
	if (file->family->live == file)
		file->family->live = NULL;
	else if (map_get(&tailer->rotated_by_path, str_from(file->path)) == file)
		map_remove(&tailer->rotated_by_path, str_from(file->path));
}

static void leave_family(struct tailer *tailer, struct file *file)
{
	unlist_path(tailer, file);
	family_free_path(file->family, file->path);
	family_leave(tailer, file->family);
}

void file_move(struct tailer *tailer, struct file *file, const char *path, const char *symlink)
{
	struct family *family = family_join(tailer, path);

	if (file->family && file->family != family)
		file->family->renamed_id = file->stat.id;
	if (file->family)
		leave_family(tailer, file);
	file->family = family;
	file->path = family_copy_path(family, path);
	replace_text(&file->symlink, symlink);
	if (file_has_rotated_name(file))
		map_put(&tailer->rotated_by_path, str_from(path), file);
	else
		family->live = file;
	file->is_detached = false;
	if (file->source)
		source_follow_file(tailer, file->source);
}

void file_detach(struct tailer *tailer, struct file *file)
{
	unlist_path(tailer, file);
	file->is_detached = true;
	file->rotated_ms = file->changed_ms = clock_monotonic_ms();
	file->backoff_ms = file->poll_ms = 0;
	if (file->source)
		source_follow_file(tailer, file->source);
	file_examine(tailer, file);
}

static bool would_exceed_limit(const struct tailer *tailer, size_t more)
{
	uint64_t own_limit = tailer->config.harvester_limit;

	return (own_limit && tailer->open_count + more > own_limit) ||
	       open_in_all_inputs + more > descriptors_share();
}

void file_adopt_descriptor(struct tailer *tailer, struct file *file, int fd)
{
	file->content.fd = fd;
	file->opened_ms = clock_monotonic_ms();
	file->failed_opens = 0;
	TAILQ_INSERT_TAIL(&tailer->open, file, in_open);
	tailer->open_count++;
	open_in_all_inputs++;
}

int file_yield_descriptor(struct tailer *tailer, struct file *file)
{
	int fd = file->content.fd;

	content_forget(&file->content);
	file->content.fd = -1;
	TAILQ_REMOVE(&tailer->open, file, in_open);
	tailer->open_count--;
	open_in_all_inputs--;
	return fd;
}

static void close_content(struct tailer *tailer, struct file *file)
{
	if (file_is_open(file))
		content_close(&(struct content){.fd = file_yield_descriptor(tailer, file)});
}

void file_free(struct tailer *tailer, struct file *file)
{
	if (file->source)
		source_free(tailer, file->source);
	for (size_t i = 0; i < MOST_INFLATING; i++)
		if (tailer->inflating[i] == file)
			tailer->inflating[i] = NULL;
	close_content(tailer, file);
	file_rest(tailer, file);
	file_set_unread(tailer, file, 0);
	map_remove(&tailer->files_by_id, file_id_key(&file->stat.id));
	TAILQ_REMOVE(&tailer->files, file, in_all);
	file->family->changes++;
	leave_family(tailer, file);
	free(file->symlink);
	free(file->problem);
	free(file);
}

void file_remove(struct tailer *tailer, struct file *file)
{
	/* A rotated file that vanishes as soon as it is found is being compressed or moved. */
	if (!file->source && file->unread && (file->problem || !file_has_rotated_name(file)))
		source_new(tailer, file)->known_end = file->unread;
	if (file->source)
		source_orphan(tailer, file->source,
			      file->stat.is_deleted ? SOURCE_DELETED : SOURCE_MISSING);
	file_free(tailer, file);
}

void file_close(struct tailer *tailer, struct file *file)
{
	if (file->source && !source_is_holding(file->source) && file->state != FILE_QUEUED)
		source_drop_reader(tailer, file->source);
	if (file->is_detached)
		file_remove(tailer, file);
	else
		close_content(tailer, file);
}

void file_close_if_over_limit(struct tailer *tailer, struct file *file)
{
	if (!file->is_detached && would_exceed_limit(tailer, 0))
		file_close(tailer, file);
}

/* For one more descriptor, by closing a file that has nothing to lose. */
static void make_room(struct tailer *tailer)
{
	unsigned looked_at = 0;
	struct file *file;

	if (!would_exceed_limit(tailer, 1))
		return;
	TAILQ_FOREACH (file, &tailer->open, in_open) {
		if ((file->state == FILE_IDLE || file->state == FILE_WAITING) &&
		    !file->is_detached) {
			file_close(tailer, file);
			return;
		}
		if (++looked_at == MOST_LOOKED_AT_FOR_ROOM)
			return;
	}
}

static int open_file(struct tailer *tailer, struct file *file, struct file_stat *stat)
{
	struct content content;

	make_room(tailer);
	int rc = content_open(&content, file->path, stat);
	if (rc == -ENOENT || (rc == 0 && !file_id_equal(&stat->id, &file->stat.id))) {
		content_close(&content);
		return -ESTALE;
	}
	if (rc == 0)
		file_adopt_descriptor(tailer, file, content.fd);
	return rc;
}

void file_open_early(struct tailer *tailer, struct file *file)
{
	struct file_stat ignored;

	if (!would_exceed_limit(tailer, 1))
		open_file(tailer, file, &ignored);
}

int file_prepare(struct tailer *tailer, struct file *file, struct err *err)
{
	struct file_stat stat;
	int rc = file_is_open(file) ? stat_descriptor(file->content.fd, &stat)
				    : open_file(tailer, file, &stat);

	if (rc != 0)
		return err_set(err, rc, "%s", strerror(-rc));
	file_update_stat(tailer, file, &stat);
	TAILQ_REMOVE(&tailer->open, file, in_open);
	TAILQ_INSERT_TAIL(&tailer->open, file, in_open);
	rc = content_recognize(&file->content, err);
	file->is_archive = file->content.archive != NULL;
	return rc;
}

void file_set_problem(struct file *file, const char *problem)
{
	if (!file->problem)
		file->problem_since_ns = clock_wall_ns();
	replace_text(&file->problem, problem);
}

void file_fail(struct tailer *tailer, struct file *file, int code, const struct err *err)
{
	bool is_in_content = code == -EILSEQ || code == -ENOTSUP || code == -EBADMSG;

	if (code == -ESTALE && file->failed_opens < MOST_STALE_OPENS) {
		file->failed_opens++;
		file_block(tailer, file, NEVER);
		tailer->is_scan_wanted = true;
		return;
	}
	if (file->is_matched || file->source || file->start == START_AT_BEGINNING)
		tailer_complain(tailer, file->is_matched || file->source, "cannot read %s: %s",
				file_shown_path(file), err->text);
	file_set_problem(file, err->text);
	if (file->source)
		source_drop_reader(tailer, file->source);
	else if (is_in_content)
		file_set_unread(tailer, file, 0);
	(is_in_content ? file_rest : file_retry_later)(tailer, file);
	file_close(tailer, file);
}

int file_holds_source(struct file *file, struct err *err)
{
	struct source *source = file->source;
	struct excerpt head;

	if (source->seal || file->content.archive)
		return source->seal == content_seal(&file->content) || !source_has_content(source);
	if (source->mark.end == 0)
		return true;
	int rc = content_head(&file->content, &head, err);
	if (rc == 0)
		rc = mark_check(&source->mark, &file->content, &head, err);
	if (rc == MARK_MATCHES)
		rc = source_check_known_end(source, &file->content, err);
	if (rc != MARK_MATCHES)
		return MIN(rc, 0);

	const char *line_end = source->first_line_len ? NULL : memchr(head.bytes, '\n', head.len);
	if (line_end) {
		source->first_line_len = (uint16_t)(line_end - head.bytes + 1);
		source->first_line_hash =
			(uint32_t)content_hash(str_of(head.bytes, source->first_line_len));
	}
	return true;
}

void file_note_length(struct file *file)
{
	struct source *source = file->source;
	uint64_t size = file->stat.size;
	size_t len = (size_t)MIN(size, EXCERPT_SIZE);
	char excerpt[EXCERPT_SIZE];
	struct str last;
	struct err ignored;

	/* Not up to NULs, which may be filled later, or be room that is never used. */
	if (file->is_archive || size <= source->known_end ||
	    content_read(&file->content, size - len, excerpt, len, &last, &ignored) != 0 ||
	    last.len < len || str_find(last, STR("\0\0\0\0")))
		return;
	/* After the read, as the file may have been rewritten just before it. */
	if (file_holds_source(file, &ignored) != 1)
		return;
	source->known_end = size;
	source->known_hash = (uint32_t)content_hash(last);
}

void file_lose_source(struct tailer *tailer, struct file *file)
{
	source_orphan(tailer, file->source, SOURCE_TRUNCATED);
	content_forget(&file->content);
	file->found_in_scan = tailer->scan + 1;
	file->found_ms = clock_monotonic_ms();
	file->start = START_AT_BEGINNING;
	file->holes_end = 0;
	file->was_left_behind = false;
	file_set_unread(tailer, file, file->stat.size);
	file_examine(tailer, file);
}

void file_wait_for_archive(struct tailer *tailer, struct file *file, struct family *awaited)
{
	uint64_t now_ms = clock_monotonic_ms();

	file_wait(tailer, file, awaited, now_ms + UNFINISHED_RETRY_MS);
	if (tailer->intake->once || now_ms - file->changed_ms >= UNFINISHED_RETRY_MS)
		tailer_complain(tailer, file->is_matched,
				"%s ends in the middle of its gzip data; the rest is read when it "
				"is there",
				file->path);
	file_close(tailer, file);
}

bool file_is_older_than(const struct file *file, uint64_t age_ms)
{
	int64_t now_ms = clock_wall_ns() / NS_PER_MS;
	int64_t modified_ms = file->stat.modified_ns / NS_PER_MS;

	return age_ms && modified_ms < now_ms && (uint64_t)(now_ms - modified_ms) > age_ms;
}

void file_set_unread(struct tailer *tailer, struct file *file, uint64_t unread)
{
	tailer->intake->bytes_unread += unread - file->unread;
	file->unread = unread;
}

bool file_update_stat(struct tailer *tailer, struct file *file, const struct file_stat *stat)
{
	bool has_changed =
		stat->size != file->stat.size || stat->modified_ns != file->stat.modified_ns;

	if (stat->size > file->stat.size && (file->is_matched || file->source))
		file_set_unread(tailer, file, file->unread + (stat->size - file->stat.size));
	if (has_changed) {
		file->changed_ms = clock_monotonic_ms();
		file->found_ms = file->stat.size ? file->found_ms : file->changed_ms;
		file->was_left_behind = false;
		/* What is known of an archive does not outlast a change. */
		if (file->content.archive)
			content_forget(&file->content);
	}
	file->stat = *stat;
	return has_changed;
}

void file_wake(struct tailer *tailer, struct file *file)
{
	const struct source *source = file->source;

	if (file->state == FILE_QUEUED || file->state == FILE_UNIDENTIFIED)
		return;
	/* Each look at an archive starts at its beginning, so let its writer finish first. */
	if (file->state == FILE_WAITING && file->is_archive)
		file_wait(tailer, file, file->counted_in, clock_monotonic_ms() + ARCHIVE_QUIET_MS);
	else if (source && source->state == SOURCE_BOUND && !source->is_restored)
		file_enqueue(tailer, file);
	else
		file_examine(tailer, file);
}

bool file_poll(struct tailer *tailer, struct file *file)
{
	struct file_stat stat;
	int rc = file_is_open(file) ? stat_descriptor(file->content.fd, &stat)
				    : stat_path(file->path, 0, &stat);

	if (rc != 0 || !file_id_equal(&stat.id, &file->stat.id) ||
	    !file_update_stat(tailer, file, &stat))
		return false;
	file_wake(tailer, file);
	return true;
}
