/* Turns journal entries into events, with Filebeat's names for the fields. */
#pragma once

#include "inputs/input.h"
#include "inputs/journald_library.h"

/* Adds the current entry to the batch: one event, or flagged pieces if its message is too long.
 * Returns 0, or -errno if a part of it could not be read; what could be is still added. */
int journald_add_entry(sd_journal *journal, const struct intake *intake, struct batch *batch);
