#include "spool/disk/block_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { SECTOR = 4096, CHUNK = 2 * SECTOR };
enum { CHECKSUM_STEP = 128 * 1024 }; /* part of the format: the result depends on it */

static int open_for_reading(const struct folder *folder, const char *name, struct err *err)
{
	int fd = folder_open_file(folder, name, O_RDONLY, err);

	return fd == -ENOENT || fd == -EIO || fd == -EUCLEAN ? -EBADMSG : fd;
}

/* Returns how much it read. What the medium cannot give reads as zeroes, which no check accepts. */
static ssize_t read_at(int fd, char *bytes, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		off_t at = (off_t)(offset + done);
		ssize_t got = TEMP_FAILURE_RETRY(pread(fd, bytes + done, size - done, at));
		struct stat info;

		if (got < 0 && errno != EIO && errno != EUCLEAN && errno != EBADMSG)
			return -1;
		if (got < 0 && fstat(fd, &info) == 0 && at < info.st_size) {
			got = (ssize_t)MIN(size - done, (size_t)(SECTOR - at % SECTOR));
			memset(bytes + done, 0, (size_t)got);
		}
		if (got <= 0)
			break;
		done += (size_t)got;
	}
	return (ssize_t)done;
}

/* A commit's final blocks start a page, and then follow each other. In an LMDB file the page has a
 * header, whose size depends on the writer's word size and its line of LMDB. */
static bool starts_commit(const struct block_file_id *file, uint64_t offset)
{
	if (file_is_appended(file))
		return offset % SECTOR == 0;
	return offset % SECTOR == 12 || offset % SECTOR == 16 || offset % SECTOR == 24;
}

static int compare_locations(const void *left, const void *right)
{
	const struct block_header *a = &((const struct block_location *)left)->header;
	const struct block_header *b = &((const struct block_location *)right)->header;

	if (a->commit != b->commit)
		return a->commit < b->commit ? -1 : 1;
	if (a->part != b->part)
		return a->part < b->part ? -1 : 1;
	return ((const struct block_location *)right)->is_in_place -
	       ((const struct block_location *)left)->is_in_place;
}

static bool belongs(const struct block_file_id *file, const struct block_header *header,
		    const struct block_location *last)
{
	if (header->file == file->id)
		return true;
	return last && header->file == (last->header.kind == BLOCK_MERGED ? last->header.link
									  : last->header.file);
}

/* Notes the blocks that start in the window, and says how far on the next window starts. */
static int scan_chunk(const struct block_file_id *file, struct str chunk, uint64_t offset,
		      location_list *locations, size_t *step)
{
	size_t last_start = chunk.len - BLOCK_HEADER_SIZE;
	size_t at = 0;

	while (at <= last_start) {
		const char *magic = str_find(str_skip(chunk, at), STR(BLOCK_MAGIC));
		struct block_header header;

		at = magic ? MIN((size_t)(magic - chunk.ptr), last_start + 1) : last_start + 1;
		if (at > last_start)
			break;
		int rc = block_parse_header(&header, str_skip(chunk, at));
		const struct block_location *last = locations->count ? array_last(locations) : NULL;
		if (rc == -EBADMSG || !belongs(file, &header, last)) {
			at++;
			continue;
		}
		if (rc != 0)
			return rc;
		bool follows = last && last->is_in_place &&
			       last->offset + block_size(&last->header) == offset + at;
		bool is_in_place =
			!(header.flags & BLOCK_PROVISIONAL) &&
			(follows || starts_commit(file, offset + at) || file->has_letters);

		*array_add(locations) = (struct block_location){offset + at, header, is_in_place};
		/* Any other may be a stale copy, partly overwritten by blocks that count. */
		at += is_in_place ? block_size(&header) : BLOCK_HEADER_SIZE;
	}
	*step = at;
	return 0;
}

static int scan(const struct folder *folder, const struct block_file_id *file, int fd,
		location_list *locations, struct err *err)
{
	char chunk[CHUNK];
	int rc = 0;
	size_t step = 0;

	for (uint64_t offset = 0; rc == 0; offset += step) {
		ssize_t got = read_at(fd, chunk, sizeof(chunk), offset);

		if (got < 0)
			rc = err_errno(err, "read %s/%s", folder->path, block_file_name(file).text);
		else if (got < BLOCK_HEADER_SIZE)
			break;
		else if (scan_chunk(file, str_of(chunk, (size_t)got), offset, locations, &step) !=
			 0)
			rc = err_set(err, -EPROTONOSUPPORT,
				     "%s/%s has a newer format: use a newer holdfast", folder->path,
				     block_file_name(file).text);
	}
	if (locations->count && !file_is_appended(file))
		qsort(locations->items, locations->count, sizeof(struct block_location),
		      compare_locations);
	return rc;
}

int block_file_scan(const struct folder *folder, const struct block_file_id *file,
		    location_list *locations, struct buf *contents, struct err *err)
{
	int fd = open_for_reading(folder, block_file_name(file).text, err);
	size_t size = 0;

	if (fd < 0)
		return fd == -EBADMSG ? 0 : fd;
	int rc = scan(folder, file, fd, locations, err);
	if (rc == 0 && contents) {
		ARRAY_EACH (location, locations)
			size = MAX(size, (size_t)location->offset + block_size(&location->header));
		ssize_t got = read_at(fd, buf_reserve(contents, size), size, 0);
		if (got < 0)
			rc = err_errno(err, "read %s/%s", folder->path, block_file_name(file).text);
		contents->len = (size_t)MAX(got, 0);
	}
	close(fd);
	return rc;
}

static int damaged(const struct folder *folder, const struct block_file_id *file, struct err *err)
{
	return err_set(err, -EBADMSG, "a block of %s/%s is damaged", folder->path,
		       block_file_name(file).text);
}

static int fetch(const struct folder *folder, const struct block_file_id *file, uint64_t offset,
		 size_t size, struct buf *bytes, struct err *err)
{
	int fd = open_for_reading(folder, block_file_name(file).text, err);
	int rc = 0;

	scratch_reset(bytes);
	if (fd < 0)
		return fd;
	ssize_t got = read_at(fd, buf_reserve(bytes, size), size, offset);
	if (got < 0)
		rc = err_errno(err, "read %s/%s", folder->path, block_file_name(file).text);
	else if ((size_t)got < size)
		rc = damaged(folder, file, err);
	else
		bytes->len = size;
	close(fd);
	return rc;
}

int block_file_read(const struct folder *folder, const struct block_file_id *file,
		    const struct block_location *location, struct buf *bytes, struct err *err)
{
	const struct block_header *wanted = &location->header;
	struct block_header found;
	int rc = fetch(folder, file, location->offset, block_size(wanted), bytes, err);

	if (rc != 0)
		return rc;
	/* Beside a running agent, another block may have taken the place since the scan. */
	if (!block_is_intact(buf_str(bytes)) || block_parse_header(&found, buf_str(bytes)) != 0 ||
	    found.file != wanted->file || found.commit != wanted->commit ||
	    found.part != wanted->part)
		return damaged(folder, file, err);
	return 0;
}

int block_file_read_clear(const struct folder *folder, const struct block_file_id *file,
			  const struct block_location *location, struct buf *clear, struct err *err)
{
	int rc = fetch(folder, file, location->offset + BLOCK_HEADER_SIZE,
		       location->header.clear_size, clear, err);

	if (rc == 0 && !block_clear_is_intact(&location->header, buf_str(clear)))
		return damaged(folder, file, err);
	return rc;
}

int block_file_read_whole(const struct folder *folder, const char *name, struct buf *bytes,
			  struct err *err)
{
	int fd = open_for_reading(folder, name, err);
	ssize_t got;

	if (fd < 0)
		return fd;
	while ((got = read_at(fd, buf_reserve(bytes, CHUNK), CHUNK, bytes->len)) > 0)
		bytes->len += (size_t)got;
	int rc = got < 0 ? err_errno(err, "read %s/%s", folder->path, name) : 0;
	close(fd);
	return rc;
}

int block_file_checksum(const struct folder *folder, const struct block_file_id *file,
			uint64_t *checksum, struct err *err)
{
	int fd = open_for_reading(folder, block_file_name(file).text, err);

	*checksum = 0;
	if (fd < 0)
		return fd;
	char *bytes = mem_resize(NULL, CHECKSUM_STEP, 1);
	ssize_t got;
	for (uint64_t at = 0; (got = read_at(fd, bytes, CHECKSUM_STEP, at)) > 0; at += (size_t)got)
		*checksum = XXH3_64bits_withSeed(bytes, (size_t)got, *checksum);
	int rc = got < 0 ? err_errno(err, "read %s/%s", folder->path, block_file_name(file).text)
			 : 0;
	free(bytes);
	close(fd);
	return rc;
}

void segment_note(struct segment *segment, const struct block_header *header)
{
	if (header->flags & BLOCK_SEALED)
		segment->key = header->key;
	if (header->kind != BLOCK_EVENTS || !block_is_chained(header))
		return;
	time_range_widen(&segment->times, header->times);
	time_range_widen(&segment->arrivals, header->arrivals);
}

void segment_set_index(struct segment *segment, location_list *locations)
{
	size_t kept = 0;

	ARRAY_EACH (location, locations) {
		const struct block_header *header = &location->header;
		const struct block_header *last = kept ? &locations->items[kept - 1].header : NULL;
		bool is_copy = last && last->file == header->file &&
			       last->commit == header->commit && last->part == header->part;

		/* A commit that was cut short has left blocks beyond the end of the chain. */
		if (block_is_chained(header) && header->link < segment->end.link && !is_copy)
			locations->items[kept++] = *location;
	}
	locations->count = kept;
	free(segment->index.items);
	segment->index = *locations;
	segment->is_indexed = true;
	*locations = (location_list){0};
}

void segment_forget_index(struct segment *segment)
{
	free(segment->index.items);
	segment->index = (location_list){0};
	segment->is_indexed = false;
}

int segment_close(const struct folder *folder, struct segment *segment, struct err *err)
{
	struct block_file_name name = block_file_name(&segment->file);
	int fd = folder_open_file(folder, name.text, O_WRONLY, err);
	int rc = 0;

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	segment->size = MIN(segment->size, folder_file_size(folder, name.text));
	if (ftruncate(fd, (off_t)segment->size) != 0 || fsync(fd) != 0)
		rc = err_errno(err, "close %s/%s", folder->path, name.text);
	close(fd);
	if (rc == 0)
		rc = block_file_checksum(folder, &segment->file, &segment->checksum, err);
	return rc == -EBADMSG ? 0 : rc;
}
