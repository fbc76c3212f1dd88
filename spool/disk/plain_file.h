/* Writing the files that are not LMDB's. Each function allocates first, and syncs what it wrote. */
#pragma once

#include "spool/disk/allocator.h"

/* Writes at `offset`, which is not before `size`, where the file ends; 0 makes the file. A failure
 * leaves it as it was. */
int plain_file_append(struct allocator *allocator, const char *name, uint64_t size, uint64_t offset,
		      struct str bytes, struct err *err);

/* Takes an append back. With a size of 0 the file goes. */
int plain_file_cut(const struct folder *folder, const char *name, uint64_t size, struct err *err);

/* A crash leaves the old contents or the new. It needs room for both only for a moment, so it may
 * borrow the reserve. With no bytes the file goes. */
int plain_file_replace(struct allocator *allocator, const char *name, struct str bytes,
		       struct err *err);

/* The same a piece at a time: the first adds to a draft of this size. The second gives the draft
 * its name if `rc` is 0, and else removes it and returns `rc`. */
int plain_file_draft(struct allocator *allocator, uint64_t size, struct str bytes, struct err *err);
int plain_file_end_draft(const struct folder *folder, int rc, const char *name, struct err *err);
