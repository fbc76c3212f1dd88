/* The period for which events are kept after their delivery, and the agent's side of the clock that
 * it counts by. */
#pragma once

#include "spool/format/class.h"
#include "spool/spool.h"

/* The first at the opening; the second before the believed time is used, between commits. */
void retention_start_clock(struct spool *spool);
void retention_check_clock(struct spool *spool);

void retention_set(struct spool *spool, struct spool_class *cls, uint64_t retain_ms,
		   const char *user);
