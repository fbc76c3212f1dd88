/* The kind of setting for text that divides other text. Whatever the quotes, \t, \n, \r, \f, \v,
 * \xNN and \uNNNN are the characters that they name, and a backslash before punctuation is that
 * punctuation. */
#pragma once

#include "core/config/setting.h"

typedef struct str as_delimiter_type; /* ptr is NULL for a setting that was left out */
extern const struct setting_kind as_delimiter;

/* Passes over one character or escape, which must exist, and adds what it stands for. */
int delimiter_take_char(struct str *text, struct buf *out, const struct conf_node *node,
			struct err *err);
