#include "spool/format/positions.h"

#include "core/base/bytes.h"

/* Its key in a layer is the owner, a NUL, and the owner's key. */
struct position {
	size_t size; /* of key and value */
	size_t len;
	bool is_removed;
	char bytes[];
};

static void discard(struct positions *positions, struct position *position)
{
	if (position)
		positions->size -= position->size;
	free(position);
}

static void put(struct positions *positions, enum layer layer, struct str key,
		struct position *position)
{
	struct map *map = &positions->layers[layer];

	if (layer == LAYER_FINAL && position->is_removed) {
		discard(positions, map_remove(map, key));
		discard(positions, position);
	} else {
		discard(positions, map_put(map, key, position));
	}
}

static struct position *make_position(struct positions *positions, struct str key, struct str value)
{
	struct position *position = mem_alloc(sizeof(*position) + value.len);

	position->size = key.len + value.len;
	position->len = value.len;
	position->is_removed = !value.ptr;
	if (value.ptr)
		memcpy(position->bytes, value.ptr, value.len);
	positions->size += position->size;
	return position;
}

/* In the layers from `top` to just above `end`. */
static const struct position *find(const struct positions *positions, size_t top, size_t end,
				   struct str key)
{
	const struct position *position = NULL;

	for (size_t layer = top; layer < end && !position; layer++)
		position = map_get(&positions->layers[layer], key);
	return position;
}

static struct buf name_of(const char *owner, struct str key)
{
	struct buf name = {0};

	buf_add(&name, owner, strlen(owner) + 1);
	buf_add_str(&name, key);
	return name;
}

struct str positions_get(const struct positions *positions, const char *owner, struct str key)
{
	struct buf name = name_of(owner, key);
	const struct position *found = find(positions, LAYER_STAGED, LAYER_COUNT, buf_str(&name));

	buf_free(&name);
	return found && !found->is_removed ? str_of(found->bytes, found->len) : STR_NONE;
}

bool positions_save(struct positions *positions, const char *owner, struct str key,
		    struct str value)
{
	struct buf name = name_of(owner, key);
	const struct position *old = find(positions, LAYER_STAGED, LAYER_COUNT, buf_str(&name));
	bool is_same = old && !old->is_removed
			       ? value.ptr && str_equal(value, str_of(old->bytes, old->len))
			       : !value.ptr;
	if (!is_same)
		put(positions, LAYER_STAGED, buf_str(&name),
		    make_position(positions, buf_str(&name), value));
	buf_free(&name);
	return !is_same;
}

void positions_each(const struct positions *positions, const char *owner, spool_state_fn visit,
		    void *context)
{
	struct str prefix = str_of(owner, strlen(owner) + 1);

	for (size_t layer = 0; layer < LAYER_COUNT; layer++) {
		const struct map *map = &positions->layers[layer];

		for (const struct map_entry *entry = NULL; (entry = map_next(map, entry));) {
			const struct position *position = entry->value;

			if (str_starts_with(entry->key, prefix) && !position->is_removed &&
			    !find(positions, LAYER_STAGED, layer, entry->key))
				visit(context, str_skip(entry->key, prefix.len),
				      str_of(position->bytes, position->len));
		}
	}
}

int positions_each_owner(const struct positions *positions, struct str key,
			 int (*visit)(void *context, const char *owner), void *context)
{
	const struct map *map = &positions->layers[LAYER_FINAL];
	int rc = 0;

	for (const struct map_entry *entry = NULL; rc == 0 && (entry = map_next(map, entry));) {
		size_t length = strnlen(entry->key.ptr, entry->key.len);

		if (length < entry->key.len && str_equal(str_skip(entry->key, length + 1), key))
			rc = visit(context, entry->key.ptr);
	}
	return rc;
}

void positions_merge_down(struct positions *positions, enum layer layer)
{
	struct map *map = &positions->layers[layer];

	for (const struct map_entry *entry = NULL; (entry = map_next(map, entry));)
		put(positions, layer + 1, entry->key, entry->value);
	map_free(map, NULL);
}

void positions_restage(struct positions *positions)
{
	positions_merge_down(positions, LAYER_STAGED);
	positions->layers[LAYER_STAGED] = positions->layers[LAYER_WRITING];
	positions->layers[LAYER_WRITING] = (struct map){0};
}

void positions_encode(const struct positions *positions, enum layer lowest, struct buf *out)
{
	for (size_t layer = LAYER_WRITING; layer <= lowest; layer++) {
		const struct map *map = &positions->layers[layer];

		for (const struct map_entry *entry = NULL; (entry = map_next(map, entry));) {
			const struct position *position = entry->value;

			if (find(positions, LAYER_WRITING, layer, entry->key))
				continue;
			buf_add_sized(out, entry->key);
			buf_add_varint(out, position->is_removed ? 0 : (uint64_t)position->len + 1);
			buf_add(out, position->bytes, position->len);
		}
	}
}

bool positions_decode(struct positions *positions, struct str bytes)
{
	struct byte_reader in = {.rest = bytes};

	while (in.rest.len) {
		struct str key = bytes_sized(&in);
		uint64_t length = bytes_varint(&in);
		struct str value = length ? bytes_take(&in, length - 1) : STR_NONE;

		if (in.failed)
			return false;
		put(positions, LAYER_FINAL, key, make_position(positions, key, value));
	}
	return true;
}

void positions_free(struct positions *positions)
{
	for (size_t layer = 0; layer < LAYER_COUNT; layer++)
		map_free(&positions->layers[layer], free);
	positions->size = 0;
}
