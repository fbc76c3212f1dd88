#include "core/event/event.h"

#include "core/base/clock.h"

#include <ctype.h>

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
	if (event->fields)
		return event->fields;
	event->fields = arena_alloc(arena, sizeof(struct value));
	*event->fields = value_share(event->origin->fields);
	if (event->offset != EVENT_NO_OFFSET) {
		struct value *offset = path_slot(arena, event->fields, PATH("log", "offset"));

		if (offset && offset->type == VALUE_NULL)
			*offset = value_int((int64_t)event->offset);
	}
	return event->fields;
}

static inline bool names(const struct path *path, struct str name)
{
	return path->count == 1 && str_equal(path->parts[0], name);
}

void event_add_id(struct buf *out, const struct event *event)
{
	buf_add_hex(out, str_of(event->origin->writer, WRITER_ID_SIZE));
	buf_add_char(out, '-');
	buf_add_u64(out, event->seq);
}

static bool get_computed(const struct event *event, struct arena *arena, const struct path *path,
			 struct value *found)
{
	struct buf text = {0};

	if (names(path, STR("@timestamp")))
		time_add_rfc3339(&text, event->time_ns);
	else if (event->origin->writer && path->count == 2 &&
		 str_equal(path->parts[0], STR("event")) && str_equal(path->parts[1], STR("id")))
		event_add_id(&text, event);
	else
		return false;
	*found = value_string(arena_copy(arena, buf_str(&text)));
	buf_free(&text);
	return true;
}

/* Whether the path names a member such as "host": "web", which has given way to an object
 * of Holdfast's, and still answers to its name. */
static inline bool is_displaced(const struct event *event, const struct path *path)
{
	if (!names(path, STR("host")) && !names(path, STR("log")) && !names(path, STR("event")) &&
	    !names(path, STR("error")))
		return false;

	const struct value *own = path_get(event_view(event), path);
	return (!own || own->type == VALUE_OBJECT) &&
	       value_get(value_get(event_view(event), STR(EVENT_CONFLICTS)), path->parts[0]);
}

#define DISPLACED(path) PATH_OF(2, STR(EVENT_CONFLICTS), (path)->parts[0])

bool event_get(const struct event *event, struct arena *arena, const struct path *path,
	       struct value *found)
{
	if (event->message.ptr && names(path, STR("message"))) {
		*found = value_string(event->message);
		return true;
	}
	if (names(path, STR("@tag"))) {
		*found = value_string(event->origin->tag);
		return true;
	}

	struct event expanded = *event;
	bool may_hold_offset = path->count == 0 || str_equal(path->parts[0], STR("log"));
	const struct value *value = path_get(
		may_hold_offset ? event_fields(&expanded, arena) : event_view(event), path);
	if (is_displaced(event, path))
		value = path_get(event_view(event), DISPLACED(path));
	if (!value)
		return get_computed(event, arena, path, found);
	*found = value_share(*value);
	return true;
}

/* Reads ISO 8601, or milliseconds since 1970. */
static bool time_from_value(struct arena *arena, const struct value *value, int64_t *time_ns)
{
	int64_t ms = value->type == VALUE_INT ? value->integer : 0;
	int ns = 0;

	if (value->type == VALUE_STRING && time_parse_iso8601(str_trim(value->text), time_ns))
		return true;
	if (value->type == VALUE_STRING || value->type == VALUE_NUMBER) {
		struct str fraction = number_as_decimal(arena, value->text);
		struct str whole;

		str_cut(&fraction, '.', &whole);
		for (size_t digits = str_take_digits(&fraction, 6, &ns); digits < 6; digits++)
			ns *= 10;
		str_take_while(&fraction, isdigit);
		if (fraction.len || !str_to_i64(whole, &ms))
			return false;
	}
	/* A count this small is seconds or a date's digits, not a day in 1970 to 1973. */
	if (ms < INT64_C(100000000000) || ms >= INT64_MAX / NS_PER_MS)
		return false;
	*time_ns = ms * NS_PER_MS + ns;
	return true;
}

bool event_set(struct event *event, struct arena *arena, const struct path *path,
	       struct value value)
{
	if (names(path, STR("@timestamp")))
		return time_from_value(arena, &value, &event->time_ns);
	if (names(path, STR("message"))) {
		event_remove(event, arena, path);
		if (value.type == VALUE_STRING) {
			event->message = value.text.ptr ? value.text : STR("");
			return true;
		}
	} else if (path->count == 0 || str_equal(path->parts[0], STR("@timestamp")) ||
		   (event->message.ptr && str_equal(path->parts[0], STR("message")))) {
		return false;
	}

	struct value *fields = event_fields(event, arena);
	if (is_displaced(event, path)) {
		if (value.type == VALUE_STRING) {
			*path_slot(arena, fields, DISPLACED(path)) = value;
			return true;
		}
		path_remove(arena, fields, DISPLACED(path));
	}

	struct value *slot = path->count == 1 ? value_slot(arena, fields, path->parts[0])
					      : path_slot(arena, fields, path);
	if (slot)
		*slot = value;
	return slot != NULL;
}

bool event_remove(struct event *event, struct arena *arena, const struct path *path)
{
	struct value found;

	if (event->message.ptr && names(path, STR("message"))) {
		event->message = STR_NONE;
		return true;
	}
	return event_get(event, arena, path, &found) &&
	       path_remove(arena, event_fields(event, arena),
			   is_displaced(event, path) ? DISPLACED(path) : path);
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

	/* Docker's `log` is text, for one; the mark must still be seen. */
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
