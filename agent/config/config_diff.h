/* What a reload may leave running: connections and open files are worth keeping. */
#pragma once

#include "agent/config/config.h"

/* Whether the spool's settings differ only in those that a reload changes. */
bool spool_may_stay_open(const struct config *now, const struct config *next);

/* One with `ssl` settings is the same only as itself, so that a reload reads certificates anew. */
bool inputs_are_same(const struct configured_input *a, const struct configured_input *b);
bool outputs_are_same(const struct configured_output *a, const struct configured_output *b);
