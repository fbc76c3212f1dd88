#include "pipeline/lua/record.h"

#include "core/event/merge.h"

/* False, with nothing done, unless there is an object of that name. */
static bool show_in_place_of_object(struct script_record *record, struct arena *arena,
				    struct str name, struct value shown)
{
	const struct value *object = value_get(&record->fields, name);

	if (!object || object->type != VALUE_OBJECT)
		return false;
	value_append(arena, &record->hidden, name, value_share(*object));
	*value_slot(arena, &record->fields, name) = shown;
	return true;
}

/* A decoded "host": "web" has given way to Holdfast's object, and still answers to its name. */
static void show_displaced(struct script_record *record, struct arena *arena)
{
	const struct str names[] = {STR("host"), STR("log"), STR("event"), STR("error")};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct path *place = PATH_OF(2, STR(EVENT_CONFLICTS), names[i]);
		const struct value *displaced = path_get(&record->fields, place);

		if (displaced && show_in_place_of_object(record, arena, names[i], *displaced))
			path_remove(arena, &record->fields, place);
	}
}

/* It keeps its own name if a field that is no object has the other. */
static void show_message(struct script_record *record, struct arena *arena, struct str message)
{
	if (show_in_place_of_object(record, arena, record->message_key, value_string(message)))
		return;
	if (value_get(&record->fields, record->message_key))
		record->message_key = STR("message");
	*value_slot(arena, &record->fields, record->message_key) = value_string(message);
}

struct script_record record_of_event(const struct event *event, struct arena *arena,
				     struct str message_key)
{
	struct event expanded = *event;
	struct script_record record = {value_share(*event_fields(&expanded, arena)),
				       VALUE_EMPTY_OBJECT, VALUE_EMPTY_OBJECT,
				       event->message.ptr ? message_key : STR("message")};
	const struct value *metadata = value_get(&record.fields, STR("@metadata"));

	if (metadata && metadata->type == VALUE_OBJECT) {
		record.metadata = value_share(*metadata);
		value_remove(arena, &record.fields, STR("@metadata"));
	}
	if (event->origin->is_verbatim) {
		record.fields = event_as_record(event, arena);
		record.message_key = STR("message");
		return record;
	}
	show_displaced(&record, arena);
	if (event->message.ptr)
		show_message(&record, arena, event->message);
	return record;
}

void record_to_event(const struct script_record *shown, struct value *fields,
		     const struct value *metadata, struct event *event, struct arena *arena)
{
	const struct value *message = value_get(fields, shown->message_key);
	struct value unseen = value_share(shown->hidden);

	if (message && !value_get(fields, STR("message")))
		fields->members[value_index(fields, message)].key = STR("message");
	event->message = STR_NONE;
	event->fields = arena_alloc(arena, sizeof(struct value));
	*event->fields = VALUE_EMPTY_OBJECT;
	event_adopt(event, arena, fields);
	if (metadata->count)
		value_append(arena, &unseen, STR("@metadata"), value_share(*metadata));
	if (unseen.count)
		event_add_fields(event, arena, &unseen, false);
}
