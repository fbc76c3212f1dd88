/* A file continues a source only if it matches the source's mark and the source's own file no
 * longer does. While both match, the file may be a copy whose original is about to be truncated or
 * deleted, so it waits a little; after that it is a log of its own with the same beginning.
 *
 * Sources are tried from the nearest outward: those of the file's family, those that had its name
 * in another folder, and then all that start as it does. */
#include "inputs/filestream/match.h"

#include "inputs/filestream/file.h"
#include "inputs/filestream/names.h"
#include "inputs/filestream/queue.h"
#include "inputs/filestream/source.h"

enum {
	/* How long a possible copy must be quiet, by its name; and the longest that it waits. */
	ROTATED_COPY_WAIT_MS = 10 * 1000,
	OTHER_COPY_WAIT_MS = 2000,
	LONGEST_COPY_WAIT_MS = 60 * 1000,
	DRAINING_POLL_MS = 1000,
};

struct search {
	struct tailer *tailer;
	struct file *file;
	const struct excerpt *head;
	struct file *namesake; /* which, by its name, the file is being made from; or NULL */
	struct match *match;
	struct err *err;
	uint64_t now_ms;

	/* Gathered first, because considering one may change the lists. */
	struct source **candidates;
	size_t count;
	size_t capacity;
};

static bool has_same_name(const struct file *file, const struct family *family)
{
	return str_equal(name_file(str_from(file->family->base)),
			 name_file(str_from(family->base)));
}

static bool is_named_after(const struct file *file, const char *original)
{
	struct str path = str_from(file->path);

	return str_equal(name_folder(path), name_folder(str_from(original))) &&
	       name_derives_from(path, str_from(original));
}

static bool is_at_its_name(const struct file *file, const struct source *source)
{
	return !file_has_rotated_name(file) && strcmp(file->path, source->path) == 0;
}

/* A job has run again and said the same. A copy that is restored is older than its inode. */
static bool is_written_anew(const struct file *file, const struct source *source)
{
	const struct file_stat *stat = &file->stat;

	if (stat->id.birth_ns == source->id.birth_ns)
		return source->state != SOURCE_MISSING;
	return stat->modified_ns >= stat->id.birth_ns;
}

/* Whether a source that has left its name can be in this file, if their contents agree. A few bytes
 * in common prove little: many jobs write "started" and nothing else. */
static bool may_have_moved_to(const struct search *search, const struct source *source)
{
	const struct file *file = search->file;
	bool is_long = source->mark.end >= EXCERPT_SIZE || source->seal;

	if (file_id_equal(&source->id, &file->stat.id) && source->state == SOURCE_MISSING)
		return true;
	if (file->family == source->family && !file_has_rotated_name(file)) {
		if (is_long || file->stat.size <= source->mark.end)
			return is_long || !is_written_anew(file, source);
		return is_at_its_name(file, source) && file->found_ms < source->left_ms + SETTLE_MS;
	}
	if (is_named_after(file, source->path))
		return true;
	/* Another run of `ship` may come back to a source that this one does not read. */
	if (!source->family->is_followed && !tailer_wants(&search->tailer->config, source->path))
		return false;
	if (has_same_name(file, source->family) && (is_long || file_has_rotated_name(file)))
		return true;
	return source->state == SOURCE_TRUNCATED || (is_long && file->is_archive);
}

/* Returns an enum mark_match, or an error. */
static int check_mark(const struct search *search, const struct source *source)
{
	struct content *content = &search->file->content;

	if (source->seal && source->seal == content_seal(content))
		return MARK_MATCHES;
	/* Of an archive that is unread, only the head is known, and that may be a banner. */
	if (source->mark.end == 0 || (source->seal && !source_has_begun(source) &&
				      !file_id_equal(&source->id, &search->file->stat.id)))
		return MARK_DIFFERS;
	return mark_check(&source->mark, content, search->head, search->err);
}

/* The longer match is the better. Among equals, such as logs that hold only the same banner, the
 * path decides. */
static void propose_whole(struct search *search, struct source *source)
{
	const struct source *other = search->match->whole;

	if (!other || source->mark.end > other->mark.end ||
	    (source->mark.end == other->mark.end && strcmp(source->path, search->file->path) == 0))
		search->match->whole = source;
}

static void propose_part(struct search *search, struct source *source, struct checkpoint ends)
{
	struct match *match = search->match;
	uint64_t end = ends.end ? ends.end : source->mark.end;

	if (!match->part ||
	    end > (match->part_ends.end ? match->part_ends.end : match->part->mark.end)) {
		match->part = source;
		match->part_ends = ends;
	}
}

static void wait_for(struct search *search, struct family *family, uint64_t until_ms)
{
	if (until_ms > search->now_ms && until_ms > search->match->until_ms) {
		search->match->awaited = family;
		search->match->until_ms = until_ms;
	}
}

static void wait_for_writer(struct search *search, struct family *family)
{
	search->match->is_unfinished = true;
	search->match->awaited = family;
}

static bool has_first_line(const struct search *search, const struct source *source)
{
	size_t len = source->first_line_len;

	return search->head->len == EXCERPT_SIZE ||
	       (len && len <= search->head->len &&
		(uint32_t)content_hash(str_of(search->head->bytes, len)) ==
			source->first_line_hash);
}

/* Then a power cut may have taken its end, and the writer have gone on from there. */
static bool is_same_file_after_start(const struct file *file, const struct source *source)
{
	return source->is_restored && file_id_equal(&source->id, &file->stat.id);
}

/* The file ends, or differs, before the orphan's mark. */
static int consider_checkpoints(struct search *search, struct source *source, bool is_shorter)
{
	struct file *file = search->file;
	struct checkpoint last = {0};
	int agrees = source->checkpoints ? checkpoints_check(source->checkpoints, &file->content,
							     &last, search->err)
					 : MARK_MATCHES;

	if (agrees < 0)
		return agrees;
	is_shorter = is_shorter && agrees != MARK_DIFFERS;
	if (is_shorter && is_at_its_name(file, source) && has_first_line(search, source))
		search->match->may_be_rewriting = true;

	bool is_early_copy =
		is_shorter &&
		((file_has_rotated_name(file) && has_same_name(file, source->family)) ||
		 (last.is_of_copy && !is_at_its_name(file, source)));
	/* Less in common than that may be a banner. */
	bool has_lost_its_end = is_same_file_after_start(file, source) &&
				last.end >= MAX(source->mark.end / 2, EXCERPT_SIZE);
	if (last.end && (is_early_copy || has_lost_its_end))
		propose_part(search, source, last);
	return 0;
}

/* For a file that matches the mark but not what was seen beyond it, which a banner allows. */
static bool may_lack_unread_end(const struct file *file, const struct source *source, int rest)
{
	if (rest == MARK_BEYOND_END)
		return has_same_name(file, source->family) || is_named_after(file, source->path);
	return is_same_file_after_start(file, source) && source_offset(source) >= EXCERPT_SIZE;
}

static int consider_orphan(struct search *search, struct source *source)
{
	struct file *file = search->file;
	struct match *match = search->match;

	if (!may_have_moved_to(search, source) ||
	    mark_check_head(&source->mark, search->head) == MARK_DIFFERS)
		return 0;
	int found = check_mark(search, source);
	int rest = found == MARK_MATCHES
			   ? source_check_known_end(source, &file->content, search->err)
			   : found;
	if (rest < 0)
		return rest;

	if (rest == MARK_MATCHES) {
		propose_whole(search, source);
	} else if (rest == MARK_BEYOND_END && content_is_unfinished(&file->content)) {
		wait_for_writer(search, source->family);
	} else if (found == MARK_MATCHES && may_lack_unread_end(file, source, rest)) {
		match->may_be_rewriting = match->may_be_rewriting || is_at_its_name(file, source);
		propose_part(search, source, (struct checkpoint){0});
	} else if (found == MARK_BEYOND_END || (found == MARK_DIFFERS && source->is_restored)) {
		return consider_checkpoints(search, source, found == MARK_BEYOND_END);
	}
	return 0;
}

enum likeness { UNLIKE, STARTS_IT, EXTENDS_IT };

/* With a text file. Returns an enum likeness, or an error. */
static int compare_with_text(struct search *search, struct file *original)
{
	struct content *content = &search->file->content;
	uint64_t length = original->stat.size;
	uint64_t hashes[2] = {0};
	struct excerpt head;
	struct err ignored;

	if (length == 0 || content_head(&original->content, &head, &ignored) != 0 ||
	    memcmp(head.bytes, search->head->bytes, MIN(head.len, search->head->len)) != 0)
		return UNLIKE;
	int is_longer = content_reaches(content, length + 1, search->err);
	if (is_longer < 0 || (is_longer && content->archive && !original->stat.is_deleted))
		return MIN(is_longer, UNLIKE);
	if (!is_longer)
		length = content->archive ? content_length(content) : search->file->stat.size;
	int rc = content_hash_before(content, length, &hashes[0], search->err);
	if (rc != 0 || content_hash_before(&original->content, length, &hashes[1], &ignored) != 0 ||
	    hashes[0] != hashes[1])
		return rc == -ENODATA ? UNLIKE : rc;
	if (is_longer)
		return EXTENDS_IT;

	/* Lines that are read from now on may be missing from the copy. */
	struct source *source = original->source;
	if (source && !content_is_unfinished(content)) {
		source_add_checkpoint(
			source, (struct checkpoint){length, MIN(source_offset(source), length),
						    (uint32_t)hashes[0], .is_of_copy = true});
		source_save(search->tailer, source);
	}
	return STARTS_IT;
}

/* With an archive. Inflating that is worth it only for a deleted file, which cannot wait. Returns
 * an enum likeness, or an error. */
static int compare_with_archive(struct search *search, struct file *original)
{
	struct file *file = search->file;
	const struct source *source = original->source;
	uint64_t hashes[2] = {0};

	if (file->is_archive && content_seal(&file->content) == content_seal(&original->content))
		return STARTS_IT;
	int found = source ? check_mark(search, source) : MARK_DIFFERS;
	if (found < 0)
		return found;
	if (file->is_archive || !file->is_detached) {
		bool may_be_in_making = file->is_archive ? content_is_unfinished(&file->content)
							 : is_named_after(original, file->path);

		return found == MARK_MATCHES ? source->is_complete
					     : found == MARK_BEYOND_END && may_be_in_making;
	}
	int rc = content_hash_before(&original->content, file->stat.size, &hashes[0], search->err);
	if (rc == -EINPROGRESS)
		return rc;
	content_stop_inflating(&original->content);
	return rc == 0 &&
	       content_hash_before(&file->content, file->stat.size, &hashes[1], search->err) == 0 &&
	       hashes[0] == hashes[1];
}

/* Whether it is no log of its own for as long as the original is there. A few bytes in common, or a
 * live file that is no older, may be another run of a job that always says the same. */
static bool is_only_a_copy(const struct search *search, const struct file *original,
			   enum likeness likeness)
{
	const struct file *file = search->file;

	if (original->is_archive)
		return false;
	if (original == search->namesake)
		return likeness == STARTS_IT || original->stat.size >= EXCERPT_SIZE;
	return likeness == STARTS_IT && !file->is_matched && search->head->len == EXCERPT_SIZE &&
	       !file_has_rotated_name(original) && original->source &&
	       original->source->made_in_scan < file->found_in_scan;
}

static uint64_t copy_deadline(const struct search *search, const struct file *original,
			      enum likeness likeness)
{
	const struct file *file = search->file;
	bool is_rotated = file_has_rotated_name(file) && has_same_name(file, original->family);
	bool is_related =
		has_same_name(file, original->family) || is_named_after(file, original->path);

	if (is_only_a_copy(search, original, likeness) ||
	    (likeness == STARTS_IT && file->is_detached && is_related))
		return NEVER;
	if (search->tailer->intake->once || file_is_deleted(file) ||
	    (file->is_detached && search->tailer->phase != TAILER_READING))
		return 0;
	if (likeness == EXTENDS_IT && (!is_related || is_rotated))
		return file->found_ms + OTHER_COPY_WAIT_MS;
	return MIN(file->changed_ms + (is_rotated ? ROTATED_COPY_WAIT_MS : OTHER_COPY_WAIT_MS),
		   file->found_ms + LONGEST_COPY_WAIT_MS);
}

/* The file holds no more than a deleted original. That is finished through its descriptor first, as
 * its writer may not be done. */
static int consider_deleted(struct search *search, struct file *original)
{
	struct source *source = original->source;
	uint64_t quiet_ms = original->changed_ms + SETTLE_MS;

	if (original->state != FILE_IDLE || quiet_ms > search->now_ms) {
		wait_for(search, source->family, MAX(quiet_ms, search->now_ms + DRAINING_POLL_MS));
		return 0;
	}
	file_remove(search->tailer, original);
	return consider_orphan(search, source);
}

/* Whether the file has replaced the original by a copy, and the original was kept under a name that
 * is no rotated one, as by `rsync -b` and editors. */
static bool is_backed_up(const struct search *search, const struct file *original,
			 enum likeness likeness)
{
	const struct file *file = search->file;
	bool had_its_name =
		original->is_detached
			? is_at_its_name(file, original->source)
			: file_id_equal(&original->stat.id, &file->family->renamed_id) &&
				  !file_has_rotated_name(original) &&
				  !name_is_dated(str_from(original->path));

	if (!had_its_name || file_has_rotated_name(file) || original->is_archive)
		return false;
	if (original->stat.size >= EXCERPT_SIZE)
		return file->stat.size >= original->stat.size;
	return likeness == EXTENDS_IT && file->found_ms < original->source->left_ms + SETTLE_MS;
}

static int consider_open_file(struct search *search, struct file *original)
{
	struct source *source = original->source;
	struct err ignored;
	int likeness =
		(original->is_archive ? compare_with_archive : compare_with_text)(search, original);

	if (likeness < 0)
		return likeness;
	/* After the comparison, which a truncation may have spoilt. */
	if (source && file_holds_source(original, &ignored) == 0) {
		file_lose_source(search->tailer, original);
		int rc = consider_orphan(search, source);
		/* The file may be a copy of what the original holds now. */
		return rc != 0 || search->match->whole || original->is_archive
			       ? rc
			       : consider_open_file(search, original);
	}
	if (likeness == UNLIKE)
		return 0;
	bool is_deleted = source && file_is_deleted(original) && may_have_moved_to(search, source);
	if (is_deleted && likeness == STARTS_IT)
		return consider_deleted(search, original);
	if (is_deleted || (source && is_backed_up(search, original, (enum likeness)likeness)))
		propose_whole(search, source);
	else
		wait_for(search, original->family,
			 copy_deadline(search, original, (enum likeness)likeness));
	return 0;
}

static int consider_file(struct search *search, struct file *original)
{
	struct tailer *tailer = search->tailer;
	struct file_stat before;
	struct err ignored;

	if (!original || original == search->file || original->problem)
		return 0;
	before = original->stat;
	bool was_open = file_is_open(original);
	int rc = file_prepare(tailer, original, &ignored);
	if (rc == -ESTALE)
		return err_set(search->err, rc, "%s keeps moving", original->path);
	/* No scan will see this change any more. */
	if (original->stat.size != before.size || original->stat.modified_ns != before.modified_ns)
		file_wake(tailer, original);
	if (rc != 0 && rc != -ENODATA)
		return 0;

	rc = consider_open_file(search, original);
	if (!was_open && rc != -EINPROGRESS)
		file_close(tailer, original);
	return rc;
}

static void add_candidate(void *context, void *owner)
{
	struct search *search = context;

	search->candidates = mem_grow(search->candidates, &search->capacity, search->count + 1,
				      sizeof(struct source *));
	search->candidates[search->count++] = owner;
}

/* What can be ruled out, for a source whose file is in its place, without reading. */
static bool may_be_original(const struct search *search, const struct source *source)
{
	const struct file *file = search->file;

	if (source->made_in_scan < file->found_in_scan || file->is_detached || file->has_waited)
		return true;
	/* Of files that appeared together, only a rotated one may be a copy: of its log, or of
	 * itself on the way to another folder. */
	return file_has_rotated_name(file) && has_same_name(file, source->family) &&
	       (!file_has_rotated_name(source->file) ||
		strcmp(file_ending(file), file_ending(source->file)) == 0);
}

static int consider(struct search *search, struct source *source)
{
	if (!source->file)
		return consider_orphan(search, source);
	if (source->file->is_detached ||
	    (!search->match->awaited && may_be_original(search, source)))
		return consider_file(search, source->file);
	return 0;
}

/* Several candidates share a banner, and each takes reading to rule out. So those that the file is
 * named after come first, and of the others only the departed count: else each new log with that
 * banner would be compared with all the rest. */
static int consider_candidates(struct search *search)
{
	struct str path = str_from(search->file->path);
	size_t others = 0;
	int rc = 0;

	for (size_t i = 0; i < search->count && rc == 0; i++) {
		struct source *source = search->candidates[i];

		if (search->count == 1 || name_derives_from(path, str_from(source->family->base)))
			rc = consider(search, source);
		else if (source_has_departed(source))
			search->candidates[others++] = source;
	}
	bool is_found = search->match->whole;
	for (size_t i = 0; i < others && rc == 0 && !is_found; i++)
		rc = consider(search, search->candidates[i]);
	search->count = 0;
	return rc;
}

static int search_family(struct search *search)
{
	struct tailer *tailer = search->tailer;
	struct file *file = search->file;
	struct file *live = file->family->live;

	/* If an archive took an orphan first, its original would be taken for a new log. */
	int rc = consider_file(search, search->namesake);
	if (rc != 0 || search->match->awaited)
		return rc;
	for (struct source *source = TAILQ_FIRST(&file->family->sources);
	     source && source_has_departed(source); source = TAILQ_NEXT(source, in_family))
		add_candidate(search, source);
	rc = consider_candidates(search);
	if (rc != 0 || search->match->whole || !live || live == search->namesake)
		return rc;
	if (live == file)
		return consider_file(search, map_get(&tailer->files_by_id,
						     file_id_key(&file->family->renamed_id)));
	return consider_file(search, live);
}

/* Among the sources that had the file name of this base; with NULL, among all. */
static int search_index(struct search *search, const struct content_index *index, const char *base)
{
	if (search->match->whole || search->match->awaited)
		return 0;
	index_find(index, search->head, content_seal(&search->file->content),
		   base ? content_hash(name_file(str_from(base))) : 0, add_candidate, search);
	return consider_candidates(search);
}

static int search_all(struct search *search)
{
	struct tailer *tailer = search->tailer;
	const struct file *file = search->file;
	const struct family *family = file->family;
	bool has_history = family->has_rotated || family->source_count > (file->source != NULL);
	/* What follows a log under its own name is that log's next part, and comes from no other,
	 * whatever banner they share. */
	bool is_next_part =
		has_history && !file_has_rotated_name(file) && !name_is_dated(str_from(file->path));
	bool may_copy_another = (tailer->scan > 1 || file_has_rotated_name(file)) &&
				(!is_next_part || family->successor);

	int rc = search_family(search);
	if (rc == 0 && (!is_next_part || search->head->len == EXCERPT_SIZE))
		rc = search_index(search, &tailer->departed, family->base);
	if (rc == 0 && may_copy_another)
		rc = search_index(search, &tailer->in_place, family->base);
	if (rc == 0 && !is_next_part)
		rc = search_index(search, &tailer->departed, NULL);
	if (rc == 0 && may_copy_another && !has_history)
		rc = search_index(search, &tailer->in_place, NULL);
	return rc;
}

static struct file *find_namesake(const struct tailer *tailer, const struct file *file)
{
	struct buf path = {0};
	struct file *namesake = name_add_original(&path, str_from(file->path))
					? file_at(tailer, buf_str(&path))
					: NULL;

	buf_free(&path);
	return namesake;
}

int match_file(struct tailer *tailer, struct file *file, const struct excerpt *head,
	       struct match *match, struct err *err)
{
	struct search search = {tailer,
				file,
				head,
				find_namesake(tailer, file),
				match,
				err,
				.now_ms = clock_monotonic_ms()};
	int rc = 0;

	*match = (struct match){0};
	if (head->len < EXCERPT_SIZE && content_is_unfinished(&file->content))
		wait_for_writer(&search, file->family);
	else if (head->len > 0)
		rc = search_all(&search);
	free(search.candidates);
	return rc;
}
