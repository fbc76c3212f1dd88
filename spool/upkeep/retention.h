/* What keeps events after their delivery: the period, the clock that it counts by, and holds. */
#pragma once

#include "spool/format/class.h"
#include "spool/spool.h"

struct retention_clock {
	int64_t wall_ns; /* at the last check */
	int64_t uptime_ns;
	int64_t jumped_ns; /* ahead, in all */
};

/* Segments end their period in the order of their chain. */
bool retention_period_keeps(const struct spool *spool, const struct spool_class *cls,
			    const struct segment *segment);
bool retention_hold_keeps(const struct spool *spool, const struct segment *segment);

void retention_check_clock(struct spool *spool);
void retention_set(struct spool *spool, struct spool_class *cls, uint64_t retain_ms,
		   const char *user);
