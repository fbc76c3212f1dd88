/* Telling other shippers' configurations by their look. */
#pragma once

#include "core/base/str.h"

enum dialect { DIALECT_UNKNOWN, DIALECT_FLUENT_BIT, DIALECT_FLUENTD, DIALECT_LOGSTASH };

enum dialect dialect_detect(struct str text);

/* A sentence that says whose file it is and what to do with it; NULL for DIALECT_UNKNOWN. */
const char *dialect_advice(enum dialect dialect);
