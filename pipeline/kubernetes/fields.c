#include "pipeline/kubernetes/fields.h"

#include "core/event/path.h"
#include "pipeline/container_fields.h"

static const struct setting label_settings[] = {
	SETTING("include_labels", as_list, struct label_settings, include_labels, NULL,
		"Add only these labels."),
	SETTING("exclude_labels", as_list, struct label_settings, exclude_labels, NULL,
		"Leave out these labels."),
	SETTING("include_annotations", as_list, struct label_settings, include_annotations, NULL,
		"Add these annotations."),
	SETTING("use_regex_include", as_bool, struct label_settings, includes_by_regex, "false",
		"include_labels and include_annotations hold regular expressions."),
	SETTING("use_regex_exclude", as_bool, struct label_settings, excludes_by_regex, "false",
		"exclude_labels holds regular expressions."),
	SETTING("labels.dedot", as_bool, struct label_settings, dedots_labels, "true",
		"Write _ for each dot in a label's name."),
	SETTING("annotations.dedot", as_bool, struct label_settings, dedots_annotations, "true",
		"The same for annotations."),
	SETTINGS_END,
};

const struct setting field_settings[] = {
	SETTING_GROUP("", struct field_settings, labels[RESOURCE_PODS], label_settings),
	SETTING("add_resource_metadata.namespace.enabled", as_bool, struct field_settings,
		is_added[RESOURCE_NAMESPACES], "true",
		"Watch namespaces, and add their uid and labels."),
	SETTING_GROUP("add_resource_metadata.namespace", struct field_settings,
		      labels[RESOURCE_NAMESPACES], label_settings),
	SETTING("add_resource_metadata.node.enabled", as_bool, struct field_settings,
		is_added[RESOURCE_NODES], "true",
		"Watch the node, and add its uid, hostname and labels."),
	SETTING_GROUP("add_resource_metadata.node", struct field_settings, labels[RESOURCE_NODES],
		      label_settings),
	SETTING("add_resource_metadata.deployment", as_bool, struct field_settings, adds_deployment,
		"true", "Add the name of the pod's Deployment."),
	SETTING("add_resource_metadata.cronjob", as_bool, struct field_settings, adds_cronjob,
		"true", "Add the name of the pod's CronJob."),
	SETTING("nest_dots", as_bool, struct field_settings, nests_dots, "true",
		"Where dedot is off, make an object of each part of a name, as Filebeat does. "
		"Otherwise names stay as they are."),
	SETTINGS_END,
};

static int compile(struct regex_list *list, struct text_list names, bool are_patterns,
		   const struct conf_node *node, struct err *err)
{
	list->items = arena_array(node->arena, names.count, sizeof(struct regex *));
	for (list->count = 0; list->count < names.count; list->count++) {
		const char *name = names.items[list->count];
		const char *pattern =
			are_patterns ? name : arena_printf(node->arena, "\\A\\Q%s\\E\\z", name);

		if (regex_compile(&list->items[list->count], node->arena, str_from(pattern), err) !=
		    0)
			return conf_error(node, err, "%.100s: %s", name, err->text);
	}
	return 0;
}

int field_settings_check(struct field_settings *settings, const struct conf_node *node,
			 struct err *err)
{
	settings->is_added[RESOURCE_PODS] = true;
	for (size_t i = 0; i < RESOURCE_COUNT; i++) {
		struct label_settings *labels = &settings->labels[i];

		if (compile(&labels->included_labels, labels->include_labels,
			    labels->includes_by_regex, node, err) != 0 ||
		    compile(&labels->excluded_labels, labels->exclude_labels,
			    labels->excludes_by_regex, node, err) != 0 ||
		    compile(&labels->included_annotations, labels->include_annotations,
			    labels->includes_by_regex, node, err) != 0)
			return -EINVAL;
	}
	return 0;
}

/* `included` is NULL for all. */
static struct value choose(struct arena *arena, struct value all, const struct regex_list *included,
			   const struct regex_list *excluded)
{
	struct value chosen = VALUE_EMPTY_OBJECT;

	RECORD_EACH(label, all)
	if ((!included || regex_list_search(included, label->key) == REGEX_MATCH) &&
	    regex_list_search(excluded, label->key) == REGEX_NO_MATCH)
		value_append(arena, &chosen, label->key, label->value);
	return chosen;
}

const char *fields_refuse_label(const struct field_settings *all, struct str name)
{
	const struct label_settings *settings = &all->labels[RESOURCE_PODS];

	if (settings->dedots_labels && str_find(name, STR(".")))
		return "write _ for each dot in its name";
	if (str_find(name, STR("_"))) /* which may have been a dot */
		return NULL;
	if (settings->included_labels.count &&
	    regex_list_search(&settings->included_labels, name) == REGEX_NO_MATCH)
		return "add it to include_labels";
	return regex_list_search(&settings->excluded_labels, name) == REGEX_MATCH
		       ? "take it out of exclude_labels"
		       : NULL;
}

static void add_labels(struct arena *arena, struct value *fields, const struct value *record,
		       const struct field_settings *all, enum resource resource,
		       const struct path *labels_at, const struct path *annotations_at)
{
	const struct label_settings *settings = &all->labels[resource];
	enum label_dots dotted = all->nests_dots ? DOTS_NESTED : DOTS_KEPT;
	struct value labels =
		choose(arena, record_members(record, "labels"),
		       settings->included_labels.count ? &settings->included_labels : NULL,
		       &settings->excluded_labels);
	struct value annotations = choose(arena, record_members(record, "annotations"),
					  &settings->included_annotations, &(struct regex_list){0});

	container_add_labels(arena, fields, labels_at, &labels,
			     settings->dedots_labels ? DOTS_REPLACED : dotted);
	container_add_labels(arena, fields, annotations_at, &annotations,
			     settings->dedots_annotations ? DOTS_REPLACED : dotted);
}

static void add_owners(struct arena *arena, struct value *fields,
		       const struct field_settings *settings, const struct value *pod)
{
	struct value owners = record_members(pod, "owners");

	RECORD_EACH(owner, owners)
	{
		const struct path *field =
			PATH_OF(3, STR("kubernetes"), arena_copy(arena, owner->key), STR("name"));

		if ((settings->adds_deployment || !str_equal(owner->key, STR("deployment"))) &&
		    (settings->adds_cronjob || !str_equal(owner->key, STR("cronjob"))))
			container_set_text(arena, fields, field, value_text(&owner->value));
	}
}

void fields_add(struct arena *arena, struct value *fields, const struct field_settings *settings,
		const struct pod_facts *facts)
{
	const struct value *pod = facts->records[RESOURCE_PODS];
	const struct value *namespace = facts->records[RESOURCE_NAMESPACES];
	const struct value *node = facts->records[RESOURCE_NODES];
	const struct {
		const struct path *field;
		const struct value *record;
		const char *member;
	} texts[] = {
		{PATH("kubernetes", "namespace"), pod, "namespace"},
		{PATH("kubernetes", "namespace_uid"), namespace, "uid"},
		{PATH("kubernetes", "pod", "name"), pod, "name"},
		{PATH("kubernetes", "pod", "uid"), pod, "uid"},
		{PATH("kubernetes", "pod", "ip"), pod, "ip"},
		{PATH("kubernetes", "node", "name"), pod, "node"},
		{PATH("kubernetes", "node", "uid"), node, "uid"},
		{PATH("kubernetes", "node", "hostname"), node, "hostname"},
		{PATH("kubernetes", "container", "name"), facts->container, "name"},
		{PATH("container", "runtime"), facts->container, "runtime"},
		{PATH("container", "image", "name"), facts->container, "image"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		container_set_text(arena, fields, texts[i].field,
				   record_text(texts[i].record, texts[i].member));
	add_owners(arena, fields, settings, pod);
	add_labels(arena, fields, pod, settings, RESOURCE_PODS, PATH("kubernetes", "labels"),
		   PATH("kubernetes", "annotations"));
	add_labels(arena, fields, namespace, settings, RESOURCE_NAMESPACES,
		   PATH("kubernetes", "namespace_labels"),
		   PATH("kubernetes", "namespace_annotations"));
	add_labels(arena, fields, node, settings, RESOURCE_NODES,
		   PATH("kubernetes", "node", "labels"), PATH("kubernetes", "node", "annotations"));
}

/* A field's name finds a key that holds dots, so the labels as written serve. */
static void add_as_written(struct arena *arena, struct value *fields, const struct path *field,
			   struct value labels)
{
	container_add_labels(arena, fields, field, &labels, DOTS_REPLACED);
	struct value *all = path_slot(arena, fields, field);

	if (all->type != VALUE_OBJECT)
		*all = VALUE_EMPTY_OBJECT;
	RECORD_EACH(label, labels)
	value_append(arena, all, label->key, label->value);
}

void fields_add_for_templates(struct arena *arena, struct value *fields,
			      const struct pod_facts *facts)
{
	const struct value *pod = facts->records[RESOURCE_PODS];
	const struct value *namespace = facts->records[RESOURCE_NAMESPACES];

	container_set_text(arena, fields, PATH("kubernetes", "container", "image"),
			   record_text(facts->container, "image"));
	add_as_written(arena, fields, PATH("kubernetes", "labels"), record_members(pod, "labels"));
	add_as_written(arena, fields, PATH("kubernetes", "annotations"),
		       record_members(pod, "annotations"));
	add_as_written(arena, fields, PATH("kubernetes", "namespace_labels"),
		       record_members(namespace, "labels"));
	add_as_written(arena, fields, PATH("kubernetes", "namespace_annotations"),
		       record_members(namespace, "annotations"));
}
