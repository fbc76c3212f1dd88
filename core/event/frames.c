#include "core/event/frames.h"

#include "core/base/bytes.h"
#include "core/base/mem.h"
#include "core/base/units.h"

void frames_clear(struct frames *frames)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		scratch_reset(&frames->of[i]);
}

void frames_free(struct frames *frames)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		buf_free(&frames->of[i]);
}

/* Short matches rarely pay in logs. The fast level gets a table that fits the processor's first
 * cache, and the dense one tables that take a quarter of the memory for a hundredth more bytes. */
ZSTD_CCtx *compressor_at(ZSTD_CCtx **context, int level)
{
	if (!*context)
		*context = mem_check(ZSTD_createCCtx());
	ZSTD_CCtx_reset(*context, ZSTD_reset_session_and_parameters);
	ZSTD_CCtx_setParameter(*context, ZSTD_c_compressionLevel, level);
	if (level == FAST_LEVEL) {
		ZSTD_CCtx_setParameter(*context, ZSTD_c_hashLog, 13);
		ZSTD_CCtx_setParameter(*context, ZSTD_c_minMatch, 7);
	} else if (level == THOROUGH_LEVEL) {
		ZSTD_CCtx_setParameter(*context, ZSTD_c_minMatch, 6);
	} else if (level == DENSE_LEVEL) {
		ZSTD_CCtx_setParameter(*context, ZSTD_c_hashLog, 14);
		ZSTD_CCtx_setParameter(*context, ZSTD_c_chainLog, 16);
		ZSTD_CCtx_setParameter(*context, ZSTD_c_minMatch, 4);
	}
	return *context;
}

void compress_frame(struct buf *out, ZSTD_CCtx *context, struct str plain)
{
	size_t bound = ZSTD_compressBound(plain.len);
	size_t size = ZSTD_compress2(context, buf_reserve(out, bound), bound, plain.ptr, plain.len);

	if (ZSTD_isError(size))
		mem_exhausted(); /* nothing else can be wanting */
	out->len += size;
}

/* Takes the plain bytes of the next frame. */
static struct str take_column(struct str *plain, size_t head_size, struct str *contents)
{
	struct byte_reader in = {.rest = str_skip(*plain, head_size)};

	*contents = bytes_sized(&in);
	struct str column = str_head(*plain, plain->len - in.rest.len);
	*plain = in.rest;
	return column;
}

void frames_describe(struct original *original, const struct frames *frames, struct str plain,
		     size_t head_size)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		struct original_column *column = &original->columns[i];
		struct str frame = buf_str(&frames->of[i]);

		column->plain_size =
			take_column(&plain, i == 0 ? head_size : 0, &column->contents).len;
		/* A peer may have cut its frames elsewhere, or padded them. */
		if (ZSTD_getFrameContentSize(frame.ptr, frame.len) != column->plain_size)
			return;
		/* The runs say whose events these are, so their frame is always our own work. */
		if (i != COLUMN_RUNS && frame.len < column->plain_size)
			column->frame = frame;
	}
}

void frames_compress(struct buf *out, struct frames *frames, ZSTD_CCtx *context, struct str plain,
		     size_t head_size)
{
	struct str columns[COLUMN_COUNT];
	size_t start = out->len;

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		columns[i] = take_column(&plain, i == 0 ? head_size : 0, &(struct str){0});
	/* The last tends to be the largest, so that a new context allocates only once. */
	for (size_t i = COLUMN_COUNT; i-- > 0; out->len = start) {
		if (frames->of[i].len > 0)
			continue;
		compress_frame(out, context, columns[i]);
		buf_add_str(&frames->of[i], str_skip(buf_str(out), start));
	}
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		buf_add_str(out, buf_str(&frames->of[i]));
}

/* Returns the sum of the frames' plain sizes in *size. */
static int split(struct str found[COLUMN_COUNT], size_t *count, size_t *size, struct str bytes,
		 size_t limit, struct err *err)
{
	for (*count = *size = 0; *count == 0 || (bytes.len > 0 && *count < COLUMN_COUNT);) {
		unsigned long long stated = ZSTD_getFrameContentSize(bytes.ptr, bytes.len);
		size_t len = ZSTD_findFrameCompressedSize(bytes.ptr, bytes.len);

		if (!str_starts_with(bytes, STR(ZSTD_MAGIC)) || stated == ZSTD_CONTENTSIZE_ERROR ||
		    stated == ZSTD_CONTENTSIZE_UNKNOWN)
			return err_set(err, -EBADMSG, "is not a zstd frame that states its size");
		if (stated > limit - *size)
			return err_set(err, -EMSGSIZE, "holds more than %s",
				       units_size(limit).text);
		if (ZSTD_isError(len))
			return err_set(err, -EBADMSG, "is damaged: %s", ZSTD_getErrorName(len));
		found[(*count)++] = str_head(bytes, len);
		*size += (size_t)stated;
		bytes = str_skip(bytes, len);
	}
	if (bytes.len > 0 || (*count != 1 && *count != COLUMN_COUNT))
		return err_set(err, -EBADMSG, "is neither one zstd frame nor %d", COLUMN_COUNT);
	return 0;
}

int frames_decompress(struct buf *plain, struct frames *frames, ZSTD_DCtx *context,
		      struct str bytes, size_t limit, struct err *err)
{
	struct str found[COLUMN_COUNT];
	size_t count;
	size_t size;
	int rc = split(found, &count, &size, bytes, limit, err);

	if (frames)
		frames_clear(frames);
	if (rc != 0)
		return rc;
	/* This fails if any frame holds more or less than it states. */
	size = ZSTD_decompressDCtx(context, buf_reserve(plain, size), size, bytes.ptr, bytes.len);
	if (ZSTD_isError(size))
		return err_set(err, -EBADMSG, "is damaged: %s", ZSTD_getErrorName(size));
	plain->len += size;
	for (size_t i = 0; frames && count == COLUMN_COUNT && i < count; i++)
		buf_add_str(&frames->of[i], found[i]);
	return 0;
}
