/* The file `catalog`, which says what each closed segment holds, so that a start need not read
 * them. It is appended to, and a later entry replaces an earlier one. All that it says can be found
 * again from the segments, but for their checksums. */
#pragma once

#include "spool/disk/allocator.h"

struct catalog {
	uint64_t size;
	uint64_t entries;   /* with those that no longer count */
	bool needs_rewrite; /* it is damaged, or lists what was never committed */
};

/* Adds the intact entries in the order of their writing. There may be no file. */
int catalog_read(const struct folder *folder, struct catalog *catalog, segment_list *entries,
		 struct err *err);

/* Appends the entries or, if it needs a rewrite, makes them its only ones. */
int catalog_write(struct allocator *allocator, struct catalog *catalog, segment_list *entries,
		  struct err *err);
