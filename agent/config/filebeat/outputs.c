#include "agent/config/filebeat/translation.h"

#include "agent/config/config.h"
#include "core/config/expand.h"
#include "outputs/registry.h"

#include <openssl/evp.h>

static const struct key_rule common_rules[] = {
	{"max_retries", KEY_IGNORED, "events are sent again until they arrive"},
	{"worker", KEY_IGNORED, "each host has one connection, with several batches in flight"},
	{"workers", KEY_IGNORED, "each host has one connection, with several batches in flight"},
	{"non_indexable_policy", KEY_IGNORED, "refused events become dead letters in the spool"},
	{"queue", KEY_IGNORED, "every event goes through the spool"},
	KEY_RULES_END,
};

/* A cloud id is NAME:BASE64, where the Base64 holds DOMAIN[:PORT]$ELASTICSEARCH[:PORT]$KIBANA. */
static const char *cloud_url(const char *id, struct arena *arena)
{
	const char *colon = strrchr(id, ':');
	const char *encoded = colon ? colon + 1 : id;
	unsigned char *decoded = arena_array(arena, strlen(encoded) + 1, 1);
	struct str domain, domain_port, cluster, port;

	if (EVP_DecodeBlock(decoded, (const unsigned char *)encoded, (int)strlen(encoded)) < 0)
		return NULL;
	struct str rest = str_from((const char *)decoded);
	if (!str_cut(&rest, '$', &domain_port))
		return NULL;
	str_cut(&rest, '$', &port);
	str_cut(&domain_port, ':', &domain);
	str_cut(&port, ':', &cluster);
	if (port.len == 0)
		port = domain_port.len ? domain_port : STR("443");
	return arena_printf(arena, "https://%.*s.%.*s:%.*s", STR_ARG(cluster), STR_ARG(domain),
			    STR_ARG(port));
}

/* Elastic's manifests take both keys from variables that they leave empty. */
static void drop_if_empty(struct translation *translation, struct conf_node *root, const char *key)
{
	struct conf_node *node = conf_find(root, key);
	struct err cause;

	if (!node || !node->text)
		return;
	struct conf_node *probe = conf_new(node->arena, CONF_NULL, "");
	conf_copy(probe, node);
	bool is_unset = conf_expand(probe, translation->scope, &cause) != 0 &&
			strstr(cause.text, " is not set; ");
	if (is_unset || (probe->text && !*probe->text))
		translation_ignore(translation, node, "it is empty");
}

static void translate_cloud(struct translation *translation, struct conf_node *root,
			    struct conf_node *to)
{
	struct conf_node *id = translation_take(translation, root, "cloud.id");
	const char *url = id && id->text ? cloud_url(id->text, to->arena) : NULL;
	struct str password = str_from(translation_take_text(translation, root, "cloud.auth", ""));
	struct str user;

	if (url)
		conf_set(conf_reach(to, "hosts"), url);
	else
		translation_refuse(translation, id, "it is not the id of a deployment");
	if (str_cut(&password, ':', &user)) {
		conf_set(conf_reach(to, "username"), arena_copy(to->arena, user).ptr);
		conf_set(conf_reach(to, "password"), password.ptr)->is_secret = true;
	}
}

static void complete_elasticsearch(struct translation *translation, struct conf_node *root,
				   struct conf_node *to)
{
	const char *index = conf_text(to, "index");

	if (!index)
		index = translation_take_text(translation, root, "setup.ilm.rollover_alias", NULL);
	if (!translation->is_version_given && (!index || strstr(index, "version")))
		translation_warn(
			translation, to,
			arena_printf(to->arena,
				     "the index is named after Filebeat %s; set "
				     "holdfast.filebeat_version to the one that made yours",
				     translation->version));
	native_default(to, "index",
		       index ? index
			     : arena_printf(to->arena, "filebeat-%s", translation->version));
	native_default(to, "protocol", "http");
	native_default(to, "loadbalance", "true");
	translate_cloud(translation, root, to);
}

static void translate_logstash(struct translation *translation, struct conf_node *from,
			       struct conf_node *to)
{
	struct conf_node *window = translation_move(translation, from, "pipelining", to, "window");

	if (window && window->text && strcmp(window->text, "0") == 0)
		conf_set(window, "1");
	translation_refuse(translation, conf_find(from, "proxy_url"),
			   "without it events would be sent past the proxy");
}

static void translate_output(struct translation *translation, struct conf_node *root,
			     struct conf_node *from, const char *name)
{
	struct conf_node *to = native_append(translation->native, "outputs", from);
	const struct output_type *type;
	struct err cause;

	native_default(to, "type", name);
	int rc = output_type_find(&type, conf_find(to, "type"), &cause);
	translation_note(translation, rc, &cause);
	if (rc != 0)
		return;
	if (conf_text(from, "required_acks") && strcmp(conf_text(from, "required_acks"), "0") == 0)
		translation_ignore(translation, conf_find(from, "required_acks"),
				   "events stay in the spool until they are acknowledged");
	translation_apply(translation, common_rules, from, to);
	if (strcmp(name, "logstash") == 0)
		translate_logstash(translation, from, to);
	translation_move_known(translation, common_output_settings, from, to);
	translation_move_known(translation, type->settings, from, to);
	translation_finish_connection(translation, from);

	if (strcmp(name, "elasticsearch") == 0)
		complete_elasticsearch(translation, root, to);
	else if (strcmp(name, "logstash") == 0)
		native_default(to, "index", "filebeat");
	else
		native_default(to, "codec.json.include_metadata", "true");
	if (strcmp(name, "file") == 0)
		native_default(to, "filename", "filebeat");
}

void translate_outputs(struct translation *translation, struct conf_node *root)
{
	static const char *const types[] = {"elasticsearch", "logstash", "kafka",
					    "file",	     "console",	 NULL};
	struct conf_node *outputs = conf_reach(root, "output");

	drop_if_empty(translation, root, "cloud.id");
	drop_if_empty(translation, root, "cloud.auth");
	bool is_cloud = conf_text(root, "cloud.id");
	if (outputs->kind != CONF_MAP && outputs->kind != CONF_NULL) {
		translation_refuse(translation, outputs,
				   "expected a section such as output.logstash");
		return;
	}
	if (is_cloud && !conf_find(outputs, "elasticsearch"))
		conf_reach(outputs, "elasticsearch")->kind = CONF_MAP;
	CONF_EACH (from, outputs) {
		if (from->kind == CONF_NULL && !is_cloud)
			continue;
		if (!translation_take_bool(translation, from, "enabled", true))
			continue;
		if (str_is_one_of(str_from(from->key), types))
			translate_output(translation, root, from, from->key);
		else
			translation_refuse(
				translation, conf_set(from, ""),
				"the outputs are elasticsearch, logstash, kafka, file and "
				"console; native ones may be listed under holdfast.outputs");
	}
	conf_detach(outputs);
}
