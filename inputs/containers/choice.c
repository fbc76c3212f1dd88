#include "inputs/containers/choice.h"

#include "core/event/json.h"
#include "core/event/pod_fields.h"

#include <xxhash.h>

const struct setting chooser_settings[] = {
	SETTING("include_containers", as_regexes, struct chooser, include, NULL,
		"Read only containers whose name matches: Docker's name, or "
		"namespace/pod/container."),
	SETTING("exclude_containers", as_regexes, struct chooser, exclude, NULL,
		"Leave out containers whose name matches."),
	SETTING("hints.enabled", as_bool, struct chooser, uses_hints, "false",
		"Let the co.elastic.logs/ labels of a Docker container, and such annotations of a "
		"pod or its namespace, say how it is read."),
	SETTING("hints.default_config", as_section, struct chooser, default_section, NULL,
		"For every container without a template: settings of filestream other than paths, "
		"and processors, module, fileset and pipeline. With `enabled: false` among them, "
		"only containers with the hint enabled=true are read."),
	SETTING("templates", as_section, struct chooser, template_list, NULL,
		"A list of {condition, config}. The first whose condition holds for a container "
		"takes the place of hints.default_config and of its hints."),
	SETTING_GROUP("kubernetes", struct chooser, lookup, pod_lookup_settings),
	SETTINGS_END,
};

static int load_templates(struct chooser *chooser, struct conf_node *list, struct err *err)
{
	static const struct setting settings[] = {
		SETTING("condition", as_condition, struct template, condition, NULL,
			"Which containers."),
		SETTING("config", as_section, struct template, section, NULL, "How they are read."),
		SETTINGS_END,
	};

	setting_make_list(list);
	chooser->templates = arena_array(list->arena, list->count, sizeof(struct template));
	CONF_EACH (item, list) {
		struct template *template = &chooser->templates[chooser->template_count++];
		int rc = chain_refuse_empty(item, "condition", err);

		if (rc == 0)
			rc = settings_load(item, settings, template, err);
		if (rc == 0)
			rc = recipe_load(&template->recipe, list->arena, template->section, err);
		if (rc != 0)
			return rc;
	}
	return 0;
}

int chooser_check(struct chooser *chooser, struct conf_node *node, struct err *err)
{
	const struct conf_node *kubernetes = conf_at(node, "kubernetes");
	struct pod_lookup *lookup = &chooser->lookup;
	int rc = pod_lookup_check(lookup, kubernetes, err);

	if (rc == 0)
		rc = recipe_load(&chooser->defaults, node->arena, chooser->default_section, err);
	if (rc == 0 && chooser->template_list)
		rc = load_templates(chooser, chooser->template_list, err);
	if (rc != 0)
		return rc;
	if (!chooser->defaults.is_enabled && !chooser->uses_hints && !chooser->template_count)
		return conf_error(conf_at(chooser->default_section, "enabled"), err,
				  "no container would be read; set hints.enabled");

	bool does_without = conf_text(kubernetes, "in_cluster") &&
			    !access_is_configured(&lookup->cluster_settings.access);
	if (chooser->uses_hints && !does_without)
		lookup->own_needs = POD_FIELD_OF_POD | POD_FIELD_OF_NAMESPACE;
	return 0;
}

bool chooser_excludes(const struct chooser *chooser, const struct container_description *container)
{
	return (chooser->include.count &&
		regex_list_search(&chooser->include, container->name) == REGEX_NO_MATCH) ||
	       regex_list_search(&chooser->exclude, container->name) == REGEX_MATCH ||
	       pod_lookup_excludes(&chooser->lookup, container);
}

/* Filebeat's conditions know a container by these names too. */
static void add_aliases(struct arena *arena, struct value *view,
			const struct container_description *container)
{
	const struct {
		const struct path *from, *to;
	} aliases[] = {
		{PATH("container", "id"), PATH("docker", "container", "id")},
		{PATH("container", "name"), PATH("docker", "container", "name")},
		{PATH("container", "image", "name"), PATH("docker", "container", "image")},
		{PATH("container", "id"), PATH("kubernetes", "container", "id")},
		{PATH("container", "runtime"), PATH("kubernetes", "container", "runtime")},
	};

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		container_set_text(arena, view, aliases[i].to,
				   value_text(path_get(view, aliases[i].from)));
	container_add_labels(arena, view, PATH("container", "labels"), &container->labels,
			     DOTS_KEPT);
	container_add_labels(arena, view, PATH("docker", "container", "labels"), &container->labels,
			     DOTS_KEPT);
	container_add_labels(arena, view, PATH("docker", "container", "labels"), &container->labels,
			     DOTS_REPLACED);
}

/* *is_undecided says that one which was passed over might have fitted, had the pod been known. */
static const struct template *find_template(const struct chooser *chooser,
					    const struct container_description *container,
					    const struct value *fields,
					    const struct pod_facts *facts, bool *is_undecided)
{
	const struct template *found = NULL;
	struct arena scratch = {0};
	struct origin origin = {.fields = value_copy(&scratch, fields)};
	struct event event = {.origin = &origin, .offset = EVENT_NO_OFFSET};

	add_aliases(&scratch, &origin.fields, container);
	if (facts->records[RESOURCE_PODS])
		fields_add_for_templates(&scratch, &origin.fields, facts);
	for (size_t i = 0; i < chooser->template_count && !found; i++) {
		enum truth truth =
			condition_test(chooser->templates[i].condition, &event, &scratch);

		found = truth == TRUTH_YES ? &chooser->templates[i] : NULL;
		*is_undecided = *is_undecided || truth == TRUTH_UNKNOWN;
	}
	arena_free(&scratch);
	return found;
}

/* The pod's outrank its namespace's, and those the image's. */
static void gather_hints(struct choice *choice, const struct container_description *container,
			 const struct pod_facts *facts)
{
	const struct value sources[] = {
		container->labels,
		record_members(facts->records[RESOURCE_NAMESPACES], "annotations"),
		record_members(facts->records[RESOURCE_PODS], "annotations"),
	};
	struct str name =
		value_text(path_get(&choice->fields, PATH("kubernetes", "container", "name")));
	struct value *hints = &choice->hinted.labels;
	struct buf text = {0};

	choice->has_hints = true;
	choice->hinted.name = name.len ? name : container->name;
	*hints = VALUE_EMPTY_OBJECT;
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		RECORD_EACH(label, sources[i])
	if (str_starts_with(label->key, STR(HINT_PREFIX)))
		value_append(&choice->arena, hints, arena_copy(&choice->arena, label->key),
			     value_copy(&choice->arena, &label->value));
	value_drop_repeated_keys(hints);
	json_add_value(&text, hints);
	choice->hints_hash = XXH64(text.data, text.len, 0);
	buf_free(&text);
}

static void choose(struct choice *choice, const struct chooser *chooser,
		   const struct container_description *container, const struct pod_facts *facts)
{
	struct arena *arena = &choice->arena;
	bool lacks_pod =
		!facts->records[RESOURCE_PODS] && pod_lookup_expects(&chooser->lookup, container);
	bool is_undecided = lacks_pod && chooser->uses_hints;

	choice->fields = value_copy(arena, &container->fields);
	if (facts->records[RESOURCE_PODS])
		fields_add(arena, &choice->fields, &chooser->lookup.fields, facts);
	if (lacks_pod) {
		struct value *flags = path_slot(arena, &choice->fields, PATH("log", "flags"));

		*flags = VALUE_EMPTY_ARRAY;
		value_append(arena, flags, STR_NONE, value_string(STR(POD_UNKNOWN_FLAG)));
	}

	const struct template *template =
		find_template(chooser, container, &choice->fields, facts, &is_undecided);
	if (template) {
		choice->recipe = template->recipe.is_enabled ? &template->recipe : NULL;
		return;
	}
	if (chooser->uses_hints)
		gather_hints(choice, container, facts);
	if (hints_enable(arena, &choice->hinted, chooser->defaults.is_enabled || is_undecided))
		choice->recipe = &chooser->defaults;
}

enum choice_change choice_update(struct choice *choice, const struct chooser *chooser,
				 const struct container_description *container)
{
	struct choice former = *choice;
	struct pod_facts facts;

	pod_lookup_find(&chooser->lookup, container, &facts);
	if (former.fields.type == VALUE_OBJECT && facts.version == former.pod_version &&
	    !former.is_outdated)
		return CHOICE_SAME;
	*choice = (struct choice){.pod_version = facts.version, .hinted.name = STR("")};
	choose(choice, chooser, container, &facts);
	arena_free(&former.arena);
	return choice->recipe == former.recipe && choice->hints_hash == former.hints_hash
		       ? CHOICE_NEW_FIELDS
		       : CHOICE_NEW_PLAN;
}

/* A mistake in a container's hints must not cost its log, nor expose what they were to hide. */
int choice_plan(const struct choice *choice, struct plan *plan, struct arena *arena,
		const char *log_path, const char *label, struct err *err)
{
	struct hints hints;

	if (choice->has_hints) {
		if (hints_read(&hints, arena, &choice->hinted, err) == 0 &&
		    plan_build(plan, arena, choice->recipe, &hints, log_path, err) == 0)
			return 0;
		if (hints_may_mask(arena, &choice->hinted))
			return err_prefix(
				err, -EINVAL,
				"%s has hints that may hide secrets and cannot be applied", label);
		log_warn("%s: %s; reading it without its hints", label, err->text);
	}
	return plan_build(plan, arena, choice->recipe, &(struct hints){0}, log_path, err);
}
