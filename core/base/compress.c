#include "core/base/compress.h"

#include "core/base/instance.h"
#include "core/base/mem.h"
#include "core/base/units.h"

#define ZLIB_CONST
#include <isa-l/igzip_lib.h>
#include <limits.h>
#include <zlib.h>
#include <zstd.h>

enum {
	STEP = 64 * 1024,
	GZIP_WRAPPER = 16, /* added to zlib's window bits */
	GZIP_FRAME_SIZE = 18,
	ZLIB_MEMORY_LEVEL = 8,
	ZSTD_LARGEST_WINDOW_LOG = 25, /* a frame's header decides how much is allocated for it */
};

static int window_bits(enum compression format)
{
	return MAX_WBITS + (format == COMPRESSION_GZIP ? GZIP_WRAPPER : 0);
}

/* Runs deflate or inflate once, from the start of *bytes to the end of out. */
static int zlib_step(z_stream *stream, int (*step)(z_stream *, int), int flush, struct str *bytes,
		     struct buf *out)
{
	uInt offered = (uInt)MIN(bytes->len, UINT_MAX);

	stream->next_in = (const Bytef *)bytes->ptr;
	stream->avail_in = offered;
	stream->next_out = (Bytef *)buf_reserve(out, STEP);
	stream->avail_out = STEP;
	int rc = step(stream, offered == bytes->len ? flush : Z_NO_FLUSH);

	if (rc == Z_MEM_ERROR)
		mem_exhausted();
	*bytes = str_skip(*bytes, offered - stream->avail_in);
	out->len += STEP - stream->avail_out;
	return rc;
}

static void add_deflated(struct buf *out, enum compression format, int level, struct str bytes)
{
	z_stream stream = {0};

	if (deflateInit2(&stream, level, Z_DEFLATED, window_bits(format), ZLIB_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		mem_exhausted();
	while (zlib_step(&stream, deflate, Z_FINISH, &bytes, out) != Z_STREAM_END)
		continue;
	deflateEnd(&stream);
}

static void add_deflated_fast(struct buf *out, enum compression format, struct str bytes)
{
	struct {
		struct isal_zstream stream;
		uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
	} *state = mem_resize(NULL, 1, sizeof(*state));
	struct isal_zstream *stream = &state->stream;
	uint32_t bound = (uint32_t)compressBound((uLong)bytes.len) + GZIP_FRAME_SIZE;

	isal_deflate_stateless_init(stream);
	stream->level = 1;
	stream->level_buf = state->tables;
	stream->level_buf_size = sizeof(state->tables);
	stream->gzip_flag = format == COMPRESSION_GZIP ? IGZIP_GZIP : IGZIP_ZLIB;
	stream->end_of_stream = true;
	memcpy(&stream->next_in, &bytes.ptr, sizeof(bytes.ptr)); /* not const, but only read */
	stream->avail_in = (uint32_t)bytes.len;
	stream->next_out = (uint8_t *)buf_reserve(out, bound);
	stream->avail_out = bound;
	if (isal_deflate_stateless(stream) != COMP_OK)
		instance_fail(-EINVAL, "the compressor refused its settings");
	out->len += stream->total_out;
	free(state);
}

static void add_zstd(struct buf *out, int level, struct str bytes)
{
	size_t bound = ZSTD_compressBound(bytes.len);
	size_t size = ZSTD_compress(buf_reserve(out, bound), bound, bytes.ptr, bytes.len, level);

	if (ZSTD_isError(size))
		mem_exhausted();
	out->len += size;
}

void compress_add(struct buf *out, enum compression format, int level, struct str bytes)
{
	if (format == COMPRESSION_NONE)
		buf_add_str(out, bytes);
	else if (format == COMPRESSION_ZSTD)
		add_zstd(out, level, bytes);
	else if (level <= HIGHEST_FAST_LEVEL && bytes.len <= INT32_MAX)
		add_deflated_fast(out, format, bytes);
	else
		add_deflated(out, format, level, bytes);
}

/* This and the next stop early once `out` is longer than `most`, and return what is wrong. */
static const char *add_inflated(struct buf *out, enum compression format, struct str bytes,
				size_t most)
{
	z_stream stream = {0};
	int rc = Z_OK;

	if (inflateInit2(&stream, window_bits(format)) != Z_OK)
		mem_exhausted();
	while (rc == Z_OK && out->len <= most) {
		rc = zlib_step(&stream, inflate, Z_NO_FLUSH, &bytes, out);
		if (rc == Z_STREAM_END && bytes.len)
			rc = inflateReset(&stream);
	}
	const char *fault = stream.msg ? stream.msg : "it is cut short";

	inflateEnd(&stream);
	return rc == Z_STREAM_END ? NULL : fault;
}

static const char *add_unzstd(struct buf *out, struct str bytes, size_t most)
{
	ZSTD_DCtx *context = mem_check(ZSTD_createDCtx());
	ZSTD_inBuffer input = {bytes.ptr, bytes.len, 0};
	const char *fault = NULL;

	ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, ZSTD_LARGEST_WINDOW_LOG);
	while (!fault && out->len <= most) {
		ZSTD_outBuffer output = {buf_reserve(out, STEP), STEP, 0};
		size_t to_come = ZSTD_decompressStream(context, &output, &input);

		out->len += output.pos;
		if (ZSTD_isError(to_come))
			fault = ZSTD_getErrorName(to_come);
		else if (input.pos == input.size && to_come == 0)
			break;
		else if (input.pos == input.size && output.pos < output.size)
			fault = "it is cut short";
	}
	ZSTD_freeDCtx(context);
	return fault;
}

int decompress_add(struct buf *out, enum compression format, struct str bytes, size_t limit,
		   struct err *err)
{
	static const char *const names[] = {"plain", "gzip", "zstd", "zlib"};
	size_t start = out->len;
	size_t most = start + MIN(limit, SIZE_MAX - start);
	const char *fault = NULL;

	if (format == COMPRESSION_NONE)
		buf_add_str(out, bytes);
	else if (format == COMPRESSION_ZSTD)
		fault = add_unzstd(out, bytes, most);
	else
		fault = add_inflated(out, format, bytes, most);

	bool is_too_long = out->len > most;
	if (!is_too_long && !fault)
		return 0;
	out->len = start;
	if (is_too_long)
		return err_set(err, -EFBIG, "%s data holds more than the limit of %s",
			       names[format], units_size(limit).text);
	return err_set(err, -EBADMSG, "bad %s data: %s", names[format], fault);
}
