/* Putting damage on record: what was found becomes missing ranges and gaps, and the accounts are
 * corrected. Nothing is rewritten or set aside, so this works on a full disk. */
#pragma once

#include "spool/read/events.h"

void damage_record(struct spool *spool, const struct damage *damage, const char *user);

/* If a file of dead letters was found to lack some, counts them all anew, and records the loss.
 * Only between commits, with no rewrite prepared. Returns the number of faults. */
size_t damage_record_letters(struct spool *spool, const char *user);

/* Records the damage behind a -EBADMSG from view_find or view_load. */
int damage_salvage(struct spool *spool, const struct block_ref *ref, struct err *err);

/* Corrects the accounts, after events before end_seq were added to the missing ranges. */
void damage_recount(struct spool_view *view, struct spool_class *cls, uint64_t end_seq);
