/* Removing dead letters: those that a replay has delivered, those that a command purges, and under
 * drop_oldest the oldest. It goes one file at a time. The loop works out what stays of the file;
 * the next commit records the smaller count, and then replaces the file. */
#pragma once

#include "spool/write/commit.h"

struct purge {
	uint64_t droppable; /* for room: a bit for each class whose oldest letters may go */
	bool is_prepared;
	struct rewrite rewrite;
	uint64_t covers_to; /* the number after the last that the rewrite has dealt with */
};

/* Between commits. At a stop, only what replays have delivered is removed. */
void purge_prepare(struct spool *spool, bool is_closing);

/* After a commit that succeeded. `failure` is its rewrite's, or NULL. */
void purge_apply(struct spool *spool, const struct err *failure);
