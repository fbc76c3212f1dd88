#include "core/event/event.h"

#include "core/base/clock.h"
#include "core/event/packed.h"

const struct event blank_event = {.offset = EVENT_NO_OFFSET, .has_read_time = true};

void batch_clear(struct batch *batch)
{
	batch->count = batch->processed = 0;
	arena_reset(&batch->arena);
}

void batch_free(struct batch *batch)
{
	free(batch->events);
	arena_free(&batch->arena);
	*batch = (struct batch){0};
}

int64_t event_read_time(void)
{
	return clock_wall_ns() / NS_PER_MS * NS_PER_MS;
}

struct origin *origin_derive(struct arena *arena, const struct origin *base)
{
	struct origin *origin = arena_alloc(arena, sizeof(*origin));

	*origin = *base;
	origin->fields = value_share(base->fields);
	return origin;
}

struct value *event_fields(struct event *event, struct arena *arena)
{
	if (event->packed) {
		event->fields = packed_fields_unpack(event->packed, arena, STR(""));
		event->packed = NULL;
	}
	if (event->fields)
		return event->fields;
	event->fields = arena_alloc(arena, sizeof(struct value));
	*event->fields = event->origin->fields;
	value_mark_shared(event->fields);
	if (event->offset != EVENT_NO_OFFSET) {
		struct value *offset = path_slot(arena, event->fields, PATH("log", "offset"));

		if (offset && offset->type == VALUE_NULL)
			*offset = value_int((int64_t)event->offset);
	}
	return event->fields;
}

const struct value *event_peek(const struct event *event, struct arena *arena, struct str prefix)
{
	return event->packed ? packed_fields_unpack(event->packed, arena, prefix)
			     : event_view(event);
}

size_t event_fields_weight(const struct event *event)
{
	return event->packed ? event->packed->weight : value_weight(event_view(event));
}

void event_add_id(struct buf *out, const struct event *event)
{
	buf_add_hex(out, str_of(event_id_writer(event), WRITER_ID_SIZE));
	buf_add_char(out, '-');
	buf_add_u64(out, event_id_seq(event));
}

/* A lone value becomes the first item, so that nothing is overwritten. */
static void make_list(struct arena *arena, struct value *slot)
{
	struct value lone = *slot;

	if (lone.type == VALUE_ARRAY)
		return;
	*slot = VALUE_EMPTY_ARRAY;
	if (lone.type != VALUE_NULL)
		value_append(arena, slot, STR_NONE, lone);
}

static bool list_has(const struct value *list, uint32_t count, struct str text)
{
	for (uint32_t i = 0; i < count; i++) {
		const struct value *item = &list->members[i].value;

		if (item->type == VALUE_STRING && str_equal(item->text, text))
			return true;
	}
	return false;
}

void event_add_to_list(struct event *event, struct arena *arena, const struct path *list,
		       struct str text)
{
	struct value *slot = path_slot(arena, event_fields(event, arena), list);

	/* Docker's `log` is text, for one; the addition must still be seen. */
	if (!slot)
		slot = value_slot(arena, event->fields, STR("tags"));
	make_list(arena, slot);
	if (!list_has(slot, slot->count, text))
		value_append(arena, slot, STR_NONE, value_string(text));
}

/* Repeats are looked for among the first tags only, which is where configured ones are. */
void event_add_tags(struct event *event, struct arena *arena, struct value tags)
{
	enum { MOST_TAGS_COMPARED = 100 };
	struct value *list = value_slot(arena, event_fields(event, arena), STR("tags"));

	make_list(arena, list);
	make_list(arena, &tags);
	if (list->count == 0) {
		*list = tags;
		return;
	}
	uint32_t own_count = MIN(list->count, MOST_TAGS_COMPARED);
	value_reserve(arena, list, tags.count);
	for (uint32_t i = 0; i < tags.count; i++) {
		struct value tag = tags.members[i].value;

		if (tag.type != VALUE_STRING || !list_has(list, own_count, tag.text))
			value_append(arena, list, STR_NONE, tag);
	}
}
