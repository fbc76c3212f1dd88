#include "spool/read/block_cache.h"

void block_cache_add(struct block_cache *cache, block_list *list, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		*array_add(&cache->blocks) = list->items[i];
		cache->size += list->items[i]->plain.len;
	}
	array_remove(list, 0, count);
}

void block_cache_offer(struct block_cache *cache, struct block *block)
{
	if (!block->in_use.le_prev)
		LIST_INSERT_HEAD(&cache->in_use, block, in_use);
}

static bool has_header(const struct block *block, const struct block_header *header)
{
	return block->header.class_id == header->class_id &&
	       block->header.first_seq == header->first_seq && block->header.count == header->count;
}

struct block *block_cache_fetch(struct block_cache *cache, const struct block_header *header,
				size_t readers)
{
	struct block *block;

	for (size_t i = 0; i < cache->blocks.count; i++) {
		block = cache->blocks.items[i];
		if (!has_header(block, header))
			continue;
		block_cache_offer(cache, block);
		if (++block->reads < readers)
			return block_share(block);
		cache->size -= block->plain.len;
		array_remove(&cache->blocks, i, 1);
		return block;
	}
	LIST_FOREACH (block, &cache->in_use, in_use)
		if (has_header(block, header))
			return block_share(block);
	return NULL;
}

void block_cache_trim(struct block_cache *cache, uint64_t size)
{
	size_t count = 0;

	while (cache->size > size)
		cache->size -= cache->blocks.items[count++]->plain.len;
	block_list_drop(&cache->blocks, count);
}

void block_cache_free(struct block_cache *cache)
{
	block_list_free(&cache->blocks);
	for (struct block *block; (block = LIST_FIRST(&cache->in_use));) {
		LIST_REMOVE(block, in_use);
		block->in_use.le_prev = NULL;
	}
}
