/* Fluent Bit's YAML is not a tree of settings as Holdfast's is: a key may repeat, and `tls` stands
 * beside `tls.verify`. So it is read from libyaml's events. A list is the same as its key repeated.
 */
#include "agent/convert/fluent_bit/variables.h"

#include "core/config/yaml.h"

#include <yaml.h>

enum { MAX_DEPTH = 32 };

struct reading {
	struct converter *converter;
	const char *path;
	struct str whole;
	yaml_parser_t parser;

	/* The latest event. */
	yaml_event_type_t type;
	const char *text; /* of a scalar */
	unsigned line;
};

static bool refuse(struct reading *reading, const char *problem)
{
	converter_fail(reading->converter, NULL, "%s:%u: %s", reading->path, reading->line,
		       problem);
	return false;
}

static bool advance(struct reading *reading)
{
	struct arena *arena = reading->converter->arena;
	yaml_event_t event;

	if (!yaml_parser_parse(&reading->parser, &event)) {
		if (!reading->parser.problem)
			mem_exhausted();
		reading->line = (unsigned)reading->parser.problem_mark.line + 1;
		return refuse(
			reading,
			arena_printf(arena, "not valid YAML: %s%s", reading->parser.problem,
				     conf_syntax_advice(reading->parser.problem, reading->whole)));
	}
	bool is_scalar = event.type == YAML_SCALAR_EVENT;
	struct str text = is_scalar ? arena_copy(arena, str_of(event.data.scalar.value,
							       event.data.scalar.length))
				    : STR("");

	reading->type = event.type;
	reading->text = text.ptr;
	reading->line = (unsigned)event.start_mark.line + 1;
	yaml_event_delete(&event);
	if (reading->type == YAML_ALIAS_EVENT)
		return refuse(reading,
			      "Fluent Bit takes no aliases; quote a value that starts with *");
	return strlen(text.ptr) == text.len ||
	       refuse(reading, "a value cannot hold a NUL character");
}

/* Adds the value that the latest event starts. */
static bool read_value(struct reading *reading, struct directive *section, const char *name,
		       unsigned line, unsigned depth)
{
	if (depth > MAX_DEPTH)
		return refuse(reading, "nested deeper than 32 levels");
	if (reading->type == YAML_SEQUENCE_START_EVENT) {
		while (advance(reading)) {
			if (reading->type == YAML_SEQUENCE_END_EVENT)
				return true;
			if (!read_value(reading, section, name, reading->line, depth + 1))
				break;
		}
		return false;
	}

	struct directive *added = converter_add(
		reading->converter, section,
		(struct directive){
			.name = name, .value = reading->text, .file = reading->path, .line = line});
	if (!added || reading->type == YAML_SCALAR_EVENT)
		return added != NULL;
	while (advance(reading)) {
		const char *key = reading->text;
		unsigned key_line = reading->line;

		if (reading->type == YAML_MAPPING_END_EVENT)
			return true;
		if (reading->type != YAML_SCALAR_EVENT)
			return refuse(reading,
				      "a key must be text; quote a value that starts with {");
		if (!advance(reading) || !read_value(reading, added, key, key_line, depth + 1))
			break;
	}
	return false;
}

static bool read_documents(struct reading *reading, struct directive *documents)
{
	while (advance(reading)) {
		if (reading->type == YAML_STREAM_END_EVENT)
			return true;
		if (reading->type == YAML_DOCUMENT_START_EVENT &&
		    (!advance(reading) || !read_value(reading, documents, "", reading->line, 0)))
			break;
	}
	return false;
}

static void add_section(struct source *source, struct directive section)
{
	static const char *const names[][2] = {
		{"inputs", "input"},
		{"filters", "filter"},
		{"outputs", "output"},
		{"parsers", "parser"},
		{"multiline_parsers", "multiline_parser"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (directive_is(&section, names[i][0]))
			section.name = names[i][1];
	if (section.first || *section.value)
		directive_add(source->converter->arena, &source->sections, section);
}

/* Fluent Bit reads an included file where it is named. */
static void add_sections(struct source *source, const struct directive *document,
			 converter_parse_fn parse_included)
{
	DIRECTIVE_EACH (top, document) {
		if (directive_is(top, "includes")) {
			variables_include(source, top, parse_included);
		} else if (directive_is(top, "env")) {
			DIRECTIVE_EACH (variable, top)
				map_put(&source->variables, str_from(variable->name),
					arena_printf(source->converter->arena, "%s",
						     variable->value));
		} else if (directive_is(top, "pipeline")) {
			DIRECTIVE_EACH (plugin, top)
				add_section(source, *plugin);
		} else {
			add_section(source, *top);
		}
	}
}

void yaml_parse(struct source *source, const char *path, struct str text,
		converter_parse_fn parse_included)
{
	struct reading reading = {.converter = source->converter, .path = path, .whole = text};
	struct directive documents = {0};

	if (!yaml_parser_initialize(&reading.parser))
		mem_exhausted();
	yaml_parser_set_input_string(&reading.parser, (const unsigned char *)text.ptr, text.len);
	bool is_read = read_documents(&reading, &documents);
	yaml_parser_delete(&reading.parser);
	DIRECTIVE_EACH (document, is_read ? &documents : NULL) {
		if (*document->value)
			converter_fail(source->converter, NULL,
				       "%s:%u: expected a [SECTION], or YAML's keys with values",
				       path, document->line);
		add_sections(source, document, parse_included);
	}
}
