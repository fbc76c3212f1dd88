/* The blocks that were committed last, as they were before compression. An output that keeps up
 * takes them from here, and is spared reading, hashing and decompressing. Any of them may be
 * forgotten at any time. A zeroed one is empty and ready. */
#pragma once

#include "spool/format/block.h"

struct block_cache {
	block_list blocks;
	uint64_t size; /* of their plain bytes */
};

/* Moves the first `count` blocks of the list here. */
void block_cache_add(struct block_cache *cache, block_list *list, size_t count);

/* Fills an empty buffer and frames if the block is here. After `readers` calls it no longer is. */
bool block_cache_fetch(struct block_cache *cache, const struct block_header *header, size_t readers,
		       struct buf *plain, struct frames *frames);

/* Forgets the oldest until the rest is no larger than this. */
void block_cache_trim(struct block_cache *cache, uint64_t size);
