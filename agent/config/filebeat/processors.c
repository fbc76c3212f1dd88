#include "agent/config/filebeat/translation.h"

#include "pipeline/registry.h"

/* These only add fields, so nothing is lost or exposed without them. */
static const char *const enrichers[] = {
	"add_cloud_metadata",	 "add_cloudfoundry_metadata",
	"add_nomad_metadata",	 "add_observer_metadata",
	"add_process_metadata",	 "add_session_metadata",
	"add_network_direction", "community_id",
	"detect_mime_type",	 "dns",
	"registered_domain",	 NULL,
};

struct conf_node *native_add_fields(struct conf_node *to)
{
	struct conf_node *settings = conf_reach(native_append(to, "processors", to), "add_fields");

	native_default(settings, "target", "");
	native_default(settings, "overwrite_keys", "false");
	return conf_reach(settings, "fields");
}

static void escape_formats(struct conf_node *node)
{
	struct buf text = {0};

	CONF_EACH (child, node)
		escape_formats(child);
	if (!node || !node->text)
		return;
	for (const char *at = node->text; *at; at++)
		buf_printf(&text, "%s%c", at[0] == '%' && at[1] == '{' ? "\\" : "", *at);
	conf_set(node, buf_cstr(&text));
	buf_free(&text);
}

void native_escape_formats(struct conf_node *map)
{
	escape_formats(conf_find(map, "fields"));
	escape_formats(conf_find(map, "tags"));
}

static void translate_settings(struct translation *translation, const struct processor_type *type,
			       struct conf_node *from, struct conf_node *to)
{
	const struct conf_node *when = conf_find(from, "when");

	/* Both only name the processor in Filebeat's log. */
	if (strcmp(type->name, "rewrite_tag") != 0)
		translation_take(translation, from, "tag");
	translation_take(translation, from, "id");
	if (when && when->kind == CONF_NULL)
		conf_reach(to, "when");
	if (type->pod_lookup)
		translation_move(translation, from, "host", to, "node");
	translation_move_known(translation, type->settings, from, to);
	translation_move_known(translation, processor_settings, from, to);

	/* Where the options steer what is removed or changed, an unknown one must not pass. */
	if (!strstr(type->name, "_metadata"))
		CONF_EACH (child, from)
			translation_move(translation, from, child->key, to, child->key);
	translation_finish(translation, from);

	/* Filebeat does not tag the events on which a processor fails. */
	if (!conf_find(to, "tag_on_failure"))
		conf_reach(to, "tag_on_failure")->kind = CONF_LIST;
	if (strcmp(type->name, "drop_fields") == 0)
		conf_set(conf_reach(to, "ignore_missing"), "true");
	if (strcmp(type->name, "add_fields") == 0 || strcmp(type->name, "add_tags") == 0)
		native_escape_formats(to);
}

static void translate_processor(struct translation *translation, struct conf_node *from,
				struct conf_node *to, const char *list)
{
	bool is_labels = strcmp(from->key, "add_labels") == 0;
	const struct processor_type *type;
	struct err cause;

	if (str_is_one_of(str_from(from->key), enrichers)) {
		translation_warn(translation, from, "has no effect: its fields are not added");
		return;
	}
	if (strcmp(from->key, "add_id") == 0) {
		translation_warn(translation, from, "has no effect: every event has an id already");
		return;
	}
	if (is_labels)
		from->key = "add_fields";
	if (processor_type_find(&type, from, &cause) != 0) {
		translation_note(
			translation,
			conf_error(from, &cause,
				   "is not supported, and it may drop, mask or change data; "
				   "`holdfast help` lists the processors that could replace it"),
			&cause);
		return;
	}

	struct conf_node *settings = conf_reach(native_append(to, list, from), type->name);
	if (is_labels) {
		translation_move(translation, from, "labels", settings, "fields");
		native_default(settings, "target", "labels");
	}
	if (from->kind == CONF_MAP || from->kind == CONF_NULL)
		translate_settings(translation, type, from, settings);
	else
		conf_copy(settings, from);
}

static void translate_branch(struct translation *translation, struct conf_node *from,
			     struct conf_node *branch)
{
	translation_move(translation, from, "if", branch, "if");
	conf_reach(branch, "then")->kind = CONF_LIST;
	translate_processors(translation, from, "then", branch);
	translate_processors(translation, from, "else", branch);
	CONF_EACH (child, from)
		translation_refuse(translation, child, "a branch has only if, then and else");
}

void translate_processors(struct translation *translation, struct conf_node *from, const char *key,
			  struct conf_node *to)
{
	struct conf_node *list = translation_take_list(translation, from, key);

	CONF_EACH (item, list) {
		if (conf_find(item, "if"))
			translate_branch(translation, item, native_append(to, key, item));
		else if (item->kind == CONF_MAP && item->count == 1)
			translate_processor(translation, item->first, to, key);
		else /* for the native check to explain */
			conf_copy(native_append(to, key, item), item);
	}
}
