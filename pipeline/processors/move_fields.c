/* Moves members of one object, or of the top level, to names that begin with a given text. */
#include "core/event/merge.h"
#include "pipeline/processor.h"

struct move_fields {
	struct path from;
	const char *to;
	const char *trim_prefix;
	struct path_list fields;
	struct path_list exclude;
	bool ignore_missing;

	struct path parent; /* `to` up to its last dot */
	struct str prefix;  /* and after it */
};

static const struct setting settings[] = {
	SETTING("from", as_field, struct move_fields, from, NULL,
		"The object whose members move. Left out, it is the top level."),
	SETTING("to", as_text, struct move_fields, to, NULL,
		"What is put before each name: \"app.\" nests under app, and \"\" is the top "
		"level."),
	SETTING("trim_prefix", as_text, struct move_fields, trim_prefix, NULL,
		"What is first taken from the start of each name that has it."),
	SETTING("fields", as_fields, struct move_fields, fields, NULL,
		"The members to move; left out, all. A * at the end stands for any text."),
	SETTING("exclude", as_fields, struct move_fields, exclude, NULL,
		"The members to leave, written in the same way."),
	SETTING("ignore_missing", as_bool, struct move_fields, ignore_missing, "false",
		"Skip a field that the event does not have."),
	SETTINGS_END,
};

static int check(void *state, struct conf_node *node, struct err *err)
{
	struct move_fields *self = state;

	if (!self->to)
		return conf_error(node, err, "\"to\" is required; \"\" is the top level");

	struct str parent = str_from(self->to);
	if (!str_cut_last(&parent, '.', &self->prefix)) {
		self->prefix = parent;
		parent = STR("");
	}
	if (str_starts_with(self->prefix, STR("[")))
		return conf_error(conf_at(node, "to"), err, "write it with dots, as in \"a.b.\"");
	if (path_parse(&self->parent, node->arena, parent, err) != 0)
		return conf_error(conf_at(node, "to"), err, "%s", err->text);
	return 0;
}

static bool is_wildcard(const struct path *name)
{
	return str_ends_with(name->text, STR("*"));
}

static bool is_listed(const struct path_list *names, struct str key)
{
	for (size_t i = 0; i < names->count; i++) {
		const struct path *name = &names->items[i];

		if (is_wildcard(name)
			    ? str_starts_with(key, str_head(name->text, name->text.len - 1))
			    : str_equal(key, name->count == 1 ? name->parts[0] : name->text))
			return true;
	}
	return false;
}

/* The object to take from. At the top level it has `message` too. */
static enum processor_result get_source(const struct move_fields *self, struct event *event,
					struct workspace *work, struct value *source)
{
	if (!event_get(event, work->arena, &self->from, source))
		return processor_missing(work, &self->from, self->ignore_missing);
	if (source->type != VALUE_OBJECT)
		return processor_fail(work, "%.*s is not an object", STR_ARG(self->from.text));
	if (self->from.count == 0 && event->message.ptr)
		value_append(work->arena, source, STR("message"), value_string(event->message));
	return PROCESSOR_DONE;
}

static bool is_moved(const struct move_fields *self, struct str key)
{
	if (is_listed(&self->exclude, key))
		return false;
	if (self->fields.count)
		return is_listed(&self->fields, key);
	return self->from.count || !str_equal(key, STR("@metadata"));
}

/* Takes the chosen members out of *source. */
static enum processor_result take(const struct move_fields *self, struct value *source,
				  struct value *moved, struct workspace *work)
{
	const struct value all = *source;

	*source = VALUE_EMPTY_OBJECT;
	for (uint32_t i = 0; i < all.count; i++)
		value_append(work->arena, is_moved(self, all.members[i].key) ? moved : source,
			     all.members[i].key, value_share(all.members[i].value));
	for (size_t i = 0; i < self->fields.count; i++) {
		const struct path *name = &self->fields.items[i];

		if (is_wildcard(name) || is_listed(&self->exclude, name->text))
			continue;
		if (!path_get(&all, name) && !self->ignore_missing)
			return processor_missing(work, name, false);

		const struct value *nested = name->count > 1 ? path_get(source, name) : NULL;
		struct value *place = nested ? path_slot(work->arena, moved, name) : NULL;
		if (place) {
			*place = *nested;
			path_remove(work->arena, source, name);
		}
	}
	return PROCESSOR_DONE;
}

static void leave(const struct move_fields *self, struct value rest, struct event *event,
		  struct arena *arena)
{
	if (self->from.count == 0) {
		if (event->message.ptr && !value_remove(arena, &rest, STR("message")))
			event->message = STR_NONE;
		*event_fields(event, arena) = rest;
	} else if (rest.count) {
		event_set(event, arena, &self->from, rest);
	} else {
		event_remove(event, arena, &self->from);
	}
}

static enum processor_result store(const struct move_fields *self, struct value *moved,
				   struct event *event, struct workspace *work)
{
	struct value target = VALUE_EMPTY_OBJECT;

	for (uint32_t i = 0; self->trim_prefix && i < moved->count; i++)
		str_take(&moved->members[i].key, str_from(self->trim_prefix));
	if (self->trim_prefix)
		value_drop_repeated_keys(moved);
	for (uint32_t i = 0; self->prefix.len && i < moved->count; i++) {
		work->scratch.len = 0;
		buf_add_str(&work->scratch, self->prefix);
		buf_add_str(&work->scratch, moved->members[i].key);
		moved->members[i].key = workspace_text(work).text;
	}
	if (self->parent.count == 0) {
		event_absorb(event, work->arena, moved,
			     (struct merge_rules){.describes_event = true, .overwrite = true});
		return PROCESSOR_DONE;
	}
	if (event_get(event, work->arena, &self->parent, &target) && target.type != VALUE_OBJECT)
		return processor_fail(work, "%.*s is not an object", STR_ARG(self->parent.text));
	value_merge(work->arena, &target, moved, true);
	return processor_set(work, event, &self->parent, target);
}

static enum processor_result run(void *state, struct event *event, struct workspace *work)
{
	const struct move_fields *self = state;
	struct value source = VALUE_EMPTY_OBJECT;
	struct value moved = VALUE_EMPTY_OBJECT;
	enum processor_result result = get_source(self, event, work, &source);

	if (result == PROCESSOR_DONE)
		result = take(self, &source, &moved, work);
	if (result != PROCESSOR_DONE || moved.count == 0)
		return result;

	struct event before = processor_checkpoint(work, event);
	leave(self, source, event, work->arena);
	result = store(self, &moved, event, work);
	if (result != PROCESSOR_DONE)
		*event = before;
	return result;
}

static bool is_uniform(const void *state)
{
	const struct move_fields *self = state;

	return field_is_shared(&self->from) && field_is_shared(&self->parent);
}

const struct processor_type move_fields_processor = {
	.name = "move_fields",
	.summary = "Moves the members of an object elsewhere, or to the top level.",
	.settings = settings,
	.size = sizeof(struct move_fields),
	.check = check,
	.run = run,
	.is_uniform = is_uniform,
};
