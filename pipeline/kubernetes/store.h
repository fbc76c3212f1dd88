/* The records of one cluster, by their keys. One that the server has deleted stays for as long as
 * it is asked for, because its logs may still be unread. */
#pragma once

#include "core/base/map.h"
#include "pipeline/kubernetes/record.h"

#define STORE_MAX_BYTES (256 * MIB)

struct entry {
	struct value record;
	uint64_t version; /* higher than any before it in this store */
	uint64_t list_number;
	bool is_deleted;
	bool is_used; /* since the latest sweep */
	struct str text;
	struct arena arena;
};

/* Set the first two and zero the rest. */
struct store {
	/* The JSON of a record has changed. It is STR_NONE for one that is forgotten. */
	void (*save)(void *owner, struct str identity, struct str text);
	void *owner;

	struct map by_identity;
	struct map by_key;
	size_t counts[RESOURCE_COUNT];
	size_t bytes;
	uint64_t version;
};

/* Adds or replaces a record. NULL if the text is none, or the store is full. */
struct entry *store_put(struct store *store, struct str text);

/* Marks the entry as used. It is valid until the next change. */
const struct entry *store_find(struct store *store, struct str key);

/* Those of the resource that the list did not have are deleted. */
void store_end_list(struct store *store, enum resource resource, uint64_t list_number);

/* Forgets what is deleted and was not used since the sweep before. */
void store_sweep(struct store *store);
void store_free(struct store *store);
