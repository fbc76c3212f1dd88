/* Gives up the sources whose files are gone for good. What they had unread becomes a gap. */
#pragma once

#include "inputs/filestream/tailer.h"

/* Those whose time is up. Returns when it is next needed. */
uint64_t orphans_review(struct tailer *tailer);

/* At the end of a run, all that it may. */
void orphans_review_all(struct tailer *tailer);

/* At a stop, those that are surely lost. A full spool takes a gap, but perhaps not the position
 * from which the next start would learn of it. */
void orphans_record_gaps(struct tailer *tailer);
