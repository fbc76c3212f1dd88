#include "pipeline/edits.h"

int edits_load(struct edits *edits, const struct setting *item_settings, struct err *err)
{
	static const struct setting name = {.kind = &as_field, .required = true};

	setting_make_list(edits->list);
	edits->items = arena_array(edits->list->arena, edits->list->count, sizeof(struct edit));
	CONF_EACH (item, edits->list) {
		struct edit *edit = &edits->items[edits->count++];

		edit->conversion = -1;
		int rc = item_settings ? settings_load(item, item_settings, edit, err)
				       : as_field.parse(&name, item, &edit->from, err);
		if (rc != 0)
			return rc;
	}
	return 0;
}

struct map_walk {
	struct edits *edits;
	edit_read_fn read;
};

static int count_leaf(void *count, const char *path, struct conf_node *leaf, struct err *err)
{
	++*(size_t *)count;
	return 0;
}

static int read_leaf(void *context, const char *path, struct conf_node *leaf, struct err *err)
{
	const struct map_walk *walk = context;

	return walk->read(&walk->edits->items[walk->edits->count++], path, leaf, err);
}

int edits_load_map(struct edits *edits, edit_read_fn read, struct err *err)
{
	size_t count = 0;

	if (edits->list->kind == CONF_MAP)
		conf_each_leaf(edits->list, count_leaf, &count, err);
	if (count == 0)
		return conf_error(edits->list, err, "expected a map with at least one field");
	edits->items = arena_array(edits->list->arena, count, sizeof(struct edit));
	return conf_each_leaf(edits->list, read_leaf, &(struct map_walk){edits, read}, err);
}

int edit_read_field(struct path *field, const char *name, const struct conf_node *node,
		    struct err *err)
{
	if (!name || !*name)
		return conf_error(node, err, "expected the name of a field");
	return field_from_conf(field, name, node, err);
}

enum processor_result edits_run(const struct edits *edits, edit_fn apply, struct event *event,
				struct workspace *work)
{
	bool may_undo = edits->fail_on_error && edits->count > 1;
	struct event before = may_undo ? processor_checkpoint(work, event) : *event;

	for (const struct edit *edit = edits->items; edit < edits->items + edits->count; edit++) {
		struct value value;
		enum processor_result result =
			event_get(event, work->arena, &edit->from, &value)
				? apply(edits, edit, value, event, work)
				: processor_missing(work, &edit->from, edits->ignore_missing);

		if (result == PROCESSOR_GAVE_UP ||
		    (result == PROCESSOR_FAILED && edits->fail_on_error)) {
			if (may_undo)
				*event = before;
			return result;
		}
	}
	return PROCESSOR_DONE;
}

/* Whether one of the two is the other or holds it. */
static bool overlap(const struct path *a, const struct path *b)
{
	for (size_t i = 0; i < MIN(a->count, b->count); i++)
		if (!str_equal(a->parts[i], b->parts[i]))
			return false;
	return true;
}

enum processor_result edit_store(const struct edit *edit, struct value value, bool is_move,
				 struct event *event, struct workspace *work)
{
	if (edit->to.count == 0)
		return processor_set(work, event, &edit->from, value);
	if (!is_move)
		return processor_set(work, event, &edit->to,
				     value_has_members(&value) ? value_copy(work->arena, &value)
							       : value);

	/* Where `from` is in the way of `to`, it goes first; otherwise only once `to` is set. */
	if (overlap(&edit->from, &edit->to)) {
		struct event before = processor_checkpoint(work, event);

		event_remove(event, work->arena, &edit->from);
		if (processor_set(work, event, &edit->to, value) == PROCESSOR_DONE)
			return PROCESSOR_DONE;
		*event = before;
		return PROCESSOR_FAILED;
	}
	enum processor_result result = processor_set(work, event, &edit->to, value);
	if (result == PROCESSOR_DONE)
		event_remove(event, work->arena, &edit->from);
	return result;
}

enum processor_result edit_put(const struct edit *edit, struct value value, bool overwrite,
			       struct event *event, struct workspace *work)
{
	struct value known;

	if (!overwrite && event_get(event, work->arena, &edit->to, &known))
		return processor_fail(work, "%.*s exists already, and overwrite_keys is not set",
				      STR_ARG(edit->to.text));
	return processor_set(work, event, &edit->to, value);
}

bool edits_are_uniform(const void *state)
{
	const struct edits *edits = state;

	for (const struct edit *edit = edits->items; edit < edits->items + edits->count; edit++)
		if (!field_is_shared(&edit->from) ||
		    (edit->to.count && !field_is_shared(&edit->to)))
			return false;
	return true;
}
