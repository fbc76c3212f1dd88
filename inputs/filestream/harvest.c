/* A turn reads, checks that the file still holds its source, emits, and saves the position. The
 * check comes after the read, so bytes from a file that was rewritten are never used. */
#include "inputs/filestream/harvest.h"

#include "inputs/filestream/file.h"
#include "inputs/filestream/queue.h"
#include "inputs/filestream/source.h"

enum {
	MOST_HELD_LINES = 2, /* of the greatest length */
	/* Over NFS, bytes that are still on their way from the writer read as NULs. */
	HOLE_WAIT_MS = 5000,
	SHORTEST_POD_WAIT_MS = 20,
	LONGEST_POD_WAIT_MS = 1000,
};

/* Results of a read, besides errors. */
enum progress { MORE_TO_READ, AT_END, AT_HOLE, REPLACED };

struct origin *harvest_origin(struct intake *intake, struct arena *arena, const char *path)
{
	struct origin *origin = origin_derive(arena, &intake->origin);
	struct value *slot = path_slot(arena, &origin->fields, PATH("log", "file", "path"));

	if (slot && slot->type == VALUE_NULL)
		*slot = value_string(str_from(path));
	return origin;
}

static void set_number_as_text(struct arena *arena, struct origin *origin, const struct path *path,
			       unsigned long long number)
{
	struct value *slot = path_slot(arena, &origin->fields, path);

	if (slot)
		*slot = value_string(str_from(arena_printf(arena, "%llu", number)));
}

static const struct origin *origin_of(struct tailer *tailer, const struct source *source)
{
	struct arena *arena = &tailer->batch.arena;
	struct origin *origin = harvest_origin(
		tailer->intake, arena, source->file ? file_shown_path(source->file) : source->path);

	if (tailer->config.include_file_identity) {
		set_number_as_text(arena, origin, PATH("log", "file", "device_id"),
				   source->id.device);
		set_number_as_text(arena, origin, PATH("log", "file", "inode"), source->id.inode);
	}
	return origin;
}

/* Moves the earlier sources on as the events that began in them are emitted. */
static void save_earlier(struct tailer *tailer, struct source *source)
{
	for (struct source *later = source; later->earlier; later = later->earlier) {
		struct source *earlier = later->earlier;

		earlier->mark.position = reader_position_within(
			source->reader, earlier->reader_base, later->reader_base);
		source_save(tailer, earlier);
	}
	while (source->earlier &&
	       source_offset(source->earlier) < source->reader_base - source->earlier->reader_base)
		source = source->earlier;
	source_unlink_earlier(tailer, source);
}

static void emit_and_save(struct tailer *tailer, struct source *source, struct mark mark)
{
	mark.position = reader_position(source->reader);
	if (tailer->batch.count)
		intake_emit(tailer->intake, &tailer->batch);
	(tailer->intake->is_one_of_many ? batch_free : batch_clear)(&tailer->batch);
	source_advance(tailer, source, &mark);
	save_earlier(tailer, source);
}

typedef void (*release_fn)(struct reader *reader, const struct origin *origin, struct batch *batch);

static void release(struct tailer *tailer, struct source *source, release_fn release_from)
{
	if (!source_is_holding(source))
		return;
	while (source->later)
		source = source->later;
	release_from(source->reader, origin_of(tailer, source), &tailer->batch);
	emit_and_save(tailer, source, source->mark);
}

void harvest_expire(struct tailer *tailer, struct source *source)
{
	release(tailer, source, reader_expire);
}

void harvest_finish(struct tailer *tailer, struct source *source)
{
	/* A half line that the reader holds now belongs to the later source. */
	release(tailer, source, source->later ? reader_finish_events : reader_finish);
}

/* The source that this one follows in its log, if a rotation left that in the middle of an event
 * that can go on here. What cannot go on is emitted now, to keep the order. */
static struct source *find_unfinished(struct tailer *tailer, const struct source *source)
{
	struct source *earlier = source->file->counted_in->last_read;

	if (!earlier || !earlier->reader || earlier == source)
		return NULL;
	const struct file *file = earlier->file;
	/* An orphan may yet go on in a copy. */
	if (file ? file->state != FILE_IDLE || !file->rotated_ms
		 : earlier->family->waiting || !source_has_settled(tailer, earlier))
		return NULL;

	bool has_ended = !file || file->is_archive || file->was_left_behind;
	if (has_ended)
		release(tailer, earlier, reader_finish_line);
	if (source_offset(source) == 0 && !reader_has_partial_line(earlier->reader))
		return reader_has_pending(earlier->reader) ? earlier : NULL;
	if (has_ended)
		harvest_finish(tailer, earlier);
	return NULL;
}

static int start_reader(struct tailer *tailer, struct source *source, struct err *err)
{
	struct source *earlier = find_unfinished(tailer, source);
	struct excerpt head = {.len = 0};
	int rc = source_offset(source) ? content_head(&source->file->content, &head, err) : 0;

	if (earlier) {
		source->reader_base = reader_next_stream(
			earlier->reader, origin_of(tailer, earlier), &tailer->batch);
		source_take_reader(tailer, source, earlier);
	} else {
		source_start_reader(tailer, source);
	}
	return rc != 0 ? rc
		       : reader_resume(source->reader, &source->mark.position,
				       str_of(head.bytes, head.len), err);
}

/* Cuts the bytes short at NULs that have text after them, unless those have lasted long enough to
 * be a true hole. */
static bool stop_at_hole(const struct tailer *tailer, struct source *source, struct str *bytes)
{
	struct file *file = source->file;
	uint64_t offset = source->read_at + source->hole;
	uint64_t end = offset + bytes->len;
	uint64_t now_ms = clock_monotonic_ms();
	size_t trusted = 0;
	size_t len;

	if (file->is_archive || tailer->phase != TAILER_READING)
		return false;
	if (offset < file->holes_end && now_ms >= file->holes_ms)
		trusted = (size_t)(MIN(file->holes_end, end) - offset);
	if (!reader_find_hole(source->reader, str_skip(*bytes, trusted), trusted ? 0 : source->hole,
			      &len))
		return false;
	bytes->len = trusted + len;
	if (offset + bytes->len >= file->holes_end) {
		file->holes_end = MAX(file->stat.size, end);
		file->holes_ms = now_ms + HOLE_WAIT_MS;
	}
	return true;
}

/* NULs at the end of a file may be room that a writer has yet to fill, so they are only looked
 * past, not consumed. Returns the bytes to feed. */
static struct str set_hole_aside(struct source *source, struct str bytes)
{
	if (source->file->content.archive)
		return bytes;
	if (source->hole && reader_trailing_hole(source->reader, bytes) < bytes.len) {
		reader_feed_hole(source->reader, source->hole);
		source->read_at += source->hole;
		source->hole = 0;
	}
	size_t hole = reader_trailing_hole(source->reader, bytes);
	source->hole += hole;
	return str_head(bytes, bytes.len - hole);
}

static int feed(struct tailer *tailer, struct source *source, struct str bytes, size_t *unfed,
		const struct mark *mark, struct err *err)
{
	size_t held_before = reader_unfinished_bytes(source->reader);
	struct str rest = bytes;
	int rc = reader_feed_some(source->reader, tailer->intake, &rest, origin_of(tailer, source),
				  &tailer->batch, err);

	if (rc != 0)
		return rc;
	*unfed = rest.len;
	bytes.len -= rest.len;
	content_unread(&source->file->content, rest);
	source->state = SOURCE_BOUND;
	source->read_at += bytes.len;
	source->is_in_long_event =
		reader_unfinished_bytes(source->reader) > MAX(held_before, bytes.len);
	source->active_ms = clock_monotonic_ms();
	if (source->file->stat.size > source->read_at)
		file_note_length(source->file);
	emit_and_save(tailer, source, *mark);
	if (source_is_holding(source))
		source_note_read(tailer, source);
	return 0;
}

/* Feeds the bytes to the reader if they are the source's. Returns 1, 0 or an error. */
static int take_bytes(struct tailer *tailer, struct source *source, struct str bytes, size_t *unfed,
		      struct err *err)
{
	struct mark mark = source->mark;
	uint64_t fed_up_to = source->read_at;
	struct str text = bytes.len ? set_hole_aside(source, bytes) : bytes;
	int rc = 0;

	if (text.len && source->read_at + text.len > mark.end)
		rc = mark_advance(&mark, &source->file->content, source->read_at + text.len, text,
				  err);
	int holds = rc == 0 ? file_holds_source(source->file, err) : rc == -ENODATA ? false : rc;
	/* The reader has taken a hole that the source does not have. */
	if (holds <= 0 && source->read_at != fed_up_to)
		source_drop_reader(tailer, source);
	rc = holds > 0 && text.len ? feed(tailer, source, text, unfed, &mark, err) : 0;
	return rc != 0 ? rc : holds;
}

/* Returns an enum progress, or an error. */
static int read_once(struct tailer *tailer, struct source *source, size_t *len, struct err *err)
{
	struct file *file = source->file;
	size_t size = (size_t)tailer->config.buffer_size;
	struct str bytes;

	source->is_in_long_event = false;
	if (!source->reader)
		source->read_at = source_offset(source);
	int rc = content_read(&file->content, source->read_at + source->hole,
			      tailer->intake->read_buffer, size, &bytes, err);
	if (rc == 0 && bytes.len && !source->reader)
		rc = start_reader(tailer, source, err);
	if (rc != 0)
		return rc;
	*len = bytes.len;

	uint64_t fed_up_to = source->read_at;
	bool is_at_hole = bytes.len && stop_at_hole(tailer, source, &bytes);
	size_t unfed = 0;
	rc = take_bytes(tailer, source, bytes, &unfed, err);
	if (rc <= 0)
		return rc < 0 ? rc : REPLACED;
	if (unfed) {
		source->hole = 0;
		return MORE_TO_READ;
	}

	uint64_t next = source->read_at + source->hole;
	if (*len == size && !is_at_hole && source->read_at == fed_up_to)
		next = content_skip_hole(&file->content, next);
	bool has_more = *len == size && !is_at_hole && next != UINT64_MAX;
	file->ends_in_nuls = source->hole > 0;
	source->hole = has_more ? next - source->read_at : 0;
	return has_more ? MORE_TO_READ : is_at_hole ? AT_HOLE : AT_END;
}

static void count_progress(struct tailer *tailer, struct file *file, bool is_at_end)
{
	uint64_t size = file->stat.size;
	uint64_t offset = is_at_end	     ? size
			  : file->is_archive ? content_stored_offset(&file->content)
					     : file->source->read_at + file->source->hole;
	uint64_t unread = size - MIN(offset, size);

	tailer->intake->bytes_read += file->unread - MIN(unread, file->unread);
	file_set_unread(tailer, file, unread);
}

static bool holds_long_event(const struct source *source)
{
	return source->reader && reader_unfinished_bytes(source->reader) > LARGEST_READ;
}

/* Many files may each end in a long event that is still open. */
static bool holds_too_much(const struct tailer *tailer)
{
	const struct source *source;
	uint64_t held = 0;

	TAILQ_FOREACH (source, &tailer->reading, in_reading)
		held += reader_unfinished_bytes(source->reader);
	return held > MOST_HELD_LINES * MAX(tailer->config.reader.message_max_bytes, MIB);
}

void harvest_rest(struct tailer *tailer, struct file *file)
{
	file_rest(tailer, file);
	file->backoff_ms = file->poll_ms = 0;
	file->holes_end = 0;
	if (tailer->intake->once || file->is_archive || tailer->config.close_on_eof ||
	    tailer->phase != TAILER_READING)
		file_close(tailer, file);
	else
		file_close_if_over_limit(tailer, file);
}

static void reach_end(struct tailer *tailer, struct file *file)
{
	struct source *source = file->source;

	if (content_is_unfinished(&file->content)) {
		file_wait_for_archive(tailer, file, file->family);
		return;
	}
	/* An event that is still open in a rotated file may go on in the next. */
	if ((tailer->intake->once && !file->rotated_ms) ||
	    (holds_long_event(source) && holds_too_much(tailer)))
		harvest_finish(tailer, source);
	else if (source->reader && (tailer->intake->once || file->is_archive))
		release(tailer, source, reader_finish_line);
	if (file->is_archive && !source->is_complete) {
		source->is_complete = true;
		source_save(tailer, source);
	}
	count_progress(tailer, file, true);
	harvest_rest(tailer, file);
}

static void yield(struct tailer *tailer, struct file *file)
{
	if (!file->goal)
		file->goal = file->stat.size;
	count_progress(tailer, file, false);
	/* Taking turns would keep a long event of every file in memory at once. */
	if (file->source->is_in_long_event) {
		family_go_first(tailer, file->counted_in);
		return;
	}
	if (file->is_archive)
		return;
	if (!file->is_detached && file->source->read_at >= file->goal)
		file_enqueue(tailer, file);
	file_close_if_over_limit(tailer, file);
}

/* Inflating takes memory, so only a few archives are read at once. One that has lost its place at
 * the head of its family gives way. */
static bool may_inflate(struct tailer *tailer, struct file *file)
{
	struct file **place = NULL;

	for (size_t i = 0; i < MOST_INFLATING; i++) {
		const struct file *other = tailer->inflating[i];

		if (other == file)
			return true;
		if (!other || other->state != FILE_QUEUED || TAILQ_FIRST(other->list) != other)
			place = &tailer->inflating[i];
	}
	if (!place)
		return false;
	if (*place)
		content_stop_inflating(&(*place)->content);
	*place = file;
	return true;
}

/* Returns an enum progress, or an error. */
static int take_turn(struct tailer *tailer, struct file *file, size_t *len, struct err *err)
{
	struct source *source = file->source;
	int rc = file_prepare(tailer, file, err);

	if (rc != 0 && rc != -ENODATA)
		return rc;
	if (source->seal != content_seal(&file->content))
		return REPLACED;
	/* A writer has come back to a file after its reader had gone on to the next. */
	if (source->later && !file->is_archive &&
	    content_has_text_at(&file->content, source->read_at))
		harvest_finish(tailer, source);
	return source->later ? AT_END : read_once(tailer, source, len, err);
}

/* Returns whether the file has to wait. It may be gone then. */
static bool wait_for_pod(struct tailer *tailer, struct file *file)
{
	struct err why;
	int rc = intake_source_wait(tailer->intake, file_shown_path(file), &why);

	if (rc == 0)
		return false;

	uint64_t now_ms = clock_monotonic_ms();
	uint64_t wait_ms = MIN((now_ms - file->found_ms) / 4, LONGEST_POD_WAIT_MS);
	if (tailer->intake->once ? source_wait_is_over(rc, file->found_ms)
				 : rc == -ENOENT && file_is_deleted(file)) {
		file_fail(tailer, file, -EIO, &why);
	} else {
		file_set_problem(file, rc == -EAGAIN ? NULL : why.text);
		file_block(tailer, file, now_ms + MAX(wait_ms, SHORTEST_POD_WAIT_MS));
	}
	return true;
}

size_t harvest_turn(struct tailer *tailer, struct file *file)
{
	struct err err;
	size_t len = 0;

	if (wait_for_pod(tailer, file) || (file->is_archive && !may_inflate(tailer, file)))
		return 0;
	int rc = take_turn(tailer, file, &len, &err);
	if (rc >= 0)
		file_set_problem(file, NULL);
	switch (rc) {
	case MORE_TO_READ:
		yield(tailer, file);
		break;
	case AT_END:
		reach_end(tailer, file);
		break;
	case AT_HOLE:
		count_progress(tailer, file, false);
		file_block(tailer, file, file->holes_ms);
		break;
	case REPLACED:
		file_lose_source(tailer, file);
		break;
	case -EINPROGRESS:
		return LARGEST_READ;
	default:
		batch_clear(&tailer->batch);
		if (rc == -EBADMSG)
			harvest_finish(tailer, file->source);
		file_fail(tailer, file, rc, &err);
	}
	return len;
}
