#include "agent/import/takeover.h"

#include "core/base/map.h"

#include <sys/stat.h>

struct planning {
	struct takeover *takeover;
	const struct configured_input *input;
	struct map by_file;	/* see decision_on */
	struct map saved_paths; /* the paths of the saved offsets, as a set */
	struct map lost;	/* those of the saved offsets whose file was not found */
	bool has_fingerprints;	/* Filebeat then passes over small files */
	int rc;
	struct err *err;
};

/* The index of the input's decision on the file, or SIZE_MAX, in a place that can be changed. */
static size_t *decision_on(struct planning *planning, const struct stat *file)
{
	const uint64_t parts[] = {(uintptr_t)planning->input, file->st_dev, file->st_ino};
	struct str key = str_of(parts, sizeof(parts));
	size_t *index = map_get(&planning->by_file, key);

	if (!index) {
		index = ARENA_NEW(planning->takeover->arena, size_t);
		*index = SIZE_MAX;
		map_put(&planning->by_file, key, index);
	}
	return index;
}

/* Adds what comes before filestream's key, if the input reads the file. */
static bool add_prefix(struct buf *key, const struct configured_input *input, const char *path,
		       const char *former_path)
{
	const struct input_type *type = input->type;

	if (!type->each_file)
		return false;
	if (!type->add_key_prefix)
		return type->reads_path(input->self, path) ||
		       type->reads_path(input->self, former_path);

	char *real = realpath(path, NULL);
	bool is_read = type->add_key_prefix(input->self, path, key) ||
		       (real && type->add_key_prefix(input->self, real, key));
	free(real);
	return is_read;
}

static int make_position(struct takeover_file *file, struct arena *arena, struct buf *key,
			 struct err *err)
{
	struct buf position = {0};
	int rc = filestream_position_at(file->path, file->offset, key, &position, err);

	file->key = arena_copy(arena, buf_str(key));
	file->position = arena_take(arena, &position);
	return rc;
}

/* Of several saved offsets for a file, one left by an input with the same id counts, else the
 * lowest. */
static bool is_better(const struct takeover_file *file, const struct takeover_file *other)
{
	return file->is_by_same_id != other->is_by_same_id ? file->is_by_same_id
							   : file->offset < other->offset;
}

/* Returns 1 if the input reads the file, 0 if not, or a failure. */
static int offer(struct planning *planning, const struct saved_offset *saved, const char *path)
{
	struct takeover *takeover = planning->takeover;
	struct takeover_file file = {
		.input = planning->input,
		.path = path,
		.offset = saved->offset,
		.is_by_same_id = saved->input_id &&
				 strcmp(saved->input_id, planning->input->component.id) == 0,
	};
	struct buf key = {0};
	struct stat status;

	if (!add_prefix(&key, planning->input, path, saved->path))
		return 0;
	int rc = make_position(&file, takeover->arena, &key, planning->err);
	buf_free(&key);
	if (rc != 0)
		return rc;
	if (stat(path, &status) != 0)
		return err_errno(planning->err, "open %s", path);

	size_t *index = decision_on(planning, &status);
	if (*index == SIZE_MAX) {
		*index = takeover->files.count;
		*array_add(&takeover->files) = file;
	} else if (is_better(&file, &takeover->files.items[*index])) {
		takeover->files.items[*index] = file;
	}
	return 1;
}

static bool is_compressed(const char *path)
{
	return str_ends_with(str_from(path), STR(".gz"));
}

/* A symbolic link is there by its target too, because that is what gets rotated. */
static void add_to_set(struct map *paths, const char *path)
{
	char *real = realpath(path, NULL);

	map_put(paths, str_from(path), paths);
	if (real)
		map_put(paths, str_from(real), paths);
	free(real);
}

static int plan_saved(struct planning *planning, const struct config *config,
		      const struct saved_offset *saved)
{
	struct takeover *takeover = planning->takeover;
	struct takeover_file unused = {.path = saved->path, .offset = saved->offset};
	const char *path;
	bool is_read = false;

	add_to_set(&planning->saved_paths, saved->path);
	planning->has_fingerprints = planning->has_fingerprints || saved->fingerprint;
	if (is_compressed(saved->path))
		return 0;
	int rc =
		saved_offset_locate(&path, takeover->arena, saved, &takeover->range, planning->err);
	if (rc == -ENOENT) {
		add_to_set(&planning->lost, saved->path);
		unused.note = arena_printf(takeover->arena, "%s", planning->err->text);
		*array_add(&takeover->files) = unused;
		return 0;
	}
	for (size_t i = 0; rc >= 0 && i < config->input_count; i++) {
		planning->input = &config->inputs[i];
		rc = offer(planning, saved, path);
		is_read = is_read || rc > 0;
	}
	unused.note = "no input reads it";
	if (!is_read)
		*array_add(&takeover->files) = unused;
	return MIN(rc, 0);
}

/* Whether the path is one of the set with something added, as in app.log.2.gz or app.log-1. */
static bool is_rotation_of(const struct map *paths, const char *path)
{
	for (const char *end = basename(path); *end; end++)
		if (strchr(".-_", *end) && map_get(paths, str_of(path, (size_t)(end - path))))
			return true;
	return false;
}

/* The other shipper forgets a file that is rotated out of its sight. It had sent the lines, unless
 * they were written after it stopped, were too few for a fingerprint, or may be those of a file
 * that it had not finished. */
static bool was_sent(const struct planning *planning, const char *path, const struct stat *status)
{
	const struct takeover *takeover = planning->takeover;
	bool is_small = (uint64_t)status->st_size < takeover->range.offset + takeover->range.length;

	return is_rotation_of(&planning->saved_paths, path) &&
	       !is_rotation_of(&planning->lost, path) &&
	       status->st_mtime < takeover->offsets->saved_at &&
	       !(planning->has_fingerprints && is_small && !is_compressed(path));
}

static void plan_unmarked(void *context, const char *path)
{
	struct planning *planning = context;
	struct takeover *takeover = planning->takeover;
	struct takeover_file file = {.input = planning->input,
				     .path = arena_printf(takeover->arena, "%s", path),
				     .note = "not listed: read from its start"};
	struct buf key = {0};
	struct stat status;

	if (planning->rc != 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return;
	size_t *index = decision_on(planning, &status);
	if (*index != SIZE_MAX)
		return;
	if (was_sent(planning, path, &status) && add_prefix(&key, planning->input, path, path)) {
		file.offset = FILESTREAM_END;
		file.note = "rotated away earlier: taken as sent";
		planning->rc = make_position(&file, takeover->arena, &key, planning->err);
	}
	buf_free(&key);
	*index = takeover->files.count;
	*array_add(&takeover->files) = file;
}

static int compare_files(const void *left, const void *right)
{
	const struct takeover_file *a = left;
	const struct takeover_file *b = right;

	if (a->input == b->input)
		return strcmp(a->path, b->path);
	return !b->input || (a->input && a->input < b->input) ? -1 : 1;
}

int takeover_plan(struct takeover *takeover, const struct config *config, struct err *err)
{
	struct planning planning = {.takeover = takeover, .err = err};

	for (size_t i = 0; planning.rc == 0 && i < takeover->offsets->count; i++)
		planning.rc = plan_saved(&planning, config, &takeover->offsets->items[i]);
	for (size_t i = 0; i < config->input_count; i++) {
		planning.input = &config->inputs[i];
		if (planning.input->type->each_file)
			planning.input->type->each_file(planning.input->self, plan_unmarked,
							&planning);
	}
	if (takeover->files.count)
		qsort(takeover->files.items, takeover->files.count, sizeof(struct takeover_file),
		      compare_files);
	map_free(&planning.by_file, NULL);
	map_free(&planning.saved_paths, NULL);
	map_free(&planning.lost, NULL);
	return planning.rc;
}
