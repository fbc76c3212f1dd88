/* Regular expressions that find secrets. In each, the groups are what is secret, or the whole match
 * if there are none. All take linear time on a long line. */
#pragma once

#include "core/base/buf.h"

struct secret_preset {
	const char *name;
	const char *pattern;
	bool (*confirm)(struct str match);    /* optional */
	bool (*may_contain)(struct str text); /* optional: a quick look before the search */
};

extern const struct secret_preset secret_presets[];
extern const size_t secret_preset_count;

/* Adds an expression for one key: in any case, alone or as the last word of a longer name. */
void secret_add_key(struct buf *pattern, struct str key);

/* The expression for what follows a key in text. */
extern const char secret_after_key[];
