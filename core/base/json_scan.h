/* Finding the end of plain text in a JSON string, LANES bytes at a time. */
#pragma once

#include "core/base/str.h"

#include <endian.h>

enum { LANES = 16 };

/* Controls, quotes and backslashes are special. To a writer, so is all beyond ASCII. */
enum json_role { JSON_READER, JSON_WRITER };

static inline bool json_is_special(char byte, enum json_role role)
{
	return (unsigned char)byte < ' ' || byte == '"' || byte == '\\' ||
	       (role == JSON_WRITER && (byte & 0x80));
}

/* Sets the top bit of the lowest special byte of a word, and is 0 if there is none. A byte that is
 * too small borrows, which sets its top bit and spoils only those of higher bytes. */
static inline uint64_t json_special_bits(uint64_t word, enum json_role role)
{
	const uint64_t each = UINT64_MAX / 0xff;
	uint64_t tops =
		(word - each * ' ') | ((word ^ each * '"') - each) | ((word ^ each * '\\') - each);

	return (role == JSON_WRITER ? tops | word : tops & ~word) & each * 0x80;
}

/* json_first_special for targets without SSE2 or NEON. The tests compare the two. */
static inline size_t json_first_special_portable(const char *bytes, enum json_role role)
{
	for (size_t at = 0; at < LANES; at += sizeof(uint64_t)) {
		uint64_t word;

		memcpy(&word, bytes + at, sizeof(word));
		uint64_t tops = json_special_bits(le64toh(word), role);
		if (tops)
			return at + (size_t)__builtin_ctzll(tops) / 8;
	}
	return LANES;
}

#if defined(__SSE2__)
#include <emmintrin.h>

/* The index of the first special one among LANES bytes, or LANES. */
static inline size_t json_first_special(const char *bytes, enum json_role role)
{
	__m128i lanes = _mm_loadu_si128((const void *)bytes);
	/* As signed bytes, controls and everything beyond ASCII are both below a space. */
	__m128i low = role == JSON_WRITER
			      ? _mm_cmplt_epi8(lanes, _mm_set1_epi8(' '))
			      : _mm_cmpeq_epi8(lanes, _mm_min_epu8(lanes, _mm_set1_epi8(' ' - 1)));
	__m128i marks = _mm_or_si128(_mm_cmpeq_epi8(lanes, _mm_set1_epi8('"')),
				     _mm_cmpeq_epi8(lanes, _mm_set1_epi8('\\')));

	return (unsigned)__builtin_ctz((unsigned)_mm_movemask_epi8(_mm_or_si128(low, marks)) |
				       1U << LANES);
}
#elif defined(__ARM_NEON) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#include <arm_neon.h>

static inline size_t json_first_special(const char *bytes, enum json_role role)
{
	uint8x16_t lanes = vld1q_u8((const uint8_t *)bytes);
	uint8x16_t low = role == JSON_WRITER ? vcltq_s8(vreinterpretq_s8_u8(lanes), vdupq_n_s8(' '))
					     : vcltq_u8(lanes, vdupq_n_u8(' '));
	uint8x16_t marks =
		vorrq_u8(vceqq_u8(lanes, vdupq_n_u8('"')), vceqq_u8(lanes, vdupq_n_u8('\\')));
	/* NEON has no movemask; a narrowing shift leaves four bits for each lane. */
	uint64_t nibbles = vget_lane_u64(
		vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(vorrq_u8(low, marks)), 4)), 0);

	return nibbles ? (size_t)__builtin_ctzll(nibbles) / 4 : LANES;
}
#else
#define json_first_special json_first_special_portable
#endif

/* How many bytes precede the first special one. */
static inline size_t json_plain_length(struct str text, enum json_role role)
{
	size_t at = 0;

	if (text.len < LANES) {
		while (at < text.len && !json_is_special(text.ptr[at], role))
			at++;
		return at;
	}
	size_t last = text.len - LANES;
	for (; at < last; at += LANES) {
		size_t plain = json_first_special(text.ptr + at, role);

		if (plain < LANES)
			return at + plain;
	}
	/* The last step overlaps bytes that are known to be plain. */
	return last + json_first_special(text.ptr + last, role);
}
