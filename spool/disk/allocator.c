#include "spool/disk/allocator.h"

#include <fcntl.h>
#include <unistd.h>

static int allocate(struct allocator *allocator, int fd, uint64_t *size, uint64_t to)
{
	uint64_t extra = to - *size;
	int failure;

	if (extra > allocator->budget)
		return -ENOSPC;
	do
		failure = posix_fallocate(fd, (off_t)*size, (off_t)extra);
	while (failure == EINTR);
	/* A refusal may have allocated a part. */
	if (failure)
		return ftruncate(fd, (off_t)*size) == 0 ? -failure : -errno;
	allocator->budget -= extra;
	*size = to;
	return 0;
}

static bool release_reserve(struct allocator *allocator, uint64_t wanted)
{
	uint64_t released = MIN(allocator->reserve, roundup(wanted, 64 * KIB));
	struct err ignored;

	if (!allocator->may_use_reserve || released == 0)
		return false;
	int fd = folder_open_file(allocator->folder, RESERVE_NAME, O_WRONLY, &ignored);
	if (fd < 0)
		return false;
	bool is_released = ftruncate(fd, (off_t)(allocator->reserve - released)) == 0;
	close(fd);
	if (is_released) {
		allocator->reserve -= released;
		allocator->budget += released;
	}
	return is_released;
}

int allocator_extend(struct allocator *allocator, int fd, uint64_t *size, uint64_t needed,
		     uint64_t ample, struct err *err)
{
	if (needed <= *size)
		return 0;
	int rc = ample > needed ? allocate(allocator, fd, size, ample) : -ENOSPC;
	if (error_is_no_room(rc))
		rc = allocate(allocator, fd, size, needed);
	while (error_is_no_room(rc) && release_reserve(allocator, needed - *size))
		rc = allocate(allocator, fd, size, needed);
	if (rc == 0)
		return 0;
	allocator->wanted = needed - *size;
	if (allocator->wanted > allocator->budget)
		return err_set(err, rc, "the spool %s has reached max_size",
			       allocator->folder->path);
	return err_set(err, rc, "allocate in %s: %s", allocator->folder->path, strerror(-rc));
}

int allocator_fill_reserve(struct allocator *allocator, uint64_t target, struct err *err)
{
	bool may_use_reserve = allocator->may_use_reserve;

	allocator->reserve = folder_file_size(allocator->folder, RESERVE_NAME);
	if (allocator->reserve >= target && allocator->reserve <= 2 * target)
		return 0;
	int fd = folder_open_file(allocator->folder, RESERVE_NAME, O_RDWR | O_CREAT, err);
	if (fd < 0)
		return fd;
	if (allocator->reserve > target && ftruncate(fd, (off_t)target) == 0)
		allocator->reserve = target;
	allocator->may_use_reserve = false;
	int rc = allocator_extend(allocator, fd, &allocator->reserve, target, target, err);
	allocator->may_use_reserve = may_use_reserve;
	close(fd);
	return rc;
}
