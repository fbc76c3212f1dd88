#include "tools/cli/topics.h"

#include "agent/config/classes.h"
#include "agent/config/uplinks.h"
#include "core/base/report.h"
#include "inputs/reader/stage.h"
#include "inputs/registry.h"
#include "outputs/record_shape.h"
#include "outputs/registry.h"
#include "pipeline/registry.h"

static void add_words(cJSON *object, const char *name, const char *const *words)
{
	cJSON *array = cJSON_AddArrayToObject(object, name);

	for (; words && *words; words++)
		cJSON_AddItemToArray(array, cJSON_CreateString(*words));
}

static int add_setting(void *settings, const char *name, const struct setting *setting,
		       size_t offset)
{
	cJSON *item = report_item(settings);

	report_text(item, "name", name);
	report_text(item, "takes", setting->kind->name);
	cJSON_AddBoolToObject(item, "switch", setting->kind == &as_bool);
	add_words(item, "choices", setting->choices);
	report_text(item, "default", setting->fallback);
	cJSON_AddBoolToObject(item, "required", setting->required);
	report_text(item, "help", setting->help);
	return 0;
}

static cJSON *add_topic(cJSON *topics, const char *kind, const char *name, const char *summary,
			const struct setting *table)
{
	cJSON *topic = report_item(topics);

	report_text(topic, "kind", kind);
	report_text(topic, "name", name);
	report_text(topic, "summary", summary);
	settings_each(table, add_setting, cJSON_AddArrayToObject(topic, "settings"));
	return topic;
}

cJSON *topics_describe(const struct command *const *commands)
{
	cJSON *topics = cJSON_CreateArray();

	for (size_t i = 0; commands[i]; i++) {
		const struct command *command = commands[i];

		report_text(add_topic(topics, "command", command->name, command->summary,
				      command->flags),
			    "usage", command->usage);
	}
	add_topic(topics, "section", "config", "The top level of the configuration.",
		  config_settings);
	add_topic(topics, "section", "classes", "What each class under `spool.classes` takes.",
		  class_settings);
	add_topic(topics, "section", "inputs", "What every input takes.", common_input_settings);
	add_topic(topics, "section", "outputs", "What every output takes.", common_output_settings);
	add_topic(topics, "section", "record", "What an output's `record` takes.",
		  record_shape_settings);
	add_topic(topics, "section", "uplinks", "What each entry of `uplinks` takes.",
		  uplink_settings);
	add_topic(topics, "section", "routes", "What each item of `routes`, or of a label, takes.",
		  route_settings);
	add_topic(topics, "section", "processors", "What every processor takes.",
		  processor_settings);
	for (size_t i = 0; input_type_at(i); i++) {
		const struct input_type *type = input_type_at(i);

		add_topic(topics, "input", type->name, type->summary, type->settings);
	}
	for (size_t i = 0; i < parser_type_count; i++) {
		const struct stage_type *type = parser_types[i];

		add_topic(topics, "parser", type->name, type->summary, type->settings);
	}
	for (size_t i = 0; output_type_at(i); i++) {
		const struct output_type *type = output_type_at(i);

		add_words(add_topic(topics, "output", type->name, type->summary, type->settings),
			  "schemes", type->schemes);
	}
	for (size_t i = 0; processor_type_at(i); i++) {
		const struct processor_type *type = processor_type_at(i);

		add_topic(topics, "processor", type->name, type->summary, type->settings);
	}
	return topics;
}
