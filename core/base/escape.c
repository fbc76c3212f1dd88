#include "core/base/escape.h"

#include "core/base/utf8.h"

enum { LANES = 16 };

#if defined(__SSE2__)
#include <emmintrin.h>
#define HAVE_VECTORS

/* The index of the first of LANES bytes that needs attention, or LANES. */
static inline size_t first_special(const char *bytes)
{
	__m128i lanes = _mm_loadu_si128((const void *)bytes);
	/* As signed bytes, controls and everything beyond ASCII are both below a space. */
	__m128i special = _mm_or_si128(_mm_cmplt_epi8(lanes, _mm_set1_epi8(' ')),
				       _mm_or_si128(_mm_cmpeq_epi8(lanes, _mm_set1_epi8('"')),
						    _mm_cmpeq_epi8(lanes, _mm_set1_epi8('\\'))));

	return (size_t)__builtin_ctz((unsigned)_mm_movemask_epi8(special) | 1U << LANES);
}
#elif defined(__ARM_NEON) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#include <arm_neon.h>
#define HAVE_VECTORS

static inline size_t first_special(const char *bytes)
{
	int8x16_t lanes = vld1q_s8((const int8_t *)bytes);
	uint8x16_t special = vorrq_u8(
		vcltq_s8(lanes, vdupq_n_s8(' ')),
		vorrq_u8(vceqq_s8(lanes, vdupq_n_s8('"')), vceqq_s8(lanes, vdupq_n_s8('\\'))));
	/* NEON has no movemask; a narrowing shift leaves four bits for each lane. */
	uint64_t nibbles = vget_lane_u64(
		vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(special), 4)), 0);

	return nibbles ? (size_t)__builtin_ctzll(nibbles) / 4 : LANES;
}
#endif

size_t json_copy_plain_portable(char *to, struct str text)
{
	size_t span = 0;

	for (; span < text.len; span++) {
		char byte = text.ptr[span];

		if ((signed char)byte < ' ' || byte == '"' || byte == '\\')
			break;
		to[span] = byte;
	}
	return span;
}

/* A byte that is too small borrows, which sets its top bit; beyond ASCII that is set already. */
static inline bool has_special(uint64_t bytes)
{
	const uint64_t each = UINT64_MAX / 0xff;

	return (bytes | (bytes - each * ' ') | ((bytes ^ each * '"') - each) |
		((bytes ^ each * '\\') - each)) &
	       each * 0x80;
}

/* Copies a text of `width` to twice as many bytes, as two words that overlap, if it is plain. */
static inline bool copy_short(char *to, struct str text, size_t width)
{
	size_t last = text.len - width;
	uint64_t head = UINT64_MAX / 0xff * ' ';
	uint64_t tail = head;

	memcpy(&head, text.ptr, width);
	memcpy(&tail, text.ptr + last, width);
	memcpy(to, &head, width);
	memcpy(to + last, &tail, width);
	return !has_special(head) && !has_special(tail);
}

size_t json_copy_plain(char *to, struct str text)
{
	/* Most keys and many values are shorter than a vector. */
	if (text.len >= 4 && text.len < LANES &&
	    (text.len < 8 ? copy_short(to, text, 4) : copy_short(to, text, 8)))
		return text.len;
#ifdef HAVE_VECTORS
	if (text.len >= LANES) {
		size_t last = text.len - LANES;

		for (size_t at = 0; at < last; at += LANES) {
			size_t plain = first_special(text.ptr + at);

			memcpy(to + at, text.ptr + at, LANES);
			if (plain < LANES)
				return at + plain;
		}
		/* The last step overlaps bytes that are known to be plain. */
		memcpy(to + last, text.ptr + last, LANES);
		return last + first_special(text.ptr + last);
	}
#endif
	return json_copy_plain_portable(to, text);
}

/* Adds the character that text starts with, and returns its length in text. */
static size_t add_special(struct buf *out, struct str text)
{
	static const char letters[0x80] = {['"'] = '"',	 ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
					   ['\n'] = 'n', ['\r'] = 'r',	['\t'] = 't'};
	unsigned char byte = (unsigned char)text.ptr[0];

	if (byte >= 0x80) {
		size_t length = utf8_char_length(text);

		buf_add_str(out, length ? str_head(text, length) : STR(UTF8_REPLACEMENT));
		return MAX(length, 1);
	}
	if (letters[byte]) {
		buf_add(out, (char[]){'\\', letters[byte]}, 2);
	} else {
		buf_add_str(out, STR("\\u00"));
		buf_add_hex(out, str_head(text, 1));
	}
	return 1;
}

void json_add_string(struct buf *out, struct str text)
{
	char *to = buf_reserve(out, text.len + 2);
	size_t plain;

	*to++ = '"';
	out->len++;
	while ((plain = json_copy_plain(to, text)) < text.len) {
		out->len += plain;
		text = str_skip(text, plain);
		text = str_skip(text, add_special(out, text));
		to = buf_reserve(out, text.len + 1);
	}
	to[plain] = '"';
	out->len += plain + 1;
}
