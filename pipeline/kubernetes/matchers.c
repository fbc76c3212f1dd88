#include "pipeline/kubernetes/matchers.h"

#include "core/config/suggest.h"

struct field_matcher {
	struct path_list fields;
	struct regex *pattern; /* or NULL */
	size_t group;
	struct format format; /* in place of the fields */
};

const struct setting matchers_settings[] = {
	SETTING("matchers", as_section, struct matchers, matcher_list, NULL,
		"What names an event's pod: `fields` with lookup_fields and regex_pattern, "
		"`field_format` with format, or `logs_path` with logs_path and resource_type."),
	SETTING("indexers", as_section, struct matchers, indexer_list, NULL,
		"What `fields` and `field_format` are compared with: container, pod_uid, pod_name "
		"(namespace/name) or ip_port."),
	SETTING("default_matchers.enabled", as_bool, struct matchers, has_default_matchers, "true",
		"Know the paths of Docker's and the kubelet's logs, as any `logs_path` does too."),
	SETTING("default_indexers.enabled", as_bool, struct matchers, has_default_indexers, "true",
		"Include the indexer `container`."),
	SETTINGS_END,
};

/* An item is {NAME: settings}. */
static int expect_one_of(const struct conf_node *item, const char *what, const char *const *names,
			 struct err *err)
{
	if (item->kind != CONF_MAP || item->count != 1)
		return conf_error(item, err, "expected one %s, such as {%s: ...}", what, names[0]);

	struct suggestion suggestion = {.typed = item->first->key};
	if (str_is_one_of(str_from(item->first->key), names))
		return 0;
	while (*names)
		suggest_consider(&suggestion, *names++);
	return suggest_error(&suggestion, item->first, what, err);
}

static size_t make_list(struct conf_node *node)
{
	if (node)
		setting_make_list(node);
	return node ? node->count : 0;
}

static int load_indexers(struct matchers *matchers, struct arena *arena, struct err *err)
{
	struct text_list *indexes = &matchers->indexes;

	indexes->items = arena_array(arena, make_list(matchers->indexer_list) + 1, sizeof(char *));
	CONF_EACH (item, matchers->indexer_list) {
		if (expect_one_of(
			    item, "indexer",
			    CHOICES(INDEX_CONTAINER, INDEX_POD_UID, INDEX_POD_NAME, INDEX_IP_PORT),
			    err) != 0)
			return -EINVAL;
		indexes->items[indexes->count++] = item->first->key;
	}
	if (matchers->has_default_indexers)
		indexes->items[indexes->count++] = INDEX_CONTAINER;
	return 0;
}

static int load_folder(struct log_folder *folder, struct conf_node *node, struct err *err)
{
	struct logs_path {
		const char *path;
		int resource_type;
	} given;
	const struct setting settings[] = {
		SETTING("logs_path", as_text, struct logs_path, path, "/var/lib/docker/containers/",
			"The folder."),
		SETTING("resource_type", as_choice, struct logs_path, resource_type, "container",
			"What its entries are named after.",
			.choices = CHOICES("container", "pod")),
		SETTINGS_END,
	};
	int rc = settings_load(node, settings, &given, err);

	if (rc != 0)
		return rc;
	folder->has_pods = given.resource_type != 0;
	folder->path =
		str_from(arena_printf(node->arena, "%s%s", given.path,
				      str_ends_with(str_from(given.path), STR("/")) ? "" : "/"));
	return 0;
}

static int load_field_matcher(struct field_matcher *matcher, struct conf_node *node,
			      struct err *err)
{
	static const struct setting by_fields[] = {
		SETTING("lookup_fields", as_fields, struct field_matcher, fields, NULL,
			"The first of them that an event has names its pod.", .required = true),
		SETTING("regex_pattern", as_regex, struct field_matcher, pattern, NULL,
			"Takes only its group `key` from that."),
		SETTINGS_END,
	};
	static const struct setting by_format[] = {
		SETTING("format", as_format, struct field_matcher, format, NULL,
			"It names an event's pod.", .required = true),
		SETTINGS_END,
	};
	int rc = settings_load(node, strcmp(node->key, "fields") == 0 ? by_fields : by_format,
			       matcher, err);

	if (rc != 0 || !matcher->pattern)
		return rc;
	while (matcher->group++ < regex_group_count(matcher->pattern)) {
		const char *name = regex_group_name(matcher->pattern, matcher->group);

		if (name && strcmp(name, "key") == 0)
			return 0;
	}
	return conf_error(conf_at(node, "regex_pattern"), err, "needs a group (?P<key>...)");
}

int matchers_check(struct matchers *matchers, struct pod_lookup *lookup, struct conf_node *node,
		   struct err *err)
{
	size_t count = make_list(matchers->matcher_list);
	struct log_folder *folders = arena_array(node->arena, count, sizeof(*folders));
	int rc = load_indexers(matchers, node->arena, err);

	matchers->by_fields = arena_array(node->arena, count, sizeof(struct field_matcher));
	lookup->paths.folders = folders;
	CONF_EACH (item, matchers->matcher_list) {
		if (rc == 0)
			rc = expect_one_of(item, "matcher",
					   CHOICES("logs_path", "fields", "field_format"), err);
		if (rc == 0 && strcmp(item->first->key, "logs_path") == 0)
			rc = load_folder(&folders[lookup->paths.folder_count++], item->first, err);
		else if (rc == 0)
			rc = load_field_matcher(&matchers->by_fields[matchers->by_fields_count++],
						item->first, err);
	}
	matchers->goes_by_path = matchers->has_default_matchers || lookup->paths.folder_count;
	lookup->goes_by_events = matchers->by_fields_count > 0;
	if (rc == 0 && !matchers->goes_by_path && !lookup->goes_by_events)
		return conf_error(node, err, "has no matcher, so it would add nothing");
	if (rc == 0 && lookup->goes_by_events && matchers->indexes.count == 0)
		return conf_error(node, err, "has no indexer for its matchers to be compared with");
	return rc;
}

static struct str value_by(const struct field_matcher *matcher, const struct event *event,
			   struct arena *arena)
{
	struct buf text = {0};
	struct value value;
	struct err ignored;

	for (size_t i = 0; i < matcher->fields.count; i++) {
		if (!event_get(event, arena, &matcher->fields.items[i], &value) ||
		    value.type != VALUE_STRING)
			continue;
		if (!matcher->pattern)
			return value.text;
		if (regex_search(matcher->pattern, value.text, 0) == REGEX_MATCH)
			return regex_group(matcher->pattern, matcher->group);
	}
	if (matcher->format.text.ptr)
		format_add(&text, &matcher->format, event, arena, &ignored);
	return arena_take(arena, &text);
}

struct str matchers_value(const struct matchers *matchers, const struct event *event,
			  struct arena *arena)
{
	struct str value = STR_NONE;

	for (size_t i = 0; i < matchers->by_fields_count && !value.len; i++)
		value = value_by(&matchers->by_fields[i], event, arena);
	return value;
}
