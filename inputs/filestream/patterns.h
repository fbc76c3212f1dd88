/* The `paths` setting as people write it: braces are expanded, and the syntax of other programs,
 * which would match nothing here, is refused. */
#pragma once

#include "core/base/buf.h"
#include "inputs/filestream/glob.h"

enum { MOST_ALTERNATIVES = 1024 }; /* that the braces of one pattern stand for */

/* A zeroed one is empty. It lives in the arena that it is given. */
struct patterns {
	struct glob *globs;
	size_t count;
	size_t capacity;
};

int patterns_add(struct patterns *patterns, struct arena *arena, const char *pattern,
		 bool is_recursive, struct err *err);

/* Adds a pattern that matches only this path. */
void pattern_add_literal(struct buf *pattern, const char *path);
