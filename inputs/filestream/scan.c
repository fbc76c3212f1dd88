#include "inputs/filestream/scan.h"

#include "inputs/filestream/complaints.h"
#include "inputs/filestream/file.h"
#include "inputs/filestream/names.h"
#include "inputs/filestream/queue.h"
#include "inputs/filestream/source.h"

#include <fcntl.h>
#include <limits.h>

/* A small scan is never divided, so that "the start" is one moment for its files. */
enum { UNDIVIDED_STEPS = 2000 };

/* One name for each file that was found. */
struct sighting {
	struct file *file;
	const char *path;
	const char *symlink;
	bool is_matched;
	bool has_changed;
	bool is_new;
	struct family *former; /* that it has left; kept, for a new file may take its name */
};

struct scan {
	struct glob_visitor visitor;
	struct glob_walk walk;
	struct tailer *tailer;
	struct arena arena;
	struct sighting *sightings;
	size_t count;
	size_t capacity;
	size_t applied;
	size_t steps;
	struct map folders; /* in which to look for rotated files */
	bool is_admitting;
	bool is_in_spool;  /* the folder that is being looked at is the spool's */
	bool misses_a_log; /* which may have been renamed to anything */
};

static bool is_same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_current(const struct sighting *sighting)
{
	return is_same_text(sighting->path, sighting->file->path) &&
	       is_same_text(sighting->symlink, sighting->file->symlink);
}

/* Among several names, a file keeps the one it has, and otherwise takes one that is no link. */
static bool is_better(const struct sighting *sighting, const struct sighting *other)
{
	return sighting->is_matched && !is_current(other) &&
	       (is_current(sighting) || (other->symlink && !sighting->symlink));
}

static void sight(struct scan *scan, const struct file_stat *stat, struct sighting sighting)
{
	struct tailer *tailer = scan->tailer;
	struct file *file = map_get(&tailer->files_by_id, file_id_key(&stat->id));

	sighting.file = file = file ? file : file_new(tailer, stat);
	if (file->seen_in_scan != tailer->scan) {
		file->seen_in_scan = tailer->scan;
		file->sighting = (unsigned)scan->count++;
		scan->sightings = mem_grow(scan->sightings, &scan->capacity, scan->count,
					   sizeof(*scan->sightings));
		sighting.is_new = !file->path;
		sighting.has_changed = file_update_stat(tailer, file, stat);
	} else if (is_better(&sighting, &scan->sightings[file->sighting])) {
		sighting.is_new = scan->sightings[file->sighting].is_new;
		sighting.has_changed = scan->sightings[file->sighting].has_changed;
	} else {
		return;
	}
	sighting.path = arena_copy(&scan->arena, str_from(sighting.path)).ptr;
	if (sighting.symlink)
		sighting.symlink = arena_copy(&scan->arena, str_from(sighting.symlink)).ptr;
	scan->sightings[file->sighting] = sighting;
}

/* A name was listed and is gone, so this scan may miss the file, which may be an orphan's copy. */
static void note_vanished(struct tailer *tailer, const char *path)
{
	struct family *family = map_get(&tailer->families, name_base(str_from(path)));

	tailer->is_scan_wanted = true;
	for (struct source *source = family ? TAILQ_FIRST(&family->sources) : NULL;
	     source && source_has_departed(source); source = TAILQ_NEXT(source, in_family))
		if (source->settles_in_scan >= tailer->scan)
			source->settles_in_scan++;
}

/* What lies behind such a path is not known as a file, so the status must name the path. */
static void note_unreachable(struct tailer *tailer, const char *verb, const char *path, int code)
{
	tailer_complain(tailer, true, "cannot %s %s: %s", verb, path, strerror(-code));
	if (tailer->unreachable.scan == tailer->scan)
		return;
	if (!is_same_text(tailer->unreachable.path, path))
		tailer->unreachable.since_ns = clock_wall_ns();
	replace_text(&tailer->unreachable.path, path);
	tailer->unreachable.code = code;
	tailer->unreachable.scan = tailer->scan;
}

static void on_match(struct glob_visitor *visitor, const char *path, bool is_named)
{
	struct scan *scan = CONTAINER_OF(visitor, struct scan, visitor);
	struct tailer *tailer = scan->tailer;
	struct sighting sighting = {.path = path, .is_matched = true};
	struct file_stat stat;
	char target[PATH_MAX];

	if (!tailer_includes(&tailer->config, path) || scan->is_in_spool)
		return;
	int rc = stat_path(path, AT_SYMLINK_NOFOLLOW, &stat);
	if (rc == -ENOENT && !is_named)
		note_vanished(tailer, path);
	if (rc == 0 && S_ISLNK(stat.mode)) {
		if (!tailer->config.symlinks)
			return;
		rc = stat_path(path, 0, &stat);
		if (realpath(path, target))
			sighting = (struct sighting){
				.path = target, .symlink = path, .is_matched = true};
	}
	if (rc == -ENOENT || rc == -ENOTDIR)
		return;
	if (rc != 0)
		note_unreachable(tailer, "read", path, rc);
	else if (S_ISREG(stat.mode))
		sight(scan, &stat, sighting);
	else if (!S_ISDIR(stat.mode))
		tailer_complain(tailer, is_named,
				"%s is skipped: it is a pipe, socket or device, not a regular file",
				path);
	else if (is_named)
		tailer_complain(tailer, true, "%s is a folder; add /* for the files in it", path);
}

static bool holds_followed_source(const struct tailer *tailer, const struct file_stat *stat)
{
	const struct file *file = map_get(&tailer->files_by_id, file_id_key(&stat->id));
	const struct source *source =
		file ? file->source : map_get(&tailer->missing_by_id, file_id_key(&stat->id));

	return source && source->family->is_followed;
}

static bool is_followed_name(struct scan *scan, const char *path)
{
	struct str base = name_base(str_from(path));
	const struct family *family = map_get(&scan->tailer->families, base);

	if (family || path[base.len] == '\0')
		return family && family->is_followed;
	return tailer_wants(&scan->tailer->config, arena_copy(&scan->arena, base).ptr);
}

static void on_neighbour(struct glob_visitor *visitor, const char *path, bool is_named)
{
	struct scan *scan = CONTAINER_OF(visitor, struct scan, visitor);
	struct tailer *tailer = scan->tailer;
	const struct file *known = file_at(tailer, str_from(path));
	struct file_stat stat;

	if (scan->is_in_spool || (known && known->seen_in_scan == tailer->scan))
		return;
	bool is_followed = is_followed_name(scan, path);
	if ((!is_followed && !scan->misses_a_log) || tailer_excludes(&tailer->config, path))
		return;
	int rc = stat_path(path, AT_SYMLINK_NOFOLLOW, &stat);
	if (rc == -ENOENT && is_followed)
		note_vanished(tailer, path);
	if (rc == 0 && S_ISREG(stat.mode) && (is_followed || holds_followed_source(tailer, &stat)))
		sight(scan, &stat, (struct sighting){.path = path});
}

static void watch_folder(struct tailer *tailer, const char *path)
{
	if (!tailer->config.notifications || tailer->intake->once)
		return;
	int rc = watcher_add(&tailer->watcher, tailer->intake->loop, path);
	if (rc == -ENOSPC || rc == -EMFILE)
		tailer_complain(tailer, false,
				"the limits in /proc/sys/fs/inotify are reached; "
				"some changes are seen only by polling");
}

static void on_folder(struct glob_visitor *visitor, const char *path)
{
	struct scan *scan = CONTAINER_OF(visitor, struct scan, visitor);
	struct file_stat stat;

	/* A wide pattern may reach the spool, by any path, and reading that would feed it. */
	scan->is_in_spool =
		stat_path(path, 0, &stat) == 0 && file_id_equal(&stat.id, &scan->tailer->spool_id);
	watch_folder(scan->tailer, path);
	/* A log may have only rotated files at the moment. */
	if (scan->tailer->scan == 1 && visitor->match == on_match)
		map_put(&scan->folders, str_from(path), scan);
}

static void on_failure(struct glob_visitor *visitor, const char *folder, int code)
{
	note_unreachable(CONTAINER_OF(visitor, struct scan, visitor)->tailer, "list", folder, code);
}

static bool was_followed_before(const struct tailer *tailer, const struct family *family)
{
	const struct patterns *patterns = &tailer->config.patterns;

	for (size_t i = 0; i < patterns->count; i++)
		if (tailer->has_run_before[i] &&
		    (glob_matches(&patterns->globs[i], family->base) ||
		     (family->alias && glob_matches(&patterns->globs[i], family->alias))))
			return true;
	return false;
}

static bool is_ignored(const struct tailer *tailer, const struct file *file)
{
	const struct tailer_config *config = &tailer->config;
	int64_t modified_ns = file->stat.modified_ns;

	if (file_is_older_than(file, config->ignore_older_ms))
		return true;
	/* What a log that was being read wrote while the agent was down is not old content. */
	if (file->family->source_count)
		return false;
	if (config->ignore_inactive == IGNORE_SINCE_FIRST_START)
		return modified_ns < tailer->first_start_ns;
	if (config->ignore_inactive == IGNORE_SINCE_LAST_START)
		return modified_ns < tailer->start_ns;
	/* Nor is a log that began then, or after another shipper stopped. */
	return config->tail_files && tailer->scan == 1 && !tailer->is_imported &&
	       !was_followed_before(tailer, file->family);
}

/* The rotated files that the patterns do not match are passed over if they are there when their
 * pattern is first used. They get positions at their ends, so any that has none later is new. */
static enum start choose_start(const struct tailer *tailer, const struct file *file)
{
	const struct family *family = file->family;

	if (is_ignored(tailer, file))
		return START_AT_END;
	if (file->is_matched || tailer->scan > 1)
		return START_AT_BEGINNING;
	if (!family->source_count)
		return was_followed_before(tailer, family) ? START_AT_BEGINNING : START_AT_END;
	return family->followed_since_ns && file->stat.modified_ns <= family->followed_since_ns
		       ? START_AT_END_IF_OLDEST
		       : START_AT_BEGINNING;
}

/* The id is only a hint: identification checks the content. */
static void bind_by_id(struct tailer *tailer, struct file *file)
{
	struct source *source = map_get(&tailer->missing_by_id, file_id_key(&file->stat.id));

	if (source && file->is_matched && tailer->config.from_start && !tailer->is_reloaded &&
	    tailer->scan == 1)
		source_forget(tailer, source);
	else if (source)
		source_bind(tailer, source, file);
}

static void admit(struct tailer *tailer, struct file *file)
{
	bind_by_id(tailer, file);
	if (file_has_rotated_name(file) || family_for_turns(tailer, file->family) != file->family) {
		file->rotated_ms = file->found_ms;
		file->was_left_behind = tailer->scan == 1 && !tailer->is_reloaded;
	}
	if (!file->source)
		file->start = choose_start(tailer, file);
	if (!file->source && file->start == START_AT_BEGINNING)
		file_set_unread(tailer, file, file->stat.size);
	file_open_early(tailer, file);
	file_examine(tailer, file);
}

static void apply(struct tailer *tailer, struct sighting *sighting)
{
	struct file *file = sighting->file;
	bool has_moved = file->is_detached || !is_current(sighting);

	if (has_moved && file->path)
		sighting->former = family_join(tailer, file->path);
	if (has_moved)
		file_move(tailer, file, sighting->path, sighting->symlink);
	file->is_matched = sighting->is_matched;

	struct family *family = file->family;
	if (file->is_matched && (file->symlink || !file_has_rotated_name(file))) {
		family->is_followed = true;
		if (!is_same_text(family->alias, file->symlink))
			replace_text(&family->alias, file->symlink);
	}
	if (sighting->is_new)
		return;
	/* Checked before any new file is identified, which may be a copy of what it held. */
	if (has_moved || (sighting->has_changed && file->state != FILE_WAITING))
		file_examine(tailer, file);
	else if (sighting->has_changed)
		file_wake(tailer, file);
}

/* Looks beside each followed file, once for each folder. */
static void find_rotated(struct scan *scan)
{
	struct tailer *tailer = scan->tailer;
	struct map_entry *entry = NULL;
	const struct file *file;

	scan->misses_a_log = tailer->scan == 1 && !TAILQ_EMPTY(&tailer->orphans);
	TAILQ_FOREACH (file, &tailer->files, in_all)
		if (file->source && !file->is_detached && file->seen_in_scan != tailer->scan &&
		    !file_has_rotated_name(file) && file->is_matched)
			scan->misses_a_log = true;

	while ((entry = map_next(&tailer->families, entry))) {
		const struct family *family = entry->value;

		if (family->is_followed)
			map_put(&scan->folders, name_folder(str_from(family->base)), scan);
	}
	/* No complaint about a folder that cannot be listed: its files may still be readable. */
	scan->visitor = (struct glob_visitor){.match = on_neighbour, .folder = on_folder};
	while ((entry = map_next(&scan->folders, entry))) {
		if (tailer->config.follow_rotated)
			glob_walk_add_folder(&scan->walk, entry->key.ptr);
		else
			watch_folder(tailer, entry->key.ptr);
	}
}

static int compare_paths(const void *first, const void *second)
{
	return strverscmp(((const struct sighting *)first)->path,
			  ((const struct sighting *)second)->path);
}

/* Keeps only the new files, in the order of their names, which is then that of their turns. */
static void sort_new_files(struct scan *scan)
{
	size_t count = 0;

	for (size_t i = 0; i < scan->count; i++) {
		family_leave(scan->tailer, scan->sightings[i].former);
		if (scan->sightings[i].is_new)
			scan->sightings[count++] = scan->sightings[i];
	}
	if (count > 1)
		qsort(scan->sightings, count, sizeof(*scan->sightings), compare_paths);
	scan->count = count;
	scan->applied = 0;
	scan->is_admitting = true;
}

/* A writer that has mapped the file fills its NULs without a sign. */
static bool has_been_filled(struct tailer *tailer, struct file *file)
{
	struct err ignored;

	if (!file->ends_in_nuls || !file->source)
		return false;
	bool was_open = file_is_open(file);
	if (!was_open && file_prepare(tailer, file, &ignored) != 0)
		return true;
	bool is_filled = content_has_text_at(&file->content, file->source->mark.end);
	if (is_filled)
		file->changed_ms = clock_monotonic_ms();
	else if (!was_open)
		file_close(tailer, file);
	return is_filled;
}

static void review(struct tailer *tailer, struct file *file)
{
	if (file->state == FILE_BLOCKED || file->state == FILE_FAILED ||
	    (file->state == FILE_WAITING && file->family_changes != file->counted_in->changes) ||
	    (file->state == FILE_IDLE && has_been_filled(tailer, file)))
		file_examine(tailer, file);
	else if (file->state == FILE_IDLE && file->source && !source_is_holding(file->source) &&
		 file_is_older_than(file, tailer->config.clean_inactive_ms))
		source_forget(tailer, file->source);
}

static void review_all(struct tailer *tailer)
{
	struct file *file;
	struct file *next;

	for (file = TAILQ_FIRST(&tailer->files); file; file = next) {
		next = TAILQ_NEXT(file, in_all);
		if (file->seen_in_scan == tailer->scan || file->is_detached)
			continue;
		if (file_is_open(file))
			file_detach(tailer, file);
		else
			file_remove(tailer, file);
	}
	TAILQ_FOREACH (file, &tailer->files, in_all)
		review(tailer, file);
	watcher_prune(&tailer->watcher);
}

void scan_begin(struct tailer *tailer)
{
	struct scan *scan = tailer->scanning = mem_alloc(sizeof(*scan));

	*scan = (struct scan){.visitor = {on_match, on_folder, on_failure},
			      .walk.visitor = &scan->visitor,
			      .tailer = tailer};
	tailer->scan++;
	tailer->is_scan_wanted = false;
	for (size_t i = 0; i < tailer->config.patterns.count; i++)
		glob_walk_add(&scan->walk, &tailer->config.patterns.globs[i]);
}

/* The matches are visited and applied, then their neighbours, and then the new files are admitted.
 * False when that is done. */
static bool take_step(struct scan *scan)
{
	if (glob_walk_step(&scan->walk))
		return true;
	if (scan->applied < scan->count && scan->is_admitting)
		admit(scan->tailer, scan->sightings[scan->applied++].file);
	else if (scan->applied < scan->count)
		apply(scan->tailer, &scan->sightings[scan->applied++]);
	else if (scan->visitor.match == on_match)
		find_rotated(scan);
	else if (!scan->is_admitting)
		sort_new_files(scan);
	else
		return false;
	return true;
}

bool scan_continue(struct tailer *tailer, int64_t until_ns)
{
	struct scan *scan = tailer->scanning;

	while (take_step(scan))
		if (++scan->steps > UNDIVIDED_STEPS && clock_coarse_ns() >= until_ns)
			return false;
	free(scan->sightings);
	map_free(&scan->folders, NULL);
	arena_free(&scan->arena);
	free(scan);
	tailer->scanning = NULL;
	if (tailer->unreachable.scan != tailer->scan)
		replace_text(&tailer->unreachable.path, NULL);
	review_all(tailer);
	return true;
}

/* Not if the new settings leave it out, unless it could never be read again. */
static bool is_adoptable(struct tailer *tailer, const struct kept_file *kept,
			 const struct file_stat *stat)
{
	struct family *family = family_join(tailer, kept->path);
	bool is_wanted =
		family->is_followed ||
		tailer_wants(&tailer->config, kept->symlink ? kept->symlink : kept->path) ||
		(stat->is_deleted && map_get(&tailer->missing_by_id, file_id_key(&stat->id)));

	family_leave(tailer, family);
	return is_wanted && !map_get(&tailer->files_by_id, file_id_key(&stat->id));
}

void scan_adopt(struct tailer *tailer, struct kept_files *kept_files)
{
	struct kept_file *next;
	struct file_stat stat;

	for (struct kept_file *kept = TAILQ_FIRST(kept_files); kept; kept = next) {
		next = TAILQ_NEXT(kept, in_list);
		if (strcmp(kept->input_id, tailer->intake->id) != 0 ||
		    stat_descriptor(kept->fd, &stat) != 0 || !is_adoptable(tailer, kept, &stat))
			continue;
		struct file *file = file_new(tailer, &stat);

		file->found_in_scan = 1;
		file_move(tailer, file, kept->path, kept->symlink);
		file->is_matched = tailer_wants(&tailer->config, file_shown_path(file));
		file_adopt_descriptor(tailer, file, kept_files_take(kept_files, kept));
		bind_by_id(tailer, file);
		if (file_has_rotated_name(file))
			file->rotated_ms = file->found_ms;
		file_examine(tailer, file);
	}
}
