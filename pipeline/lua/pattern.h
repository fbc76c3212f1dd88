/* Lua's patterns. Lua's own matcher can backtrack for years without running a hook; this one minds
 * the script's time. Limits: 32 captures, and 200 repetitions and captures open at once. */
#pragma once

#include "core/base/str.h"
#include "pipeline/lua/limits.h"

enum { PATTERN_MAX_CAPTURES = 32 };

#define PATTERN_NO_MATCH SIZE_MAX

struct pattern_capture {
	enum { CAPTURE_OPEN, CAPTURE_CLOSED, CAPTURE_POSITION } state;
	size_t start;
	size_t end;
};

/* Set the first three, and zero the rest. */
struct pattern_match {
	lua_State *L;
	struct str subject;
	struct str pattern; /* without a leading ^ */
	size_t steps;
	unsigned depth;
	int capture_count;
	struct pattern_capture captures[PATTERN_MAX_CAPTURES];
};

/* Where a match that begins at `start` ends. Raises an error for a malformed pattern. */
size_t pattern_match_at(struct pattern_match *match, size_t start);
