/* What a segment's two meta pages say: which commit was the last that LMDB completed. Without it,
 * a last commit that is lost whole would go unnoticed. The pages are read without LMDB, as any
 * machine and either line of LMDB, 0.9 or 1.0, lays them out. */
#pragma once

#include "spool/disk/folder.h"

/* Zeroes for what damaged pages, or a missing file, leave unknown. */
struct lmdb_meta {
	uint32_t commits;
	uint64_t used; /* bytes */
	/* Even one page tells this much: the commit after its own is the last that there can be. */
	uint64_t commits_at_most;
};

struct lmdb_meta lmdb_meta_of(int fd);
int lmdb_meta_read(const struct folder *folder, const struct block_file_id *file,
		   struct lmdb_meta *meta, struct err *err);
