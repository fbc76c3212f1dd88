/* The case and width of characters, by the C library's locale C.UTF-8, whatever the process's own
 * locale is. */
#pragma once

#include "core/base/buf.h"
#include "core/base/err.h"

/* Fails if the locale is not installed. Then only ASCII has a case, and all is one column wide. */
int unicode_check(struct err *err);

uint32_t unicode_lower(uint32_t code);
uint32_t unicode_upper(uint32_t code);

/* Adds the text with one of those two applied to each character. Stray bytes stay as they are. */
void unicode_add_recased(struct buf *out, struct str text, uint32_t (*change)(uint32_t code));

/* Passes over the prefix if *text starts with it in any case, and tells whether it did. */
bool unicode_take_caseless(struct str *text, struct str prefix);

/* The columns that a terminal gives the character: 0, 1 or 2. */
size_t unicode_width(uint32_t code);
