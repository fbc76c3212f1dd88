#include "agent/config/pod_needs.h"

#include "core/event/pod_fields.h"
#include "pipeline/kubernetes/lookup.h"

#define PROCESSOR "add_kubernetes_metadata"

/* Without the API server an image may still come from Docker. */
enum { ONLY_FROM_SERVER = POD_FIELD_OF_POD | POD_FIELD_OF_NAMESPACE | POD_FIELD_OF_NODE };

struct search {
	unsigned named;			 /* enum pod_field */
	unsigned unsuppliable;		 /* of those, what no lookup of the input can give */
	const struct conf_node *culprit; /* the first to name such a field */
	unsigned culprit_names;

	bool is_in_order; /* nothing is unsuppliable once add_kubernetes_metadata is passed */

	const struct pod_needs *pods;	   /* if not NULL, labels are held against its lookups */
	const struct conf_node *bad_label; /* a condition on one that none of them gives */
	const char *label_remedy;
};

static void note(struct search *search, const struct conf_node *node, unsigned named)
{
	search->named |= named;
	if (!search->culprit && (named & search->unsuppliable)) {
		search->culprit = node;
		search->culprit_names = named & search->unsuppliable;
	}
}

static void note_label(struct search *search, const struct conf_node *node, struct str path)
{
	const struct str labels = STR("kubernetes.labels.");
	const char *at = str_find(path, labels);
	const char *remedy = NULL;

	if (!at)
		return;

	struct str name = str_skip(path, (size_t)(at - path.ptr) + labels.len);
	struct str stem = name;
	struct str last;
	/* The name may be followed by a list's item, or a bound of `range`. */
	if (str_cut_last(&stem, '.', &last) && STR_IS_ONE_OF(last, "", "gt", "gte", "lt", "lte"))
		name = stem;
	for (size_t i = 0; i < search->pods->lookup_count; i++)
		if (!(remedy = fields_refuse_label(&search->pods->lookups[i]->fields, name)))
			return;
	search->bad_label = node;
	search->label_remedy = remedy;
}

/* A condition names fields in its keys, which the tree has split at their dots. */
static void search_condition(struct search *search, const struct conf_node *node, struct buf *path,
			     bool is_template)
{
	/* A template's condition sees all annotations, and labels with their dots. */
	unsigned mask = is_template ? ~(unsigned)POD_FIELD_ANNOTATION : ~0U;
	size_t len = path->len;

	if (node->text && str_find(buf_str(path), STR("has_fields")))
		buf_printf(path, " %s", node->text);
	if (!node->first)
		note(search, node, pod_fields_named(buf_str(path)) & mask);
	if (!node->first && search->pods && !is_template)
		note_label(search, node, buf_str(path));
	CONF_EACH (child, node) {
		buf_printf(path, ".%s", child->key ? child->key : "");
		search_condition(search, child, path, is_template);
		path->len = len;
	}
}

/* `key` is the nearest above. To set or remove a field is not to need it. */
static void search_rules(struct search *search, const struct conf_node *node, struct str key)
{
	struct buf path = {0};

	if (STR_IS_ONE_OF(key, "when", "if", "condition")) {
		search_condition(search, node, &path, str_equal(key, STR("condition")));
		buf_free(&path);
		return;
	}
	if (search->is_in_order && str_equal(key, STR(PROCESSOR)))
		search->unsuppliable = 0;

	struct str text = node->text ? str_from(node->text) : STR("");
	bool is_read = STR_IS_ONE_OF(key, "from", "field", "fields", "source", "code");
	if (!search->is_in_order && (is_read || str_find(text, STR("%{"))))
		note(search, node, pod_fields_named(text));
	/* A script may read anything, and so may a rule under the object's new name. */
	if (str_equal(key, STR("lua")) || (is_read && str_equal(text, STR("kubernetes"))))
		search->named |= POD_FIELD_OF_POD;
	CONF_EACH (child, node)
		if (!STR_IS_ONE_OF(key, "drop_fields", "include_fields") ||
		    child == conf_find(node, "when"))
			search_rules(search, child, child->key ? str_from(child->key) : key);
}

static void search_section(struct search *search, const struct config *config, const char *name)
{
	if (conf_find(config->root, name))
		search_rules(search, conf_find(config->root, name), STR(""));
}

static void search_routing(struct search *search, const struct config *config)
{
	search_section(search, config, "routes");
	search_section(search, config, "labels");
	search_section(search, config, "outputs");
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

/* Whether it takes whole records, from a sender that may have asked the API server. */
static bool brings_fields(const struct configured_input *input)
{
	return !STR_IS_ONE_OF(str_from(input->type->name), "filestream", "containers", "stdin",
			      "journald", "syslog", "tcp", "udp", "relp", "program", "heartbeat");
}

int pod_needs_load(struct config *config, struct configured_input *input, struct err *err)
{
	struct pod_needs *pods = &input->pods;
	struct collecting collecting = {&config->arena, pods};
	struct search search = {.unsuppliable = ONLY_FROM_SERVER | POD_FIELD_ANNOTATION,
				.pods = brings_fields(input) ? NULL : pods};

	if (input->type->each_pod_lookup)
		input->type->each_pod_lookup(input->self, collect, &collecting);
	pipeline_each_pod_lookup(input->entry, collect, &collecting);
	if (pods->lookup_count == 0)
		return 0;
	for (size_t i = 0; i < pods->lookup_count; i++)
		search.unsuppliable &= ~supplied_by(pods->lookups[i]);
	search_rules(&search, input->component.node, STR(""));
	search_section(&search, config, "processors");
	search_routing(&search, config);
	pods->fields = search.named;
	if (search.bad_label)
		return conf_error(search.bad_label, err, "no event would have this label; %s",
				  search.label_remedy);
	return search.culprit ? refuse(&search, pods->lookups[0], err) : 0;
}

/* Whether anything but a lookup might set a pod's fields: by decoding, or by their name. */
static bool may_set_fields(const struct conf_node *node)
{
	struct str key = str_from(node->key ? node->key : "");
	struct str text = str_from(node->text ? node->text : "");

	if (STR_IS_ONE_OF(key, "when", "if"))
		return false;
	if (STR_IS_ONE_OF(key, "ndjson", "decode_json_fields", "kv", "lua", "kubernetes") ||
	    str_equal(text, STR("kubernetes")) || pod_fields_named(text))
		return true;
	CONF_EACH (child, node)
		if (may_set_fields(child))
			return true;
	return false;
}

static bool has_key(const struct conf_node *node, const char *key)
{
	CONF_EACH (child, node)
		if (has_key(child, key))
			return true;
	return node->key && strcmp(node->key, key) == 0;
}

int pod_needs_check_order(const struct config *config, struct err *err)
{
	bool decodes = may_set_fields(config->root);
	struct search search = {.is_in_order = true};
	bool is_supplied = config->input_count == 0;

	for (size_t i = 0; i < config->input_count && !search.culprit; i++) {
		const struct configured_input *input = &config->inputs[i];

		search.unsuppliable = brings_fields(input) || input->type->each_pod_lookup ||
						      (decodes && !input->pods.lookup_count)
					      ? 0
					      : ONLY_FROM_SERVER;
		search_rules(&search, input->component.node, STR(""));
		is_supplied = is_supplied || !search.unsuppliable;
	}
	search.unsuppliable = is_supplied ? 0 : ONLY_FROM_SERVER;
	search_section(&search, config, "processors");
	/* Labels and new tags lead from later rules to earlier ones. */
	if ((conf_find(config->root, "labels") || has_key(config->root, "rewrite_tag")) &&
	    has_key(config->root, PROCESSOR))
		search.unsuppliable = 0;
	search_routing(&search, config);
	if (!search.culprit)
		return 0;
	return conf_error(search.culprit, err,
			  "needs a field from the API server of Kubernetes, which nothing has set "
			  "by then; put " PROCESSOR " before it");
}
