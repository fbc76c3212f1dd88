/* Space is allocated before it is written to, so a full disk or quota refuses a write before it
 * starts. The reserve is an allocated file that gives way to the writes that make room again. */
#pragma once

#include "spool/disk/folder.h"

/* What one commit may allocate. */
struct allocator {
	const struct folder *folder;
	uint64_t budget; /* what the quota leaves */
	uint64_t reserve;
	bool may_use_reserve;
	uint64_t wanted; /* by the latest refusal */
};

/* Allocates a file from `size` up to `needed`, or to `ample` if that is easy. Updates `size`.
 * The file must be open for reading too: where the filesystem cannot allocate, libc needs that. */
int allocator_extend(struct allocator *allocator, int fd, uint64_t *size, uint64_t needed,
		     uint64_t ample, struct err *err);

/* Makes the reserve at least `target` bytes, and cuts back one that is more than twice that. */
int allocator_fill_reserve(struct allocator *allocator, uint64_t target, struct err *err);
