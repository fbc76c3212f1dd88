/* Writing the newest segment: the only use of LMDB. It makes a commit atomic and durable, and uses
 * the pages of replaced blocks again. It is given only files that this process has just made. */
#pragma once

#include "spool/disk/allocator.h"

struct store;

struct store_write {
	uint64_t first_seq;
	struct str final;	/* blocks that stay where they are put; may be empty */
	struct str provisional; /* blocks that a later commit removes */
	bool removes_provisional;
	uint64_t growth; /* by how much to extend the file when it needs extending */
};

/* The file gets its name with its first commit. The store borrows the room's folder. */
int store_create(struct store **store, const struct file_id *file, struct room *room,
		 struct err *err);

/* Tells where in the file the final blocks lie. After a failure the store may be used again only
 * if store_is_sound says so. */
int store_commit(struct store *store, const struct store_write *write, struct room *room,
		 uint64_t *final_offset, struct err *err);

/* False once a write has failed, or something else has changed the file. */
bool store_is_sound(const struct store *store);

/* In bytes: what LMDB has written, and the size of the file. */
uint64_t store_used(const struct store *store);
uint64_t store_allocated(const struct store *store);

/* Accepts NULL. A file without a commit is removed. */
void store_close(struct store *store);
