/* Which segments go, and when. Retention and holds outrank drop_oldest and `required: false`, which
 * outrank waiting for an output. A class that needs room takes it from the lowest class that can
 * give some, and never from a higher one. */
#pragma once

#include "spool/format/class.h"

/* Whether a period, a hold or an output keeps it. */
bool reclaim_is_needed(const struct spool *spool, const struct spool_class *cls,
		       const struct segment *segment);

/* Takes segments out of the view, for the next commit to record and then delete. */
void reclaim_segments(struct spool *spool);
