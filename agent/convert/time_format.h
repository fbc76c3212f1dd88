/* The strptime formats of Fluentd and Fluent Bit as layouts of the timestamp processor. */
#pragma once

#include "core/base/arena.h"
#include "core/base/err.h"

/* The layout has been compiled once, and lives in the arena. Unlike strptime in Fluent Bit, it
 * must fit the whole field. */
int time_format_translate(const char **layout, struct arena *arena, struct str format,
			  struct err *err);
