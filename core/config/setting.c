#include "core/config/setting.h"

#include "core/base/secret.h"
#include "core/config/suggest.h"

#include <stdio.h>

enum { LONGEST_NAME = 200 };

static int visit_table(const struct setting *table, const char *prefix, size_t base,
		       setting_visit_fn visit, void *context)
{
	for (const struct setting *setting = table; setting && setting->name; setting++) {
		char name[LONGEST_NAME];
		size_t offset = base + setting->offset;

		snprintf(name, sizeof(name), "%s%s%s", prefix, *prefix && *setting->name ? "." : "",
			 setting->name);
		int rc = setting->group ? visit_table(setting->group, name, offset, visit, context)
					: visit(context, name, setting, offset);
		if (rc != 0)
			return rc;
	}
	return 0;
}

int settings_each(const struct setting *table, setting_visit_fn visit, void *context)
{
	return visit_table(table, "", 0, visit, context);
}

struct lookup {
	struct suggestion suggestion;
	bool is_setting;
	bool is_prefix;
};

static int compare_name(void *context, const char *name, const struct setting *setting,
			size_t offset)
{
	struct lookup *lookup = context;
	struct str typed = str_from(lookup->suggestion.typed);

	if (str_starts_with(str_from(name), typed)) {
		lookup->is_setting = lookup->is_setting || name[typed.len] == '\0';
		lookup->is_prefix = lookup->is_prefix || name[typed.len] == '.';
	}
	suggest_consider(&lookup->suggestion, name);
	for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
		char prefix[LONGEST_NAME];

		snprintf(prefix, sizeof(prefix), "%.*s", (int)(dot - name), name);
		if (!str_equal(str_from(prefix), typed))
			suggest_consider(&lookup->suggestion, prefix);
	}
	return 0;
}

static int check_keys(const struct conf_node *map, const char *prefix,
		      const struct settings_target *targets, size_t count, struct err *err)
{
	if (map->kind != CONF_MAP && map->kind != CONF_NULL)
		return conf_error(map, err, "expected keys with values");
	CONF_EACH (child, map) {
		const char *name =
			prefix ? arena_printf(map->arena, "%s.%s", prefix, child->key) : child->key;
		struct lookup lookup = {.suggestion.typed = name};

		for (size_t i = 0; i < count; i++)
			settings_each(targets[i].table, compare_name, &lookup);
		if (lookup.is_setting)
			continue;
		int rc = lookup.is_prefix
				 ? check_keys(child, name, targets, count, err)
				 : suggest_error(&lookup.suggestion, child, "setting", err);
		if (rc != 0)
			return rc;
	}
	return 0;
}

struct loading {
	struct conf_node *map;
	char *owner;
	struct err *err;
};

static struct conf_node *add_default(struct conf_node *map, const char *name, const char *text)
{
	bool existed = conf_find(map, name) != NULL;
	struct conf_node *node = conf_set(conf_reach(map, name), text);

	node->is_default = true;
	if (existed)
		return node;
	/* Maps that were made just now hold nothing else. */
	for (struct conf_node *above = node->parent; above != map; above = above->parent)
		above->is_default =
			above->is_default || (above->count == 1 && above->first->is_default);
	return node;
}

static void register_secrets(const struct conf_node *node)
{
	if (node->kind == CONF_SCALAR)
		secret_register(str_from(node->text));
	CONF_EACH (child, node) {
		if (node->kind == CONF_MAP && child->kind == CONF_SCALAR)
			secret_register_named(child->key, str_from(child->text));
		else
			register_secrets(child);
	}
}

static int load_setting(void *context, const char *name, const struct setting *setting,
			size_t offset)
{
	const struct loading *loading = context;
	struct conf_node *node = conf_find(loading->map, name);

	if (!node || node->kind == CONF_NULL) {
		if (setting->required)
			return conf_error(loading->map, loading->err, "\"%s\" is required. %s",
					  name, setting->help);
		if (!setting->fallback)
			return 0;
		node = add_default(loading->map, name, setting->fallback);
	}
	node->is_secret = node->is_secret || setting->secret;
	if (setting->secret)
		register_secrets(node);
	return setting->kind->parse(setting, node, loading->owner + offset, loading->err);
}

int settings_load_many(struct conf_node *map, const struct settings_target *targets, size_t count,
		       struct err *err)
{
	int rc = check_keys(map, NULL, targets, count, err);

	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = settings_each(targets[i].table, load_setting,
				   &(struct loading){map, targets[i].owner, err});
	return rc;
}

int settings_load(struct conf_node *map, const struct setting *table, void *owner, struct err *err)
{
	return settings_load_many(map, &(struct settings_target){table, owner}, 1, err);
}
