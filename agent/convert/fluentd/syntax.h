/* Fluentd's syntax, with @include. A section's name keeps its brackets, as in "<match>", and its
 * value is its argument. Of a setting that is given twice the last counts, and the others are
 * taken already. Sections nest 16 deep. */
#pragma once

#include "agent/convert/converter.h"

/* The root, or NULL after a failure that leaves the structure in doubt. */
struct directive *fluentd_parse(struct converter *converter, const char *path, struct str text);
