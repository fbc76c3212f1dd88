#include "agent/convert/fluent_bit/fluent_bit.h"

#include "agent/convert/fluent_bit/connection.h"
#include "agent/convert/fluent_bit/parsers.h"
#include "agent/convert/fluent_bit/variables.h"

#include <ctype.h>

enum { MOST_PLUGINS = 500 };

static void map_level(struct converter *converter, const struct mapping *mapping,
		      const struct directive *setting, struct conf_node *to)
{
	if (strstr(setting->value, "${"))
		converter_note(converter, setting, "has no effect: set logging.level");
	else
		map_choice(converter, mapping, setting, to);
}

static const struct mapping service_settings[] = {
	{"log_level", map_level, "logging.level",
	 "off=error error warn=warning warning info=- debug trace=debug"},
	{"log_file", map_note, .text = "Holdfast logs to standard error"},
	{"storage.path", map_note,
	 .text = "events wait in the spool; see spool.path and spool.max_size"},
	{"streams_file", map_failure, .text = "Holdfast has no stream processor"},
	{"*", map_nothing}, /* what is left tunes Fluent Bit itself, and touches no event */
	MAPPINGS_END,
};

static const struct mapping plugin_settings[] = {
	{"log_*", map_nothing},
	{"mem_buf_limit", map_nothing},
	{"storage.*", map_nothing},
	{"thread*", map_nothing},
	{"workers", map_nothing},
	{"retry_limit", map_nothing},
	MAPPINGS_END,
};

static void convert_service(struct converter *converter, struct directive *section)
{
	const struct directive *server = directive_take(section, "http_server");

	if (mapping_truth(converter, server, false)) {
		DRAFT_SET(
			converter->native, "{monitoring.host: $1}",
			connection_address(converter->arena,
					   directive_take_value(section, "http_listen", "0.0.0.0"),
					   directive_take_value(section, "http_port", "2020")));
		converter_note(
			converter, server,
			"Holdfast serves /metrics and /healthz there, with names of its own");
	}
	mapping_apply(converter, service_settings, section, converter->native);
}

static struct plugin *new_plugin(struct converter *converter, struct directive *section)
{
	struct plugin *plugin = ARENA_NEW(converter->arena, struct plugin);
	const struct directive *name = directive_take(section, "name");
	char *lower = arena_printf(converter->arena, "%.60s",
				   name ? converter_resolve(converter, name) : "");

	for (char *at = lower; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	*plugin = (struct plugin){.section = section, .name = lower};
	section->is_taken = true;
	return plugin;
}

/* Also names the section after its plugin, for messages. */
static const struct plugin_type *find_type(struct converter *converter, struct plugin *plugin,
					   const char *kind, const struct plugin_type *type)
{
	plugin->section->name = arena_printf(converter->arena, "%s%s%s", kind,
					     *plugin->name ? " " : "", plugin->name);
	while (type->name && strcmp(type->name, plugin->name) != 0)
		type++;
	if (!*plugin->name)
		converter_fail(converter, plugin->section, "has no Name");
	else if (!type->name || type->refusal)
		converter_fail(converter, plugin->section, "%s",
			       type->name ? type->refusal : "Holdfast has no counterpart");
	return type->name && !type->refusal ? type : NULL;
}

static void apply_type(struct reader *reader, struct plugin *plugin)
{
	if (plugin->type->convert)
		plugin->type->convert(reader, plugin);
	if (plugin->type->settings)
		mapping_apply(reader->converter, plugin->type->settings, plugin->section,
			      plugin->node);
}

static void finish_plugin(struct converter *converter, struct plugin *plugin)
{
	directive_take(plugin->section, "alias");
	mapping_apply(converter, plugin_settings, plugin->section, plugin->node);
	mapping_finish(converter, plugin->section);
}

/* An input without a Tag is called after its plugin, with a count of those before it. */
static void convert_input(struct reader *reader, struct directive *section)
{
	struct converter *converter = reader->converter;
	struct plugin *input = new_plugin(converter, section);
	const struct plugin *before;
	unsigned number = 0;

	input->type = find_type(converter, input, "input", fluent_bit_inputs);
	if (!input->type)
		return;
	STAILQ_FOREACH (before, &reader->inputs, link)
		number += before->type == input->type;
	input->has_own_tag = directive_find(section, "tag");
	input->tag = directive_take_value(
		section, "tag", arena_printf(converter->arena, "%s.%u", input->name, number));
	input->match.tags = tags_of_value(converter->arena, input->tag);
	input->node = draft_input(
		converter, section, input->type->native,
		directive_take_value(section, "alias",
				     input->has_own_tag ? input->match.tags : input->name));
	DRAFT_SET(input->node, "{verbatim: true, tag: $1}",
		  draft_literal_format(converter->arena, input->tag));
	apply_type(reader, input);
	STAILQ_INSERT_TAIL(&reader->inputs, input, link);
}

/* In YAML, an input's own filters. */
static void convert_processors(struct reader *reader, const struct plugin *input)
{
	struct converter *converter = reader->converter;
	struct directive *processors = directive_take(input->section, "processors");

	for (struct directive *section; (section = directive_take(processors, "logs"));) {
		struct plugin *filter = new_plugin(converter, section);

		filter->type = find_type(converter, filter, "processor", fluent_bit_filters);
		if (filter->type && filter->type->is_filter_only)
			converter_fail(converter, section, "converts only under `filters`");
		if (!filter->type || filter->type->is_filter_only)
			continue;
		filter->node = steps_of(input->node);
		directive_take(section, "match");
		apply_type(reader, filter);
		finish_plugin(converter, filter);
	}
	mapping_finish(converter, processors);
}

static void finish_input(struct reader *reader, struct plugin *input)
{
	if (input->type->finish)
		input->type->finish(reader, input);
	convert_processors(reader, input);
	finish_plugin(reader->converter, input);
}

static void convert_filter(struct reader *reader, struct directive *section)
{
	struct converter *converter = reader->converter;
	struct plugin *filter = new_plugin(converter, section);
	struct plugin *input;

	filter->match = tags_take_match(converter, section);
	filter->type = find_type(converter, filter, "filter", fluent_bit_filters);
	if (filter->type && !filter->match.pattern)
		converter_note(converter, section, "has no Match, so no event reaches it");
	if (!filter->type || !filter->match.pattern)
		return;
	filter->node = draft_filter(converter, section, NULL, filter->match.pattern);
	apply_type(reader, filter);
	finish_plugin(converter, filter);
	STAILQ_INSERT_TAIL(&reader->filters, filter, link);
	STAILQ_FOREACH (input, &reader->inputs, link)
		input->is_filtered |=
			filter->node->count && tags_overlap(filter->match.tags, input->match.tags);
}

/* Every output that matches gets the event, so all matches but the last let it go on. */
static void add_match(struct reader *reader, const struct plugin *output)
{
	struct conf_node *before = reader->last_match;

	if (!before || strcmp(conf_text(before, "match"), output->match.pattern) != 0) {
		if (before)
			DRAFT_SET(before, "{continue: true}");
		reader->last_match = draft_match(reader->converter, output->section, NULL,
						 output->match.pattern);
	}
	DRAFT_SET(reader->last_match, "{to: [$1]}", conf_text(output->node, "id"));
}

static size_t count_sections(const struct reader *reader, const char *name)
{
	size_t count = 0;

	DIRECTIVE_EACH (section, &reader->source.sections)
		count += directive_is(section, name);
	return count;
}

static void convert_output(struct reader *reader, struct directive *section)
{
	struct converter *converter = reader->converter;
	struct plugin *output = new_plugin(converter, section);

	output->match = tags_take_match(converter, section);
	output->type = find_type(converter, output, "output", fluent_bit_outputs);
	/* Fluent Bit joins a lone input to a lone output. */
	if (!output->match.pattern && count_sections(reader, "input*") == 1 &&
	    count_sections(reader, "output*") == 1)
		output->match = (struct tag_match){"**", "*", true};
	if (output->type && !output->match.pattern)
		converter_note(converter, section, "has no Match, so no event reaches it");
	if (!output->type || !output->match.pattern)
		return;
	if (output->type->native) {
		output->node = draft_output(converter, section, output->type->native,
					    directive_take_value(section, "alias", output->name));
		apply_type(reader, output);
		if (!conf_find(output->node, "body") && !conf_find(output->node, "codec.format"))
			DRAFT_SET(output->node, "{record: {}}");
		finish_plugin(converter, output);
	}
	add_match(reader, output);
}

static void convert_each(struct reader *reader, const char *name,
			 void (*convert)(struct reader *reader, struct directive *section))
{
	DIRECTIVE_EACH (section, &reader->source.sections)
		if (!section->is_taken && directive_is(section, name) &&
		    converter_has_room(reader->converter))
			convert(reader, section);
}

static void convert_sections(struct reader *reader)
{
	struct converter *converter = reader->converter;
	struct plugin *input;

	parsers_load(reader);
	for (struct directive *section;
	     (section = directive_take(&reader->source.sections, "service"));)
		convert_service(converter, section);
	convert_each(reader, "input", convert_input);
	convert_each(reader, "filter", convert_filter);
	STAILQ_FOREACH (input, &reader->inputs, link)
		if (converter_has_room(converter))
			finish_input(reader, input);
	convert_each(reader, "output", convert_output);
	if (!reader->last_match && converter->failure_count == 0 && !STAILQ_EMPTY(&reader->inputs))
		converter_fail(converter, NULL, "%s has no output that an event reaches",
			       converter->path);
	while (directive_take(&reader->source.sections, "plugins")) /* their outputs fail by name */
		continue;
	if (converter_has_room(converter))
		mapping_finish(converter, &reader->source.sections);
}

void fluent_bit_convert(struct converter *converter, const char *path, struct str text)
{
	struct reader reader = {.converter = converter, .source.converter = converter};

	STAILQ_INIT(&reader.inputs);
	STAILQ_INIT(&reader.filters);
	source_parse(&reader.source, path, text);
	variables_spell_from(&reader.source, reader.source.sections.first);
	if (count_sections(&reader, "input") + count_sections(&reader, "filter") +
		    count_sections(&reader, "output") >
	    MOST_PLUGINS)
		converter_fail(converter, NULL, "%s has more than %d inputs, filters and outputs",
			       path, MOST_PLUGINS);
	else
		convert_sections(&reader);
	map_free(&reader.source.variables, NULL);
	map_free(&reader.parsers, NULL);
	map_free(&reader.multiline_parsers, NULL);
}
