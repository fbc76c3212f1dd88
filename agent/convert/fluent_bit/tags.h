/* Fluent Bit's Match and Match_Regex. A set of tags is written as in Match: * is any text. */
#pragma once

#include "agent/convert/converter.h"

struct tag_match {
	const char *pattern; /* Holdfast's; NULL if the section has neither setting */
	const char *tags;    /* holds all that match */
	bool is_exact;	     /* and no others */
};

struct tag_match tags_take_match(struct converter *converter, struct directive *section);

/* The tags that a value may be, whatever its variables are set to. */
const char *tags_of_value(struct arena *arena, const char *value);

bool tags_overlap(const char *a, const char *b);
bool tags_cover(const char *outer, const char *inner);
