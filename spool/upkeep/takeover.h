/* Before the agent signs on top of a spool, it checks that the spool is as it left it. What it
 * cannot tell for its own goes on record, where `verify` finds it. */
#pragma once

#include "spool/read/integrity.h"

/* Call it before the ledger is changed. Its faults join the damage that opening found. */
void takeover_check(struct spool *spool);

/* For an agent that has run without a signing key, and so could check nothing at its start. */
void takeover_check_new_signing(struct spool *spool, struct damage *damage);
