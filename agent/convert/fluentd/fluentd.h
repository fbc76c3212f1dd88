/* The reader of Fluentd 1.16's configurations, with the spellings of 0.12 that it still takes. */
#pragma once

#include "agent/convert/converter.h"

void fluentd_convert(struct converter *converter, const char *path, struct str text);
