/* Deleting a segment also removes the traces of whatever was done to it, and goes by times in the
 * catalog, which nothing signs. So a signed spool that retains events reads each segment first. */
#pragma once

#include "spool/read/contents.h"

/* Records what is wrong with a closed segment, and corrects its times from its blocks. False if it
 * must not be deleted on what was known before, or could not be read. Adds to bytes_read. */
bool confirm_segment(struct spool *spool, struct segment *segment, uint64_t *bytes_read);
