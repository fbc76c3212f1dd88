/* Moving a cursor forward, by delivery, by command or for room, so that its counts add up. */
#pragma once

#include "spool/write/staging.h"

/* The events with a dead letter that the cursor would pass on its way to next_seq. */
uint64_t account_count_refused(const struct account *account, uint64_t next_seq);

/* Moves the cursor over `passed` events that it was owed. Those without a dead letter are added to
 * `*outcome`, one of the account's counts, and their number is returned. */
uint64_t account_pass(struct staging *staged, struct account *account, uint64_t next_seq,
		      uint64_t passed, uint64_t *outcome);
