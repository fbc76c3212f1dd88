/* drop_fields and include_fields. An event keeps @timestamp, and `type` unless it is verbatim. */
#include "core/event/merge.h"
#include "pipeline/processor.h"

/* Each member's whole name is searched, so a long one above many members would cost too much. */
enum { LONGEST_PREFIX = 1024 };

struct drop_fields {
	struct text_list names;
	bool ignore_missing;
	bool is_recursive;
	struct path_list fields;
	struct regex_list patterns;
};

static const struct setting drop_settings[] = {
	SETTING("fields", as_list, struct drop_fields, names, NULL,
		"The fields to remove. /REGEX/ removes all whose dotted names match.",
		.required = true),
	SETTING("ignore_missing", as_bool, struct drop_fields, ignore_missing, "false",
		"Do not count a field that the event lacks as a failure."),
	SETTING("recursive", as_bool, struct drop_fields, is_recursive, "true",
		"Try each /REGEX/ below the top level too."),
	SETTINGS_END,
};

static bool is_always_kept(const struct event *event, struct str name)
{
	return str_equal(name, STR("@timestamp")) ||
	       (str_equal(name, STR("type")) && !event->origin->is_verbatim);
}

static int check_drop(void *state, struct conf_node *node, struct err *err)
{
	struct drop_fields *self = state;
	struct arena *arena = node->arena;

	self->fields.items = arena_array(arena, self->names.count, sizeof(struct path));
	self->patterns.items = arena_array(arena, self->names.count, sizeof(struct regex *));
	CONF_EACH (item, conf_find(node, "fields")) {
		struct str name = str_from(item->text);

		if (name.len > 2 && name.ptr[0] == '/' && name.ptr[name.len - 1] == '/') {
			if (regex_compile(&self->patterns.items[self->patterns.count++], arena,
					  str_of(name.ptr + 1, name.len - 2), err) != 0)
				return conf_error(item, err, "%s", err->text);
		} else if (field_from_conf(&self->fields.items[self->fields.count++], item->text,
					   item, err) != 0) {
			return -EINVAL;
		}
	}
	return 0;
}

/* The scratch buffer holds the object's dotted name. Objects that this empties go too. */
static enum regex_result drop_matching(const struct drop_fields *self, const struct event *event,
				       struct value *object, struct workspace *work)
{
	struct buf *name = &work->scratch;
	size_t prefix = name->len;
	enum regex_result worst = REGEX_NO_MATCH;
	uint32_t kept = 0;

	if (prefix > LONGEST_PREFIX)
		return REGEX_GAVE_UP;
	value_unshare(work->arena, object);
	for (uint32_t i = 0; i < object->count; i++) {
		struct member member = object->members[i];
		enum regex_result result = REGEX_NO_MATCH;

		name->len = prefix;
		buf_add_str(name, member.key);
		if (!is_always_kept(event, buf_str(name)) &&
		    !str_equal(buf_str(name), STR("@metadata")))
			result = regex_list_search(&self->patterns, buf_str(name));
		if (result == REGEX_NO_MATCH && self->is_recursive &&
		    member.value.type == VALUE_OBJECT && member.value.count > 0) {
			buf_add_char(name, '.');
			result = drop_matching(self, event, &member.value, work);
			if (member.value.count == 0)
				result = REGEX_MATCH;
		}
		if (result != REGEX_MATCH)
			object->members[kept++] = member;
		worst = MIN(worst, result);
	}
	object->count = kept;
	return worst;
}

/* A member that gave way to the field goes with it. */
static bool drop_conflict(struct event *event, const struct path *field, struct arena *arena)
{
	struct path displaced = conflict_path(arena, field);

	return event_remove(event, arena, &displaced);
}

static enum processor_result run_drop(void *state, struct event *event, struct workspace *work)
{
	const struct drop_fields *self = state;
	bool has_conflicts = value_get(event_view(event), STR(EVENT_CONFLICTS)) != NULL;
	enum processor_result result = PROCESSOR_DONE;

	for (size_t i = 0; i < self->fields.count; i++) {
		const struct path *field = &self->fields.items[i];

		if (is_always_kept(event, field->text))
			continue;
		bool had_conflict = has_conflicts && drop_conflict(event, field, work->arena);
		if (!event_remove(event, work->arena, field) && !had_conflict &&
		    result == PROCESSOR_DONE)
			result = processor_missing(work, field, self->ignore_missing);
	}
	if (self->patterns.count == 0)
		return result;
	if (regex_list_search(&self->patterns, STR("message")) == REGEX_MATCH)
		event->message = STR_NONE;
	work->scratch.len = 0;
	if (drop_matching(self, event, event_fields(event, work->arena), work) == REGEX_GAVE_UP)
		return PROCESSOR_GAVE_UP;
	return result;
}

static bool drop_is_uniform(const void *state)
{
	const struct drop_fields *self = state;

	for (size_t i = 0; i < self->fields.count; i++)
		if (!field_is_shared(&self->fields.items[i]))
			return false;
	return self->patterns.count == 0;
}

const struct processor_type drop_fields_processor = {
	.name = "drop_fields",
	.summary = "Removes fields, but never @timestamp or `type`.",
	.settings = drop_settings,
	.size = sizeof(struct drop_fields),
	.check = check_drop,
	.run = run_drop,
	.is_uniform = drop_is_uniform,
};

struct include_fields {
	struct path_list fields;
};

static const struct setting include_settings[] = {
	SETTING("fields", as_fields, struct include_fields, fields, NULL, "The fields to keep.",
		.required = true),
	SETTINGS_END,
};

static void keep(const struct event *from, struct event *to, const struct path *field,
		 struct arena *arena)
{
	struct value value;

	if (!str_equal(field->text, STR("@timestamp")) && event_get(from, arena, field, &value))
		event_set(to, arena, field, value);
}

static enum processor_result run_include(void *state, struct event *event, struct workspace *work)
{
	const struct include_fields *self = state;
	bool has_conflicts = value_get(event_view(event), STR(EVENT_CONFLICTS)) != NULL;
	struct event whole = *event;
	struct event own = whole; /* in which `host` is the object, not what gave way to it */

	if (has_conflicts) {
		whole = processor_checkpoint(work, &own);
		event_remove(&own, work->arena, PATH(EVENT_CONFLICTS));
	}
	event->message = STR_NONE;
	event->fields = arena_alloc(work->arena, sizeof(struct value));
	*event->fields = VALUE_EMPTY_OBJECT;
	keep(&whole, event, PATH("@metadata"), work->arena);
	if (is_always_kept(event, STR("type")))
		keep(&whole, event, PATH("type"), work->arena);
	for (size_t i = 0; i < self->fields.count; i++)
		keep(&own, event, &self->fields.items[i], work->arena);
	for (size_t i = 0; has_conflicts && i < self->fields.count; i++) {
		const struct path *field = &self->fields.items[i];
		struct path displaced = conflict_path(work->arena, field);
		bool is_conflict = field->count && str_equal(field->parts[0], STR(EVENT_CONFLICTS));

		keep(&whole, event, is_conflict ? field : &displaced, work->arena);
	}
	return PROCESSOR_DONE;
}

const struct processor_type include_fields_processor = {
	.name = "include_fields",
	.summary = "Removes all fields but these, @timestamp, @metadata and `type`.",
	.settings = include_settings,
	.size = sizeof(struct include_fields),
	.run = run_include,
};
