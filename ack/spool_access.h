/* What the consumer loop lets its transports ask of the spool. */
#pragma once

#include "outputs/output.h"

extern const struct spool_access consumer_spool_access;
