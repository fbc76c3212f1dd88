#include "spool/disk/allocator.h"

#include <fcntl.h>
#include <unistd.h>

static int allocate(struct room *room, int fd, uint64_t *size, uint64_t to)
{
	uint64_t extra = to - *size;
	int failure;

	if (extra > room->budget)
		return -ENOSPC;
	do
		failure = posix_fallocate(fd, (off_t)*size, (off_t)extra);
	while (failure == EINTR);
	/* A refusal may have allocated a part. */
	if (failure)
		return ftruncate(fd, (off_t)*size) == 0 ? -failure : -errno;
	room->budget -= extra;
	*size = to;
	return 0;
}

static bool release_reserve(struct room *room, uint64_t wanted)
{
	uint64_t released = MIN(room->reserve, roundup(wanted, 64 * KIB));
	struct err ignored;

	if (!room->may_use_reserve || released == 0)
		return false;
	int fd = folder_open_file(room->folder, RESERVE_NAME, O_WRONLY, &ignored);
	if (fd < 0)
		return false;
	bool is_released = ftruncate(fd, (off_t)(room->reserve - released)) == 0;
	close(fd);
	if (is_released) {
		room->reserve -= released;
		room->budget += released;
	}
	return is_released;
}

int room_extend(struct room *room, int fd, uint64_t *size, uint64_t needed, uint64_t ample,
		struct err *err)
{
	if (needed <= *size)
		return 0;
	int rc = ample > needed ? allocate(room, fd, size, ample) : -ENOSPC;
	if (error_is_no_room(rc))
		rc = allocate(room, fd, size, needed);
	while (error_is_no_room(rc) && release_reserve(room, needed - *size))
		rc = allocate(room, fd, size, needed);
	if (rc == 0)
		return 0;
	room->wanted = needed - *size;
	if (room->wanted > room->budget)
		return err_set(err, rc, "the spool %s has reached max_size", room->folder->path);
	return err_set(err, rc, "allocate in %s: %s", room->folder->path, strerror(-rc));
}

int room_fill_reserve(struct room *room, uint64_t target, struct err *err)
{
	bool may_use_reserve = room->may_use_reserve;

	room->reserve = folder_file_size(room->folder, RESERVE_NAME);
	if (room->reserve >= target && room->reserve <= 2 * target)
		return 0;
	int fd = folder_open_file(room->folder, RESERVE_NAME, O_RDWR | O_CREAT, err);
	if (fd < 0)
		return fd;
	if (room->reserve > target && ftruncate(fd, (off_t)target) == 0)
		room->reserve = target;
	room->may_use_reserve = false;
	int rc = room_extend(room, fd, &room->reserve, target, target, err);
	room->may_use_reserve = may_use_reserve;
	close(fd);
	return rc;
}
