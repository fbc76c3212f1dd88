/* Finds key=value pairs in text, in one pass. A word without a separator is passed over.
 * A value in double or single quotes may hold anything; in double quotes, a backslash escapes a
 * quote or a backslash. A quote that is not closed takes the rest of the text. */
#pragma once

#include "pipeline/parsing/separators.h"

struct pair_syntax {
	struct separators between_pairs;
	struct separators after_key;
	bool takes_words; /* a word without a separator is a key, whose value is STR_NONE */
};

/* Takes the next pair from *rest. White space around key and value is removed. They borrow from
 * the text or live in the arena. */
bool pair_next(const struct pair_syntax *syntax, struct str *rest, struct arena *arena,
	       struct str *key, struct str *value);
