#include "spool/disk/marker.h"

#include "core/base/bytes.h"
#include "core/base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

#define MARKER_MAGIC "holdfast"

/* The magic, the format and the check keep their places in every format. */
enum { MARKER_SIZE = 64, MARKER_CHECKED = MARKER_SIZE - 8 };

int marker_read(const struct folder *folder, struct marker *marker, struct err *err)
{
	char bytes[MARKER_SIZE] = {0};
	int fd = folder_open_file(folder, MARKER_NAME, O_RDONLY, err);

	*marker = (struct marker){0};
	if (fd < 0)
		return fd;
	ssize_t got = pread(fd, bytes, sizeof(bytes), 0);
	close(fd);

	struct byte_reader in = {.rest = str_of(bytes, sizeof(bytes))};
	struct byte_reader check = {.rest = str_skip(in.rest, MARKER_CHECKED)};
	if (got != MARKER_SIZE || !str_equal(bytes_take(&in, 8), STR(MARKER_MAGIC)) ||
	    bytes_le(&check, 8) != XXH3_64bits(bytes, MARKER_CHECKED))
		return err_set(err, -EBADMSG, "%s/" MARKER_NAME " is damaged", folder->path);
	uint64_t format = bytes_le(&in, 8);
	if (format > SPOOL_FORMAT)
		return err_set(err, -EPROTONOSUPPORT,
			       "the spool %s has format %" PRIu64
			       ", and this holdfast knows none after %d: use a newer holdfast",
			       folder->path, format, SPOOL_FORMAT);
	marker->newest.id = bytes_le(&in, 8);
	marker->newest.first = bytes_le(&in, 8);
	marker->end_seq = bytes_le(&in, 8);
	marker->size = bytes_le(&in, 8);
	marker->checksum = bytes_le(&in, 8);
	return 0;
}

/* In place: it is less than a sector, and a full disk must not prevent it. */
int marker_write(const struct folder *folder, const struct marker *marker, struct err *err)
{
	const uint64_t fields[] = {SPOOL_FORMAT,    marker->newest.id, marker->newest.first,
				   marker->end_seq, marker->size,      marker->checksum};
	struct buf bytes = {0};
	int fd = folder_open_file(folder, MARKER_NAME, O_WRONLY | O_CREAT, err);

	if (fd < 0)
		return fd;
	buf_add_str(&bytes, STR(MARKER_MAGIC));
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		buf_add_le(&bytes, fields[i], 8);
	buf_add_le(&bytes, XXH3_64bits(bytes.data, bytes.len), 8);

	int rc = file_write_all(fd, buf_str(&bytes));
	if (rc != 0 || fdatasync(fd) != 0)
		rc = err_errno(err, "write %s/" MARKER_NAME, folder->path);
	buf_free(&bytes);
	close(fd);
	return rc;
}
