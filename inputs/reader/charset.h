/* A character set that lines are decoded from, with iconv. */
#pragma once

#include "core/base/arena.h"
#include "core/base/buf.h"
#include "core/base/err.h"
#include "core/base/map.h"

#include <iconv.h>

struct charset {
	bool is_converted; /* false: the bytes are kept as they are */
	size_t unit;	   /* bytes in the smallest character: 1, 2 or 4 */
	struct str delimiter;
	iconv_t decoder;
	struct buf scratch;
	bool has_replaced; /* something, in the latest text that was decoded */
};

/* `name` is iconv's, or NULL for no conversion; `delimiter` is in UTF-8. The charset must live in
 * the arena, which releases it. */
int charset_open(struct charset *charset, struct arena *arena, const char *name,
		 struct str delimiter, struct err *err);

/* Returns the text as UTF-8, in the arena; a bad character becomes U+FFFD. If `unfinished` is not
 * NULL, a last character that lacks its end is left out, and its length is stored there. */
struct str charset_decode(struct charset *charset, struct arena *arena, struct str text,
			  size_t *unfinished);

/* Whether a line that has just been read, and decoded if need be, was in this character set. */
bool charset_fits(const struct charset *charset, struct str line);

/* The sources of one input that have had their warning about a wrong `encoding`. */
struct encoding_warnings {
	const char *encoding; /* as configured */
	struct map named;
};

/* Lives in the arena. */
struct encoding_warnings *encoding_warnings_new(struct arena *arena, const char *encoding);

/* Warns, once for each source. `file` is empty for a stream that has no path. */
void encoding_warn(struct encoding_warnings *encoding_warnings, struct str file, struct str tag);
