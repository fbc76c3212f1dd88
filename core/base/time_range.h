#pragma once

#include "core/base/macros.h"

#include <stdint.h>

/* Both ends are included. */
struct time_range {
	int64_t first_ns;
	int64_t last_ns;
};

#define NO_TIME_RANGE ((struct time_range){INT64_MAX, INT64_MIN})

static inline void time_range_widen(struct time_range *period, struct time_range other)
{
	period->first_ns = MIN(period->first_ns, other.first_ns);
	period->last_ns = MAX(period->last_ns, other.last_ns);
}
