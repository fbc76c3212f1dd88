/* Writing the newest segment: the only use of LMDB. It makes a commit atomic and durable, and uses
 * the pages of replaced blocks again. It is given only files that this process has just made. */
#pragma once

#include "spool/disk/allocator.h"

struct lmdb_writer;

struct lmdb_write {
	struct str final;	/* blocks that stay where they are put; may be empty */
	struct str provisional; /* blocks that a later commit removes */
	bool removes_provisional;
	uint64_t growth; /* by how much to extend the file when it needs extending */
};

/* The file gets its name with its first commit. It borrows the allocator's folder. */
int lmdb_writer_create(struct lmdb_writer **lmdb, const struct block_file_id *file,
		       struct allocator *allocator, struct err *err);

/* Tells where in the file the final blocks lie. After a failure the writer may be used again only
 * if lmdb_writer_is_sound says so. */
int lmdb_writer_commit(struct lmdb_writer *lmdb, const struct lmdb_write *write,
		       struct allocator *allocator, uint64_t *final_offset, struct err *err);

/* False once a write has failed, or something else has changed the file. */
bool lmdb_writer_is_sound(const struct lmdb_writer *lmdb);

/* In bytes: what LMDB has written, and the size of the file. */
uint64_t lmdb_writer_used(const struct lmdb_writer *lmdb);
uint64_t lmdb_writer_allocated(const struct lmdb_writer *lmdb);

/* Accepts NULL. A file without a commit is removed. */
void lmdb_writer_close(struct lmdb_writer *lmdb);
