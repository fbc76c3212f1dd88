#include "pipeline/processor.h"

#include "core/event/merge.h"

#include <stdarg.h>
#include <stdio.h>

enum processor_result processor_fail(struct workspace *work, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(work->reason.text, sizeof(work->reason.text), format, args);
	va_end(args);
	return PROCESSOR_FAILED;
}

enum processor_result processor_missing(struct workspace *work, const struct path *field,
					bool ignore_missing)
{
	if (ignore_missing)
		return PROCESSOR_DONE;
	return processor_fail(work, "there is no field %.*s", STR_ARG(field->text));
}

enum processor_result processor_get_text(struct workspace *work, const struct event *event,
					 const struct path *field, bool ignore_missing,
					 struct str *text)
{
	struct value value;

	*text = STR_NONE;
	if (!event_get(event, work->arena, field, &value))
		return processor_missing(work, field, ignore_missing);
	if (value.type != VALUE_STRING)
		return processor_fail(work, "%.*s is not text", STR_ARG(field->text));
	*text = value.text.ptr ? value.text : STR("");
	return PROCESSOR_DONE;
}

enum processor_result processor_set(struct workspace *work, struct event *event,
				    const struct path *field, struct value value)
{
	if (event_set(event, work->arena, field, value))
		return PROCESSOR_DONE;
	if (str_equal(field->text, STR("@timestamp")))
		return processor_fail(work, "the value for @timestamp is not a time");
	return processor_fail(work, "cannot set %.*s, because a field above it is not an object",
			      STR_ARG(field->text));
}

void processor_explain(struct workspace *work, struct event *event, const char *reason)
{
	struct value added = VALUE_EMPTY_OBJECT;

	*path_slot(work->arena, &added, PATH("error", "message")) =
		value_string(arena_copy(work->arena, str_from(reason)));
	event_add_fields(event, work->arena, &added, false);
}

bool processor_always_uniform(const void *self)
{
	return true;
}

struct event processor_checkpoint(struct workspace *work, struct event *event)
{
	struct event saved = *event;

	if (saved.fields) {
		event->fields = arena_alloc(work->arena, sizeof(struct value));
		*event->fields = value_share(*saved.fields);
	}
	return saved;
}

enum processor_result processor_split(struct workspace *work, struct event *event, size_t count)
{
	if (count > work->parts_left)
		return processor_fail(work, "an event cannot become more than %d", MOST_PARTS);
	work->parts = arena_array(work->arena, count, sizeof(struct event));
	work->part_count = count;
	for (size_t i = 0; i < count; i++)
		work->parts[i] = processor_checkpoint(work, event);
	return PROCESSOR_DONE;
}

struct event processor_take_source(struct workspace *work, struct event *event,
				   const struct path *source, bool keep_field)
{
	struct event before = processor_checkpoint(work, event);

	if (!keep_field)
		event_remove(event, work->arena, source);
	return before;
}

bool field_is_shared(const struct path *field)
{
	if (field->count == 0)
		return false;
	if (str_equal(field->parts[0], STR("log")))
		return field->count > 1 && !str_equal(field->parts[1], STR("offset"));
	return !str_equal(field->parts[0], STR("message")) &&
	       !str_equal(field->parts[0], STR("@timestamp"));
}

int field_below(struct path *field, const struct path *parent, struct str name, struct arena *arena,
		struct err *err)
{
	struct buf text = {0};

	for (size_t i = 0; i < parent->count; i++) {
		buf_add_str(&text, parent->parts[i]);
		buf_add_char(&text, '.');
	}
	buf_add_str(&text, name);
	return path_parse(field, arena, arena_take(arena, &text), err);
}
