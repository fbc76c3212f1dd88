#include "core/base/compress.h"

#include "core/base/mem.h"
#include "core/base/units.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <limits.h>
#include <zlib.h>
#include <zstd.h>

enum {
	STEP = 64 * 1024,
	GZIP_WRAPPER = 16,	      /* added to zlib's window bits */
	ZSTD_LARGEST_WINDOW_LOG = 25, /* a frame's header decides how much is allocated for it */
};

/* libdeflate is much faster than zlib, but cannot inflate a step at a time. */
static void add_deflated(struct buf *out, enum compression format, int level, struct str bytes)
{
	struct libdeflate_compressor *compressor = mem_check(libdeflate_alloc_compressor(level));
	size_t bound = libdeflate_gzip_compress_bound(compressor, bytes.len); /* above zlib's */
	char *room = buf_reserve(out, bound);

	out->len +=
		(format == COMPRESSION_GZIP ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
			compressor, bytes.ptr, bytes.len, room, bound);
	libdeflate_free_compressor(compressor);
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
	else
		add_deflated(out, format, level, bytes);
}

/* From the start of *bytes to the end of out. */
static int inflate_step(z_stream *stream, struct str *bytes, struct buf *out)
{
	uInt offered = (uInt)MIN(bytes->len, UINT_MAX);

	stream->next_in = (const Bytef *)bytes->ptr;
	stream->avail_in = offered;
	stream->next_out = (Bytef *)buf_reserve(out, STEP);
	stream->avail_out = STEP;
	int rc = inflate(stream, Z_NO_FLUSH);

	if (rc == Z_MEM_ERROR)
		mem_exhausted();
	*bytes = str_skip(*bytes, offered - stream->avail_in);
	out->len += STEP - stream->avail_out;
	return rc;
}

/* This and the next stop early once `out` is longer than `most`, and return what is wrong. */
static const char *add_inflated(struct buf *out, enum compression format, struct str bytes,
				size_t most)
{
	z_stream stream = {0};
	int rc = Z_OK;

	if (inflateInit2(&stream, MAX_WBITS + (format == COMPRESSION_GZIP ? GZIP_WRAPPER : 0)) !=
	    Z_OK)
		mem_exhausted();
	while (rc == Z_OK && out->len <= most) {
		rc = inflate_step(&stream, &bytes, out);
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
