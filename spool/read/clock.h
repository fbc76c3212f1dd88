/* What time has passed. The wall clock may be wrong, so the spool keeps a believed time, in which
 * segments note when their retention began.
 *
 * While the machine can be seen to run, its uptime counts and the wall clock does not. Across a
 * stop the wall clock counts, up to 30 days; a longer leap waits until the clock comes back or a
 * person confirms it. A clock that has not been set says nothing.
 *
 * All of it follows from the ledger and the machine's time, so a view comes to the same result as
 * the agent, and what is not saved is found again. Call these only between commits. */
#pragma once

#include "core/base/clock.h"
#include "spool/read/contents.h"

/* Once after recovery, and then before each use of the time. True if what they found is worth a
 * commit of its own. */
bool clock_start(struct spool_view *view, const struct machine_time *now);
bool clock_follow(struct spool_view *view, const struct machine_time *now);

/* Whether so much time has passed since the last commit that the next start might doubt it. */
bool clock_is_unsaved(const struct spool_view *view);

/* By how much retained events would be older if the clock were confirmed. */
int64_t clock_unconfirmed_ns(const struct ledger *ledger);
void clock_confirm(struct spool_view *view);

/* Whether a stop of unknown length lies between two segments of a class. */
bool clock_doubts_between(const struct ledger *ledger, const struct segment *older,
			  const struct segment *newer);

static inline int64_t clock_age_ns(const struct ledger *ledger, const struct segment *segment)
{
	return ledger->clock.time_ns - segment->kept_from_ns;
}

/* Whether its period keeps the segment. Segments end theirs in the order of their chain. */
static inline bool clock_retains(const struct ledger *ledger, const struct spool_class *cls,
				 const struct segment *segment)
{
	return cls->config.retain_ms && segment_has_links(segment) &&
	       clock_age_ns(ledger, segment) / NS_PER_MS < (int64_t)cls->config.retain_ms;
}
