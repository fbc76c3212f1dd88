#include "outputs/s3/chain.h"

enum {
	/* For each class, one for what it is owed and one for a replay. */
	MOST_CHAINS = 2 * (FIRST_CONFIGURED_CLASS + MAX_CONFIGURED_CLASSES),
	OBJECTS_KEPT_MS = 3600 * 1000,
};

void chains_free(struct chain **list)
{
	for (struct chain *chain; (chain = *list);) {
		*list = chain->next;
		map_free(&chain->objects, free);
		free(chain);
	}
}

struct chain *chains_find(struct chain **list, const uint8_t *writer, const struct chain_end *known)
{
	struct chain **place = list;

	for (size_t depth = 1; *place && !is_same_writer((*place)->end.link.id.writer, writer);
	     depth++) {
		if (depth == MOST_CHAINS)
			chains_free(place);
		else
			place = &(*place)->next;
	}

	struct chain *chain = *place;
	if (chain) {
		*place = chain->next;
	} else {
		chain = mem_alloc(sizeof(*chain));
		if (is_same_writer(known->link.id.writer, writer))
			chain->end = *known;
		memcpy(chain->end.link.id.writer, writer, WRITER_ID_SIZE);
	}
	chain->next = *list;
	return *list = chain;
}

const struct stored_object *chain_object(struct chain *chain, uint64_t number)
{
	return map_get(&chain->objects, str_of(&number, sizeof(number)));
}

void chain_add_object(struct chain *chain, const struct manifest *manifest)
{
	struct stored_object *object = mem_alloc(sizeof(*object));

	*object = (struct stored_object){.id = manifest->id,
					 .first_seq = manifest->object.first_seq,
					 .last_seq = manifest->object.last_seq,
					 .end_seq = manifest->end_seq,
					 .key_time_ns = manifest->key_time_ns,
					 .hash = manifest->object.hash};
	free(map_put(&chain->objects, str_of(&object->id.number, sizeof(uint64_t)), object));
	chain->looked_up_ms = clock_monotonic_ms();
}

void chain_extend(struct chain *chain, const struct manifest *manifest)
{
	chain->end.link = manifest_link_to(manifest);
	chain->end.end_seq = MAX(chain->end.end_seq, manifest->end_seq);
	if (clock_monotonic_ms() - chain->looked_up_ms > OBJECTS_KEPT_MS)
		map_free(&chain->objects, free);
}
