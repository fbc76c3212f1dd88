/* Final blocks as they are before compression: those that were committed last, so that an output
 * that keeps up is spared reading, hashing and decompressing; and those that some reader still has,
 * so that outputs at one place share them. A zeroed one is empty and ready, and must not move. */
#pragma once

#include "spool/format/block.h"

struct block_cache {
	block_list blocks;	   /* committed last; any may be forgotten at any time */
	uint64_t size;		   /* of their plain bytes */
	LIST_HEAD(, block) in_use; /* not owned */
};

/* Moves the first `count` blocks of the list here. */
void block_cache_add(struct block_cache *cache, block_list *list, size_t count);

/* Lets others find the caller's block until it is freed. */
void block_cache_offer(struct block_cache *cache, struct block *block);

/* A share of the block, or NULL. One that was committed last is kept for `readers` calls. */
struct block *block_cache_fetch(struct block_cache *cache, const struct block_header *header,
				size_t readers);

/* Forgets the oldest until the rest is no larger than this. */
void block_cache_trim(struct block_cache *cache, uint64_t size);

void block_cache_free(struct block_cache *cache);
