/* Integers in binary formats: written to a buf, read from untrusted bytes. */
#pragma once

#include "core/base/buf.h"

#include <endian.h>

/* A read past the end yields zeroes and sets `failed`, which sticks: check it once at the end,
 * and in every loop whose count came from the bytes. */
struct byte_reader {
	struct str rest;
	bool failed;
};

static inline struct str bytes_take(struct byte_reader *in, uint64_t len)
{
	if (__builtin_expect(len > in->rest.len, false)) {
		in->failed = true;
		in->rest.len = 0;
		return STR("");
	}
	struct str taken = str_head(in->rest, (size_t)len);
	in->rest = str_skip(in->rest, taken.len);
	return taken;
}

static inline void bytes_copy(struct byte_reader *in, void *into, size_t len)
{
	struct str bytes = bytes_take(in, len);

	memset(into, 0, len);
	memcpy(into, bytes.ptr, bytes.len);
}

/* Fixed widths are 1 to 8 bytes. */
static inline uint64_t bytes_le(struct byte_reader *in, size_t width)
{
	struct str bytes = bytes_take(in, width);
	uint64_t number = 0;

	if (bytes.len == width)
		memcpy(&number, bytes.ptr, width);
	return le64toh(number);
}

static inline uint64_t bytes_be(struct byte_reader *in, size_t width)
{
	return __builtin_bswap64(bytes_le(in, width)) >> (64 - 8 * width);
}

static inline uint64_t bytes_varint(struct byte_reader *in)
{
	uint64_t number = 0;

	if (__builtin_expect(in->rest.len && !(*in->rest.ptr & 0x80), true))
		return bytes_le(in, 1);
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = bytes_le(in, 1);

		number |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	in->failed = true;
	return 0;
}

/* A varint length and that many bytes. */
static inline struct str bytes_sized(struct byte_reader *in)
{
	return bytes_take(in, bytes_varint(in));
}

static inline void buf_add_le(struct buf *buf, uint64_t number, size_t width)
{
	char *out = buf_reserve(buf, width);

	for (size_t i = 0; i < width; i++)
		out[i] = (char)(number >> (8 * i));
	buf->len += width;
}

static inline void buf_add_be(struct buf *buf, uint64_t number, size_t width)
{
	buf_add_le(buf, __builtin_bswap64(number) >> (64 - 8 * width), width);
}

enum { LONGEST_VARINT = 10 };

/* Returns the end of what it wrote. */
static inline char *put_varint(char *to, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*to++ = (char)(number | 0x80);
	*to++ = (char)number;
	return to;
}

static inline void buf_add_varint(struct buf *buf, uint64_t number)
{
	char *end = put_varint(buf_reserve(buf, LONGEST_VARINT), number);

	buf->len = (size_t)(end - buf->data);
}

static inline void buf_add_sized(struct buf *buf, struct str bytes)
{
	buf_add_varint(buf, bytes.len);
	buf_add_str(buf, bytes);
}

/* Zigzag keeps numbers near zero short as varints. */
static inline uint64_t zigzag_encode(int64_t number)
{
	return ((uint64_t)number << 1) ^ (number < 0 ? UINT64_MAX : 0);
}

static inline int64_t zigzag_decode(uint64_t number)
{
	return (int64_t)((number >> 1) ^ (0 - (number & 1)));
}
