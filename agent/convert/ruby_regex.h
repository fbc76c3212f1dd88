/* Ruby's regular expressions, which Fluentd and Fluent Bit (through Onigmo) both use, as Holdfast's
 * patterns. What would match differently is refused. */
#pragma once

#include "core/base/arena.h"
#include "core/base/err.h"

enum { RUBY_REGEX_MAX_SIZE = 32 * 1024, RUBY_REGEX_MAX_DEPTH = 100 };

struct ruby_regex_use {
	bool is_one_line; /* the subject has no line end, so the result needs no flags for those */
	bool is_bytes;	  /* the subject has no encoding, so \b and [[:alpha:]] are ASCII */
	bool dot_matches_newline; /* as if the flag m were given */
	/* If set, the result is a grok pattern, and this gives the "field" or "field:type" that a
	 * named group captures into. It is called for each such group, in order. */
	const char *(*capture)(void *context, struct str name);
	void *context;
};

/* `text` is /pattern/flags or a bare pattern. The result has been compiled once, and lives in the
 * arena. Outside grok, groups are numbered as in Ruby: if any has a name, the others do not count.
 */
int ruby_regex_translate(const char **result, struct arena *arena, struct str text,
			 const struct ruby_regex_use *use, struct err *err);
