#include "agent/convert/fluentd/parsers.h"

#include "agent/convert/draft.h"
#include "agent/convert/fluentd/plugin.h"
#include "agent/convert/names.h"
#include "agent/convert/time_format.h"

enum { MOST_FORMATS = 20 };

#define STAMP " \\[(?<time>[^\\]]*)\\] "
#define METHOD "\"(?<method>\\S+)"
#define STATUS "\" (?<code>[^ ]*) (?<size>[^ ]*)"
#define CLIENT " \"(?<referer>[^\"]*)\" \"(?<agent>[^\"]*)\""
#define IN_QUOTES "(?:[^\"]|\\\\\")*"
#define ACCESS_TIME "%d/%b/%Y:%H:%M:%S %z"
#define BSD_SYSLOG                                                           \
	"(?<time>[^ ]* {1,2}[^ ]* [^ ]*) (?<host>[^ ]*) (?<ident>[^ :\\[]*)" \
	"(?:\\[(?<pid>\\d+)\\])?(?:[^:]*:)? *(?<message>.*)$"
#define IETF_SYSLOG                                                                       \
	"(?<time>\\S+) (?<host>[!-~]+) (?<ident>[!-~]+) (?<pid>[!-~]+) (?<msgid>[!-~]+) " \
	"(?<extradata>-|(?:\\[.*?(?<!\\\\)\\])+)(?: (?<message>.+))?\\z"

/* The parsers that are a fixed expression. */
static const struct built_in {
	const char *type;
	const char *regex;
	const char *time_format;
	const char *types;
	const char *nullable;
} built_ins[] = {
	{"apache",
	 "^(?<host>[^ ]*) [^ ]* (?<user>[^ ]*)" STAMP METHOD "(?: +(?<path>[^ ]*) +\\S*)?" STATUS
	 "(?:" CLIENT ")?$",
	 ACCESS_TIME},
	{"apache2",
	 "^(?:-|(?<host>[^ ]*)) [^ ]* (?:-|(?<user>[^ ]*))" STAMP METHOD "(?: +(?<path>" IN_QUOTES
	 "?)(?: +\\S*)?)?\" (?:(?<code>[1-9]\\d*)|[^ ]*) (?:-|(?<size>[^ ]*))"
	 "(?: \"(?:-|(?<referer>" IN_QUOTES "))\" \"(?:-|(?<agent>" IN_QUOTES "))\")?$",
	 ACCESS_TIME, "code:integer size:integer", "host,user,path,code,size,referer,agent"},
	{"nginx",
	 "^(?<remote>[^ ]*) (?<host>[^ ]*) (?<user>[^ ]*)" STAMP METHOD
	 "(?: +(?<path>[^\"]*?)(?: +\\S*)?)?" STATUS "(?:" CLIENT
	 "(?:\\s+\"?(?<http_x_forwarded_for>[^\"]*)\"?)?)?$",
	 ACCESS_TIME},
	{"apache_error",
	 "^\\[[^ ]* (?<time>[^\\]]*)\\] \\[(?<level>[^\\]]*)\\](?: \\[pid (?<pid>[^\\]]*)\\])?"
	 "(?: \\[client (?<client>[^\\]]*)\\])? (?<message>.*)$",
	 .time_format = "%b %d %H:%M:%S %Y"},
	{"syslog rfc3164", "^" BSD_SYSLOG, .time_format = "%b %d %H:%M:%S"},
	{"syslog rfc3164 with_priority", "^<(?<pri>\\d{1,3})>" BSD_SYSLOG, "%b %d %H:%M:%S",
	 .types = "pri:integer"},
	{"syslog rfc5424", "/^" IETF_SYSLOG "/m", .time_format = "%iso8601"},
	{"syslog rfc5424 with_priority", "/^<(?<pri>\\d{1,3})>\\d{1,3}\\s" IETF_SYSLOG "/m",
	 "%iso8601", .types = "pri:integer"},
};

static const struct mapping common[] = {
	{"json_parser", map_nothing},
	{"parser_engine", map_nothing},
	{"parser_type", map_nothing},
	{"stream_buffer_size", map_nothing},
	{"timeout", map_nothing},
	{"null_empty_string", map_if_off, .text = "Holdfast leaves empty text as it is"},
	MAPPINGS_END,
};

/* What was written beside `format`, and now goes in <parse>. */
static const char *const old_settings[] = {
	"types",	   "keys",
	"time_key",	   "time_format",
	"localtime",	   "utc",
	"delimiter",	   "keep_time_key",
	"json_parser",	   "null_*",
	"label_delimiter", "message_key",
	"with_priority",   "message_format",
	"format*",
};

static struct directive *take_section(struct converter *converter, struct directive *plugin)
{
	struct directive *section = directive_take(plugin, "<parse>");
	struct directive *format = section ? NULL : directive_take(plugin, "format");

	if (!format)
		return section;
	bool is_regex = format->value[0] == '/';
	struct directive model = *format;

	section = directive_add(converter->arena, NULL, model);
	model.is_taken = false;
	model.name = "expression";
	if (is_regex)
		directive_add(converter->arena, section, model);
	model.name = "@type";
	model.value = is_regex ? "regexp" : model.value;
	directive_add(converter->arena, section, model);
	DIRECTIVE_EACH (setting, plugin) {
		for (size_t i = 0; !setting->is_taken && i < ARRAY_SIZE(old_settings); i++) {
			if (directive_is(setting, old_settings[i])) {
				directive_add(converter->arena, section, *setting);
				setting->is_taken = true;
			}
		}
	}
	return section;
}

static struct str without_slashes(struct converter *converter, const struct directive *setting)
{
	struct str text = str_from(setting->value);

	if (str_take_char(&text, '/') && str_ends_with(text, STR("/")))
		return str_head(text, text.len - 1);
	converter_fail(converter, setting, "expected /.../");
	return text;
}

static void take_regexp(struct converter *converter, struct directive *section,
			struct fluentd_parser *parser)
{
	parser->text.at = plugin_require(converter, section, "expression");
	parser->text.regex = parser->text.at->value;
}

static void take_multiline(struct converter *converter, struct directive *section,
			   struct fluentd_parser *parser)
{
	const struct directive *first = plugin_require(converter, section, "format_firstline");
	const struct directive *format = plugin_require(converter, section, "format1");
	struct buf regex = {0};

	parser->first_line = names_regex(converter, first, first->value,
					 &(struct ruby_regex_use){.is_one_line = true});
	parser->text.at = format;
	for (unsigned number = 2; format && number <= MOST_FORMATS + 1; number++) {
		buf_add_str(&regex, without_slashes(converter, format));
		format =
			directive_take(section, arena_printf(converter->arena, "format%u", number));
	}
	parser->text.regex = arena_printf(converter->arena, "/%s/m", buf_cstr(&regex));
	buf_free(&regex);
}

static void take_csv(struct converter *converter, struct directive *section,
		     struct fluentd_parser *parser)
{
	parser->nullable = plugin_array(converter, plugin_require(converter, section, "keys"));
	parser->text.syntax = SYNTAX_CSV;
	parser->text.columns = &parser->nullable;
	parser->text.separator = directive_take_value(section, "delimiter", NULL);
}

static void take_tsv(struct converter *converter, struct directive *section,
		     struct fluentd_parser *parser)
{
	const char *given = directive_take_value(section, "delimiter", "\t");
	struct buf delimiter = {0};
	struct buf regex = {0};

	parser->nullable = plugin_array(converter, plugin_require(converter, section, "keys"));
	/* Ruby splits at any run of white space when it is given one space. */
	if (STR_IS_ONE_OF(str_from(given), " ", "\t"))
		buf_add_str(&delimiter, given[0] == ' ' ? STR("\\s+") : STR("\\t"));
	else
		names_add_quoted(&delimiter, str_from(given));
	buf_printf(&regex, "/\\A%s", given[0] == ' ' && !given[1] ? "\\s*+" : "");
	for (uint32_t i = 0; i < parser->nullable.count; i++)
		buf_printf(&regex, "(?:%s(?<%s>.*?)", i ? buf_cstr(&delimiter) : "",
			   parser->nullable.members[i].value.text.ptr);
	for (uint32_t i = 0; i < parser->nullable.count; i++)
		buf_add_str(&regex, STR(")?"));
	buf_add_str(&regex, STR("\\z/m"));
	parser->text.regex = arena_take(converter->arena, &regex).ptr;
	buf_free(&delimiter);
}

static void take_ltsv(struct converter *converter, struct directive *section,
		      struct fluentd_parser *parser)
{
	parser->text.syntax = SYNTAX_LTSV;
	converter_note(converter, section, "values lose the quotes and spaces around them");
}

static void take_json(struct converter *converter, struct directive *section,
		      struct fluentd_parser *parser)
{
	parser->text.syntax = SYNTAX_JSON;
}

static void take_none(struct converter *converter, struct directive *section,
		      struct fluentd_parser *parser)
{
	parser->line_field = names_member(converter, section, NULL,
					  directive_take_value(section, "message_key", "message"));
}

static const struct parser_type {
	const char *name;
	void (*take)(struct converter *, struct directive *, struct fluentd_parser *);
	const char *time_key;
} types[] = {
	{"json", take_json, "time"},
	{"regexp", take_regexp, "time"},
	{"multiline", take_multiline, "time"},
	{"ltsv", take_ltsv, "time"},
	{"csv", take_csv, NULL},
	{"tsv", take_tsv, NULL},
	{"none", take_none, NULL},
};

static const char *take_zone(struct converter *converter, struct directive *section)
{
	bool is_utc = plugin_take_truth(converter, section, "utc", false);
	bool is_local = plugin_take_truth(converter, section, "localtime", !is_utc);

	return directive_take_value(section, "timezone", is_local ? "Local" : NULL);
}

static void take_time(struct converter *converter, struct directive *section,
		      struct text_parser *parser, const char *usual_format)
{
	const struct directive *given = directive_take(section, "time_format");
	const char *format = given ? converter_resolve(converter, given) : usual_format;
	const char *type = directive_take_value(section, "time_type", "string");
	const char **layouts = parser->layouts;
	struct err err;

	parser->time_key = directive_take_value(section, "time_key", parser->time_key);
	parser->keeps_time = plugin_take_truth(converter, section, "keep_time_key", false);
	parser->timezone = take_zone(converter, section);
	if (!parser->time_key || (parser->regex && !strstr(parser->regex, parser->time_key)))
		return;
	if (!format || STR_IS_ONE_OF(str_from(type), "unixtime", "float")) {
		/* The usual ones of the many that Ruby guesses. */
		layouts[0] = "UNIX";
		layouts[1] = "ISO8601";
		layouts[2] = "%Y/%m/%d %H:%M:%S";
	} else if (time_format_translate(layouts, converter->arena, str_from(format), &err) != 0) {
		converter_fail(converter, given, "%s", err.text);
	} else if (strcmp(type, "mixed") == 0) {
		layouts[1] = "UNIX";
	} else if (strstr(format, "T%") && !strpbrk(format, "zZ")) {
		/* Fluentd passes over a zone that the format leaves out. */
		layouts[1] = "ISO8601";
	}
}

static const char *take_types(struct converter *converter, struct directive *section,
			      const char *usual)
{
	const struct directive *setting = directive_take(section, "types");
	struct value pairs = plugin_hash(converter, setting);
	struct buf list = {0};

	for (uint32_t i = 0; i < pairs.count; i++)
		buf_printf(&list, "%s:%s ", pairs.members[i].key.ptr,
			   pairs.members[i].value.text.ptr);
	if (setting)
		converter_note(
			converter, setting,
			"a value that is not of its type stays text, where Fluentd makes it 0");
	buf_add_str(&list, str_from(usual ? usual : ""));
	return arena_take(converter->arena, &list).ptr;
}

static const struct built_in *find_built_in(struct converter *converter, struct directive *section,
					    const char **type)
{
	if (strcmp(*type, "syslog") == 0)
		*type = arena_printf(converter->arena, "syslog %s%s",
				     directive_take_value(section, "message_format", "rfc3164"),
				     plugin_take_truth(converter, section, "with_priority", false)
					     ? " with_priority"
					     : "");
	for (size_t i = 0; i < ARRAY_SIZE(built_ins); i++)
		if (strcmp(*type, built_ins[i].type) == 0)
			return &built_ins[i];
	return NULL;
}

bool parser_take(struct converter *converter, struct directive *plugin,
		 struct fluentd_parser *parser)
{
	struct directive *section = take_section(converter, plugin);

	if (!section) {
		converter_fail(converter, plugin, "<parse> is missing");
		return false;
	}
	const char *type = plugin_take_type(converter, section);
	const struct built_in *built_in = find_built_in(converter, section, &type);
	const struct parser_type *own = types;

	while (own < types + ARRAY_SIZE(types) && strcmp(own->name, type) != 0)
		own++;
	*parser = (struct fluentd_parser){.text = {.at = section,
						   .syntax = SYNTAX_REGEX,
						   .keeps_empty = true,
						   .tags_bad_time = true}};
	if (built_in) {
		parser->text.regex = built_in->regex;
		parser->text.time_key = "time";
		parser->nullable = plugin_array(
			converter, built_in->nullable
					   ? &(struct directive){.value = built_in->nullable}
					   : NULL);
	} else if (own < types + ARRAY_SIZE(types)) {
		parser->text.time_key = own->time_key;
		own->take(converter, section, parser);
	} else {
		plugin_refuse(converter, section, type);
		return false;
	}
	parser->text.types = take_types(converter, section, built_in ? built_in->types : NULL);
	take_time(converter, section, &parser->text, built_in ? built_in->time_format : NULL);
	mapping_apply(converter, common, section, converter->native);
	mapping_finish(converter, section);
	return true;
}

static void add_nulls(struct converter *converter, struct conf_node *list,
		      const struct fluentd_parser *parser, const char *parent, const char *prefix)
{
	const struct text_parser *text = &parser->text;
	struct conf_node *item = NULL;

	for (uint32_t i = 0; i < parser->nullable.count; i++) {
		const char *key = parser->nullable.members[i].value.text.ptr;

		if (text->time_key && strcmp(key, text->time_key) == 0)
			continue;
		item = item ? item : conf_append(list);
		DRAFT_SET(item,
			  "{add_fields: {target: '', overwrite_keys: false, fields: {$1: null}}}",
			  names_member(converter, text->at, parent,
				       arena_printf(converter->arena, "%s%s", prefix, key)));
	}
}

struct conf_node *parser_add_steps(struct converter *converter, struct conf_node *list,
				   const struct fluentd_parser *parser, struct parser_use use,
				   const char *prefix)
{
	struct conf_node *branch = steps_parse(converter, list, &parser->text, use);
	struct conf_node *parsed = branch ? conf_find(branch, "then") : list;

	if (*prefix)
		DRAFT_SET(parsed->last, "{move_fields.to: $1}", prefix);
	add_nulls(converter, parsed, parser, use.target, prefix);
	return branch;
}
