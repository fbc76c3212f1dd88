#include "agent/convert/fluent_bit/connection.h"
#include "agent/convert/fluent_bit/parsers.h"
#include "agent/convert/fluent_bit/words.h"

#include <strings.h>
#include <sys/stat.h>

static void map_socket_mode(struct converter *converter, const struct mapping *mapping,
			    const struct directive *setting, struct conf_node *to)
{
	bool is_for_all = strtoul(converter_resolve(converter, setting), NULL, 8) & S_IWOTH;

	(is_for_all ? map_failure : map_note)(converter, mapping, setting, to);
}

static const struct mapping listener_settings[] = {
	{"buffer_*", map_nothing},
	{"chunk_size", map_nothing},
	{"receive_buffer_size", map_nothing},
	{"workers", map_nothing},
	{"http2", map_nothing},
	{"unix_perm", map_socket_mode,
	 .text = "only Holdfast's user and group can send to the socket"},
	MAPPINGS_END,
};

static void map_user(struct converter *converter, const struct mapping *mapping,
		     const struct directive *setting, struct conf_node *to)
{
	const char *words[2];

	if (conf_find(to, "username"))
		converter_fail(converter, setting, "Holdfast's input has one user");
	else if (words_split(converter, setting, words, 2, "a name and a password"))
		DRAFT_SET(to, "{username: $1, password: $2}", words[0], words[1]);
}

static const struct mapping forward_settings[] = {
	{"shared_key", map_text, "shared_key"},
	{"self_hostname", map_text, "self_hostname"},
	{"security.users", map_user},
	{"empty_shared_key", map_if_off, .text = "Holdfast takes no empty key"},
	MAPPING_GROUP(listener_settings),
	MAPPINGS_END,
};

static void use_socket(struct plugin *input, const struct directive *path)
{
	if (path)
		DRAFT_SET(input->node, "{host: $1}",
			  arena_printf(input->node->arena, "unix:%s", path->value));
}

static void convert_forward(struct reader *reader, struct plugin *input)
{
	struct arena *arena = reader->converter->arena;
	const char *prefix = directive_take_value(input->section, "tag_prefix", NULL);
	const char *tag = prefix ? prefix : conf_text(input->node, "tag");

	connection_listen(reader->converter, input, "24224");
	use_socket(input, directive_take(input->section, "unix_path"));
	conf_detach(conf_find(input->node, "tag"));
	if (prefix || !input->has_own_tag)
		input->match.tags =
			arena_printf(arena, "%s*", prefix ? tags_of_value(arena, prefix) : "");
	if (prefix || input->has_own_tag)
		DRAFT_ADD(
			steps_of(input->node), "{rewrite_tag.tag: $1}",
			prefix ? arena_printf(arena, "%s%%{@tag}", draft_literal_format(arena, tag))
			       : tag);
}

static const struct mapping http_settings[] = {
	{"successful_response_code", map_nothing},
	{"success_header", map_note, .text = "Holdfast gives its own reply"},
	{"add_remote_addr", map_if_off, .text = "Holdfast does not read X-Forwarded-For"},
	MAPPING_GROUP(listener_settings),
	MAPPINGS_END,
};

/* The tag is the record's Tag_Key, else the URL's path, else the input's. */
static void convert_http(struct reader *reader, struct plugin *input)
{
	struct converter *converter = reader->converter;
	const struct directive *key = directive_take(input->section, "tag_key");

	connection_listen(converter, input, "9880");
	converter_note(converter, input->section, "Holdfast answers 200, and not 201");
	input->match.tags = "*";
	DRAFT_SET(input->node,
		  "{path_field: '@metadata.path', processors: ["
		  "  {replace.fields: [{field: '@metadata.path', pattern: $1, replacement: _}]},"
		  "  {rewrite_tag: {field: '@metadata.path', pattern: $2, tag: $3}}]}",
		  "(?<=.)[^A-Za-z0-9_.]", "^/(.+)", "$1");
	if (key)
		DRAFT_ADD(steps_of(input->node), "{rewrite_tag: {field: $1, pattern: .+, tag: $2}}",
			  names_field(converter, key, key->value), "$0");
}

static void map_separator(struct converter *converter, const struct mapping *mapping,
			  const struct directive *setting, struct conf_node *to)
{
	if (strcmp(conf_text(to, "type"), "tcp") == 0)
		map_text(converter, mapping, setting, to);
	else
		converter_fail(converter, setting, "Holdfast makes one event of a datagram");
}

static const struct mapping socket_settings[] = {
	{"separator", map_separator, "line_delimiter"},
	MAPPING_GROUP(listener_settings),
	MAPPINGS_END,
};

static void convert_socket(struct reader *reader, struct plugin *input)
{
	connection_listen(reader->converter, input, "5170");
}

static void parse_lines(struct reader *reader, struct plugin *input, const char *field,
			bool is_json)
{
	struct conf_node *list = steps_of(input->node);
	const struct directive *parser = directive_take(input->section, "parser");
	const struct parser_use use = {.field = field};

	steps_file_record(list, field, NULL, NULL);
	if (parser) {
		parsers_apply(reader, list, parser, use);
	} else if (is_json) {
		steps_parse(reader->converter, list, &(struct text_parser){.syntax = SYNTAX_JSON},
			    use);
		converter_note(reader->converter, input->section,
			       "each JSON object needs a line or datagram of its own; other text "
			       "is kept in `log`");
	}
}

static void finish_socket(struct reader *reader, struct plugin *input)
{
	const char *format = directive_take_value(input->section, "format", "json");

	parse_lines(reader, input, "log", strcasecmp(format, "none") != 0);
}

static void finish_stdin(struct reader *reader, struct plugin *input)
{
	parse_lines(reader, input, "log", true);
}

/* Its records are whatever its parser makes of a message, so Holdfast's `syslog` would not do. */
static void convert_syslog(struct reader *reader, struct plugin *input)
{
	static const struct mapping settings[] = {
		{"mode", map_choice, "type", "tcp udp unix_tcp=tcp unix_udp=udp",
		 .fallback = "unix_udp"},
		{"format", map_choice, .text = "newline"},
		MAPPINGS_END,
	};
	struct converter *converter = reader->converter;
	const struct directive *mode = directive_find(input->section, "mode");
	bool is_local = !mode || strncasecmp(mode->value, "unix", strlen("unix")) == 0;
	const struct directive *path = directive_take(input->section, "path");

	mapping_apply(converter, settings, input->section, input->node);
	connection_listen(converter, input, "5140");
	if (is_local && !path)
		converter_fail(converter, input->section, "a Unix socket needs a Path");
	use_socket(input, is_local ? path : NULL);
	if (!directive_find(input->section, "parser"))
		converter_add(converter, input->section,
			      (struct directive){.name = "parser",
						 .value = is_local ? "syslog-rfc3164-local"
								   : "syslog-rfc5424",
						 .file = input->section->file,
						 .line = input->section->line});
}

static void finish_syslog(struct reader *reader, struct plugin *input)
{
	const struct directive *raw = directive_take(input->section, "raw_message_key");

	if (raw)
		DRAFT_ADD(steps_of(input->node), "{copy_fields.fields: [{from: message, to: $1}]}",
			  names_member(reader->converter, raw, NULL, raw->value));
	parse_lines(reader, input, "log", false);
}

static const struct mapping systemd_settings[] = {
	{"path", map_list, "paths", "\n"},
	{"read_from_tail", map_switch, "seek", "tail -"},
	{"lowercase", map_if_off, .text = "Holdfast cannot change the case of keys"},
	{"db", map_note, .text = "the position is in the spool, and begins where `seek` says"},
	{"db.*", map_nothing},
	{"max_*", map_nothing},
	MAPPINGS_END,
};

/* Holdfast takes one of the filters for each field, which is Fluent Bit's And. */
static void convert_journal_filters(struct converter *converter, struct plugin *input)
{
	const char *type = directive_take_value(input->section, "systemd_filter_type", "or");
	const char *first = NULL;

	DIRECTIVE_EACH (filter, input->section) {
		if (!directive_is(filter, "systemd_filter"))
			continue;
		filter->is_taken = true;
		first = first ? first : filter->value;
		DRAFT_SET(input->node, "{include_matches.match: [$1]}", filter->value);
		if (strcasecmp(type, "and") != 0 &&
		    strncmp(first, filter->value, strcspn(first, "=") + 1) != 0)
			converter_fail(converter, filter,
				       "Holdfast has no Or between two fields; give each an input");
	}
}

static void convert_systemd(struct reader *reader, struct plugin *input)
{
	struct converter *converter = reader->converter;
	struct str after = str_from(draft_literal_format(converter->arena, input->tag));
	struct str before;

	convert_journal_filters(converter, input);
	if (str_cut(&after, '*', &before)) {
		conf_detach(conf_find(input->node, "tag"));
		DRAFT_ADD(steps_of(input->node), "{rewrite_tag.tag: $1}",
			  arena_printf(converter->arena, "%.*s%%{_SYSTEMD_UNIT:unknown}%.*s",
				       STR_ARG(before), STR_ARG(after)));
	}
	if (mapping_truth(converter, directive_take(input->section, "strip_underscores"), false))
		DRAFT_ADD(steps_of(input->node),
			  "{move_fields: {fields: ['_*'], trim_prefix: _, to: ''}}");
}

const struct plugin_type fluent_bit_inputs[] = {
	{"tail", "filestream", NULL, tail_convert, tail_finish},
	{"forward", "forward", forward_settings, convert_forward},
	{"http", "http", http_settings, convert_http},
	{"tcp", "tcp", socket_settings, convert_socket, finish_socket},
	{"udp", "udp", socket_settings, convert_socket, finish_socket},
	{"syslog", "udp", listener_settings, convert_syslog, finish_syslog},
	{"stdin", "stdin", listener_settings, NULL, finish_stdin},
	{"systemd", "journald", systemd_settings, convert_systemd},
	{"dummy", .refusal = "Holdfast makes up no events; `holdfast try` takes sample lines"},
	{0},
};
