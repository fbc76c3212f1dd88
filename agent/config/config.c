#include "agent/config/config.h"

#include "agent/config/classes.h"
#include "agent/config/config_file.h"
#include "agent/config/loop_check.h"
#include "agent/config/pod_needs.h"
#include "agent/config/uplinks.h"
#include "core/base/map.h"
#include "core/base/utf8.h"
#include "core/config/suggest.h"
#include "core/event/format.h"
#include "inputs/registry.h"
#include "outputs/registry.h"
#include "pipeline/modules/modules.h"

#include <sys/utsname.h>

enum { LONGEST_INPUT_ID = 200, LONGEST_OUTPUT_ID = LONGEST_UPLINK_NAME };

/* `node` is an input or the top level. */
static int refuse_formats(const struct conf_node *node, struct err *err)
{
	static const char *const remedies[][2] = {
		{"tag", "set it with the processor rewrite_tag"},
		{"fields", "set it with the processor add_fields"},
		{"tags", "set it with the processor add_tags"},
		{"index", "use the output's `index`, or set @metadata.index with add_fields"},
		{"pipeline",
		 "use the output's `pipeline`, or set @metadata.pipeline with add_fields"},
	};
	const char *tag = conf_text(node, "tag");
	int rc = 0;

	if (tag && strchr(tag, '*'))
		return conf_error(
			conf_at(node, "tag"), err,
			"* does not stand for the file's path; leave it out, or set the tag "
			"from log.file.path with the processor rewrite_tag");
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(remedies); i++)
		rc = format_expect_fixed(conf_find(node, remedies[i][0]), remedies[i][1], err);
	return rc;
}

static void decorate(struct arena *arena, struct event *event, const struct decoration *decoration)
{
	if (decoration->fields.type == VALUE_OBJECT) {
		struct value added = decoration->fields;

		if (!decoration->fields_under_root) {
			added = VALUE_EMPTY_OBJECT;
			value_append(arena, &added, STR("fields"), decoration->fields);
		}
		value_merge(arena, event_fields(event, arena), &added, true);
	}
	for (size_t i = 0; i < decoration->tags.count; i++)
		event_add_to_list(event, arena, PATH("tags"), str_from(decoration->tags.items[i]));
}

static int build_origin(struct config *config, struct configured_input *input, struct err *err)
{
	struct arena *arena = &config->arena;
	struct event model = {.origin = &(struct origin){.fields = VALUE_EMPTY_OBJECT},
			      .offset = EVENT_NO_OFFSET};

	if (!input->is_verbatim)
		event_set(&model, arena, PATH("host", "name"),
			  value_string(str_from(config->name)));
	decorate(arena, &model, &config->decoration);
	decorate(arena, &model, &input->decoration);
	if (input->index)
		event_set(&model, arena, PATH("@metadata", "index"),
			  value_string(str_from(input->index)));
	if (input->ingest_pipeline)
		event_set(&model, arena, PATH("@metadata", "pipeline"),
			  value_string(str_from(input->ingest_pipeline)));
	if (value_get(model.fields, STR("message")) || value_get(model.fields, STR("@timestamp")))
		return conf_error(conf_at(input->component.node, "fields"), err,
				  "fields_under_root cannot replace message or @timestamp");
	input->origin =
		(struct origin){.tag = str_from(input->tag ? input->tag : input->component.id),
				.fields = value_share(*event_view(&model)),
				.is_verbatim = input->is_verbatim};
	return 0;
}

/* Reads `enabled` and `type` first: they decide whether the rest is read, and by which table. */
static int begin_component(struct component *component, struct conf_node *node, struct err *err)
{
	*component = (struct component){.node = node, .enabled = true};
	if (node->kind != CONF_MAP)
		return conf_error(node, err, "expected keys with values, starting with type");
	if (conf_read_bool(conf_find(node, "enabled"), &component->enabled, err) != 0)
		return -EINVAL;
	if (!component->enabled || conf_text(node, "type"))
		return 0;
	CONF_EACH (child, node) {
		struct suggestion suggestion = {.typed = child->key};

		suggest_consider(&suggestion, "type");
		if (suggestion.distance == 1)
			return suggest_error(&suggestion, child, "setting", err);
	}
	return conf_error(node, err, "\"type\" is required; `holdfast help` lists the types");
}

static int claim_id(struct component *component, size_t longest, struct map *taken, struct err *err)
{
	if (!component->id)
		component->id = conf_set(conf_reach(component->node, "id"), component->type)->text;

	const struct conf_node *at = conf_at(component->node, "id");
	struct str id = str_from(component->id);
	struct buf printable = {0};

	utf8_add_printable(&printable, id);
	bool is_plain = printable.len == id.len;
	buf_free(&printable);
	if (id.len == 0 || id.len > longest || !is_plain)
		return conf_error(at, err, "an id is 1 to %zu bytes of printable text", longest);

	const struct conf_node *first = map_put(taken, id, component->node);
	if (first)
		return conf_error(at, err, "\"%s\" is also the id at %s:%u; give each its own",
				  component->id, first->file, first->line);
	return 0;
}

static int load_output(struct config *config, struct conf_node *node, struct map *ids,
		       struct err *err)
{
	struct configured_output *output = &config->outputs[config->output_count];
	struct destination *destination = &output->destination;
	int rc = begin_component(&output->component, node, err);

	if (rc != 0 || !output->component.enabled)
		return rc;
	if (config->output_count++ == EVENT_MAX_OUTPUTS)
		return conf_error(node, err, "there can be at most %d outputs", EVENT_MAX_OUTPUTS);
	rc = output_type_find(&destination->type, conf_find(node, "type"), err);
	if (rc != 0)
		return rc;

	const struct output_type *type = destination->type;
	destination->type_config = arena_array(&config->arena, 1, type->size);
	struct settings_target targets[] = {{common_output_settings, output},
					    {type->settings, destination->type_config}};
	struct conf_node *wait = type->batch_wait ? conf_reach(node, "batch.max_wait") : NULL;
	if (wait && wait->kind == CONF_NULL)
		conf_set(wait, type->batch_wait)->is_default = true;
	rc = settings_load_many(node, targets, ARRAY_SIZE(targets), err);
	if (rc == 0)
		rc = claim_id(&output->component, LONGEST_OUTPUT_ID, ids, err);
	destination->id = output->component.id;
	destination->name = config->name;
	if (rc == 0 && type->check)
		rc = type->check(destination->type_config, node, &destination->hosts, err);
	if (rc == 0 && type->check_spool)
		rc = type->check_spool(destination->type_config, node, &config->spool, err);
	return rc;
}

static int load_input(struct config *config, struct conf_node *node, struct map *ids,
		      struct err *err)
{
	struct configured_input *input = &config->inputs[config->input_count];
	int rc = begin_component(&input->component, node, err);

	if (rc != 0 || !input->component.enabled)
		return rc;
	config->input_count++;
	rc = input_type_find(&input->type, conf_find(node, "type"), err);
	if (rc == 0)
		rc = refuse_formats(node, err);
	if (rc != 0)
		return rc;

	input->self = arena_array(&config->arena, 1, input->type->size);
	struct settings_target targets[] = {{common_input_settings, input},
					    {input->type->settings, input->self}};
	rc = settings_load_many(node, targets, ARRAY_SIZE(targets), err);
	if (rc == 0)
		rc = claim_id(&input->component, LONGEST_INPUT_ID, ids, err);
	if (rc == 0 && input->type->check)
		rc = input->type->check(input->self, node, err);
	return rc == 0 ? build_origin(config, input, err) : rc;
}

/* It lies behind the configured inputs, where only the running agent sees it. */
static int add_emit_input(struct config *config, struct err *err)
{
	struct conf_node *node = conf_new(&config->arena, CONF_NULL, "");
	struct map ids = {0};

	config->running_count = config->input_count;
	for (size_t i = 0; i < config->input_count; i++)
		if (strcmp(config->inputs[i].type->name, "emit") == 0 &&
		    !conf_given(config->inputs[i].component.node, "socket"))
			return 0;
	conf_set(conf_reach(node, "type"), "emit");
	conf_set(conf_reach(node, "id"), "holdfast.emit");
	conf_set(conf_reach(node, "tag"), "emit");
	int rc = load_input(config, node, &ids, err);
	config->running_count = config->input_count--;
	map_free(&ids, NULL);
	return rc;
}

typedef int (*load_fn)(struct config *, struct conf_node *, struct map *ids, struct err *);

static int load_list(struct config *config, struct conf_node *list, load_fn load_item,
		     struct err *err)
{
	struct map ids = {0};
	int rc = 0;

	if (list && list->kind != CONF_LIST)
		return conf_error(list, err,
				  "expected a list, each item starting with \"- type:\"");
	CONF_EACH (node, list)
		if (rc == 0)
			rc = load_item(config, node, &ids, err);
	map_free(&ids, NULL);
	return rc;
}

static int add_entry(struct config *config, struct pipeline *pipeline,
		     struct configured_input *input, struct err *err)
{
	const struct input_type *type = input->type;
	struct entry_config entry = {
		.processors = input->processors,
		.label = input->label,
		.tag = type->sets_tags ? STR_NONE : input->origin.tag,
		.class_index = type->names_classes ? CLASS_FROM_ORIGIN : type->class_index,
	};
	int rc = 0;

	if (input->class_name)
		rc = class_names_find(&config->routing.class_names, input->class_name,
				      conf_at(input->component.node, "class"), &entry.class_index,
				      err);
	if (rc == 0)
		rc = pipeline_add_entry(pipeline, &input->entry, &entry, err);
	return rc != 0 ? rc : pod_needs_load(config, input, err);
}

static int build_pipeline(struct config *config, struct err *err)
{
	struct text_list *ids = &config->routing.output_ids;
	struct pipeline *pipeline;

	ids->items = arena_array(&config->arena, config->output_count, sizeof(char *));
	for (; ids->count < config->output_count; ids->count++)
		ids->items[ids->count] = config->outputs[ids->count].component.id;
	int rc = pipeline_build(&pipeline, &config->arena, &config->routing, err);
	for (size_t i = 0; rc == 0 && i < config->running_count; i++)
		rc = add_entry(config, pipeline, &config->inputs[i], err);
	return rc != 0 ? rc : pod_needs_check_order(config, err);
}

static int load(struct config *config, struct err *err)
{
	struct arena *arena = &config->arena;
	struct utsname machine;
	int rc = modules_expand(config->root, err);

	if (rc == 0)
		rc = refuse_formats(config->root, err);
	if (rc == 0)
		rc = settings_load(config->root, config_settings, config, err);
	if (rc == 0)
		rc = classes_load(config, err);
	if (rc == 0)
		rc = monitoring_check(&config->monitoring, conf_find(config->root, "monitoring"),
				      err);
	if (rc != 0)
		return rc;
	if (!config->name && uname(&machine) != 0)
		return err_errno(err, "find the machine's name");
	if (!config->name)
		config->name = arena_copy(arena, str_from(machine.nodename)).ptr;
	config->spool.host_name = config->name;
	config->inputs = arena_array(arena, config->input_list ? config->input_list->count + 1 : 1,
				     sizeof(*config->inputs));
	config->outputs = arena_array(arena, config->output_list ? config->output_list->count : 0,
				      sizeof(*config->outputs));
	rc = load_list(config, config->input_list, load_input, err);
	if (rc == 0)
		rc = add_emit_input(config, err);
	if (rc == 0)
		rc = load_list(config, config->output_list, load_output, err);
	if (rc == 0)
		rc = uplinks_load(config, err);
	if (rc == 0)
		rc = loop_check(config, err);
	if (rc == 0)
		rc = build_pipeline(config, err);
	return rc == 0 ? classes_check_kept(config, err) : rc;
}

int config_from_tree(struct config **config, const struct conf_node *tree, const char *path,
		     struct err *err)
{
	struct config *made = mem_alloc(sizeof(*made));

	made->references = 1;
	made->path = path ? arena_copy(&made->arena, str_from(path)).ptr : NULL;
	made->written = conf_new(&made->arena, CONF_NULL, "");
	made->root = conf_new(&made->arena, CONF_NULL, "");
	conf_copy(made->written, tree);
	conf_copy(made->root, made->written);
	int rc = load(made, err);
	if (rc != 0)
		config_release(made);
	*config = rc == 0 ? made : NULL;
	return rc;
}

int config_read(struct config **config, const char *path, struct err *err)
{
	struct arena scratch = {0};
	struct conf_node *tree;
	int rc = config_file_read(&tree, &scratch, path, err);

	*config = NULL;
	if (rc == 0)
		rc = config_from_tree(config, tree, path, err);
	arena_free(&scratch);
	return rc;
}

struct config *config_retain(struct config *config)
{
	config->references++;
	return config;
}

void config_release(struct config *config)
{
	if (!config || --config->references > 0)
		return;
	arena_free(&config->arena);
	free(config);
}

int config_find_input(struct config *config, const char *id, struct configured_input **input,
		      struct err *err)
{
	struct suggestion suggestion = {.typed = id};

	for (size_t i = 0; i < config->input_count; i++) {
		*input = &config->inputs[i];
		if (strcmp((*input)->component.id, id) == 0)
			return 0;
		suggest_consider(&suggestion, (*input)->component.id);
	}
	return suggest_error(&suggestion, NULL, "input", err);
}
