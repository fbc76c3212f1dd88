/* A choice of texts that divide a line, as a setting gives it: a set of characters, as in
 * Logstash, or a list of texts of any length. */
#pragma once

#include "core/config/setting.h"

#include <limits.h>

/* A zeroed one is empty. */
struct separators {
	unsigned char longest[UCHAR_MAX + 1]; /* by first byte: 0, 1, or 2 for any longer */
	struct separator *first;
};

typedef struct separators as_separators_type;
extern const struct setting_kind as_separators;

/* Borrows the text, which must not be empty. */
void separators_add(struct separators *separators, struct arena *arena, struct str text);

/* Whether the two have a separator in common. */
bool separators_overlap(const struct separators *a, const struct separators *b);

/* The length of the longest separator that text starts with, or 0. */
size_t separators_longest(const struct separators *separators, struct str text);

/* The same at a byte of the text, and quick for separators of one byte. */
static inline size_t separator_at(const struct separators *separators, struct str text, size_t at)
{
	size_t longest = separators->longest[(unsigned char)text.ptr[at]];

	return longest < 2 ? longest : separators_longest(separators, str_skip(text, at));
}
