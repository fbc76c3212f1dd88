#include "agent/config/config_diff.h"

#include "core/event/json.h"

/* Keys of an input that only the pipeline reads, so that changing them restarts nothing. */
static bool is_for_pipeline(const struct conf_node *node)
{
	return strcmp(node->key, "processors") == 0 || strcmp(node->key, "label") == 0 ||
	       strcmp(node->key, "class") == 0;
}

/* Either may be NULL. */
static bool sections_are_same(const struct conf_node *a, const struct conf_node *b)
{
	if (!a || !b)
		return a == b;
	if (a->kind != b->kind || a->count != b->count)
		return false;
	if (a->kind == CONF_SCALAR)
		return strcmp(a->text, b->text) == 0;

	const struct conf_node *item = b->first;
	CONF_EACH (child, a) {
		if (!sections_are_same(child, child->key ? conf_find(b, child->key) : item))
			return false;
		item = item->next;
	}
	return true;
}

bool spool_may_stay_open(const struct config *now, const struct config *next)
{
	for (const struct setting *setting = spool_settings; setting->name; setting++)
		if (!STR_IS_ONE_OF(str_from(setting->name), "max_size", "retain", "when_full",
				   "signing_key", "encryption_keys") &&
		    !sections_are_same(conf_find(conf_find(now->root, "spool"), setting->name),
				       conf_find(conf_find(next->root, "spool"), setting->name)))
			return false;
	return next->spool.max_size >= now->spool.max_size;
}

static bool has_all_of(const struct conf_node *a, const struct conf_node *b)
{
	CONF_EACH (child, b)
		if (!is_for_pipeline(child) && !sections_are_same(child, conf_find(a, child->key)))
			return false;
	return true;
}

static bool components_are_same(const struct component *a, const struct component *b)
{
	return a == b || (strcmp(a->id, b->id) == 0 && !conf_given(a->node, "ssl") &&
			  has_all_of(a->node, b->node) && has_all_of(b->node, a->node));
}

bool inputs_are_same(const struct configured_input *a, const struct configured_input *b)
{
	struct buf fields[2] = {{0}};

	if (!components_are_same(&a->component, &b->component))
		return false;
	json_add_value(&fields[0], &a->origin.fields);
	json_add_value(&fields[1], &b->origin.fields);
	bool are_same = str_equal(buf_str(&fields[0]), buf_str(&fields[1]));
	buf_free(&fields[0]);
	buf_free(&fields[1]);
	return are_same;
}

bool outputs_are_same(const struct configured_output *a, const struct configured_output *b)
{
	return components_are_same(&a->component, &b->component) &&
	       strcmp(a->destination.name, b->destination.name) == 0;
}
