/* The output rewrite_tag_filter. Fluentd sends an event with a new tag back to the top of its
 * table, where Holdfast goes on downwards, so it is a failure if that could make a difference. */
#pragma once

#include "agent/convert/converter.h"

/* `match` is one of the sections of `table`, whose label is NULL for the root. */
void retag_convert(struct converter *converter, const struct directive *table, const char *label,
		   struct directive *match);
