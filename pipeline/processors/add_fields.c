/* The fields without %{...} are merged in as one shared object; the others are then set in turn. */
#include "core/event/format.h"
#include "core/event/merge.h"
#include "pipeline/processor.h"

struct assignment {
	struct assignment *next;
	struct path field;
	struct format format; /* if it was left out, the value is set */
	struct value value;
};

struct add_fields {
	struct conf_node *fields;
	struct path target;
	bool overwrite_keys;
	struct value constants;
	struct assignment *assignments;
	struct assignment **end;
};

static const struct setting settings[] = {
	SETTING("fields", as_section, struct add_fields, fields, NULL,
		"The fields and their values. Text may hold %{field} and %{+date}.",
		.required = true),
	SETTING("target", as_field, struct add_fields, target, "fields",
		"The field to put them under; \"\" is the top level."),
	SETTING("overwrite_keys", as_bool, struct add_fields, overwrite_keys, "true",
		"Replace the fields that an event has already."),
	SETTINGS_END,
};

static int add_leaf(void *context, const char *name, struct conf_node *node, struct err *err)
{
	struct add_fields *self = context;
	struct assignment *assignment = ARENA_NEW(node->arena, struct assignment);
	bool is_format = node->text && strstr(node->text, "%{");

	if (field_below(&assignment->field, &self->target, str_from(name), node->arena, err) != 0 ||
	    (is_format &&
	     format_parse(&assignment->format, node->arena, str_from(node->text), err) != 0))
		return conf_error(node, err, "%s", err->text);
	if (!is_format)
		assignment->value = value_from_conf(node);
	if (!is_format && field_is_shared(&assignment->field)) {
		struct value *slot = path_slot(node->arena, &self->constants, &assignment->field);

		if (!slot)
			return conf_error(node, err, "lies inside another of the fields");
		*slot = assignment->value;
	} else {
		*self->end = assignment;
		self->end = &assignment->next;
	}
	return 0;
}

static int check(void *state, struct conf_node *node, struct err *err)
{
	struct add_fields *self = state;

	self->constants = VALUE_EMPTY_OBJECT;
	self->end = &self->assignments;
	return conf_each_leaf(self->fields, add_leaf, self, err);
}

static enum processor_result assign(const struct assignment *assignment, struct event *event,
				    struct workspace *work)
{
	struct value value = assignment->value;

	if (assignment->format.text.ptr) {
		work->scratch.len = 0;
		if (format_add(&work->scratch, &assignment->format, event, work->arena,
			       &work->reason) != 0)
			return PROCESSOR_FAILED;
		value = workspace_text(work);
	}
	return processor_set(work, event, &assignment->field, value);
}

static enum processor_result run(void *state, struct event *event, struct workspace *work)
{
	const struct add_fields *self = state;
	enum processor_result result = PROCESSOR_DONE;

	if (self->constants.count)
		event_add_fields(event, work->arena, &self->constants, self->overwrite_keys);
	for (const struct assignment *at = self->assignments; at; at = at->next) {
		struct value existing;

		if (!self->overwrite_keys && event_get(event, work->arena, &at->field, &existing))
			continue;
		if (assign(at, event, work) != PROCESSOR_DONE)
			result = PROCESSOR_FAILED;
	}
	return result;
}

static bool is_uniform(const void *state)
{
	const struct add_fields *self = state;

	return !self->assignments;
}

const struct processor_type add_fields_processor = {
	.name = "add_fields",
	.summary = "Sets fields to constants, or to text made from other fields.",
	.settings = settings,
	.size = sizeof(struct add_fields),
	.check = check,
	.run = run,
	.is_uniform = is_uniform,
};
