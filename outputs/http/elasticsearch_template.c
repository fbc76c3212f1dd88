#include "outputs/http/elasticsearch_template.h"

#include "core/base/embed.h"
#include "core/event/json.h"

#include <ctype.h>

EMBED_TEXT(elasticsearch_mappings, "outputs/http/elasticsearch_mappings.json");
EMBED_TEXT(elasticsearch_pipeline, "outputs/http/elasticsearch_pipeline.json");

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_."

const struct setting template_settings[] = {
	SETTING("enabled", as_bool, struct template_config, on_connect, "false",
		"Install the index template before the first events, as holdfast setup does."),
	SETTING("overwrite", as_bool, struct template_config, overwrite, "false",
		"Replace a template of the same name on connect. holdfast setup always does."),
	SETTING("name", as_text, struct template_config, name, NULL,
		"The template's name. By default it is made from the first pattern."),
	SETTING("pattern", as_list, struct template_config, patterns, NULL,
		"The indices that the template is for. By default, index with * for its variable "
		"end."),
	SETTING("priority", as_count, struct template_config, priority, "50",
		"Of the templates that match an index, the highest applies. Elasticsearch's own "
		"have 100.",
		.max = INT32_MAX),
	SETTING("data_stream", as_bool, struct template_config, data_stream, "false",
		"Make what matches the template a data stream."),
	SETTING("pipeline", as_bool, struct template_config, has_pipeline, "true",
		"Also install an ingest pipeline that adds source.geo and the parts of user_agent, "
		"as the default of new indices."),
	SETTING("settings", as_object, struct template_config, settings, NULL,
		"Index settings for the template, such as index.number_of_replicas."),
	SETTINGS_END,
};

static struct text_list pattern_for(struct arena *arena, struct str index)
{
	const char *variable = str_find(index, STR("%{"));
	struct str fixed = variable ? str_head(index, (size_t)(variable - index.ptr)) : index;
	char *pattern = arena_printf(arena, "%.*s%s", STR_ARG(fixed), variable ? "*" : "");
	struct text_list list = {arena_array(arena, 1, sizeof(char *)), fixed.len > 0};

	for (char *next = pattern; *next; next++)
		*next = (char)tolower((unsigned char)*next);
	list.items[0] = pattern;
	return list;
}

/* "holdfast-*" gives "holdfast", and "app-*" gives "holdfast-app". */
static const char *name_for(struct arena *arena, const char *pattern)
{
	struct str stem = str_of(pattern, strspn(pattern, NAME_CHARACTERS));
	bool is_ours = str_starts_with(stem, STR("holdfast"));

	while (stem.len && !isalnum((unsigned char)stem.ptr[stem.len - 1]))
		stem.len--;
	return arena_printf(arena, "%s%.*s", is_ours ? "" : "holdfast-", STR_ARG(stem));
}

static struct str render(const struct template_config *config, const struct value *settings,
			 struct arena *arena)
{
	struct value patterns = VALUE_EMPTY_ARRAY;
	struct buf text = {0};

	for (size_t i = 0; i < config->patterns.count; i++)
		value_append(arena, &patterns, STR_NONE,
			     value_string(str_from(config->patterns.items[i])));
	buf_add_str(&text, STR("{\"index_patterns\":"));
	json_add_value(&text, &patterns);
	buf_printf(&text,
		   ",\"priority\":%u,%s\"template\":{\"settings\":", (unsigned)config->priority,
		   config->data_stream ? "\"data_stream\":{}," : "");
	json_add_value(&text, settings);
	buf_printf(&text, ",\"mappings\":%s}}", elasticsearch_mappings);

	return arena_take(arena, &text);
}

static void render_documents(struct template_config *config, const struct conf_node *node)
{
	struct value settings = config->settings.type == VALUE_OBJECT
					? value_share(config->settings)
					: VALUE_EMPTY_OBJECT;

	config->document = render(config, &settings, node->arena);
	if (conf_find(node, "template.settings.default_pipeline") ||
	    conf_find(node, "template.settings.index.default_pipeline"))
		config->has_pipeline = false;
	value_append(node->arena, &settings, STR("index.default_pipeline"),
		     value_string(STR(TEMPLATE_PIPELINE)));
	config->document_with_pipeline = render(config, &settings, node->arena);
	config->pipeline = str_from(elasticsearch_pipeline);
}

int template_check(struct template_config *config, struct conf_node *node, struct str index,
		   struct err *err)
{
	if (config->patterns.count == 0)
		config->patterns = pattern_for(node->arena, index);
	if (config->patterns.count == 0)
		return config->on_connect
			       ? conf_error(conf_at(node, "template"), err, TEMPLATE_NEEDS_PATTERN)
			       : 0;
	if (!config->name)
		config->name = name_for(node->arena, config->patterns.items[0]);
	if (!isalnum((unsigned char)config->name[0]) ||
	    config->name[strspn(config->name, NAME_CHARACTERS)])
		return conf_error(conf_at(node, "template.name"), err,
				  "expected small letters and digits, with - _ or . between them");
	config->path = arena_printf(node->arena, "/_index_template/%s", config->name);
	render_documents(config, node);
	return 0;
}
