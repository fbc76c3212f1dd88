#include "inputs/filestream/queue.h"

#include "inputs/filestream/names.h"

struct family *family_join(struct tailer *tailer, const char *path)
{
	struct str base = name_base(str_from(path));
	struct family *family = map_get(&tailer->families, base);

	if (!family) {
		struct buf undated = {0};

		family = mem_alloc(sizeof(*family));
		family->base = mem_check(strndup(base.ptr, base.len));
		family->is_followed = tailer_wants(&tailer->config, family->base);
		if (name_add_undated(&undated, base))
			family->successor = mem_strdup(buf_cstr(&undated));
		buf_free(&undated);
		TAILQ_INIT(&family->sources);
		TAILQ_INIT(&family->queue);
		map_put(&tailer->families, base, family);
	}
	family->references++;
	return family;
}

void family_leave(struct tailer *tailer, struct family *family)
{
	if (!family || --family->references > 0)
		return;
	map_remove(&tailer->families, str_from(family->base));
	free(family->base);
	free(family->alias);
	free(family->successor);
	free(family);
}

char *family_copy_path(const struct family *family, const char *path)
{
	return strcmp(path, family->base) == 0 ? family->base : mem_strdup(path);
}

void family_free_path(const struct family *family, char *path)
{
	if (path != family->base)
		free(path);
}

struct file *file_at(const struct tailer *tailer, struct str path)
{
	const struct family *family = map_get(&tailer->families, path);

	return family && family->live ? family->live : map_get(&tailer->rotated_by_path, path);
}

struct family *family_for_turns(const struct tailer *tailer, struct family *family)
{
	struct family *successor =
		family->successor ? map_get(&tailer->families, str_from(family->successor)) : NULL;

	return successor ? successor : family;
}

void family_succeed(struct tailer *tailer, struct family *family, const struct family *successor)
{
	struct file *next;

	replace_text(&family->successor, successor->base);
	for (struct file *file = TAILQ_FIRST(&family->queue); file; file = next) {
		next = TAILQ_NEXT(file, in_list);
		file_examine(tailer, file);
	}
	if (family->is_followed || !successor->is_followed)
		return;
	family->is_followed = true;
	replace_text(&family->alias, successor->alias ? successor->alias : successor->base);
}

bool family_awaits_files(const struct tailer *tailer, struct family *family)
{
	return queue_next_unidentified(tailer, RANKS) || family->waiting ||
	       family_for_turns(tailer, family)->blocking;
}

bool family_has_next_file(const struct tailer *tailer, struct family *family)
{
	const struct file *file;

	TAILQ_FOREACH (file, &family_for_turns(tailer, family)->queue, in_list)
		if (!source_has_begun(file->source))
			return true;
	return false;
}

static void set_turns(struct tailer *tailer, struct family *family, bool takes_turns)
{
	if (takes_turns && !family->takes_turns)
		TAILQ_INSERT_TAIL(&tailer->turns, family, in_turns);
	else if (!takes_turns && family->takes_turns)
		TAILQ_REMOVE(&tailer->turns, family, in_turns);
	family->takes_turns = takes_turns;
}

/* Adds the file to the counts that its state is part of, or takes it off. */
static void count(struct tailer *tailer, const struct file *file, int change)
{
	struct family *family = file->counted_in;

	if (!family)
		return;
	if (file->state == FILE_BLOCKED)
		tailer->blocked_count += (size_t)change;
	if (file->state == FILE_BLOCKED || file->state == FILE_UNIDENTIFIED)
		family->blocking += (unsigned)change;
	if (file->state == FILE_WAITING && file->retry_ms != NEVER)
		family->waiting += (unsigned)change;
	set_turns(tailer, family, !TAILQ_EMPTY(&family->queue));
}

static void set_state(struct tailer *tailer, struct file *file, enum file_state state,
		      struct family *family, struct file_list *list, uint64_t retry_ms)
{
	struct family *former = file->counted_in;

	if (file->list)
		TAILQ_REMOVE(file->list, file, in_list);
	count(tailer, file, -1);

	file->state = state;
	file->counted_in = family;
	file->list = list;
	file->retry_ms = retry_ms;
	tailer->retry_ms = MIN(tailer->retry_ms, retry_ms);
	if (list)
		TAILQ_INSERT_TAIL(list, file, in_list);
	count(tailer, file, 1);
	if (family)
		family->references++;
	family_leave(tailer, former);
}

void file_rest(struct tailer *tailer, struct file *file)
{
	set_state(tailer, file, FILE_IDLE, NULL, NULL, NEVER);
}

void file_retry_later(struct tailer *tailer, struct file *file)
{
	set_state(tailer, file, FILE_FAILED, NULL, NULL, NEVER);
}

static bool is_named_as_archive(const struct file *file)
{
	return str_ends_with(str_from(file->path), STR(".gz"));
}

static enum rank rank_of(const struct file *file)
{
	const struct source *source = file->source;

	if (source && source_has_content(source))
		return source->state == SOURCE_BOUND ? RANK_BOUND : RANK_AGAIN;
	if (is_named_as_archive(file))
		return RANK_ARCHIVE;
	return file->is_detached	     ? RANK_DETACHED
	       : file_has_rotated_name(file) ? RANK_ROTATED
					     : RANK_LIVE;
}

void file_examine(struct tailer *tailer, struct file *file)
{
	struct family *family = family_for_turns(tailer, file->family);
	struct file_list *list = &tailer->unidentified[rank_of(file)];

	family->is_unsorted = true;
	if (file->list != list || file->counted_in != family)
		set_state(tailer, file, FILE_UNIDENTIFIED, family, list, NEVER);
}

void file_block(struct tailer *tailer, struct file *file, uint64_t until_ms)
{
	set_state(tailer, file, FILE_BLOCKED, family_for_turns(tailer, file->family), NULL,
		  until_ms);
}

void file_wait(struct tailer *tailer, struct file *file, struct family *awaited, uint64_t until_ms)
{
	set_state(tailer, file, FILE_WAITING, awaited, NULL, until_ms);
	file->family_changes = awaited->changes;
}

void file_enqueue(struct tailer *tailer, struct file *file)
{
	struct family *family = family_for_turns(tailer, file->family);

	/* At a stop, a file that has a name can be left for the next start. */
	if (tailer->phase != TAILER_READING && !file->is_detached) {
		file_rest(tailer, file);
		return;
	}
	if (file->state == FILE_UNIDENTIFIED)
		family->is_unsorted = true;
	set_state(tailer, file, FILE_QUEUED, family, &family->queue, NEVER);
	file->goal = 0;
}

struct file *queue_next_unidentified(const struct tailer *tailer, enum rank end)
{
	struct file *file = NULL;

	for (size_t rank = 0; rank < end && !file; rank++)
		file = TAILQ_FIRST(&tailer->unidentified[rank]);
	return file;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static bool is_live(const struct file *file)
{
	return !file->is_detached && file->family == file->counted_in &&
	       !file_has_rotated_name(file);
}

/* The older first: by when its content was first seen, and among those that came together, by what
 * names and times suggest. */
static int compare_ages(const void *first, const void *second)
{
	const struct file *a = *(struct file *const *)first;
	const struct file *b = *(struct file *const *)second;

	if (is_live(a) != is_live(b))
		return COMPARE(is_live(a), is_live(b));
	if (a->source->made_in_scan != b->source->made_in_scan)
		return COMPARE(a->source->made_in_scan, b->source->made_in_scan);
	if (is_named_as_archive(a) != is_named_as_archive(b))
		return COMPARE(is_named_as_archive(b), is_named_as_archive(a));
	/* Compressing may renew a file's time. */
	if (!is_named_as_archive(a) && a->stat.modified_ns != b->stat.modified_ns)
		return COMPARE(a->stat.modified_ns, b->stat.modified_ns);
	if (a->family != b->family)
		return strverscmp(a->family->base, b->family->base);
	return name_compare_endings(file_ending(a), file_ending(b));
}

static void sort_queue(struct family *family)
{
	struct file **files = NULL;
	size_t count = 0;
	size_t capacity = 0;

	for (struct file *file; (file = TAILQ_FIRST(&family->queue));) {
		TAILQ_REMOVE(&family->queue, file, in_list);
		files = mem_grow(files, &capacity, count + 1, sizeof(struct file *));
		files[count++] = file;
	}
	if (count > 1)
		qsort(files, count, sizeof(struct file *), compare_ages);
	for (size_t i = 0; i < count; i++)
		TAILQ_INSERT_TAIL(&family->queue, files[i], in_list);
	free(files);
	family->is_unsorted = false;
}

struct file *queue_next_turn(struct tailer *tailer)
{
	for (struct family *family; (family = TAILQ_FIRST(&tailer->turns));) {
		if (family->is_unsorted)
			sort_queue(family);
		struct file *file = TAILQ_FIRST(&family->queue);

		/* An older file may still join. Any change of state brings the family back. */
		set_turns(tailer, family, false);
		if (!family->blocking || source_has_begun(file->source)) {
			set_turns(tailer, family, true);
			return file;
		}
	}
	return NULL;
}

void family_go_first(struct tailer *tailer, struct family *family)
{
	TAILQ_REMOVE(&tailer->turns, family, in_turns);
	TAILQ_INSERT_HEAD(&tailer->turns, family, in_turns);
}
