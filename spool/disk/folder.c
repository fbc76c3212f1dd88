#include "spool/disk/folder.h"

#include "core/base/random.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { ID_DIGITS = 16 };

bool error_is_no_room(int rc)
{
	return rc == -ENOSPC || rc == -EDQUOT;
}

bool error_is_transient(int rc)
{
	return error_is_no_room(rc) || rc == -EMFILE || rc == -ENFILE || rc == -ENOMEM;
}

struct block_file_name block_file_name(const struct block_file_id *file)
{
	struct block_file_name name;

	if (file_is_appended(file))
		snprintf(name.text, sizeof(name.text),
			 "%016" PRIx64 "-%" PRIu64 "-%d-%s" APPENDED_SUFFIX, file->id, file->first,
			 file->class_id, file->class_name);
	else
		snprintf(name.text, sizeof(name.text), "%016" PRIx64 "-%" PRIu64 "%s", file->id,
			 file->first, file->has_letters ? LETTERS_SUFFIX : SEGMENT_SUFFIX);
	return name;
}

static void parse_class(struct block_file_id *file, const char *text)
{
	char *rest;

	file->class_id = (uint8_t)(strtoul(text, &rest, 10) % MAX_CLASSES);
	if (*rest++ != '-')
		return;

	struct str name = str_of(rest, strcspn(rest, "."));
	if (class_name_is_valid(name))
		memcpy(file->class_name, name.ptr, name.len);
}

static bool parse_file_name(struct block_file_id *file, const char *name)
{
	char *rest;

	*file = (struct block_file_id){.id = strtoull(name, &rest, 16)};
	if (rest != name + ID_DIGITS || *rest != '-')
		return false;
	file->first = strtoull(rest + 1, &rest, 10);
	file->has_letters = strcmp(rest, LETTERS_SUFFIX) == 0;
	if (*rest == '-')
		parse_class(file, rest + 1);
	return file->id && file->first <= INT64_MAX &&
	       strcmp(block_file_name(file).text, name) == 0;
}

uint64_t block_file_next_id(uint64_t last_id)
{
	uint32_t salt;

	random_fill(&salt, sizeof(salt));
	return ((last_id >> 32) + 1) << 32 | salt;
}

int folder_open(struct folder *folder, const char *path, struct err *err)
{
	*folder = (struct folder){path, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
	if (folder->fd < 0 && errno == ENOENT)
		return err_set(err, -ENOENT, "there is no spool at %s", path);
	return folder->fd < 0 ? err_errno(err, "open the spool %s", path) : 0;
}

/* The folder itself is locked, as no file in it can be relied on to be there. */
int folder_lock(const struct folder *folder, struct err *err)
{
	if (flock(folder->fd, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (errno == EWOULDBLOCK)
		return err_set(err, -EBUSY,
			       "the spool %s is in use: another holdfast holds its lock",
			       folder->path);
	return err_errno(err, "lock the spool %s", folder->path);
}

int folder_lock_segments(const struct folder *folder, bool is_reader)
{
	struct err ignored;
	int fd = folder_open_file(folder, MARKER_NAME, is_reader ? O_RDONLY : O_WRONLY, &ignored);

	if (fd < 0 || flock(fd, (is_reader ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0)
		return fd;
	int rc = -errno;
	close(fd);
	return rc;
}

void folder_close(struct folder *folder)
{
	if (folder->fd >= 0)
		close(folder->fd);
	folder->fd = -1;
}

int folder_check_path(const struct folder *folder, struct err *err)
{
	struct stat ours;
	struct stat found;

	if (fstat(folder->fd, &ours) != 0)
		return err_errno(err, "look at %s", folder->path);
	if (stat(folder->path, &found) == 0
		    ? found.st_dev == ours.st_dev && found.st_ino == ours.st_ino
		    : errno != ENOENT && errno != ENOTDIR)
		return 0;
	return err_set(err, -ESTALE,
		       "%s was moved or removed while in use; put it back before the next start, "
		       "or that begins an empty spool",
		       folder->path);
}

int folder_sync(const struct folder *folder, struct err *err)
{
	return fsync(folder->fd) == 0 ? 0 : err_errno(err, "sync %s", folder->path);
}

/* What root writes with a command, the agent's own user must be able to read. */
static int give_to_owner(const struct folder *folder, int fd)
{
	struct stat info;

	if (geteuid() != 0 || fstat(folder->fd, &info) != 0 || info.st_uid == 0)
		return 0;
	return fchown(fd, info.st_uid, info.st_gid);
}

int folder_open_file(const struct folder *folder, const char *name, int flags, struct err *err)
{
	int fd = openat(folder->fd, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);

	if (fd >= 0 && (!(flags & O_CREAT) || give_to_owner(folder, fd) == 0))
		return fd;
	int rc = err_errno(err, "open %s/%s", folder->path, name);
	if (fd >= 0)
		close(fd);
	return rc;
}

int folder_sync_file(const struct folder *folder, const char *name, struct err *err)
{
	int fd = folder_open_file(folder, name, O_RDONLY, err);

	if (fd < 0)
		return fd;
	int rc = fsync(fd) == 0 ? 0 : err_errno(err, "sync %s/%s", folder->path, name);
	close(fd);
	return rc;
}

int folder_remove(const struct folder *folder, const char *name, struct err *err)
{
	if (unlinkat(folder->fd, name, 0) == 0 || errno == ENOENT)
		return 0;
	return err_errno(err, "remove %s/%s", folder->path, name);
}

static int compare_ids(const void *left, const void *right)
{
	const struct listed_file *a = left;
	const struct listed_file *b = right;

	return (a->file.id > b->file.id) - (a->file.id < b->file.id);
}

int folder_list(const struct folder *folder, file_list *files, struct err *err)
{
	struct dirent **entries;
	int count = scandirat(folder->fd, ".", &entries, NULL, NULL);

	if (count < 0)
		return err_errno(err, "list %s", folder->path);
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		struct block_file_id file;

		if (parse_file_name(&file, name))
			*array_add(files) =
				(struct listed_file){file, folder_file_size(folder, name)};
		free(entries[i]);
	}
	free(entries);
	if (files->count)
		qsort(files->items, files->count, sizeof(*files->items), compare_ids);
	return 0;
}

uint64_t folder_file_size(const struct folder *folder, const char *name)
{
	struct stat info;

	return fstatat(folder->fd, name, &info, 0) == 0 ? (uint64_t)info.st_size : 0;
}

uint64_t folder_free_bytes(const struct folder *folder)
{
	struct statvfs info;

	if (fstatvfs(folder->fd, &info) != 0 || info.f_blocks == 0)
		return INT64_MAX;
	return (uint64_t)(geteuid() == 0 ? info.f_bfree : info.f_bavail) * info.f_frsize;
}
