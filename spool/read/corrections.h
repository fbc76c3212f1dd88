/* Dating events that were stamped with the read time while the clock was not set. Once it is set in
 * the same boot, the uptime tells what the time was. The stored bytes stay: each class lists what
 * to add, and reading adds it. */
#pragma once

#include "core/base/clock.h"
#include "spool/read/contents.h"

/* True if stored events have other times from now on. */
bool corrections_follow(struct spool_view *view, const struct machine_time *now);

/* The events from `seq` on may have times from the clock that was last seen unset. True if that
 * changes the history. */
bool corrections_add(struct spool_view *view, struct spool_class *cls, uint64_t seq);

void corrections_apply(const struct spool_class *cls, struct event *event, struct arena *arena);
int64_t corrected_arrival(const struct spool_class *cls, uint64_t seq, int64_t arrival_ns);

/* The stored times or arrivals of some events, widened to what they may read as. */
struct time_range corrected_range(const struct spool_class *cls, uint64_t first_seq,
				  uint64_t end_seq, struct time_range stored);
