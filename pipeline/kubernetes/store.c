#include "pipeline/kubernetes/store.h"

#include "core/event/json.h"

static void index_keys(struct store *store, const struct value *holder, struct entry *entry,
		       bool is_added)
{
	struct value keys = record_members(holder, "keys");

	RECORD_EACH(member, keys)
	{
		struct str key = value_text(&member->value);

		if (key.len && is_added)
			map_put(&store->by_key, key, entry);
		else if (key.len && map_get(&store->by_key, key) == entry)
			map_remove(&store->by_key, key);
	}
}

/* A name or an address passes to the pod that had it last. */
static void index_entry(struct store *store, struct entry *entry, bool is_added)
{
	struct value containers = record_members(&entry->record, "containers");

	index_keys(store, &entry->record, entry, is_added);
	RECORD_EACH(container, containers)
	index_keys(store, &container->value, entry, is_added);
}

static void entry_free(void *pointer)
{
	struct entry *entry = pointer;

	arena_free(&entry->arena);
	free(entry);
}

static void remove_entry(struct store *store, struct entry *entry)
{
	struct str identity = record_identity(&entry->record);

	index_entry(store, entry, false);
	map_remove(&store->by_identity, identity);
	store->counts[record_key_resource(identity)]--;
	store->bytes -= entry->arena.size;
	entry_free(entry);
}

struct entry *store_put(struct store *store, struct str text)
{
	struct entry *entry = mem_alloc(sizeof(*entry));
	struct err ignored;

	entry->text = arena_copy(&entry->arena, text);
	bool is_json = json_parse(&entry->record, &entry->arena, entry->text, &ignored) == 0;
	struct str identity = is_json ? record_identity(&entry->record) : STR_NONE;
	struct entry *former = identity.len ? map_get(&store->by_identity, identity) : NULL;

	if (former && str_equal(former->text, text)) {
		entry_free(entry);
		entry = former;
	} else if (!identity.len || store->bytes + entry->arena.size > STORE_MAX_BYTES) {
		entry_free(entry);
		return NULL;
	} else {
		if (former)
			remove_entry(store, former);
		entry->version = ++store->version;
		map_put(&store->by_identity, identity, entry);
		store->counts[record_key_resource(identity)]++;
		store->bytes += entry->arena.size;
		if (store->save)
			store->save(store->owner, identity, text);
	}
	entry->is_used = true;
	index_entry(store, entry, true);
	return entry;
}

const struct entry *store_find(struct store *store, struct str key)
{
	/* The identity first: a pod chooses its own annotations, and so one of its other keys. */
	struct entry *entry = key.len ? map_get(&store->by_identity, key) : NULL;

	if (!entry && key.len)
		entry = map_get(&store->by_key, key);
	if (entry)
		entry->is_used = true;
	return entry;
}

void store_end_list(struct store *store, enum resource resource, uint64_t list_number)
{
	for (struct map_entry *at = NULL; (at = map_next(&store->by_identity, at));) {
		struct entry *entry = at->value;

		if (record_key_resource(at->key) == resource && entry->list_number != list_number &&
		    !entry->is_deleted)
			entry->is_deleted = entry->is_used = true;
	}
}

void store_sweep(struct store *store)
{
	struct map_entry *next;

	for (struct map_entry *at = map_next(&store->by_identity, NULL); at; at = next) {
		struct entry *entry = at->value;

		next = map_next(&store->by_identity, at);
		if (entry->is_deleted && !entry->is_used) {
			store->save(store->owner, at->key, STR_NONE);
			remove_entry(store, entry);
		} else {
			entry->is_used = false;
		}
	}
}

void store_free(struct store *store)
{
	map_free(&store->by_key, NULL);
	map_free(&store->by_identity, entry_free);
}
