#include "pipeline/processor.h"

/* Each item may be compared with those before it, so their number is bounded. */
enum { MAX_ITEMS = 1000 };

struct append {
	struct path target;
	struct path_list fields;
	struct conf_node *value_list;
	bool ignore_missing;
	bool ignore_empty_values;
	bool allow_duplicate;
	bool fail_on_error;

	struct value values;
};

static const struct setting settings[] = {
	SETTING("target_field", as_field, struct append, target, NULL,
		"The list. A single value that is there becomes its first item.", .required = true),
	SETTING("fields", as_fields, struct append, fields, NULL,
		"Fields whose values are added; of a list, each item."),
	SETTING("values", as_section, struct append, value_list, NULL,
		"Constants that are added after them."),
	SETTING("ignore_missing", as_bool, struct append, ignore_missing, "false",
		"Skip a field that the event does not have."),
	SETTING("ignore_empty_values", as_bool, struct append, ignore_empty_values, "false",
		"Leave out empty text and null."),
	SETTING("allow_duplicate", as_bool, struct append, allow_duplicate, "true",
		"Add text or a number that the list has already."),
	SETTING("fail_on_error", as_bool, struct append, fail_on_error, "true",
		"If a field is missing, change nothing and tag the event; otherwise skip it."),
	SETTINGS_END,
};

static int check(void *state, struct conf_node *node, struct err *err)
{
	struct append *self = state;

	if (self->fields.count == 0 && !self->value_list)
		return conf_error(node, err, "needs `fields`, `values` or both");
	self->values = self->value_list ? value_from_conf(self->value_list) : VALUE_EMPTY_ARRAY;
	return 0;
}

static bool is_same(const struct value *a, const struct value *b)
{
	if (a->type != b->type)
		return false;
	if (a->type == VALUE_INT)
		return a->integer == b->integer;
	return (a->type == VALUE_STRING || a->type == VALUE_NUMBER) && str_equal(a->text, b->text);
}

static bool is_wanted(const struct append *self, const struct value *list, const struct value *item)
{
	if (self->ignore_empty_values &&
	    (item->type == VALUE_NULL || (item->type == VALUE_STRING && item->text.len == 0)))
		return false;
	for (uint32_t i = 0; !self->allow_duplicate && i < list->count; i++)
		if (is_same(&list->members[i].value, item))
			return false;
	return true;
}

/* Adds a value, or the items of one that is a list. Stops once the list is too long. */
static void add(const struct append *self, struct arena *arena, struct value *list,
		const struct value *value)
{
	bool is_list = value->type == VALUE_ARRAY;

	for (uint32_t i = 0; i < (is_list ? value->count : 1) && list->count <= MAX_ITEMS; i++) {
		const struct value *item = is_list ? &value->members[i].value : value;

		if (is_wanted(self, list, item))
			value_append(arena, list, STR_NONE,
				     value_has_members(item) ? value_copy(arena, item) : *item);
	}
}

static enum processor_result run(void *state, struct event *event, struct workspace *work)
{
	const struct append *self = state;
	struct value list = VALUE_EMPTY_ARRAY;
	struct value found;

	if (event_get(event, work->arena, &self->target, &found))
		add(self, work->arena, &list, &found);
	for (size_t i = 0; i < self->fields.count; i++) {
		const struct path *field = &self->fields.items[i];

		if (event_get(event, work->arena, field, &found))
			add(self, work->arena, &list, &found);
		else if (!self->ignore_missing && self->fail_on_error)
			return processor_missing(work, field, false);
	}
	add(self, work->arena, &list, &self->values);
	if (list.count > MAX_ITEMS)
		return processor_fail(work, "%.*s would have more than %d items",
				      STR_ARG(self->target.text), MAX_ITEMS);
	return list.count ? processor_set(work, event, &self->target, list) : PROCESSOR_DONE;
}

const struct processor_type append_processor = {
	.name = "append",
	.summary = "Adds constants and the values of fields to a list.",
	.settings = settings,
	.size = sizeof(struct append),
	.check = check,
	.run = run,
};
