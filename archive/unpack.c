#include "archive/unpack.h"

#include "core/base/mem.h"

#include <unistd.h>
#include <zstd.h>

#define CHUNK (128 * KIB)

struct unpacker {
	int fd;
	uint64_t bytes_read;
	ZSTD_DCtx *decompressor;
	ZSTD_inBuffer in;
	bool is_between_frames;
	uint64_t remaining; /* of the current file */
	size_t padding;
	char compressed[CHUNK];
	char plain[CHUNK];
};

struct unpacker *unpacker_new(int fd)
{
	struct unpacker *unpacker = mem_alloc(sizeof(*unpacker));

	unpacker->fd = fd;
	unpacker->decompressor = mem_check(ZSTD_createDCtx());
	return unpacker;
}

void unpacker_free(struct unpacker *unpacker)
{
	ZSTD_freeDCtx(unpacker->decompressor);
	free(unpacker);
}

uint64_t unpacker_bytes_read(const struct unpacker *unpacker)
{
	return unpacker->bytes_read;
}

static int refill(struct unpacker *unpacker, struct err *err)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(unpacker->fd, unpacker->compressed, CHUNK));

	if (got < 0)
		return err_errno(err, "read");
	unpacker->in = (ZSTD_inBuffer){unpacker->compressed, (size_t)got, 0};
	unpacker->bytes_read += (size_t)got;
	return 0;
}

/* Fills `plain` with `len` bytes. If `may_end`, it is -ENODATA that there is not even one. */
static int take(struct unpacker *unpacker, size_t len, bool may_end, struct err *err)
{
	ZSTD_outBuffer out = {unpacker->plain, len, 0};
	ZSTD_inBuffer *in = &unpacker->in;

	while (out.pos < len) {
		int rc = in->pos == in->size ? refill(unpacker, err) : 0;
		size_t before = out.pos;

		if (rc != 0)
			return rc;
		if (in->size == 0 && unpacker->is_between_frames)
			return err_set(err, may_end && !before ? -ENODATA : -EBADMSG,
				       "it is cut short");
		size_t hint = ZSTD_decompressStream(unpacker->decompressor, &out, in);
		if (ZSTD_isError(hint))
			return err_set(err, -EBADMSG, "it is damaged, or no tar.zst file: %s",
				       ZSTD_getErrorName(hint));
		unpacker->is_between_frames = hint == 0;
		if (in->size == 0 && out.pos == before && hint != 0)
			return err_set(err, -EBADMSG, "it is cut short");
	}
	return 0;
}

int unpacker_read(struct unpacker *unpacker, struct str *piece, struct err *err)
{
	*piece = str_of(unpacker->plain, (size_t)MIN(unpacker->remaining, CHUNK));
	unpacker->remaining -= piece->len;
	return take(unpacker, piece->len, false, err);
}

static int skip_file(struct unpacker *unpacker, struct err *err)
{
	struct str piece;
	int rc = 0;

	while (rc == 0 && unpacker->remaining)
		rc = unpacker_read(unpacker, &piece, err);
	return rc == 0 ? take(unpacker, unpacker->padding, false, err) : rc;
}

int unpacker_next(struct unpacker *unpacker, struct tar_entry *entry, struct err *err)
{
	static const char end_mark[TAR_BLOCK];
	bool has_ended = false;
	int rc = skip_file(unpacker, err);

	while (rc == 0 && (rc = take(unpacker, TAR_BLOCK, has_ended, err)) == 0) {
		if (memcmp(unpacker->plain, end_mark, TAR_BLOCK) == 0) {
			has_ended = true;
			continue;
		}
		if (has_ended)
			return err_set(err, -EBADMSG, "something was added after its end");
		rc = tar_read_header(unpacker->plain, entry, err);
		if (rc == 0 && !entry->is_folder) {
			unpacker->remaining = entry->size;
			unpacker->padding = tar_padding(entry->size);
			break;
		}
	}
	return rc;
}
