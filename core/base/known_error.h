/* The text of an error may hold a peer's reply, which may quote an event. This gives it in words
 * from a fixed list, which are safe to show to anyone and to count by. */
#pragma once

#include "core/base/str.h"

struct known_error {
	const char *sign;    /* a part of the text that gives it away */
	const char *summary; /* to follow a colon */
	const char *remedy;  /* a sentence, or NULL */
};

/* Never NULL, and the same pointer for each error of one kind. */
const struct known_error *known_error_of(struct str text);
