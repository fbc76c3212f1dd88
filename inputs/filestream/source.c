#include "inputs/filestream/source.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "inputs/filestream/complaints.h"
#include "inputs/filestream/names.h"
#include "inputs/filestream/queue.h"
#include "inputs/position.h"

/* Each holds | version:1 | numbers:8 |: a time; a hash for each pattern that the input has run
 * with. A source's key has 8 bytes. */
#define FIRST_START_KEY STR("started")
#define PATTERNS_KEY STR("selection")

enum {
	/* One scan can miss a copy that is renamed meanwhile. */
	SCANS_FOR_A_COPY = 2,
	/* An archive or a copy in another folder may still be in the making. */
	ORPHAN_WAIT_MS = 10 * 1000,
};

/* Puts it where searches look for a source with its content, name and state. */
static void refile(struct tailer *tailer, struct source *source)
{
	struct source_list *list = &source->family->sources;
	bool has_departed = source_has_departed(source);
	struct content_index *index = has_departed ? &tailer->departed : &tailer->in_place;

	index_put(index, &source->by_content, &source->mark, source->seal, 0);
	index_put(index, &source->by_name_and_content, &source->mark, source->seal,
		  content_hash(name_file(str_from(source->family->base))));
	TAILQ_REMOVE(list, source, in_family);
	if (has_departed)
		TAILQ_INSERT_HEAD(list, source, in_family);
	else
		TAILQ_INSERT_TAIL(list, source, in_family);
}

static void leave_family(struct tailer *tailer, struct source *source)
{
	struct family *family = source->family;

	TAILQ_REMOVE(&family->sources, source, in_family);
	family->source_count--;
	family->changes++;
	family_free_path(family, source->path);
	family_leave(tailer, family);
}

static void set_path(struct tailer *tailer, struct source *source, const char *path)
{
	struct family *family = family_join(tailer, path);

	if (source->family) {
		/* Not where a live name has a history of its own: that log only began alike, or has
		 * come back. */
		bool has_history = family->source_count || family->has_rotated;

		if (family != source->family && (!has_history || strcmp(path, family->base) != 0))
			family_succeed(tailer, family, source->family);
		if (family != source->family) {
			source->family->has_rotated = true;
			source->family->renamed_id = source->id;
		}
		leave_family(tailer, source);
	}
	source->family = family;
	family->source_count++;
	TAILQ_INSERT_TAIL(&family->sources, source, in_family);
	source->path = family_copy_path(family, path);
}

static struct source *make_source(struct tailer *tailer, const char *path)
{
	struct source *source = mem_alloc(sizeof(*source));

	source->by_content.owner = source->by_name_and_content.owner = source;
	set_path(tailer, source, path);
	tailer->source_count++;
	return source;
}

static void list_as_orphan(struct tailer *tailer, struct source *source, enum source_state state)
{
	source->state = state;
	source->settles_in_scan = tailer->scan + SCANS_FOR_A_COPY;
	source->review_ms = clock_monotonic_ms() + ORPHAN_WAIT_MS;
	TAILQ_INSERT_TAIL(&tailer->orphans, source, in_orphans);
	if (state == SOURCE_MISSING)
		map_put(&tailer->missing_by_id, file_id_key(&source->id), source);
	refile(tailer, source);
}

static void unlist_orphan(struct tailer *tailer, struct source *source)
{
	TAILQ_REMOVE(&tailer->orphans, source, in_orphans);
	if (map_get(&tailer->missing_by_id, file_id_key(&source->id)) == source)
		map_remove(&tailer->missing_by_id, file_id_key(&source->id));
}

static void restore_source(struct tailer *tailer, struct str key, const struct saved *saved)
{
	const struct source *rival = map_get(&tailer->missing_by_id, file_id_key(&saved->id));
	char *path = mem_check(strndup(saved->path.ptr, saved->path.len));
	struct source *source = make_source(tailer, path);
	struct family *family = source->family;

	free(path);
	memcpy(&source->key, key.ptr, sizeof(source->key));
	source->id = saved->id;
	source->mark = saved->mark;
	for (size_t i = 0; i < saved->checkpoints.count; i++)
		source_add_checkpoint(source, saved->checkpoints.at[i]);
	source->known_end = source->saved_known_end = saved->known_end;
	source->known_hash = saved->known_hash;
	source->seal = saved->seal;
	source->is_complete = saved->is_complete;
	source->missing_since_ns = saved->missing_since_ns;
	source->is_from_earlier_run = source->is_restored = true;
	source->left_ms = clock_monotonic_ms();
	/* Of two positions in one file, as after an import, the further one is tried first. */
	list_as_orphan(tailer, source,
		       saved->is_displaced || (rival && rival->mark.end > saved->mark.end)
			       ? SOURCE_TRUNCATED
			       : SOURCE_MISSING);

	if (saved->alias.len && !family->alias) {
		family->alias = mem_check(strndup(saved->alias.ptr, saved->alias.len));
		family->is_followed =
			family->is_followed || tailer_wants(&tailer->config, family->alias);
	}
	if (family->source_count == 1 || !saved->followed_since_ns)
		family->followed_since_ns = saved->followed_since_ns;
}

static uint64_t hash_pattern(const struct tailer *tailer, size_t index)
{
	return content_hash(str_from(tailer->config.patterns.globs[index].text)) ^
	       tailer->config.filters_hash;
}

static void restore_patterns(struct tailer *tailer, struct byte_reader saved)
{
	struct map hashes = {0};

	while (saved.rest.len >= sizeof(uint64_t)) {
		uint64_t hash = bytes_le(&saved, sizeof(hash));

		map_put(&hashes, str_of(&hash, sizeof(hash)), tailer);
	}
	for (size_t i = 0; i < tailer->config.patterns.count; i++) {
		uint64_t hash = hash_pattern(tailer, i);

		tailer->has_run_before[i] = map_get(&hashes, str_of(&hash, sizeof(hash))) != NULL;
	}
	tailer->has_saved_patterns = true;
	map_free(&hashes, NULL);
}

static void restore(void *context, struct str key, struct str position)
{
	struct tailer *tailer = context;
	struct byte_reader number = position_open(position);
	struct saved saved;

	if (str_equal(key, FIRST_START_KEY))
		tailer->first_start_ns = (int64_t)bytes_le(&number, 8);
	else if (str_equal(key, PATTERNS_KEY))
		restore_patterns(tailer, number);
	else if (key.len == sizeof(uint64_t) && saved_decode(&saved, position))
		restore_source(tailer, key, &saved);
	else
		tailer_complain(tailer, false,
				"a saved position cannot be read; its file starts over");
}

void sources_restore(struct tailer *tailer)
{
	tailer->has_run_before = mem_alloc(tailer->config.patterns.count * sizeof(bool));
	random_fill(&tailer->next_key, sizeof(tailer->next_key));
	intake_restore(tailer->intake, restore, tailer);
	tailer->is_imported = !tailer->has_saved_patterns && !TAILQ_EMPTY(&tailer->orphans);
	if (!tailer->first_start_ns)
		tailer->first_start_ns = tailer->start_ns;
}

/* It says where files start, which a kill must not change, so it does not wait for a flush. */
void sources_save_start(struct tailer *tailer)
{
	struct buf *out = &tailer->encoded;
	bool is_news = tailer->first_start_ns == tailer->start_ns &&
		       tailer->config.ignore_inactive == IGNORE_SINCE_FIRST_START;

	if (is_news) {
		out->len = 0;
		position_begin(out);
		buf_add_le(out, (uint64_t)tailer->first_start_ns, 8);
		intake_save(tailer->intake, FIRST_START_KEY, buf_str(out));
	}
	out->len = 0;
	position_begin(out);
	for (size_t i = 0; i < tailer->config.patterns.count; i++) {
		buf_add_le(out, hash_pattern(tailer, i), 8);
		is_news = is_news || !tailer->has_run_before[i];
	}
	intake_save(tailer->intake, PATTERNS_KEY, buf_str(out));
	if (is_news || tailer->is_starting)
		intake_commit_soon(tailer->intake);
	if (!tailer->is_starting)
		return;
	tailer->is_starting = false;
	for (struct map_entry *entry = NULL; (entry = map_next(&tailer->families, entry));) {
		const struct family *family = entry->value;
		struct source *source;

		TAILQ_FOREACH (source, &family->sources, in_family)
			if (source->is_unsaved)
				source_save(tailer, source);
	}
}

static struct str key_of(const struct source *source)
{
	return str_of(&source->key, sizeof(source->key));
}

struct saved source_describe(const struct source *source)
{
	const char *alias = source->family->alias;

	return (struct saved){
		.id = source->id,
		.mark = source->mark,
		.checkpoints = source->checkpoints ? *source->checkpoints : (struct checkpoints){0},
		.known_end = source->known_end,
		.known_hash = source->known_hash,
		.seal = source->seal,
		.is_complete = source->is_complete,
		.is_displaced = source->state == SOURCE_TRUNCATED,
		.missing_since_ns = source->missing_since_ns,
		.path = str_from(source->path),
		.alias = alias ? str_from(alias) : STR(""),
	};
}

void source_save(struct tailer *tailer, struct source *source)
{
	struct saved saved = source_describe(source);

	source->is_unsaved = tailer->is_starting;
	if (source->is_unsaved)
		return;
	tailer->encoded.len = 0;
	saved_encode(&tailer->encoded, &saved);
	intake_save(tailer->intake, key_of(source), buf_str(&tailer->encoded));
	source->saved_known_end = source->known_end;
}

static void attach(struct source *source, struct file *file, enum source_state state)
{
	source->state = state;
	source->file = file;
	source->id = file->stat.id;
	source->missing_since_ns = 0;
	file->source = source;
}

struct source *source_new(struct tailer *tailer, struct file *file)
{
	struct source *source = make_source(tailer, file->path);

	source->key = tailer->next_key++;
	source->made_in_scan = tailer->scan;
	attach(source, file, SOURCE_PROVISIONAL);
	source_follow_file(tailer, source);
	return source;
}

void source_bind(struct tailer *tailer, struct source *orphan, struct file *file)
{
	bool is_settled = source_has_content(orphan);
	const struct source *other;

	/* The last run may have ended while the file was being filled with a truncated log again.
	 */
	if (orphan->is_restored && !source_has_begun(orphan) && !file_has_rotated_name(file))
		TAILQ_FOREACH (other, &orphan->family->sources, in_family)
			is_settled = is_settled && other->state != SOURCE_TRUNCATED;
	unlist_orphan(tailer, orphan);
	attach(orphan, file, is_settled ? SOURCE_BOUND : SOURCE_PROVISIONAL);
	source_follow_file(tailer, orphan);
}

void source_follow_file(struct tailer *tailer, struct source *source)
{
	struct file *file = source->file;
	bool has_moved = strcmp(source->path, file->path) != 0;

	if (has_moved) {
		set_path(tailer, source, file->path);
		source_save(tailer, source);
	}
	if (has_moved || file->is_detached)
		source->left_ms = source->active_ms = file->rotated_ms = clock_monotonic_ms();
	refile(tailer, source);
}

void source_orphan(struct tailer *tailer, struct source *source, enum source_state state)
{
	log_debug("input %s: %s %s", tailer->intake->id, source->path,
		  state == SOURCE_TRUNCATED ? "holds something else now" : "is gone");
	if (!source->file->is_detached)
		source->left_ms = source->active_ms = clock_monotonic_ms();
	source->hole = 0;
	source->family->changes++;
	source->file->source = NULL;
	source->file = NULL;
	list_as_orphan(tailer, source, state);
	if (state == SOURCE_TRUNCATED || source->known_end != source->saved_known_end)
		source_save(tailer, source);
	tailer->is_scan_wanted = true;
}

void source_set_mark(struct tailer *tailer, struct source *source, const struct mark *mark)
{
	bool has_new_head = MIN(source->mark.end, mark->end) < EXCERPT_SIZE;

	source->mark = *mark;
	source->known_end = MAX(source->known_end, mark->end);
	if (has_new_head)
		refile(tailer, source);
	source_save(tailer, source);
}

void source_add_checkpoint(struct source *source, struct checkpoint checkpoint)
{
	if (!source->checkpoints)
		source->checkpoints = mem_alloc(sizeof(*source->checkpoints));
	checkpoints_add(source->checkpoints, checkpoint);
}

void source_advance(struct tailer *tailer, struct source *source, const struct mark *mark)
{
	const struct mark *former = &source->mark;

	if (mark->end > former->end && source_offset(source) > 0)
		source_add_checkpoint(source, (struct checkpoint){.end = former->end,
								  .offset = source_offset(source),
								  .hash = (uint32_t)former->tail});
	source_set_mark(tailer, source, mark);
}

int source_check_known_end(const struct source *source, struct content *content, struct err *err)
{
	uint64_t hash = 0;

	if (source->known_end == source->mark.end)
		return MARK_MATCHES;
	int rc = content_hash_before(content, source->known_end, &hash, err);
	if (rc != 0)
		return rc == -ENODATA ? MARK_BEYOND_END : rc;
	return (uint32_t)hash == source->known_hash ? MARK_MATCHES : MARK_DIFFERS;
}

bool source_has_settled(struct tailer *tailer, const struct source *orphan)
{
	if (tailer->scan >= orphan->settles_in_scan)
		return true;
	tailer->is_scan_wanted = true;
	return false;
}

bool source_is_holding(const struct source *source)
{
	return source->later || (source->reader && reader_has_pending(source->reader));
}

void source_start_reader(struct tailer *tailer, struct source *source)
{
	source->reader = reader_new(&tailer->config.reader, tailer->intake->max_event_size, true);
	source->reader_base = 0;
	TAILQ_INSERT_TAIL(&tailer->reading, source, in_reading);
}

void source_take_reader(struct tailer *tailer, struct source *source, struct source *earlier)
{
	source->reader = earlier->reader;
	source->earlier = earlier;
	earlier->reader = NULL;
	earlier->later = source;
	TAILQ_REMOVE(&tailer->reading, earlier, in_reading);
	TAILQ_INSERT_TAIL(&tailer->reading, source, in_reading);
}

void source_unlink_earlier(struct tailer *tailer, struct source *source)
{
	for (struct source *earlier; (earlier = source->earlier); source = earlier) {
		source->earlier = earlier->later = NULL;
		if (earlier->file && earlier->file->state == FILE_IDLE)
			file_enqueue(tailer, earlier->file);
	}
}

void source_drop_reader(struct tailer *tailer, struct source *source)
{
	while (source->later)
		source = source->later;
	if (!source->reader)
		return;
	source_unlink_earlier(tailer, source);
	TAILQ_REMOVE(&tailer->reading, source, in_reading);
	reader_free(source->reader);
	source->reader = NULL;
	source->hole = 0;
}

static void set_last_read_in(struct tailer *tailer, struct source *source, struct family *family)
{
	struct family *former = source->last_read_in;

	if (former && former->last_read == source)
		former->last_read = NULL;
	if (family) {
		family->references++;
		family->last_read = source;
	}
	source->last_read_in = family;
	family_leave(tailer, former);
}

void source_note_read(struct tailer *tailer, struct source *source)
{
	set_last_read_in(tailer, source, family_for_turns(tailer, source->family));
}

void source_free(struct tailer *tailer, struct source *source)
{
	source_drop_reader(tailer, source);
	set_last_read_in(tailer, source, NULL);
	if (source->file)
		source->file->source = NULL;
	else
		unlist_orphan(tailer, source);
	index_remove(&source->by_content);
	index_remove(&source->by_name_and_content);
	leave_family(tailer, source);
	tailer->source_count--;
	free(source->checkpoints);
	free(source);
}

void source_forget(struct tailer *tailer, struct source *source)
{
	intake_forget(tailer->intake, key_of(source));
	source_free(tailer, source);
}
