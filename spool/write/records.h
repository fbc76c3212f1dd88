/* What the spool says about itself: records in the chain, and gaps, which are events too. */
#pragma once

#include "spool/format/ledger.h"
#include "spool/manage.h"

/* With a NULL output_id the gap is every output's. */
void records_add_gap(struct spool *spool, struct gap gap, const char *output_id, const char *user);

/* Format 1 kept only copies of the latest records. Those that are to last join the audit chain. */
void records_upgrade(struct spool *spool);

/* Stages an event for each new gap, signed head and lasting record, once the outputs are known. */
void records_announce(struct spool *spool);
