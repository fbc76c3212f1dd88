/* How many of a source's events a route's pattern takes, as far as the configuration tells. */
#pragma once

#include "core/config/node.h"

enum reach { REACH_NONE, REACH_SOME, REACH_ALL };

/* In the list of tags a wildcard or a variable stands for any text; an empty list is any tag.
 * In doubt the answer is REACH_SOME. */
enum reach reach_of(const char *pattern, const struct conf_node *tags);
