/* Patterns for tags, as Fluentd has them. A pattern covers the whole tag.
 *   *        any characters but a dot
 *   **       any characters; next to a dot it may stand for no part at all
 *   {a,b}    either one; these nest and may hold wildcards
 *   \c       the character itself
 *   /re/     a regular expression, anchored as if by pasting \A and \Z around it
 * White space separates alternatives, and an empty pattern is **. */
#pragma once

#include "core/config/setting.h"

struct tag_pattern {
	struct regex_list alternatives; /* none for the usual pattern, ** */
};

typedef struct tag_pattern as_tag_pattern_type;
extern const struct setting_kind as_tag_pattern;

/* The pattern lives as long as the arena. */
int tag_pattern_compile(struct tag_pattern *pattern, struct arena *arena, struct str text,
			struct err *err);

static inline bool tag_pattern_is_all(const struct tag_pattern *pattern)
{
	return pattern->alternatives.count == 0;
}

static inline enum regex_result tag_pattern_match(const struct tag_pattern *pattern, struct str tag)
{
	if (tag_pattern_is_all(pattern))
		return REGEX_MATCH;
	return regex_list_search(&pattern->alternatives, tag);
}
