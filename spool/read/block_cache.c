#include "spool/read/block_cache.h"

void recent_adopt(struct recent *recent, block_list *list, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		*array_add(&recent->blocks) = list->items[i];
		recent->size += list->items[i]->plain.len;
	}
	array_remove(list, 0, count);
}

bool recent_fetch(struct recent *recent, const struct block_header *header, size_t readers,
		  struct buf *plain)
{
	for (size_t i = 0; i < recent->blocks.count; i++) {
		struct block *block = recent->blocks.items[i];

		if (block->header.first_seq != header->first_seq ||
		    block->header.count != header->count)
			continue;
		if (++block->reads < readers) {
			buf_add_str(plain, buf_str(&block->plain));
			return true;
		}
		*plain = block->plain;
		block->plain = (struct buf){0};
		recent->size -= plain->len;
		block_free(block);
		array_remove(&recent->blocks, i, 1);
		return true;
	}
	return false;
}

void recent_trim(struct recent *recent, uint64_t size)
{
	size_t count = 0;

	while (recent->size > size)
		recent->size -= recent->blocks.items[count++]->plain.len;
	block_list_drop(&recent->blocks, count);
}

void recent_free(struct recent *recent)
{
	block_list_drop(&recent->blocks, recent->blocks.count);
	free(recent->blocks.items);
	*recent = (struct recent){0};
}
