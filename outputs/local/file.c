/* Appends to a file, and syncs it before anything counts as delivered.
 * A write that fails is taken back. A line that a crash cut short was never acknowledged, so it
 * is removed at the next start and arrives again whole.
 * Rotation renames NAME to NAME.000001, NAME.000002 and so on; those are never renamed again. */
#include "core/base/file.h"
#include "core/event/json.h"
#include "core/net/libcurl.h"
#include "outputs/local/blocking_transport.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NUMBER_DIGITS = 6, LONGEST_PARSED_LINE = 16 * MIB };

struct file_config {
	const char *folder;
	const char *name;
	uint64_t rotate_kib;
	uint64_t file_count;
	bool rotates_on_startup;
	const char *permissions;
	struct codec codec;

	const char *path;
	mode_t mode;
};

struct file_transport {
	struct blocking_transport transport;
	struct file_config config; /* a copy, with its texts in `arena` */
	struct arena arena;
	int fd;
	uint64_t size;
	bool has_written;
};

static const struct setting settings[] = {
	SETTING("path", as_text, struct file_config, folder, NULL,
		"The folder to write in. It is made if it does not exist.", .required = true),
	SETTING("filename", as_text, struct file_config, name, "holdfast",
		"The name of the file being written. Full files take this name, a dot and a rising "
		"number."),
	SETTING("rotate_every_kb", as_count, struct file_config, rotate_kib, "10240",
		"Start a new file rather than let one grow past this many KiB; 0 never does.",
		.max = UINT32_MAX),
	SETTING("number_of_files", as_count, struct file_config, file_count, NULL,
		"Delete the oldest files beyond this many, the one being written included. Without "
		"it, none is ever deleted.",
		.min = 2),
	SETTING("rotate_on_startup", as_bool, struct file_config, rotates_on_startup, "false",
		"Start a new file with the first event of each run."),
	SETTING("permissions", as_text, struct file_config, permissions, "0600",
		"The mode of new files, in octal."),
	SETTING_GROUP("", struct file_config, codec, codec_settings),
	SETTINGS_END,
};

static int check_file(void *self, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	struct file_config *config = self;
	char *end;
	unsigned long mode = strtoul(config->permissions, &end, 8);

	if (*end || mode > 0777 || (mode & 0600) != 0600)
		return conf_error(conf_at(node, "permissions"), err,
				  "expected an octal mode that lets the owner read and write, such "
				  "as 0640");
	if (!*config->name || strchr(config->name, '/'))
		return conf_error(conf_at(node, "filename"), err,
				  "expected a name without a folder, which goes in \"path\"");
	config->mode = (mode_t)mode;
	config->path = arena_printf(node->arena, "%s/%s", config->folder, config->name);
	return 0;
}

static struct text_list written_paths(const void *self, struct arena *arena)
{
	const struct file_config *config = self;
	const char **paths = arena_array(arena, 2, sizeof(*paths));

	paths[0] = config->path;
	paths[1] = arena_printf(arena, "%s.%0*d", config->path, NUMBER_DIGITS, 1);
	return (struct text_list){paths, config->rotate_kib ? 2 : 1};
}

/* The URL names one file, so that file is not rotated. One that ends in a slash names a folder. */
static int file_from_url(struct conf_node *node, const char *url, struct err *err)
{
	if (shared_library_load(&libcurl.library, err) != 0)
		return -ELIBACC;

	char *path = mem_check(libcurl.curl_easy_unescape(NULL, strstr(url, "://") + 3, 0, NULL));
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	struct str folder = slash ? str_of(path, MAX((size_t)(slash - path), 1)) : STR(".");
	int rc = *path ? 0 : err_set(err, -EINVAL, "expected a URL such as file:///var/log/events");

	conf_set(conf_reach(node, "path"), arena_copy(node->arena, folder).ptr);
	if (*name) {
		conf_set(conf_reach(node, "filename"), name);
		conf_set(conf_reach(node, "rotate_every_kb"), "0");
	}
	libcurl.curl_free(path);
	return rc;
}

/* Opening */

static void close_file(struct file_transport *file)
{
	if (file->fd >= 0)
		close(file->fd);
	file->fd = -1;
}

static int find_last_line(const struct file_transport *file, uint64_t *start)
{
	char chunk[16 * KIB];

	for (*start = file->size; *start > 0;) {
		size_t length = (size_t)MIN(*start, sizeof(chunk));

		*start -= length;
		if (pread(file->fd, chunk, length, (off_t)*start) != (ssize_t)length)
			return -1;
		const char *newline = memrchr(chunk, '\n', length);
		if (newline) {
			*start += (size_t)(newline - chunk) + 1;
			break;
		}
	}
	return 0;
}

/* An editor or a copy may have dropped only the newline, from an event that was acknowledged. */
static bool may_be_whole(const struct file_transport *file, uint64_t start)
{
	size_t length = (size_t)MIN(file->size - start, LONGEST_PARSED_LINE);
	struct arena arena = {0};
	char *end = arena_alloc(&arena, length);
	struct value value;
	struct err ignored;
	bool is_read =
		pread(file->fd, end, length, (off_t)(file->size - length)) == (ssize_t)length;
	bool may_be =
		!is_read || (end[length - 1] == '}' &&
			     (length < file->size - start ||
			      json_parse(&value, &arena, str_of(end, length), &ignored) == 0));

	arena_free(&arena);
	return may_be;
}

/* An unfinished line that may be someone else's is ended instead of removed. */
static int mend_last_line(struct file_transport *file)
{
	const struct str opening = STR("{\"@timestamp\":\"");
	char head[16];
	uint64_t start;

	if (find_last_line(file, &start) != 0)
		return -1;
	if (start == file->size)
		return 0;
	ssize_t got = pread(file->fd, head, opening.len, (off_t)start);
	if (got < 0)
		return -1;
	if (str_starts_with(opening, str_of(head, strnlen(head, (size_t)got))) &&
	    !may_be_whole(file, start)) {
		file->size = start;
		return ftruncate(file->fd, (off_t)start);
	}
	file->size++;
	return file_write_all(file->fd, STR("\n"));
}

static int open_file(struct file_transport *file, struct err *err)
{
	const struct file_config *config = &file->config;
	const int flags = O_RDWR | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	struct stat info;
	int rc = file_make_folders(config->folder, 0755, err);

	if (rc != 0)
		return rc;
	file->fd = open(config->path, flags | O_CREAT | O_EXCL, config->mode);
	bool is_new = file->fd >= 0;
	if (!is_new && errno == EEXIST)
		file->fd = open(config->path, flags);
	if (file->fd < 0 || fstat(file->fd, &info) != 0)
		return err_errno(err, "open %s", config->path);
	if (!S_ISREG(info.st_mode))
		return err_set(err, -EINVAL, "%s is not a regular file", config->path);
	if (flock(file->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return err_set(err, -EBUSY, "another output is writing to %s", config->path);
	/* The umask must not narrow the mode, and a file system without modes must not matter. */
	if (is_new)
		(void)fchmod(file->fd, config->mode);
	file->size = (uint64_t)info.st_size;
	if (mend_last_line(file) != 0)
		return err_errno(err, "mend the last line of %s", config->path);
	return file_sync_folder(config->folder, err);
}

/* Someone else may have moved, removed or emptied the file. */
static int follow_name(struct file_transport *file, struct err *err)
{
	struct stat named;
	struct stat held;

	if (file->fd >= 0 && stat(file->config.path, &named) == 0 && fstat(file->fd, &held) == 0 &&
	    named.st_dev == held.st_dev && named.st_ino == held.st_ino) {
		file->size = (uint64_t)held.st_size;
		return 0;
	}
	close_file(file);
	return open_file(file, err);
}

/* Rotating */

/* 0 unless the name is that of a rotated file. */
static uint64_t rotated_number(const struct file_config *config, const char *name)
{
	size_t length = strlen(config->name);
	uint64_t number;

	if (strncmp(name, config->name, length) != 0 || name[length] != '.')
		return 0;
	struct str digits = str_from(name + length + 1);
	/* Eight digits are the date that logrotate adds. */
	bool is_ours = digits.len >= NUMBER_DIGITS && digits.len < 8 && str_to_u64(digits, &number);
	return is_ours ? number : 0;
}

static int rename_and_prune(const struct file_config *config, DIR *folder, struct err *err)
{
	char name[NAME_MAX + 32];
	uint64_t newest = 0;

	for (struct dirent *entry; (entry = readdir(folder));)
		newest = MAX(newest, rotated_number(config, entry->d_name));
	snprintf(name, sizeof(name), "%s.%0*" PRIu64, config->name, NUMBER_DIGITS, ++newest);
	if (faccessat(dirfd(folder), name, F_OK, 0) == 0)
		return err_set(err, -EEXIST, "%s/%s is in the way", config->folder, name);
	if (renameat(dirfd(folder), config->name, dirfd(folder), name) != 0)
		return err_errno(err, "rotate %s", config->path);
	rewinddir(folder);
	for (struct dirent *entry; config->file_count && (entry = readdir(folder));) {
		uint64_t number = rotated_number(config, entry->d_name);

		if (number && newest - number >= config->file_count - 1 &&
		    unlinkat(dirfd(folder), entry->d_name, 0) != 0)
			return err_errno(err, "delete %s/%s", config->folder, entry->d_name);
	}
	return 0;
}

static int rotate(struct file_transport *file, struct err *err)
{
	DIR *folder = opendir(file->config.folder);

	if (!folder)
		return err_errno(err, "open %s", file->config.folder);
	int rc = rename_and_prune(&file->config, folder, err);
	closedir(folder);
	close_file(file);
	return rc != 0 ? rc : open_file(file, err);
}

/* Writing */

static bool ends_record(const struct file_transport *file, struct str lines, size_t end)
{
	return !file->config.codec.is_pretty || str_ends_with(str_head(lines, end), STR("\n}\n"));
}

/* The records that the file has room for; an empty file always takes one. */
static struct str fitting_lines(const struct file_transport *file, struct str lines)
{
	uint64_t limit = file->config.rotate_kib * KIB;
	size_t fitting = 0;

	if (limit == 0 || file->size + lines.len <= limit)
		return lines;
	for (const char *at = lines.ptr;
	     (at = memchr(at, '\n', lines.len - (size_t)(at - lines.ptr)));) {
		size_t end = (size_t)(++at - lines.ptr);

		if (!ends_record(file, lines, end))
			continue;
		if (file->size + end > limit)
			return str_head(lines, fitting || file->size ? fitting : end);
		fitting = end;
	}
	return lines;
}

static int append(struct file_transport *file, struct str lines, struct err *err)
{
	if (file_write_all(file->fd, lines) == 0 && fdatasync(file->fd) == 0) {
		file->size += lines.len;
		return 0;
	}
	int rc = err_errno(err, "write to %s", file->config.path);
	if (ftruncate(file->fd, (off_t)file->size) != 0)
		err_prefix(err, rc, "a part of a batch remains");
	return rc;
}

/* Looks at the file, or else at the nearest folder above it that exists. */
static int check_writable(const struct file_config *config, struct err *err)
{
	char *copy = mem_strdup(config->path);
	char *path = copy;

	while (access(path, F_OK) != 0 && errno == ENOENT && strcmp(path, ".") != 0)
		path = dirname(path);
	int rc = access(path, W_OK) == 0 ? 0 : err_errno(err, "write to %s", path);
	free(copy);
	return rc;
}

static int write_file(struct blocking_transport *transport, struct str lines, struct err *err)
{
	struct file_transport *file = CONTAINER_OF(transport, struct file_transport, transport);

	if (lines.len == 0)
		return check_writable(&file->config, err);
	int rc = follow_name(file, err);
	if (rc == 0 && !file->has_written && file->config.rotates_on_startup && file->size > 0)
		rc = rotate(file, err);
	file->has_written = file->has_written || rc == 0;
	while (rc == 0 && lines.len > 0) {
		struct str fitting = fitting_lines(file, lines);

		rc = fitting.len ? append(file, fitting, err) : rotate(file, err);
		lines = str_skip(lines, fitting.len);
	}
	if (rc != 0)
		close_file(file);
	return rc;
}

static void close_transport(struct blocking_transport *transport)
{
	struct file_transport *file = CONTAINER_OF(transport, struct file_transport, transport);

	close_file(file);
	arena_free(&file->arena);
}

static int open_file_transport(void **transport, const void *self,
			       struct transport_context *context, struct err *err)
{
	static const struct blocking_transport_ops ops = {.write = write_file,
							  .close = close_transport};
	const struct file_config *config = self;
	struct file_transport *file =
		blocking_transport_new(sizeof(*file), &ops, &config->codec, context);

	file->config = *config;
	file->config.folder = arena_copy(&file->arena, str_from(config->folder)).ptr;
	file->config.name = arena_copy(&file->arena, str_from(config->name)).ptr;
	file->config.path = arena_copy(&file->arena, str_from(config->path)).ptr;
	file->fd = -1;
	*transport = &file->transport;
	return 0;
}

const struct output_type file_output = {
	.name = "file",
	.summary = "Appends JSON lines to a file, which it syncs and rotates.",
	.settings = settings,
	.size = sizeof(struct file_config),
	.window = 2,
	.batch_events = 8192,
	.batch_bytes = MIB,
	.schemes = CHOICES("file"),
	.from_url = file_from_url,
	.check = check_file,
	.written_paths = written_paths,
	.open = open_file_transport,
	.send = blocking_transport_send,
	.close = blocking_transport_close,
};
