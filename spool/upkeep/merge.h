/* Which segments are copied into a plain file: small ones in a row, since each start opens one, and
 * those that a trickle has filled. What is kept should cost what its events do, not the pages
 * around them. */
#pragma once

#include "spool/spool.h"

/* Before a commit, which then makes the merge if there is one. */
void merge_prepare(struct spool *spool);

/* After any commit: the merged segment takes its sources' place, and the next commit deletes them.
 */
void merge_apply(struct spool *spool);
