/* What keeps events after their delivery: the period, the clock that it counts by, and holds. */
#pragma once

#include "spool/format/segment.h"
#include "spool/spool.h"

struct retention_clock {
	int64_t wall_ns; /* at the last check */
	int64_t uptime_ns;
	int64_t jumped_ns; /* ahead, in all */
};

bool retention_keeps(const struct spool *spool, const struct segment *segment);
void retention_check_clock(struct spool *spool);
void retention_set(struct spool *spool, uint64_t retain_ms, const char *user);
