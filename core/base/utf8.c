#include "core/base/utf8.h"

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

#define HIGH_BITS UINT64_C(0x8080808080808080)

static uint64_t word_at(const char *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* Runs on all that is read, and before every search for a pattern. The last step overlaps the one
 * before it. */
bool utf8_is_ascii(struct str text)
{
	enum { STEP = 32 };
	uint64_t bits = 0;

	if (text.len < STEP) {
		for (size_t i = 0; i < text.len; i++)
			bits |= (unsigned char)text.ptr[i];
		return !(bits & HIGH_BITS);
	}
	const char *last = text.ptr + text.len - STEP;
	for (const char *at = text.ptr; at < last; at += STEP)
		bits |= word_at(at) | word_at(at + 8) | word_at(at + 16) | word_at(at + 24);
	bits |= word_at(last) | word_at(last + 8) | word_at(last + 16) | word_at(last + 24);
	return !(bits & HIGH_BITS);
}

/* Returns the character's length, or 0 if it is not well-formed. */
static inline size_t decode(struct str text, uint32_t *found)
{
	static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};

	if (text.len == 0)
		return 0;
	unsigned char lead = (unsigned char)text.ptr[0];
	*found = lead;
	if (lead < 0x80)
		return 1;
	if (lead < 0xc2 || lead > 0xf4)
		return 0;

	size_t length = 2U + (lead >= 0xe0) + (lead >= 0xf0);
	uint32_t code = lead & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if (i == text.len || !is_continuation(text.ptr[i]))
			return 0;
		code = code << 6 | (text.ptr[i] & 0x3f);
	}
	bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
	*found = code;
	return code < smallest[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

size_t utf8_char_length(struct str text)
{
	uint32_t code;

	return decode(text, &code);
}

uint32_t utf8_take(struct str *text)
{
	uint32_t code;
	size_t length = decode(*text, &code);

	*text = str_skip(*text, MAX(length, 1));
	return length ? code : 0xfffd;
}

/* How many bytes precede the first stray one. */
static size_t valid_length(struct str text)
{
	size_t valid = 0;
	uint32_t code;

	for (size_t length = 1; length > 0; valid += length) {
		bool is_plain_word = text.len - valid >= sizeof(uint64_t) &&
				     !(word_at(text.ptr + valid) & HIGH_BITS);

		length = is_plain_word ? sizeof(uint64_t) : decode(str_skip(text, valid), &code);
	}
	return valid;
}

bool utf8_is_valid(struct str text)
{
	return utf8_is_ascii(text) || valid_length(text) == text.len;
}

struct str utf8_head(struct str text, size_t limit)
{
	if (text.len <= limit)
		return text;
	for (size_t back = 0; back < 4 && back <= limit; back++)
		if (!is_continuation(text.ptr[limit - back]))
			return str_head(text, limit - back);
	return str_head(text, limit);
}

size_t utf8_encode(char *to, uint32_t code)
{
	static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
	unsigned further = (unsigned)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	to[0] = (char)(leads[further] | code >> 6 * further);
	for (unsigned i = 1; i <= further; i++)
		to[i] = (char)(0x80 | (code >> 6 * (further - i) & 0x3f));
	return further + 1;
}

void utf8_add_char(struct buf *out, uint32_t code)
{
	out->len += utf8_encode(buf_reserve(out, 4), code);
}

void utf8_add_valid(struct buf *out, struct str text)
{
	for (size_t valid; (valid = valid_length(text)) < text.len;) {
		buf_add(out, text.ptr, valid);
		buf_add_str(out, STR(UTF8_REPLACEMENT));
		text = str_skip(text, valid + 1);
	}
	buf_add_str(out, text);
}

bool utf8_is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

void utf8_add_printable(struct buf *buf, struct str text)
{
	while (text.len) {
		uint32_t code;
		struct str character = str_head(text, decode(text, &code));

		if (character.len == 0 || utf8_is_control(code)) {
			character.len = 1;
			buf_add_str(buf, STR("\\x"));
			buf_add_hex(buf, character);
		} else {
			buf_add_str(buf, character);
		}
		text = str_skip(text, character.len);
	}
}
