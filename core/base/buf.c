#include "core/base/buf.h"

#include "core/base/mem.h"

#include <endian.h>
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

/* The eight digits of a number below 10^8, one in each byte and the first in the lowest. Each step
 * divides all the parts at once, by 10,000, 100 and 10, as a product and a shift. */
static uint64_t spread_digits(uint32_t number)
{
	uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
	uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t tens = twos * 103 >> 10 & UINT64_C(0x000f000f000f000f);

	return tens | (twos - 10 * tens) << 8;
}

/* This runs twice for every event. */
void buf_add_u64(struct buf *buf, uint64_t number)
{
	enum { GROUP = 100000000 };
	uint64_t digits = spread_digits((uint32_t)(number % GROUP));
	unsigned leading_zeros = 0;

	if (number >= GROUP)
		buf_add_u64(buf, number / GROUP);
	else
		leading_zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
	digits = htole64((digits + UINT64_MAX / 0xff * '0') >> 8 * leading_zeros);
	memcpy(buf_reserve(buf, sizeof(digits)), &digits, sizeof(digits));
	buf->len += sizeof(digits) - leading_zeros;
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
