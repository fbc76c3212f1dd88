#include "core/base/map.h"

#include "core/base/macros.h"
#include "core/base/mem.h"

#include <xxhash.h>

/* Keys come from senders; seeding with the randomized address keeps collisions unguessable. */
static uint64_t hash_key(struct str key)
{
	static const char anchor;

	return XXH3_64bits_withSeed(key.ptr, key.len, (uintptr_t)&anchor);
}

static struct map_entry **find_place(const struct map *map, struct str key, uint64_t hash)
{
	struct map_entry **place = &map->buckets[hash & (map->bucket_count - 1)];

	while (*place && ((*place)->hash != hash || !str_equal((*place)->key, key)))
		place = &(*place)->next;
	return place;
}

static void grow(struct map *map)
{
	size_t bucket_count = MAX(map->bucket_count * 2, 16);
	struct map_entry **buckets = mem_alloc(bucket_count * sizeof(struct map_entry *));
	struct map_entry *next;

	for (struct map_entry *entry = map_next(map, NULL); entry; entry = next) {
		struct map_entry **bucket = &buckets[entry->hash & (bucket_count - 1)];

		next = map_next(map, entry);
		entry->next = *bucket;
		*bucket = entry;
	}
	free(map->buckets);
	map->buckets = buckets;
	map->bucket_count = bucket_count;
}

void *map_get(const struct map *map, struct str key)
{
	struct map_entry *entry = map->count ? *find_place(map, key, hash_key(key)) : NULL;

	return entry ? entry->value : NULL;
}

void *map_put(struct map *map, struct str key, void *value)
{
	if (map->count >= map->bucket_count)
		grow(map);
	uint64_t hash = hash_key(key);
	struct map_entry **place = find_place(map, key, hash);
	if (!*place) {
		struct map_entry *entry = mem_alloc(sizeof(*entry) + key.len + 1);

		if (key.len)
			memcpy(entry + 1, key.ptr, key.len);
		entry->key = str_of(entry + 1, key.len);
		entry->hash = hash;
		*place = entry;
		map->count++;
	}
	void *previous = (*place)->value;
	(*place)->value = value;
	return previous;
}

void *map_remove(struct map *map, struct str key)
{
	struct map_entry **place = map->count ? find_place(map, key, hash_key(key)) : NULL;

	if (!place || !*place)
		return NULL;
	struct map_entry *entry = *place;
	void *value = entry->value;
	*place = entry->next;
	map->count--;
	free(entry);
	return value;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
	if (previous && previous->next)
		return previous->next;
	size_t bucket = previous ? (size_t)(previous->hash & (map->bucket_count - 1)) + 1 : 0;
	while (bucket < map->bucket_count && !map->buckets[bucket])
		bucket++;
	return bucket < map->bucket_count ? map->buckets[bucket] : NULL;
}

void map_free(struct map *map, void (*release)(void *value))
{
	struct map_entry *next;

	for (struct map_entry *entry = map_next(map, NULL); entry; entry = next) {
		next = map_next(map, entry);
		if (release)
			release(entry->value);
		free(entry);
	}
	free(map->buckets);
	*map = (struct map){0};
}
