#include "outputs/name_rules.h"

#include "core/query/condition.h"

struct name_rule {
	struct format name;
	const struct condition *when;
	struct conf_node *mappings;
	const char *otherwise;
};

static int check_mapping(void *context, const char *path, struct conf_node *leaf, struct err *err)
{
	return leaf->kind == CONF_SCALAR ? 0 : conf_error(leaf, err, "expected a name");
}

int name_rules_build(struct name_rules *rules, struct conf_node *list, const char *key,
		     struct err *err)
{
	const struct setting settings[] = {
		SETTING(key, as_format, struct name_rule, name, NULL,
			"The name that the rule gives.", .required = true),
		SETTING("when", as_condition, struct name_rule, when, NULL,
			"The events that the rule is for."),
		SETTING("mappings", as_section, struct name_rule, mappings, NULL,
			"What each name stands for."),
		SETTING("default", as_text, struct name_rule, otherwise, NULL,
			"The name to give when the rule would give none."),
		SETTINGS_END,
	};

	*rules = (struct name_rules){0};
	if (!list)
		return 0;
	setting_make_list(list);
	rules->items = arena_array(list->arena, list->count, sizeof(struct name_rule));
	CONF_EACH (item, list) {
		struct name_rule *rule = &rules->items[rules->count++];
		int rc = settings_load(item, settings, rule, err);

		if (rc == 0)
			rc = conf_each_leaf(rule->mappings, check_mapping, NULL, err);
		if (rc != 0)
			return rc;
	}
	return 0;
}

static void add_rule_name(struct buf *out, const struct name_rule *rule, const struct event *event,
			  struct arena *arena)
{
	size_t start = out->len;
	struct err ignored;

	if (format_add(out, &rule->name, event, arena, &ignored) == 0 && rule->mappings) {
		const char *mapped = conf_text(rule->mappings, buf_cstr(out) + start);

		out->len = start;
		buf_add_str(out, str_from(mapped ? mapped : ""));
	}
	if (out->len == start && rule->otherwise)
		buf_add_str(out, str_from(rule->otherwise));
}

int name_rules_add(struct buf *out, const struct name_rules *rules, const struct format *fallback,
		   const struct event *event, struct arena *arena, struct err *err)
{
	size_t start = out->len;

	for (size_t i = 0; i < rules->count && out->len == start; i++)
		if (condition_test(rules->items[i].when, event, arena) == TRUTH_YES)
			add_rule_name(out, &rules->items[i], event, arena);
	return out->len > start ? 0 : format_add(out, fallback, event, arena, err);
}
