#include "core/base/buf.h"

#include "core/base/mem.h"

#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){0};
}

void buf_grow(struct buf *buf, size_t extra)
{
	size_t needed;

	if (__builtin_add_overflow(buf->len, extra, &needed))
		mem_exhausted();
	buf->data = mem_grow(buf->data, &buf->capacity, MAX(needed, 64), 1);
}

const char *buf_cstr(struct buf *buf)
{
	*buf_reserve(buf, 1) = '\0';
	return buf->data;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0)
		mem_exhausted();
	buf_add(buf, text, (size_t)length);
	free(text);
}

/* This runs twice for every event, so it writes in place, two digits at a time. */
void buf_add_u64(struct buf *buf, uint64_t number)
{
	static const uint64_t powers[] = {0,
					  10U,
					  100U,
					  1000U,
					  10000U,
					  100000U,
					  1000000U,
					  10000000U,
					  100000000U,
					  1000000000U,
					  10000000000U,
					  100000000000U,
					  1000000000000U,
					  10000000000000U,
					  100000000000000U,
					  1000000000000000U,
					  10000000000000000U,
					  100000000000000000U,
					  1000000000000000000U,
					  10000000000000000000U};
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";
	/* 1233 / 4096 is the logarithm of 2, so the count of bits is right or a digit short. */
	size_t length = (size_t)(64 - __builtin_clzll(number | 1)) * 1233 / 4096;

	length += number >= powers[length];
	char *digits = buf_reserve(buf, length);
	buf->len += length;
	for (; length >= 2; length -= 2, number /= 100)
		memcpy(digits + length - 2, &pairs[number % 100 * 2], 2);
	if (length)
		digits[0] = (char)('0' + number);
}

void buf_add_i64(struct buf *buf, int64_t number)
{
	if (number < 0)
		buf_add_char(buf, '-');
	buf_add_u64(buf, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

void buf_add_hex(struct buf *buf, struct str bytes)
{
	static const char digits[] = "0123456789abcdef";
	char *out = buf_reserve(buf, 2 * bytes.len);

	for (size_t i = 0; i < bytes.len; i++) {
		out[2 * i] = digits[(unsigned char)bytes.ptr[i] >> 4];
		out[2 * i + 1] = digits[bytes.ptr[i] & 0xf];
	}
	buf->len += 2 * bytes.len;
}

void buf_add_base64(struct buf *buf, struct str bytes)
{
	char *out = buf_reserve(buf, (bytes.len + 2) / 3 * 4 + 1);

	buf->len += (size_t)EVP_EncodeBlock((unsigned char *)out, (const unsigned char *)bytes.ptr,
					    (int)bytes.len);
}

bool buf_add_from_base64(struct buf *buf, struct str text)
{
	int padding = str_ends_with(text, STR("=")) + str_ends_with(text, STR("=="));
	int len = text.len > INT_MAX
			  ? -1
			  : EVP_DecodeBlock((unsigned char *)buf_reserve(buf, text.len),
					    (const unsigned char *)text.ptr, (int)text.len);

	if (len < padding)
		return false;
	buf->len += (size_t)(len - padding);
	return true;
}

void buf_consume(struct buf *buf, size_t count)
{
	buf->len -= count;
	if (count && buf->len)
		memmove(buf->data, buf->data + count, buf->len);
}

void scratch_reset(struct buf *scratch)
{
	if (scratch->capacity > 4 * MIB)
		buf_free(scratch);
	scratch->len = 0;
}
