/* Holdfast joins lines as it reads them, so a multiline filter becomes a parser of its inputs. */
#include "agent/convert/fluent_bit/parsers.h"
#include "agent/convert/fluent_bit/words.h"

#include <strings.h>

/* Fluent Bit limits the size of a joined event, and not its lines. */
#define NEW_PARSER "{parsers: [{multiline.max_lines: 100000}]}"

struct joining {
	struct reader *reader;
	struct plugin *input;
	struct conf_node *settings; /* of the multiline parser, once there is one */
	unsigned parser_count;
};

static struct conf_node *add_multiline(struct plugin *input)
{
	return conf_find(DRAFT_SET(input->node, NEW_PARSER), "parsers")->last->first;
}

static void add_container(struct plugin *input, const char *format)
{
	DRAFT_SET(input->node, "{parsers: [{container: {format: $1}}]}", format);
	input->joins_partials = true;
}

/* The states of several parsers are kept apart by their numbers. */
static const char *state_name(const struct joining *joining, const char *name)
{
	if (strcmp(name, "start_state") == 0)
		return "start";
	if (joining->parser_count == 1 && strcmp(name, "start") != 0)
		return name;
	return arena_printf(joining->reader->converter->arena, "%s_%u", name,
			    joining->parser_count);
}

static void add_rule(struct joining *joining, struct directive *rule)
{
	struct converter *converter = joining->reader->converter;
	const char *words[] = {directive_take_value(rule, "state", NULL),
			       directive_take_value(rule, "regex", NULL),
			       directive_take_value(rule, "next_state", NULL)};

	rule->is_taken = true;
	if (!(words[0] && words[1] && words[2]) &&
	    !words_split(converter, rule, words, ARRAY_SIZE(words),
			 "a state, a regex and the next state"))
		return;
	const char *pattern = names_regex(converter, rule, words[1],
					  &(struct ruby_regex_use){.is_one_line = true});
	struct conf_node *added =
		conf_find(DRAFT_SET(joining->settings, "{rules: [{from: [], pattern: $1, to: $2}]}",
				    pattern, state_name(joining, words[2])),
			  "rules")
			->last;
	struct str states = str_from(words[0]);
	for (const char *state; (state = words_take_item(converter, &states));)
		DRAFT_SET(added, "{from: [$1]}", state_name(joining, state));
}

static void map_ms(struct converter *converter, const struct mapping *mapping,
		   const struct directive *setting, struct conf_node *to)
{
	DRAFT_SET(to, "{timeout: $1}", arena_printf(converter->arena, "%sms", setting->value));
}

static void add_own_parser(struct joining *joining, struct directive *section)
{
	static const struct mapping settings[] = {
		{"type", map_choice, .text = "regex"},
		{"flush_timeout", map_ms},
		{"key_content", map_choice, .text = "log"},
		MAPPINGS_END,
	};
	struct converter *converter = joining->reader->converter;

	DIRECTIVE_EACH (rule, section)
		if (directive_is(rule, "rule") || directive_is(rule, "rules"))
			add_rule(joining, rule);
	mapping_apply(converter, settings, section, joining->settings);
	mapping_finish(converter, section);
}

static void add_parser(struct joining *joining, const struct directive *setting, const char *name)
{
	struct reader *reader = joining->reader;
	bool is_preset = STR_IS_ONE_OF(str_from(name), "go", "java", "python");

	if (!joining->settings)
		joining->settings = add_multiline(joining->input);
	if (++joining->parser_count > 1 && (is_preset || conf_find(joining->settings, "preset"))) {
		converter_fail(
			reader->converter, setting,
			"Holdfast joins one language's traces in an input, with no other parser");
	} else if (is_preset) {
		DRAFT_SET(joining->settings, "{preset: $1}", name);
		converter_note(reader->converter, setting,
			       "Holdfast's preset for %s also joins a trace to the line that "
			       "announces it",
			       name);
	} else {
		struct directive *section =
			parsers_find(reader, &reader->multiline_parsers, setting, name);

		if (section)
			add_own_parser(joining, section);
	}
}

/* Fluent Bit tries each parser on the line as it is, so one for containers leaves the others none.
 */
static void add_parsers(struct reader *reader, struct plugin *input, struct directive *section)
{
	struct converter *converter = reader->converter;
	struct joining joining = {.reader = reader, .input = input};

	DIRECTIVE_EACH (setting, section) {
		if (!directive_is(setting, "multiline.parser"))
			continue;
		setting->is_taken = true;
		struct str rest = str_from(converter_resolve(converter, setting));
		for (const char *name; (name = words_take_item(converter, &rest));) {
			bool is_own = section == input->section;

			if (STR_IS_ONE_OF(str_from(name), "docker", "cri") && is_own &&
			    !joining.settings) {
				if (!input->joins_partials)
					add_container(input, NULL);
			} else if (is_own && input->joins_partials) {
				converter_note(converter, setting,
					       "%.60s has no effect after docker or cri", name);
			} else {
				add_parser(&joining, setting, name);
			}
		}
	}
	input->ends_lines |= joining.settings && section == input->section;
}

static void add_first_line(struct reader *reader, struct plugin *input,
			   const struct directive *setting)
{
	struct converter *converter = reader->converter;
	struct directive *parser = parsers_find(reader, &reader->parsers, setting, setting->value);
	const struct directive *regex = directive_take(parser, "regex");

	if (parser && !regex)
		converter_fail(converter, setting, "Holdfast finds a first line only by a Regex");
	if (!regex)
		return;
	const char *pattern = names_regex(converter, regex, regex->value,
					  &(struct ruby_regex_use){.is_one_line = true});
	DRAFT_SET(add_multiline(input),
		  "{rules: [{from: start, pattern: $1, to: open}, {from: open, pattern: $2, to: "
		  "open}]}",
		  pattern, arena_printf(converter->arena, "^(?!.*?(?:%s))", pattern));
}

static void pass_over(struct converter *converter, struct directive *section, const char *name,
		      const char *reason)
{
	const struct directive *setting = directive_take(section, name);

	if (setting)
		converter_note(converter, setting, "has no effect %s", reason);
}

void multiline_convert_input(struct reader *reader, struct plugin *input)
{
	struct converter *converter = reader->converter;
	struct directive *section = input->section;
	bool is_docker = mapping_truth(converter, directive_take(section, "docker_mode"), false);
	bool is_multiline = mapping_truth(converter, directive_take(section, "multiline"), false);
	bool has_parsers = directive_find(section, "multiline.parser");
	const struct directive *first_line = directive_find(section, "parser_firstline");

	directive_take(section, "docker_mode_flush");
	directive_take(section, "multiline_flush");
	if (has_parsers || !is_multiline)
		pass_over(converter, section, "parser_firstline",
			  "without Multiline, or with multiline.parser");
	if (has_parsers) {
		pass_over(converter, section, "parser", "beside multiline.parser");
		add_parsers(reader, input, section);
	} else if (is_multiline && first_line) {
		add_first_line(reader, input, first_line);
	} else if (is_docker) {
		const struct directive *parser = directive_take(section, "parser");

		add_container(input, "docker");
		if (!parser || strcmp(parser->value, "docker") != 0)
			converter_fail(converter, section,
				       "Docker_Mode converts only with the parser docker");
	}
}

static bool can_join(struct plugin *input, const struct plugin *filter, const char *key)
{
	const struct directive *own_key = directive_find(input->section, "key");

	return strcmp(input->name, "tail") == 0 && !input->is_filtered && filter->match.is_exact &&
	       tags_cover(filter->match.tags, input->match.tags) &&
	       !directive_find(input->section, "parser") &&
	       !directive_find(input->section, "parser_firstline") &&
	       !directive_find(input->section, "processors") &&
	       strcmp(key, own_key ? own_key->value : "log") == 0;
}

void multiline_convert_filter(struct reader *reader, struct plugin *filter)
{
	const char *key = directive_take_value(filter->section, "multiline.key_content", "log");
	struct plugin *input;

	STAILQ_FOREACH (input, &reader->inputs, link) {
		if (!tags_overlap(filter->match.tags, input->match.tags))
			continue;
		if (can_join(input, filter, key))
			add_parsers(reader, input, filter->section);
		else
			converter_fail(
				reader->converter, filter->section,
				"Holdfast joins lines only as it reads a file: this must be the "
				"first filter for all of a tail without a Parser, which the input "
				"at line %u is not",
				input->section->line);
	}
	if (reader->rewrite_count)
		converter_fail(reader->converter, filter->section,
			       "Holdfast cannot join lines after a rewrite_tag");
	while (directive_take(filter->section, "multiline.parser"))
		continue;
}
