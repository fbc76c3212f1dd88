#include "inputs/filestream/index.h"

#include "core/base/mem.h"

static uint64_t key_of(uint64_t hash, uint64_t scope)
{
	return hash ^ scope;
}

static struct index_bucket *bucket_of(const struct content_index *index, uint64_t key)
{
	/* A seal's lowest bit is always set. */
	return &index->buckets[(key >> 1) & (index->bucket_count - 1)];
}

static void grow(struct content_index *index)
{
	struct index_bucket *old = index->buckets;
	size_t old_count = index->bucket_count;

	index->bucket_count = MAX(old_count * 2, 4);
	index->buckets = mem_alloc(index->bucket_count * sizeof(*old));
	for (size_t i = 0; i < old_count; i++) {
		for (struct index_entry *entry; (entry = LIST_FIRST(&old[i]));) {
			LIST_REMOVE(entry, link);
			LIST_INSERT_HEAD(bucket_of(index, entry->key), entry, link);
		}
	}
	free(old);
}

void index_put(struct content_index *index, struct index_entry *entry, const struct mark *mark,
	       uint64_t seal, uint64_t scope)
{
	size_t len = (size_t)MIN(mark->end, EXCERPT_SIZE);

	index_remove(entry);
	if (len == 0 && seal == 0)
		return;
	if (index->count++ == index->bucket_count)
		grow(index);
	index->head_lengths[len / 64] |= UINT64_C(1) << len % 64;
	entry->index = index;
	entry->key = key_of(len ? mark->head : seal, scope);
	LIST_INSERT_HEAD(bucket_of(index, entry->key), entry, link);
}

void index_remove(struct index_entry *entry)
{
	struct content_index *index = entry->index;

	if (!index)
		return;
	LIST_REMOVE(entry, link);
	entry->index = NULL;
	if (--index->count == 0)
		memset(index->head_lengths, 0, sizeof(index->head_lengths));
}

void index_find(const struct content_index *index, const struct excerpt *head, uint64_t seal,
		uint64_t scope, void (*visit)(void *context, void *owner), void *context)
{
	const struct index_entry *entry;

	for (size_t len = seal ? 0 : 1; index->count && len <= head->len; len++) {
		if (!(index->head_lengths[len / 64] >> len % 64 & 1))
			continue;
		uint64_t key = key_of(len ? content_hash(str_of(head->bytes, len)) : seal, scope);

		LIST_FOREACH (entry, bucket_of(index, key), link)
			if (entry->key == key)
				visit(context, entry->owner);
	}
}

void index_free(struct content_index *index)
{
	free(index->buckets);
	*index = (struct content_index){0};
}
