#include "core/query/field_values.h"

struct walk {
	const struct path *field;
	field_value_fn visit;
	void *context;
	bool has_found;
};

/* The part after those that the key spells from part `at` on, or 0 if it spells something else. */
static inline size_t take_key(const struct path *field, size_t at, struct str key)
{
	while (at < field->count && str_take(&key, field->parts[at++])) {
		if (key.len == 0)
			return at;
		if (!str_take_char(&key, '.'))
			break;
	}
	return 0;
}

static bool walk_value(struct walk *walk, const struct value *value, size_t at);

static bool walk_list(struct walk *walk, const struct value *list, size_t at)
{
	if (at < walk->field->count) {
		const struct value *item = path_get(list, PATH_OF(1, walk->field->parts[at]));

		if (item)
			return walk_value(walk, item, at + 1);
	}
	for (uint32_t i = 0; i < list->count; i++)
		if (!walk_value(walk, &list->members[i].value, at))
			return false;
	return true;
}

static bool walk_value(struct walk *walk, const struct value *value, size_t at)
{
	if (value->type == VALUE_ARRAY)
		return walk_list(walk, value, at);
	if (at == walk->field->count) {
		walk->has_found = true;
		return walk->visit(walk->context, value);
	}
	for (uint32_t i = 0; value->type == VALUE_OBJECT && i < value->count; i++) {
		size_t next = take_key(walk->field, at, value->members[i].key);

		if (next && !walk_value(walk, &value->members[i].value, next))
			return false;
	}
	return true;
}

static inline bool is_named(const struct path *field, struct str name)
{
	return take_key(field, 0, name) == field->count;
}

void field_each_value(const struct event *event, const struct path *field, struct arena *arena,
		      field_value_fn visit, void *context)
{
	struct walk walk = {field, visit, context, false};
	struct value value;

	if (is_named(field, STR("@metadata.class")) && event->origin->class_name) {
		value = value_string(str_from(event->origin->class_name));
		visit(context, &value);
		return;
	}
	/* What an event keeps outside its fields is left to event_get. */
	if (field->count > 1)
		walk_value(&walk, event_peek(event, arena, field->parts[0]), 0);
	if (!walk.has_found && event_get(event, arena, field, &value))
		walk_value(&walk, &value, field->count);
}

bool field_is_of_origin(const struct path *field)
{
	return !str_equal(field->parts[0], STR("message")) && !field_is_event_time(field) &&
	       !is_named(field, STR("event.id")) && !is_named(field, STR("log")) &&
	       !is_named(field, STR("log.offset"));
}

bool field_is_event_time(const struct path *field)
{
	return is_named(field, STR("@timestamp"));
}
