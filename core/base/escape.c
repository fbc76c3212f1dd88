#include "core/base/escape.h"

#include "core/base/json_scan.h"
#include "core/base/utf8.h"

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
	return !json_special_bits(head, JSON_WRITER) && !json_special_bits(tail, JSON_WRITER);
}

/* Copies the leading bytes that are not special, and returns their number. `to` has room for the
 * whole text, and what follows them there is undefined. */
static inline size_t copy_plain(char *to, struct str text)
{
	size_t at = 0;

	/* Most keys and many values are shorter than a vector. */
	if (text.len < LANES) {
		if (text.len >= 4 &&
		    (text.len < 8 ? copy_short(to, text, 4) : copy_short(to, text, 8)))
			return text.len;
		for (; at < text.len && !json_is_special(text.ptr[at], JSON_WRITER); at++)
			to[at] = text.ptr[at];
		return at;
	}
	size_t last = text.len - LANES;
	for (; at < last; at += LANES) {
		size_t plain = json_first_special(text.ptr + at, JSON_WRITER);

		memcpy(to + at, text.ptr + at, LANES);
		if (plain < LANES)
			return at + plain;
	}
	/* The last step overlaps bytes that are known to be plain. */
	memcpy(to + last, text.ptr + last, LANES);
	return last + json_first_special(text.ptr + last, JSON_WRITER);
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
	while ((plain = copy_plain(to, text)) < text.len) {
		out->len += plain;
		text = str_skip(text, plain);
		text = str_skip(text, add_special(out, text));
		to = buf_reserve(out, text.len + 1);
	}
	to[plain] = '"';
	out->len += plain + 1;
}
