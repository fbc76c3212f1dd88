/* Text as characters. A stray byte, one that is not part of a well-formed character, counts as a
 * character of its own: U+FFFD, as JSON output shows it. */
#pragma once

#include "core/base/buf.h"

#define UTF8_REPLACEMENT "\xef\xbf\xbd"

static inline bool utf8_has_utf16_bom(struct str text)
{
	return str_starts_with(text, STR("\xff\xfe")) || str_starts_with(text, STR("\xfe\xff"));
}

static inline struct str utf8_without_bom(struct str text)
{
	str_take(&text, STR("\xef\xbb\xbf"));
	return text;
}

bool utf8_is_ascii(struct str text);
bool utf8_is_valid(struct str text);

/* The length of the well-formed character that text starts with, or 0. */
size_t utf8_char_length(struct str text);

/* Passes over the first character, which must exist, and returns its code point. */
uint32_t utf8_take(struct str *text);

/* The longest prefix of at most `limit` bytes that does not end inside a character. */
struct str utf8_head(struct str text, size_t limit);

size_t utf8_encode(char *to, uint32_t code); /* returns the length, at most 4 */
void utf8_add_char(struct buf *out, uint32_t code);

/* Adds text with U+FFFD in place of each stray byte. */
void utf8_add_valid(struct buf *out, struct str text);

/* Whether a character acts on the text around it: the C0 and C1 controls, the separators of lines
 * and paragraphs, and Unicode's Bidi_Control, which can reverse the rest of a line. */
bool utf8_is_control(uint32_t code);

/* Adds text that is safe on a terminal and stays on one line: controls become \xNN. */
void utf8_add_printable(struct buf *buf, struct str text);
