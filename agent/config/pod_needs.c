#include "agent/config/pod_needs.h"

#include "core/event/pod_fields.h"
#include "pipeline/kubernetes/lookup.h"

/* Without the API server an image may still come from Docker. */
enum { ONLY_FROM_SERVER = POD_FIELD_OF_POD | POD_FIELD_OF_NAMESPACE | POD_FIELD_OF_NODE };

struct search {
	unsigned named;			 /* enum pod_field */
	unsigned unsuppliable;		 /* of those, what no lookup of the input can give */
	const struct conf_node *culprit; /* the first to name such a field */
	unsigned culprit_names;
};

static void note(struct search *search, const struct conf_node *node, unsigned named)
{
	search->named |= named;
	if (!search->culprit && (named & search->unsuppliable)) {
		search->culprit = node;
		search->culprit_names = named & search->unsuppliable;
	}
}

/* A condition names fields in its keys, which the tree has split at their dots. */
static void search_condition(struct search *search, const struct conf_node *node, struct buf *path,
			     unsigned mask)
{
	size_t len = path->len;

	if (node->text && str_find(buf_str(path), STR("has_fields")))
		buf_printf(path, " %s", node->text);
	if (!node->first)
		note(search, node, pod_fields_named(buf_str(path)) & mask);
	CONF_EACH (child, node) {
		buf_printf(path, ".%s", child->key ? child->key : "");
		search_condition(search, child, path, mask);
		path->len = len;
	}
}

/* `key` is the nearest above. To set or remove a field is not to need it. */
static void search_rules(struct search *search, const struct conf_node *node, struct str key)
{
	struct buf path = {0};

	if (STR_IS_ONE_OF(key, "when", "if", "condition")) {
		/* A template's condition sees all annotations. */
		bool is_template = str_equal(key, STR("condition"));

		search_condition(search, node, &path,
				 is_template ? ~(unsigned)POD_FIELD_ANNOTATION : ~0U);
		buf_free(&path);
		return;
	}
	if (node->text && (strstr(node->text, "%{") ||
			   STR_IS_ONE_OF(key, "from", "field", "fields", "source", "code")))
		note(search, node, pod_fields_named(str_from(node->text)));
	if (str_equal(key, STR("lua"))) /* a script may read anything */
		search->named |= POD_FIELD_OF_POD;
	CONF_EACH (child, node)
		if (!STR_IS_ONE_OF(key, "drop_fields", "include_fields") ||
		    child == conf_find(node, "when"))
			search_rules(search, child, child->key ? str_from(child->key) : key);
}

static unsigned supplied_by(const struct pod_lookup *lookup)
{
	const struct field_settings *fields = &lookup->fields;

	if (!access_is_configured(&lookup->cluster_settings.access))
		return 0;
	return POD_FIELD_OF_POD |
	       (fields->is_added[RESOURCE_NAMESPACES] ? POD_FIELD_OF_NAMESPACE : 0U) |
	       (fields->is_added[RESOURCE_NODES] ? POD_FIELD_OF_NODE : 0U) |
	       (fields->labels[RESOURCE_PODS].include_annotations.count ? POD_FIELD_ANNOTATION
									: 0U);
}

static int refuse(const struct search *search, const struct pod_lookup *lookup, struct err *err)
{
	const char *remedy = "set include_annotations";

	if (search->unsuppliable & POD_FIELD_OF_POD)
		remedy = "no API server is configured: for an agent that will run in a pod set "
			 "`in_cluster: true`, or else kube_config,";
	else if (search->culprit_names & ONLY_FROM_SERVER)
		remedy = "enable its namespace or node under add_resource_metadata";
	return conf_error(search->culprit, err,
			  "needs a field from the API server of Kubernetes, which would never be "
			  "set; %s at %s:%u",
			  remedy, lookup->node->file, lookup->node->line);
}

struct collecting {
	struct arena *arena;
	struct pod_needs *pods;
};

static void collect(void *context, struct pod_lookup *lookup)
{
	const struct collecting *collecting = context;
	struct pod_needs *pods = collecting->pods;
	struct pod_lookup **all =
		arena_array(collecting->arena, pods->lookup_count + 1, sizeof(struct pod_lookup *));

	for (size_t i = 0; i < pods->lookup_count; i++)
		all[i] = pods->lookups[i];
	all[pods->lookup_count++] = lookup;
	pods->lookups = all;
}

int pod_needs_load(struct config *config, struct configured_input *input, struct err *err)
{
	static const char *const shared[] = {"processors", "routes", "labels", "outputs"};
	struct pod_needs *pods = &input->pods;
	struct collecting collecting = {&config->arena, pods};
	struct search search = {.unsuppliable = ONLY_FROM_SERVER | POD_FIELD_ANNOTATION};

	if (input->type->each_pod_lookup)
		input->type->each_pod_lookup(input->self, collect, &collecting);
	pipeline_each_pod_lookup(input->entry, collect, &collecting);
	if (pods->lookup_count == 0)
		return 0;
	for (size_t i = 0; i < pods->lookup_count; i++)
		search.unsuppliable &= ~supplied_by(pods->lookups[i]);
	search_rules(&search, input->component.node, STR(""));
	for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
		if (conf_find(config->root, shared[i]))
			search_rules(&search, conf_find(config->root, shared[i]), STR(""));
	pods->fields = search.named;
	return search.culprit ? refuse(&search, pods->lookups[0], err) : 0;
}
