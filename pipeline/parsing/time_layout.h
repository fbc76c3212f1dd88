/* How a time is written, and reading times that are written so. A layout is one of:
 *   UNIX, UNIX_MS, UNIX_US, UNIX_NS   a count since 1970, which may have a fraction
 *   ISO8601                           its usual forms, with or without an offset
 *   %d/%b/%Y:%H:%M:%S %z              strptime's, if it has a %
 *   02/Jan/2006:15:04:05 -0700        Go's otherwise */
#pragma once

#include "core/base/zone.h"
#include "pipeline/parsing/time_names.h"

struct time_layout;

/* The layout lives in the arena and borrows text. */
int time_layout_compile(const struct time_layout **layout, struct arena *arena, struct str text,
			struct time_names names, struct err *err);

/* Reads the whole text. `zone` serves a time without an offset, and `now_ns` one without a year. */
bool time_layout_parse(const struct time_layout *layout, struct str text, const struct zone *zone,
		       int64_t now_ns, int64_t *time_ns);

/* Reads a decimal number of units, such as 1.5, as nanoseconds. */
bool time_parse_count(struct str text, int64_t unit_ns, int64_t *ns);
