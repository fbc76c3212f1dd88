/* Getting, setting and removing an event's fields by their paths, those that are kept in another
 * form included. */
#include "core/event/event.h"

#include "core/base/clock.h"
#include "core/event/json.h"

#include <ctype.h>

static inline bool names(const struct path *path, struct str name)
{
	return path->count == 1 && str_equal(path->parts[0], name);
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
	*found = value_string(arena_take(arena, &text));
	return true;
}

/* Whether the path names a member such as "host": "web", which has given way to an object
 * of Holdfast's, and still answers to its name. */
static inline bool is_displaced(const struct event *event, const struct path *path)
{
	if (event->packed || (!names(path, STR("host")) && !names(path, STR("log")) &&
			      !names(path, STR("event")) && !names(path, STR("error"))))
		return false;

	const struct value *own = path_get(event_view(event), path);
	return (!own || own->type == VALUE_OBJECT) &&
	       value_get(value_get(event_view(event), STR(EVENT_CONFLICTS)), path->parts[0]);
}

#define DISPLACED(path) PATH_OF(2, STR(EVENT_CONFLICTS), (path)->parts[0])

/* Whether the path leads into a message that is a JSON object, as a decoded `message` member is
 * kept. Then `fields` becomes {"message": that object}. */
static bool open_message(const struct event *event, struct arena *arena, const struct path *path,
			 struct value *fields)
{
	struct value object;
	struct err ignored;

	if (path->count < 2 || !str_equal(path->parts[0], STR("message")) || !event->message.ptr ||
	    !str_starts_with(event->message, STR("{")) ||
	    json_parse(&object, arena, event->message, &ignored) != 0)
		return false;
	*fields = VALUE_EMPTY_OBJECT;
	value_append(arena, fields, STR("message"), object);
	return true;
}

static void close_message(struct event *event, struct arena *arena, const struct value *fields)
{
	struct buf text = {0};

	if (fields->count)
		json_add_value(&text, &fields->members[0].value);
	event->message = fields->count ? arena_copy(arena, buf_str(&text)) : STR_NONE;
	buf_free(&text);
}

/* Enough of the fields to look for the path in. */
static const struct value *fields_for(const struct event *event, struct arena *arena,
				      const struct path *path)
{
	struct str root = path->count ? path->parts[0] : STR("");

	if (event_has_own_fields(event) || (path->count && !str_equal(root, STR("log"))))
		return event_peek(event, arena, root);

	struct event expanded = *event;
	return event_fields(&expanded, arena);
}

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

	const struct value *value = path_get(fields_for(event, arena, path), path);
	if (is_displaced(event, path))
		value = path_get(event_view(event), DISPLACED(path));

	struct value opened;
	if (!value && open_message(event, arena, path, &opened))
		value = path_get(&opened, path);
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
	if (names(path, STR("@timestamp"))) {
		bool is_time = time_from_value(arena, &value, &event->time_ns);

		event->has_read_time &= !is_time;
		return is_time;
	}

	struct value opened;
	if (open_message(event, arena, path, &opened)) {
		struct value *slot = path_slot(arena, &opened, path);

		if (slot) {
			*slot = value;
			close_message(event, arena, &opened);
		}
		return slot != NULL;
	}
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
	if (open_message(event, arena, path, &found) && path_remove(arena, &found, path)) {
		close_message(event, arena, &found);
		return true;
	}
	return event_get(event, arena, path, &found) &&
	       path_remove(arena, event_fields(event, arena),
			   is_displaced(event, path) ? DISPLACED(path) : path);
}
