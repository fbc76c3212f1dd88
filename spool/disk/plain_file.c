#include "spool/disk/plain_file.h"

#include "core/base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int write_at(struct allocator *allocator, const char *name, uint64_t size, uint64_t offset,
		    struct str bytes, struct err *err)
{
	const struct folder *folder = allocator->folder;
	int fd = folder_open_file(folder, name, O_RDWR | O_CREAT | (size ? 0 : O_TRUNC), err);

	if (fd < 0)
		return fd;
	int rc = allocator_extend(allocator, fd, &size, offset + bytes.len, 0, err);
	if (rc == 0 && (lseek(fd, (off_t)offset, SEEK_SET) < 0 || file_write_all(fd, bytes) != 0 ||
			fdatasync(fd) != 0))
		rc = err_errno(err, "write %s/%s", folder->path, name);
	close(fd);
	return rc;
}

int plain_file_cut(const struct folder *folder, const char *name, uint64_t size, struct err *err)
{
	if (size == 0)
		return folder_remove(folder, name, err);
	if (folder_file_size(folder, name) <= size)
		return 0;

	int fd = folder_open_file(folder, name, O_WRONLY, err);
	if (fd < 0)
		return fd;
	int rc = ftruncate(fd, (off_t)size) == 0 ? 0
						 : err_errno(err, "cut %s/%s", folder->path, name);
	close(fd);
	return rc;
}

int plain_file_append(struct allocator *allocator, const char *name, uint64_t size, uint64_t offset,
		      struct str bytes, struct err *err)
{
	int rc = write_at(allocator, name, size, offset, bytes, err);
	struct err cutting;

	if (rc == 0 && size == 0)
		rc = folder_sync(allocator->folder, err);
	/* Blocks that stayed could be taken for those that are written in their place. */
	if (rc != 0 && plain_file_cut(allocator->folder, name, size, &cutting) != 0)
		return err_prefix(err, -EIO, "%s", cutting.text);
	return rc;
}

int plain_file_draft(struct allocator *allocator, uint64_t size, struct str bytes, struct err *err)
{
	bool may_use_reserve = allocator->may_use_reserve;

	allocator->may_use_reserve = true;
	int rc = write_at(allocator, PLAIN_DRAFT_NAME, size, size, bytes, err);
	allocator->may_use_reserve = may_use_reserve;
	return rc;
}

int plain_file_end_draft(const struct folder *folder, int rc, const char *name, struct err *err)
{
	if (rc == 0 && renameat(folder->fd, PLAIN_DRAFT_NAME, folder->fd, name) != 0)
		rc = err_errno(err, "rewrite %s/%s", folder->path, name);
	if (rc == 0)
		return folder_sync(folder, err);
	unlinkat(folder->fd, PLAIN_DRAFT_NAME, 0);
	return rc;
}

int plain_file_replace(struct allocator *allocator, const char *name, struct str bytes,
		       struct err *err)
{
	const struct folder *folder = allocator->folder;
	uint64_t old_size = folder_file_size(folder, name);
	int rc;

	if (bytes.len > 0)
		rc = plain_file_end_draft(folder, plain_file_draft(allocator, 0, bytes, err), name,
					  err);
	else if ((rc = folder_remove(folder, name, err)) == 0)
		rc = folder_sync(folder, err);
	if (rc == 0)
		allocator->budget += old_size;
	return rc;
}
