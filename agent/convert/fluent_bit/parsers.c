#include "agent/convert/fluent_bit/parsers.h"

#include "agent/convert/fluent_bit/stock_parsers.h"
#include "agent/convert/fluent_bit/variables.h"
#include "agent/convert/fluent_bit/words.h"
#include "agent/convert/time_format.h"

#include <strings.h>

static void read_file(struct reader *reader, const struct directive *setting)
{
	struct converter *converter = reader->converter;
	const char *written = converter_resolve(converter, setting);
	const char *path = converter_locate(converter, setting, written);

	if (path)
		converter_read(converter, setting, path, source_parse, &reader->source);
	else if (strcmp(basename(written), "parsers.conf") == 0)
		converter_note(converter, setting,
			       "there is no file %s, so it is taken to be the one that Fluent Bit "
			       "comes with",
			       written);
	else
		converter_fail(converter, setting, "there is no file %s", written);
}

/* Of two with one name, the first counts. */
static void register_parser(struct reader *reader, struct directive *section)
{
	struct map *sections = directive_is(section, "parser") ? &reader->parsers
			       : directive_is(section, "multiline_parser")
				       ? &reader->multiline_parsers
				       : NULL;
	const char *name = sections ? directive_take_value(section, "name", "") : NULL;

	if (name && !map_get(sections, str_from(name)))
		map_put(sections, str_from(name), section);
	section->is_taken |= name != NULL;
}

void parsers_load(struct reader *reader)
{
	struct source *source = &reader->source;
	const struct directive *last = source->sections.last;

	for (struct directive *section = source->sections.first; section;
	     section = section == last ? NULL : section->next)
		DIRECTIVE_EACH (setting, directive_is(section, "service") ? section : NULL) {
			if (!directive_is(setting, "parsers_file"))
				continue;
			setting->is_taken = true;
			read_file(reader, setting);
		}
	variables_spell_from(source, last ? last->next : NULL);
	classic_parse(source, "Fluent Bit's parsers", str_from(stock_parsers), NULL);
	DIRECTIVE_EACH (section, &source->sections)
		register_parser(reader, section);
}

struct directive *parsers_find(struct reader *reader, const struct map *sections,
			       const struct directive *setting, const char *name)
{
	struct converter *converter = reader->converter;
	const struct directive *found =
		map_get(sections, str_from(names_resolve(converter, setting, name)));

	if (!found) {
		converter_fail(converter, setting, "no parser is named \"%.60s\"", name);
		return NULL;
	}
	struct directive *copy = converter_add(converter, NULL, *found);
	if (copy)
		copy->first = copy->last = NULL;
	DIRECTIVE_EACH (child, copy ? found : NULL)
		if (!converter_add(converter, copy, *child))
			return NULL;
	return copy;
}

static bool read_syntax(struct converter *converter, struct directive *section,
			struct text_parser *parser)
{
	static const char *const syntaxes[] = {[SYNTAX_JSON] = "json",
					       [SYNTAX_REGEX] = "regex",
					       [SYNTAX_LOGFMT] = "logfmt",
					       [SYNTAX_LTSV] = "ltsv"};
	const char *format = directive_take_value(section, "format", "");
	const struct directive *regex = directive_take(section, "regex");

	parser->at = regex ? regex : section;
	parser->regex = regex ? regex->value : NULL;
	for (parser->syntax = 0; parser->syntax < ARRAY_SIZE(syntaxes); parser->syntax++)
		if (strcasecmp(format, syntaxes[parser->syntax]) == 0 &&
		    (regex || parser->syntax != SYNTAX_REGEX))
			return true;
	converter_fail(converter, section,
		       "expected the Format json, logfmt or ltsv, or regex with a Regex");
	return false;
}

/* Fluent Bit passes over what follows the format, and that is usually a zone. */
static void read_time(struct converter *converter, struct directive *section,
		      struct text_parser *parser)
{
	const struct directive *format = directive_take(section, "time_format");
	const char *layout;
	struct err err;

	parser->time_key = directive_take_value(section, "time_key", "time");
	parser->keeps_time = mapping_truth(converter, directive_take(section, "time_keep"), false);
	parser->timezone = directive_take_value(section, "time_zone",
						directive_take_value(section, "time_offset", NULL));
	if (mapping_truth(converter, directive_take(section, "time_system_timezone"), false))
		parser->timezone = "Local";
	if (!format)
		return;
	if (time_format_translate(&layout, converter->arena,
				  str_from(converter_resolve(converter, format)), &err) != 0) {
		converter_fail(converter, format, "%s", err.text);
		return;
	}
	parser->layouts[0] = draft_literal(converter->arena, str_from(layout));
	if (strstr(layout, "%S") && !strcasestr(layout, "%z") && !strstr(layout, "%:z") &&
	    !str_ends_with(str_from(layout), STR("Z")))
		parser->layouts[1] = arena_printf(converter->arena, "%s%%z", parser->layouts[0]);
}

static void add_decoder(struct converter *converter, struct conf_node *list,
			struct directive *decoder)
{
	struct str rest = str_from(decoder->value);
	const char *kind = words_take(converter->arena, &rest, "");
	const char *key = words_take(converter->arena, &rest, "");

	decoder->is_taken = true;
	if (!key || strcasecmp(kind, "json") != 0) {
		converter_fail(converter, decoder,
			       "only the decoder json has a counterpart; Fluent Bit has not needed "
			       "the others for Docker's logs since version 1.2");
		return;
	}
	const char *field = names_member(converter, decoder, NULL, key);
	DRAFT_ADD(list,
		  "{decode_json_fields: {fields: [$1], target: $2, overwrite_keys: true,"
		  "                      when.regexp: {$1: $3}, ignore_failure: true}}",
		  field, directive_is(decoder, "decode_field") ? "" : NULL, "^ *\\{");
}

struct conf_node *parsers_apply(struct reader *reader, struct conf_node *list,
				const struct directive *setting, struct parser_use use)
{
	static const struct mapping rest[] = {
		{"time_strict", map_nothing},
		{"logfmt_no_bare_keys", map_if_off,
		 .text = "Holdfast would parse such a line all the same"},
		MAPPINGS_END,
	};
	struct converter *converter = reader->converter;
	struct directive *section = parsers_find(reader, &reader->parsers, setting, setting->value);
	struct text_parser parser = {0};

	if (!section || !read_syntax(converter, section, &parser))
		return NULL;
	parser.keeps_empty =
		!mapping_truth(converter, directive_take(section, "skip_empty_values"), true);
	parser.types = directive_take_value(section, "types", NULL);
	if (parser.syntax == SYNTAX_JSON)
		parser.types = NULL;
	if (parser.types)
		converter_note(converter, section,
			       "a value that is not of its type stays text, where Fluent Bit makes "
			       "a number of it");
	read_time(converter, section, &parser);

	struct conf_node *branch = steps_parse(converter, list, &parser, use);
	DIRECTIVE_EACH (decoder, section)
		if (directive_is(decoder, "decode_field*"))
			add_decoder(converter, branch ? conf_find(branch, "then") : list, decoder);
	mapping_apply(converter, rest, section, NULL);
	mapping_finish(converter, section);
	return branch;
}
