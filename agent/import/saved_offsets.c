#include "agent/import/saved_offsets.h"

#include "core/base/file.h"
#include "core/base/log.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static int read_text(struct saved_offsets *offsets, const char *path, struct buf *text,
		     struct err *err)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return err_errno(err, "open %s", path);
	offsets->saved_at = MAX(offsets->saved_at, status.st_mtime);
	return file_read(path, MAX_OFFSETS_FILE, text, err);
}

/* The highest N for which there is an N.json; 0 if there is none. */
static int find_checkpoint(const char *folder, uint64_t *id, struct err *err)
{
	DIR *entries = opendir(folder);

	if (!entries)
		return err_errno(err, "list %s", folder);
	for (struct dirent *entry; (entry = readdir(entries));) {
		struct str rest = str_from(entry->d_name);
		struct str stem;
		uint64_t number;

		if (str_cut(&rest, '.', &stem) && str_equal(rest, STR("json")) &&
		    str_to_u64(stem, &number))
			*id = MAX(*id, number);
	}
	closedir(entries);
	return 0;
}

static int read_registry(struct saved_offsets *offsets, const char *folder, struct err *err)
{
	const char *log_path = arena_printf(offsets->arena, "%s/log.json", folder);
	struct filebeat_registry registry = {0};
	struct buf checkpoint = {0};
	struct buf log = {0};
	size_t broken_line = 0;
	int rc = find_checkpoint(folder, &registry.checkpoint_id, err);
	const char *checkpoint_path =
		arena_printf(offsets->arena, "%s/%" PRIu64 ".json", folder, registry.checkpoint_id);

	if (rc == 0 && registry.checkpoint_id)
		rc = read_text(offsets, checkpoint_path, &checkpoint, err);
	if (rc == 0)
		rc = read_text(offsets, log_path, &log, err);
	registry.checkpoint = buf_str(&checkpoint);
	registry.log = buf_str(&log);
	if (rc == 0 &&
	    (rc = saved_offsets_parse_filebeat(offsets, &registry, &broken_line, err)) != 0)
		err_prefix(err, rc, "%s", checkpoint_path);
	if (broken_line)
		log_warn("%s is broken at line %zu; what Filebeat sent after that will be sent "
			 "again",
			 log_path, broken_line);
	offsets->is_incomplete |= broken_line != 0;
	buf_free(&checkpoint);
	buf_free(&log);
	return rc;
}

static int read_folder(struct saved_offsets *offsets, const char *path, struct err *err)
{
	static const char *const below[] = {"", "/filebeat", "/registry/filebeat"};

	for (size_t i = 0; i < ARRAY_SIZE(below); i++) {
		const char *folder = arena_printf(offsets->arena, "%s%s", path, below[i]);

		if (access(arena_printf(offsets->arena, "%s/log.json", folder), F_OK) == 0 ||
		    errno == EACCES)
			return read_registry(offsets, folder, err);
	}
	return err_set(err, -ENOENT,
		       "%s holds no log.json, so it is not the registry of Filebeat 7.9 or later",
		       path);
}

static int copy_file(struct saved_offsets *offsets, const char *from, const char *to,
		     struct err *err)
{
	struct buf bytes = {0};
	int rc = read_text(offsets, from, &bytes, err);
	int fd = rc == 0 ? open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;

	if (rc == 0 && (fd < 0 || file_write_all(fd, buf_str(&bytes)) != 0))
		rc = err_errno(err, "write %s", to);
	if (fd >= 0 && close(fd) != 0 && rc == 0)
		rc = err_errno(err, "write %s", to);
	buf_free(&bytes);
	return rc;
}

/* The latest offsets may be in the write-ahead log only, and SQLite cannot read that without making
 * files beside it. So it is given a copy, and the original stays fit for going back. */
static int read_database(struct saved_offsets *offsets, const char *path, struct err *err)
{
	static const char *const endings[] = {"", "-wal", "-journal"};
	struct arena *arena = offsets->arena;
	const char *temporary = getenv("TMPDIR");
	char *folder = arena_printf(arena, "%s/holdfast-XXXXXX", temporary ? temporary : "/tmp");
	char real[PATH_MAX];
	int rc = 0;

	if (!realpath(path, real))
		return err_errno(err, "open %s", path);
	if (!mkdtemp(folder))
		return err_errno(err, "make %s for a copy of %s", folder, path);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(endings); i++) {
		const char *from = arena_printf(arena, "%s%s", real, endings[i]);

		if (access(from, F_OK) == 0)
			rc = copy_file(offsets, from,
				       arena_printf(arena, "%s/db%s", folder, endings[i]), err);
	}
	if (rc == 0 && (rc = saved_offsets_query_fluent_bit(
				offsets, arena_printf(arena, "%s/db", folder), err)) != 0)
		err_prefix(err, rc, "read %s as Fluent Bit's database", path);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		unlink(arena_printf(arena, "%s/db%s", folder, endings[i]));
	rmdir(folder);
	return rc;
}

int saved_offsets_read(struct saved_offsets *offsets, const char *path, struct err *err)
{
	struct stat status;
	struct buf text = {0};

	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return read_folder(offsets, path, err);
	int rc = read_text(offsets, path, &text, err);
	if (rc == 0 && str_starts_with(buf_str(&text), STR("SQLite format 3\0")))
		rc = read_database(offsets, path, err);
	else if (rc == 0 && (rc = saved_offsets_parse_fluentd(offsets, buf_str(&text), err)) != 0)
		err_prefix(
			err, rc,
			"%s is not Filebeat's registry folder, Fluent Bit's database or a pos_file",
			path);
	buf_free(&text);
	return rc;
}
