#include "spool/read/block_cache.h"

void block_cache_add(struct block_cache *cache, block_list *list, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		*array_add(&cache->blocks) = list->items[i];
		cache->size += list->items[i]->plain.len;
	}
	array_remove(list, 0, count);
}

bool block_cache_fetch(struct block_cache *cache, const struct block_header *header, size_t readers,
		       struct buf *plain, struct frames *frames)
{
	for (size_t i = 0; i < cache->blocks.count; i++) {
		struct block *block = cache->blocks.items[i];

		if (block->header.class_id != header->class_id ||
		    block->header.first_seq != header->first_seq ||
		    block->header.count != header->count)
			continue;
		frames_copy(frames, &block->frames);
		if (++block->reads < readers) {
			buf_add_str(plain, buf_str(&block->plain));
			return true;
		}
		*plain = block->plain;
		block->plain = (struct buf){0};
		cache->size -= plain->len;
		block_free(block);
		array_remove(&cache->blocks, i, 1);
		return true;
	}
	return false;
}

void block_cache_trim(struct block_cache *cache, uint64_t size)
{
	size_t count = 0;

	while (cache->size > size)
		cache->size -= cache->blocks.items[count++]->plain.len;
	block_list_drop(&cache->blocks, count);
}
