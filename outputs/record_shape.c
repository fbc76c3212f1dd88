#include "outputs/record_shape.h"

#include "core/event/identity.h"
#include "core/event/merge.h"

const struct setting record_shape_settings[] = {
	SETTING("time_field", as_text, struct record_shape, time_field, NULL,
		"The member for the event's time, unless the record has one of that name."),
	SETTING("time_format", as_text, struct record_shape, time_format, "%{@timestamp}",
		"UNIX, UNIX_MS, UNIX_FLOAT, or text with %{+date}."),
	SETTING("tag_field", as_text, struct record_shape, tag_field, NULL,
		"The member for the event's tag, unless the record has one of that name."),
	SETTING("exclude", as_fields, struct record_shape, exclude, NULL,
		"Fields to leave out. The output's index, topic and labels can still name them."),
	SETTING("dedot", as_bool, struct record_shape, dedots, "false",
		"Write _ for each dot in a name."),
	SETTINGS_END,
};

static int parse_time_format(struct record_shape *shape, const struct conf_node *at,
			     struct err *err)
{
	static const char *const numbers[] = {[TIME_AS_SECONDS] = "UNIX",
					      [TIME_AS_FRACTION] = "UNIX_FLOAT",
					      [TIME_AS_MS] = "UNIX_MS"};
	const struct event sample = {.origin = &(struct origin){.fields = VALUE_EMPTY_OBJECT},
				     .offset = EVENT_NO_OFFSET};
	struct buf text = {0};

	for (shape->time_form = TIME_AS_MS; shape->time_form != TIME_AS_TEXT; shape->time_form--)
		if (strcmp(shape->time_format, numbers[shape->time_form]) == 0)
			return 0;
	int rc = format_parse(&shape->time_text, at->arena, str_from(shape->time_format), err);
	if (rc != 0)
		return conf_error(at, err, "%s", err->text);
	if (format_is_constant(&shape->time_text) ||
	    format_add(&text, &shape->time_text, &sample, at->arena, err) != 0)
		rc = conf_error(at, err, "expected UNIX, UNIX_MS, UNIX_FLOAT or a date such as %s",
				"%{+yyyy-MM-dd HH:mm:ss}");
	buf_free(&text);
	return rc;
}

static int parse_shape(const struct setting *setting, struct conf_node *node, void *member,
		       struct err *err)
{
	struct record_shape *shape = member;
	int rc = settings_load(node, record_shape_settings, shape, err);

	shape->is_bare = true;
	return rc != 0 ? rc : parse_time_format(shape, conf_at(node, "time_format"), err);
}

const struct setting_kind as_record_shape = {"a section", parse_shape};

static struct value time_of(const struct record_shape *shape, const struct event *event,
			    struct arena *arena)
{
	struct buf text = {0};
	struct err impossible;

	switch (shape->time_form) {
	case TIME_AS_SECONDS:
		return value_int(event->time_ns / NS_PER_SECOND);
	case TIME_AS_MS:
		return value_int(event->time_ns / NS_PER_MS);
	case TIME_AS_FRACTION:
		return value_number(number_as_decimal(
			arena, str_from(arena_printf(arena, "%llde-6",
						     (long long)(event->time_ns / 1000)))));
	case TIME_AS_TEXT:
		break;
	}
	format_add(&text, &shape->time_text, event, arena, &impossible);
	return value_string(arena_take(arena, &text));
}

static struct str without_dots(struct arena *arena, struct str key)
{
	char *copy = arena_alloc(arena, key.len);

	for (size_t i = 0; i < key.len; i++)
		copy[i] = (char)(key.ptr[i] == '.' ? '_' : key.ptr[i]);
	return str_of(copy, key.len);
}

static void dedot(struct arena *arena, struct value *container)
{
	value_unshare(arena, container);
	for (uint32_t i = 0; i < container->count; i++) {
		struct member *member = &container->members[i];

		if (member->key.len && memchr(member->key.ptr, '.', member->key.len))
			member->key = without_dots(arena, member->key);
		if (value_has_members(&member->value)) {
			member->value = value_share(member->value);
			dedot(arena, &member->value);
		}
	}
}

struct value record_of(const struct record_shape *shape, const struct event *event,
		       struct arena *arena)
{
	if (!shape->is_bare)
		return event_emitted(event, arena);

	struct value record = event_as_record(event, arena);

	for (size_t i = 0; i < shape->exclude.count; i++)
		path_remove(arena, &record, &shape->exclude.items[i]);
	if (shape->dedots)
		dedot(arena, &record);
	if (shape->time_field && !value_get(&record, str_from(shape->time_field)))
		value_append(arena, &record, str_from(shape->time_field),
			     time_of(shape, event, arena));
	if (shape->tag_field && !value_get(&record, str_from(shape->tag_field)))
		value_append(arena, &record, str_from(shape->tag_field),
			     value_string(event->origin->tag));
	return record;
}

void record_add_json(const struct record_shape *shape, struct json_encoder *encoder,
		     struct buf *out, const struct event *event, struct arena *arena)
{
	if (shape->is_bare) {
		struct value record = record_of(shape, event, arena);

		json_add_value(out, &record);
	} else {
		json_add_event(encoder, out, event);
	}
}
