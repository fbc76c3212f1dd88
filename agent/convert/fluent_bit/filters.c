#include "agent/convert/fluent_bit/parsers.h"
#include "agent/convert/fluent_bit/words.h"

#include <strings.h>

static void add_test(struct converter *converter, struct conf_node *condition,
		     struct directive *rule)
{
	struct str regex = str_from(rule->value);
	struct str key;

	rule->is_taken = true;
	if (!str_cut(&regex, ' ', &key)) {
		converter_fail(converter, rule, "expected a key and a regular expression");
		return;
	}
	DRAFT_SET(condition, "{regexp: {$1: $2}}",
		  names_field(converter, rule, arena_copy(converter->arena, key).ptr),
		  names_regex(converter, rule, arena_copy(converter->arena, str_trim(regex)).ptr,
			      NULL));
}

static struct conf_node *add_drop(struct conf_node *list, bool if_it_holds)
{
	return conf_reach(conf_append(list),
			  if_it_holds ? "drop_event.when" : "drop_event.when.not");
}

/* Without a Logical_Op the rules are taken in turn, and the first Regex decides either way. */
static void convert_grep(struct reader *reader, struct plugin *filter)
{
	struct converter *converter = reader->converter;
	const char *operator= directive_take_value(filter->section, "logical_op", "legacy");
	const char *joint = !strcasecmp(operator, "and")  ? "and"
			    : !strcasecmp(operator, "or") ? "or"
							  : NULL;
	const struct directive *first = NULL;
	struct conf_node *tests = NULL;

	DIRECTIVE_EACH (rule, filter->section) {
		bool excludes = directive_is(rule, "exclude");

		if (!excludes && !directive_is(rule, "regex"))
			continue;
		if (!joint && first) {
			rule->is_taken = true;
			converter_note(
				converter, rule,
				"has no effect in Fluent Bit, where the Regex at line %u decides",
				first->line);
			continue;
		}
		if (joint && first && strcasecmp(first->name, rule->name) != 0)
			converter_fail(converter, rule,
				       "a Logical_Op takes Regex or Exclude, not both");
		if (joint && !first)
			tests = conf_reach(add_drop(filter->node, excludes), joint);
		add_test(converter, joint ? conf_append(tests) : add_drop(filter->node, excludes),
			 rule);
		if (!first && (joint || !excludes))
			first = rule;
	}
}

/* Adds a key to alternatives. Its case does not count, and a * at its end is any text. */
static void add_key_pattern(struct converter *converter, struct buf *keys,
			    struct directive *setting)
{
	struct str key = str_from(converter_resolve(converter, setting));
	bool is_prefix = str_ends_with(key, STR("*"));

	setting->is_taken = true;
	if (keys->len)
		buf_add_char(keys, '|');
	if (STR_IS_ONE_OF(key, "@timestamp", "@metadata"))
		buf_add_char(keys, '_');
	names_add_quoted(keys, str_head(key, key.len - is_prefix));
	if (is_prefix)
		buf_add_str(keys, STR(".*"));
}

static void drop_keys(struct conf_node *list, const char *opening, struct buf *keys,
		      const char *closing)
{
	if (keys->len)
		DRAFT_ADD(list, "{drop_fields: {fields: [$1], recursive: false}}",
			  arena_printf(list->arena, "/(?is)^%s(?:%s)\\z%s/", opening,
				       buf_cstr(keys), closing));
	buf_free(keys);
}

static void convert_record_modifier(struct reader *reader, struct plugin *filter)
{
	struct converter *converter = reader->converter;
	struct buf removed = {0};
	struct buf allowed = {0};
	const char *words[2];

	DIRECTIVE_EACH (setting, filter->section) {
		if (directive_is(setting, "remove_key"))
			add_key_pattern(converter, &removed, setting);
		else if (directive_is(setting, "allowlist_key") ||
			 directive_is(setting, "whitelist_key"))
			add_key_pattern(converter, &allowed, setting);
	}
	drop_keys(filter->node, "", &removed, "");
	drop_keys(filter->node, "(?!", &allowed, ")");
	DIRECTIVE_EACH (setting, filter->section) {
		if (!directive_is(setting, "record"))
			continue;
		setting->is_taken = true;
		if (words_split(converter, setting, words, 2, "a key and a value"))
			steps_set(filter->node, names_member(converter, setting, NULL, words[0]),
				  draft_literal_format(converter->arena, words[1]), true);
	}
}

/* The parsers are tried in turn, each in the `else` of the one before. */
static void convert_parser(struct reader *reader, struct plugin *filter)
{
	enum { MOST_PARSERS = 16 };
	struct converter *converter = reader->converter;
	struct directive *section = filter->section;
	const struct directive *key = directive_take(section, "key_name");
	bool reserves = mapping_truth(converter, directive_take(section, "reserve_data"), false);
	bool preserves = mapping_truth(converter, directive_take(section, "preserve_key"), false);
	struct conf_node *branch = NULL;
	size_t count = 0;

	if (!key || !directive_find(section, "parser")) {
		converter_fail(converter, section, "needs a Key_Name and a Parser");
		return;
	}
	/* Fluent Bit removes no key that an accessor names, and keeps one only with the others. */
	const struct parser_use use = {.field = names_field(converter, key, key->value),
				       .keeps_field =
					       str_starts_with(str_from(key->value), STR("$")) &&
							       key->value[1] != '{'
						       ? reserves
						       : preserves,
				       .others = reserves ? OTHERS_WIN : OTHERS_DROPPED};
	for (const struct directive *parser;
	     count < MOST_PARSERS && (parser = directive_take(section, "parser")); count++)
		branch = parsers_apply(reader, branch ? conf_reach(branch, "else") : filter->node,
				       parser, use);
	directive_take(section, "unescape_key");
}

static const char *take_name_part(struct converter *converter, struct directive *section,
				  const char *name)
{
	const struct directive *setting = directive_take(section, name);

	if (setting && strpbrk(setting->value, ".["))
		converter_fail(converter, setting, "Holdfast would take its dot for nesting");
	return setting ? setting->value : NULL;
}

static void convert_nest(struct reader *reader, struct plugin *filter)
{
	struct converter *converter = reader->converter;
	struct directive *section = filter->section;
	const char *operation = directive_take_value(section, "operation", "nest");
	const char *added = take_name_part(converter, section, "add_prefix");
	struct conf_node *move = conf_reach(conf_append(filter->node), "move_fields");

	if (!added)
		added = take_name_part(converter, section, "prefix_with");
	if (strcasecmp(operation, "lift") == 0) {
		const struct directive *from = directive_take(section, "nested_under");

		from = from ? from : directive_take(section, "nest_under");
		DRAFT_SET(move, "{from: $1, to: $2, ignore_failure: true}",
			  names_member(converter, from ? from : section, NULL,
				       from ? from->value : ""),
			  added ? added : "");
	} else {
		const char *under = take_name_part(converter, section, "nest_under");

		under = under ? under : take_name_part(converter, section, "nested_under");
		if (!under || !directive_find(section, "wildcard"))
			converter_fail(converter, section, "needs a Wildcard and a Nest_under");
		DIRECTIVE_EACH (wildcard, section) {
			if (!directive_is(wildcard, "wildcard"))
				continue;
			wildcard->is_taken = true;
			DRAFT_SET(
				move, "{fields: [$1]}",
				str_ends_with(str_from(wildcard->value), STR("*"))
					? wildcard->value
					: names_member(converter, wildcard, NULL, wildcard->value));
			if (strchr("*@", wildcard->value[0]))
				DRAFT_SET(move, "{exclude: ['@metadata']}");
		}
		DRAFT_SET(move, "{to: $1, ignore_missing: true, ignore_failure: true}",
			  arena_printf(converter->arena, "%s.%s", under ? under : "",
				       added ? added : ""));
	}
	DRAFT_SET(move, "{trim_prefix: $1}", directive_take_value(section, "remove_prefix", NULL));
}

static const char *native_type(struct converter *converter, const struct directive *at,
			       const char *type)
{
	static const char *const types[][2] = {{"int", "long"},	     {"uint", "long"},
					       {"float", "double"},  {"double", "double"},
					       {"string", "string"}, {"str", "string"},
					       {"bool", "boolean"},  {"boolean", "boolean"}};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (strcasecmp(type, types[i][0]) == 0)
			return types[i][1];
	converter_fail(converter, at, "Holdfast has no counterpart of the type \"%.40s\"", type);
	return "string";
}

#define CONVERT "{convert: {fields: [{from: $1, to: $2, type: $3}], fail_on_error: false}}"

static void map_conversion(struct converter *converter, const struct mapping *mapping,
			   const struct directive *setting, struct conf_node *list)
{
	const char *words[3];

	if (words_split(converter, setting, words, 3, "a key, the new key and a type"))
		DRAFT_ADD(list, CONVERT, names_field(converter, setting, words[0]),
			  names_member(converter, setting, NULL, words[1]),
			  native_type(converter, setting, words[2]));
}

static const struct mapping type_converter_settings[] = {
	{"str_key", map_conversion},
	{"int_key", map_conversion},
	{"uint_key", map_conversion},
	{"float_key", map_conversion},
	MAPPINGS_END,
};

static void convert_content_modifier(struct reader *reader, struct plugin *filter)
{
	struct converter *converter = reader->converter;
	struct directive *section = filter->section;
	struct str action = str_from(directive_take_value(section, "action", ""));
	const char *field =
		names_member(converter, section, NULL, directive_take_value(section, "key", ""));
	const char *value = directive_take_value(section, "value", "");

	if (STR_IS_ONE_OF(action, "insert", "upsert"))
		steps_set(filter->node, field, draft_literal_format(converter->arena, value),
			  str_equal(action, STR("upsert")));
	else if (str_equal(action, STR("delete")))
		steps_remove(filter->node, field);
	else if (str_equal(action, STR("rename")))
		steps_rename(filter->node, field, names_member(converter, section, NULL, value));
	else if (str_equal(action, STR("convert")))
		DRAFT_ADD(filter->node, CONVERT, field, NULL,
			  native_type(converter, section,
				      directive_take_value(section, "converted_type", "")));
	else
		converter_fail(converter, section, "the action \"%.*s\" has no counterpart",
			       STR_ARG(str_head(action, 40)));
}

static const struct mapping content_modifier_settings[] = {
	{"context", map_choice, .text = "body message"},
	MAPPINGS_END,
};

static const struct mapping emitter_settings[] = {{"emitter_*", map_nothing}, MAPPINGS_END};

static const struct mapping multiline_settings[] = {
	{"mode", map_choice, .text = "parser"},
	{"buffer", map_nothing},
	{"flush_ms", map_nothing},
	{"debug_flush", map_nothing},
	MAPPING_GROUP(emitter_settings),
	MAPPINGS_END,
};

static void convert_stdout(struct reader *reader, struct plugin *filter)
{
	converter_note(reader->converter, filter->section,
		       "has no effect: `holdfast try` and `holdfast cat` show events");
}

const struct plugin_type fluent_bit_filters[] = {
	{"grep", .convert = convert_grep},
	{"modify", .convert = modify_convert},
	{"record_modifier", .convert = convert_record_modifier},
	{"parser", .convert = convert_parser},
	{"nest", .convert = convert_nest},
	{"type_converter", .settings = type_converter_settings},
	{"content_modifier", .settings = content_modifier_settings,
	 .convert = convert_content_modifier},
	{"rewrite_tag", .settings = emitter_settings, .convert = rewrite_tag_convert,
	 .is_filter_only = true},
	{"multiline", .settings = multiline_settings, .convert = multiline_convert_filter,
	 .is_filter_only = true},
	{"kubernetes", .convert = kubernetes_convert, .is_filter_only = true},
	{"lua", .convert = lua_convert},
	{"stdout", .convert = convert_stdout},
	{"throttle", .refusal =
			     "rate_limit would drop other events, as it has no window; an output's "
			     "`bandwidth` spares a link and drops none"},
	{0},
};
