#include "core/event/identity.h"

struct str event_trusted_id(const struct event *event)
{
	return value_text(value_get(event_metadata(event), STR("_id")));
}

const struct value *event_sender_id(const struct event *event)
{
	const struct value *id = path_get(event->fields, PATH("@metadata", "_id"));

	if (!id)
		id = value_get(event->fields, STR("holdfast_id"));
	if (!id)
		id = path_get(event->fields, PATH("event", "id"));
	return id && id->type == VALUE_STRING ? id : NULL;
}

struct str record_take_id(struct arena *arena, struct value *record, const struct path *path)
{
	const struct value *id = path->count ? path_get(record, path) : NULL;
	struct str text = id && id->type == VALUE_INT
				  ? str_from(arena_printf(arena, "%lld", (long long)id->integer))
				  : value_text(id);

	if (text.ptr)
		path_remove(arena, record, path);
	return text;
}

void event_add_delivery_id(struct buf *out, const struct event *event)
{
	struct str trusted = event_trusted_id(event);

	if (trusted.len)
		buf_add_str(out, trusted);
	else
		event_add_id(out, event);
}

enum id_place event_id_place(const struct event *event)
{
	if (!event->origin->writer)
		return ID_NOWHERE;
	if (event->packed)
		return ID_IN_EVENT;

	const struct value *fields = event_view(event);
	const struct value *section = value_get(fields, STR("event"));
	const struct value *own = value_get(section, STR("id"));

	if (!own)
		own = value_get(fields, STR("event.id"));
	if (!own && (!section || section->type == VALUE_OBJECT))
		return ID_IN_EVENT;
	if (value_get(fields, STR("holdfast_id")))
		return ID_NOWHERE;
	struct str trusted = event_trusted_id(event);
	bool is_trusted =
		trusted.len && own && own->type == VALUE_STRING && str_equal(own->text, trusted);
	return is_trusted ? ID_NOWHERE : ID_AT_TOP_LEVEL;
}

struct value event_emitted(const struct event *event, struct arena *arena)
{
	struct event expanded = *event;
	struct value emitted = value_share(*event_fields(&expanded, arena));
	enum id_place place = event_id_place(event);

	value_remove(arena, &emitted, STR("@metadata"));
	if (event->message.ptr)
		*value_slot(arena, &emitted, STR("message")) = value_string(event->message);
	if (place != ID_NOWHERE) {
		struct buf id = {0};

		event_add_id(&id, event);
		*path_slot(arena, &emitted,
			   place == ID_IN_EVENT ? PATH("event", "id") : PATH("holdfast_id")) =
			value_string(arena_take(arena, &id));
	}
	return emitted;
}
