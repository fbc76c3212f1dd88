#include "agent/convert/fluentd/sources.h"

#include "agent/convert/draft.h"
#include "agent/convert/fluentd/plugin.h"
#include "agent/convert/names.h"

#define UNPARSED "_unparsed"
#define HEADER "@metadata.syslog"

static void add_glob_as_regex(struct buf *regex, struct str glob)
{
	static const char *const wildcards[][2] = {
		{"**/", "(?:.*/)?"}, {"*", "[^/]*"}, {"?", "[^/]"}, {"[!", "[^"}, {"[^", "[^"},
		{"[", "["},	     {"]", "]"},     {"{", "(?:"},  {"}", ")"}};

	for (unsigned braces = 0; glob.len;) {
		char byte = glob.ptr[0];
		size_t i = 0;

		braces += (unsigned)((byte == '{') - (byte == '}'));
		while (i < ARRAY_SIZE(wildcards) && !str_take(&glob, str_from(wildcards[i][0])))
			i++;
		if (i < ARRAY_SIZE(wildcards)) {
			buf_add_str(regex, str_from(wildcards[i][1]));
			continue;
		}
		if (byte == ',' && braces > 0)
			buf_add_char(regex, '|');
		else
			names_add_quoted(regex, str_head(glob, 1));
		glob = str_skip(glob, 1);
	}
}

static void map_excluded_paths(struct converter *converter, const struct mapping *mapping,
			       const struct directive *setting, struct conf_node *to)
{
	struct value globs = plugin_array(converter, setting);

	for (uint32_t i = 0; i < globs.count; i++) {
		const char *glob =
			names_resolve(converter, setting, globs.members[i].value.text.ptr);
		struct buf regex = {0};

		buf_add_str(&regex, glob[0] == '/' ? STR("^") : STR("(?:^|/)"));
		/* To Fluentd only a path with a * is a pattern. */
		if (strchr(glob, '*'))
			add_glob_as_regex(&regex, str_from(glob));
		else
			names_add_quoted(&regex, str_from(glob));
		buf_add_char(&regex, '$');
		DRAFT_SET(to, "{$1: [$2]}", mapping->key, arena_take(converter->arena, &regex).ptr);
	}
}

static const struct mapping tail[] = {
	{"path", map_list, "paths"},
	{"exclude_path", map_excluded_paths, "prospector.scanner.exclude_files"},
	{"read_from_head", map_switch, "tail_files", "- true", .fallback = "false"},
	{"from_encoding", map_text, "encoding"},
	{"encoding", map_choice, NULL, "utf-8 utf8 ascii-8bit us-ascii"},
	{"limit_recently_modified", map_seconds, "ignore_older"},
	{"pos_file", map_note, .text = "give that file to `holdfast import-registry`"},
	{"max_line_size", map_note, .text = "long lines are sent in pieces, not skipped"},
	{"pos_file_compaction_interval", map_nothing},
	{"refresh_interval", map_nothing},
	{"rotate_wait", map_nothing},
	{"read_*", map_nothing},
	{"enable_*", map_nothing},
	{"follow_inodes", map_nothing},
	{"open_on_every_update", map_nothing},
	{"skip_refresh_on_startup", map_nothing},
	{"ignore_repeated_permission_error", map_nothing},
	MAPPINGS_END,
};

static const struct mapping joining[] = {
	{"multiline_flush_interval", map_seconds, "multiline.timeout"},
	MAPPINGS_END,
};

static const struct mapping listener[] = {
	{"backlog", map_nothing},
	{"linger_timeout", map_nothing},
	{"blocking_timeout", map_nothing},
	{"resolve_hostname", map_nothing},
	{"send_keepalive_packet", map_nothing},
	MAPPINGS_END,
};

static const struct mapping server_tls[] = {
	{"cert_path", map_text, "ssl.certificate"},
	{"private_key_path", map_text, "ssl.key"},
	{"private_key_passphrase", map_text, "ssl.key_passphrase"},
	{"ca_path", map_array, "ssl.certificate_authorities"},
	{"client_cert_auth", map_switch, "ssl.client_authentication", "required none",
	 .fallback = "false"},
	{"version", map_tls_version},
	{"min_version", map_tls_version},
	{"ciphers", map_note, .text = "see ssl.cipher_suites"},
	{"insecure", map_if_off, .text = "Holdfast makes no certificate of its own"},
	MAPPINGS_END,
};

static const struct mapping forward_user[] = {
	{"username", map_text, "username"},
	{"password", map_text, "password"},
	MAPPINGS_END,
};

static const struct mapping forward_security[] = {
	{"self_hostname", map_text, "self_hostname"},
	{"shared_key", map_text, "shared_key"},
	{"allow_anonymous_source", map_choice, NULL, "true yes"},
	MAPPINGS_END,
};

static const struct mapping forward[] = {
	{"chunk_size_limit", map_bytes, "max_message_size"},
	{"chunk_size_warn_limit", map_nothing},
	{"skip_invalid_event", map_nothing},
	{"deny_keepalive", map_nothing},
	MAPPING_GROUP(listener),
	MAPPINGS_END,
};

static const struct mapping http[] = {
	{"body_size_limit", map_bytes, "max_message_size", .fallback = "32m"},
	{"keepalive_timeout", map_nothing},
	{"dump_error_log", map_nothing},
	{"use_204_response", map_note, .text = "the reply is 200"},
	{"add_*", map_if_off, .text = "Holdfast adds nothing of the request to its events"},
	MAPPING_GROUP(listener),
	MAPPINGS_END,
};

static const struct mapping syslog[] = {
	{"message_length_limit", map_nothing},
	{"frame_type", map_nothing},
	{"emit_unmatched_lines", map_nothing},
	MAPPING_GROUP(listener),
	MAPPINGS_END,
};

static void map_header_part(struct converter *converter, const struct mapping *mapping,
			    const struct directive *setting, struct conf_node *rename)
{
	DRAFT_SET(rename, "{fields: [{from: $1, to: $2}]}", mapping->key,
		  names_member(converter, setting, NULL, setting->value));
}

static const struct mapping syslog_keys[] = {
	{"severity_key", map_header_part, HEADER ".severity.name"},
	{"priority_key", map_header_part, HEADER ".severity.name"},
	{"facility_key", map_header_part, HEADER ".facility.name"},
	MAPPINGS_END,
};

static const struct mapping syslog_parser[] = {
	{"@type", map_choice, NULL, "syslog"},
	{"timezone", map_text, "timezone"},
	{"message_format", map_nothing},
	{"with_priority", map_nothing},
	{"parser_*", map_nothing},
	MAPPINGS_END,
};

static const struct mapping tcp[] = {
	{"delimiter", map_text, "line_delimiter"},
	{"message_length_limit", map_note, .text = "long lines are sent in pieces, not skipped"},
	MAPPING_GROUP(listener),
	MAPPINGS_END,
};

static const struct mapping udp[] = {
	{"message_length_limit", map_nothing},
	{"receive_buffer_size", map_bytes, "read_buffer"},
	MAPPING_GROUP(listener),
	MAPPINGS_END,
};

static void map_journal_matches(struct converter *converter, const struct mapping *mapping,
				const struct directive *setting, struct conf_node *to)
{
	struct value alternatives = plugin_array(converter, setting);
	struct directive pairs = *setting;

	for (uint32_t i = 0; i < alternatives.count; i++) {
		pairs.value = alternatives.members[i].value.text.ptr;
		struct value fields = plugin_hash(converter, &pairs);

		for (uint32_t k = 0; k < fields.count; k++) {
			const struct member *field = &fields.members[k];
			const char *match = arena_printf(converter->arena, "%s=%s", field->key.ptr,
							 field->value.text.ptr);
			const struct conf_node *first = conf_first(conf_find(to, mapping->key));

			if (field->value.text.ptr[0] == '[' ||
			    (alternatives.count > 1 && first &&
			     strncmp(first->text, match, field->key.len + 1) != 0))
				converter_fail(converter, setting,
					       "give each alternative a <source> of its own");
			DRAFT_SET(to, "{$1: [$2]}", mapping->key, match);
		}
	}
}

static void map_journal_path(struct converter *converter, const struct mapping *mapping,
			     const struct directive *setting, struct conf_node *to)
{
	if (strcmp(setting->value, "/var/log/journal") != 0)
		map_array(converter, mapping, setting, to);
}

static const struct mapping systemd[] = {
	{"path", map_journal_path, "paths"},
	{"matches", map_journal_matches, "include_matches.match"},
	{"filters", map_journal_matches, "include_matches.match"},
	{"read_from_head", map_switch, "seek", "head tail", .fallback = "false"},
	{"<storage>", map_note, .text = "the position in the journal is kept in the spool"},
	{"pos_file", map_note, .text = "the position in the journal is kept in the spool"},
	MAPPINGS_END,
};

static void take_tag(struct converter *converter, struct directive *section, struct source *source)
{
	const char *tag = plugin_require(converter, section, "tag")->value;

	DRAFT_ADD(source->tags, "$1", tag);
	DRAFT_SET(source->input, "{tag: $1}", tag);
}

static void take_parser(struct converter *converter, struct directive *section,
			struct source *source)
{
	source->has_parser = parser_take(converter, section, &source->parser);
	if (!source->has_parser || !source->parser.first_line)
		return;
	DRAFT_SET(source->input, "{multiline: {pattern: $1, negate: true, match: after}}",
		  source->parser.first_line);
	mapping_apply(converter, joining, section, source->input);
}

/* Returns the protocol that <transport> names, or NULL. */
static const char *take_address(struct converter *converter, struct directive *section,
				struct source *source, const char *usual_port)
{
	const char *host = directive_take_value(section, "bind", "0.0.0.0");
	bool is_ipv6 = strchr(host, ':') && host[0] != '$';
	struct directive *transport = directive_take(section, "<transport>");

	DRAFT_SET(source->input, "{host: $1}",
		  arena_printf(converter->arena, "%s%s%s:%s", is_ipv6 ? "[" : "", host,
			       is_ipv6 ? "]" : "",
			       directive_take_value(section, "port", usual_port)));
	if (!transport)
		return NULL;
	const char *protocol = converter_resolve(converter, transport);
	if (strcmp(protocol, "tls") == 0)
		mapping_apply(converter, server_tls, transport, source->input);
	mapping_apply(converter, listener, transport, source->input);
	mapping_finish(converter, transport);
	return protocol;
}

/* The * of the tag stands for a file's path, with dots for its slashes. */
static void add_file_tags(struct arena *arena, struct source *source, const char *tag,
			  const char *paths)
{
	struct str after = str_from(tag);
	struct str before;
	struct str path;

	str_cut(&after, '*', &before);
	for (struct str rest = str_from(paths); rest.len;) {
		str_cut(&rest, ',', &path);
		char *dotted = arena_printf(arena, "%.*s", STR_ARG(str_trim(path)));

		for (char *at = dotted; (at = strchr(at, '/'));)
			*at = '.';
		DRAFT_ADD(source->tags, "$1",
			  arena_printf(arena, "%.*s%s%.*s", STR_ARG(before),
				       dotted + strspn(dotted, "."), STR_ARG(after)));
	}
}

static void open_tail(struct converter *converter, struct directive *section, struct source *source)
{
	const struct directive *paths = directive_find(section, "path");
	const struct directive *path_key = directive_take(section, "path_key");
	const struct directive *tag = directive_find(section, "tag");

	source->is_file = true;
	if (tag && paths && strchr(tag->value, '*')) {
		directive_take(section, "tag");
		add_file_tags(converter->arena, source, tag->value, paths->value);
		steps_tag_from_path(steps_of(source->input), tag->value);
	} else {
		take_tag(converter, section, source);
	}
	if (path_key)
		source->path_field = names_member(converter, path_key, NULL, path_key->value);
	source->keeps_unparsed =
		plugin_take_truth(converter, section, "emit_unmatched_lines", false);
	take_parser(converter, section, source);
	directive_take(section, "multiline_flush_interval");
}

static void take_security(struct converter *converter, struct directive *security,
			  struct conf_node *input)
{
	bool has_users = plugin_take_truth(converter, security, "user_auth", false);
	struct directive *user = has_users ? directive_take(security, "<user>") : NULL;

	if (has_users && !user)
		converter_fail(converter, security, "<user> is missing");
	mapping_apply(converter, forward_security, security, input);
	mapping_apply(converter, forward_user, user, input);
	mapping_finish(converter, user);
	mapping_finish(converter, security);
}

static void take_new_tag(struct converter *converter, struct directive *section,
			 struct source *source)
{
	const char *tag = directive_take_value(section, "tag", NULL);
	const char *prefix = directive_take_value(section, "add_tag_prefix", NULL);
	struct arena *arena = converter->arena;

	if (tag || prefix)
		DRAFT_ADD(steps_of(source->input), "{rewrite_tag: {tag: $1}}",
			  arena_printf(arena, "%s%s%s",
				       draft_literal_format(arena, prefix ? prefix : ""),
				       prefix ? "." : "",
				       tag ? draft_literal_format(arena, tag) : "%{@tag}"));
}

static void open_forward(struct converter *converter, struct directive *section,
			 struct source *source)
{
	take_address(converter, section, source, "24224");
	take_security(converter, directive_take(section, "<security>"), source->input);
	take_new_tag(converter, section, source);
}

static void open_unix(struct converter *converter, struct directive *section, struct source *source)
{
	DRAFT_SET(
		source->input, "{host: $1}",
		arena_printf(converter->arena, "unix:%s",
			     directive_take_value(section, "path", "/var/run/fluent/fluent.sock")));
	take_new_tag(converter, section, source);
}

static void open_http(struct converter *converter, struct directive *section, struct source *source)
{
	struct conf_node *steps = steps_of(source->input);
	struct directive *parse = directive_take(section, "<parse>");
	const char *type = parse ? plugin_take_type(converter, parse)
				 : directive_take_value(section, "format", "json");

	if (!STR_IS_ONE_OF(str_from(type), "json", "in_http", "default"))
		converter_fail(converter, section, "over HTTP, Holdfast parses only JSON");
	mapping_finish(converter, parse);
	take_address(converter, section, source, "9880");
	converter_note(converter, section,
		       "senders must post JSON as the body: not as json=..., and not MessagePack");
	DRAFT_SET(source->input, "{path_field: '@metadata.path'}");
	DRAFT_ADD(steps,
		  "{replace.fields: [{field: '@metadata.path', pattern: '^/|/+$', replacement: ''},"
		  "                  {field: '@metadata.path', pattern: /, replacement: .}]}");
	DRAFT_ADD(steps, "{rewrite_tag: {tag: '%{@metadata.path}', ignore_failure: true}}");
	DRAFT_ADD(steps, "{timestamp: {field: time, layouts: [UNIX], keep_field: false,"
			 "             ignore_missing: true}}");
}

static void open_syslog(struct converter *converter, struct directive *section,
			struct source *source)
{
	static const char *const names[][2] = {{"hostname", "host"},
					       {"appname", "ident"},
					       {"procid", "pid"},
					       {"msgid", "msgid"},
					       {"structured_data", "extradata"}};
	const char *protocol = take_address(converter, section, source, "5140");
	const char *tag = plugin_require(converter, section, "tag")->value;
	struct directive *parse = directive_take(section, "<parse>");
	struct conf_node *steps = steps_of(source->input);
	struct arena *arena = converter->arena;

	protocol = directive_take_value(section, "protocol_type", protocol ? protocol : "udp");
	DRAFT_SET(source->input, "{protocol: $1}", strcmp(protocol, "tls") == 0 ? "tcp" : protocol);
	mapping_apply(converter, syslog_parser, parse ? parse : section, source->input);
	mapping_finish(converter, parse);
	converter_note(converter, section,
		       "more forms of the header are read than Fluentd reads; a part that is - is "
		       "left out, and extradata is an object");
	DRAFT_ADD(source->tags, "$1", arena_printf(arena, "%s.*", tag));

	steps_rename(steps, "log.syslog", HEADER);
	steps_remove(steps, "log");
	DRAFT_ADD(steps,
		  "{replace.fields: [{field: $1, pattern: ^warning$, replacement: warn},"
		  "                  {field: $2, pattern: ^clock$, replacement: at}]}",
		  HEADER ".severity.name", HEADER ".facility.name");
	DRAFT_ADD(steps, "{rewrite_tag: {tag: $1}}",
		  arena_printf(arena,
			       "%s.%%{" HEADER ".facility.name}.%%{" HEADER ".severity.name}",
			       draft_literal_format(arena, tag)));

	struct conf_node *rename = DRAFT_ADD(steps, "{rename.fail_on_error: false}")->first;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		DRAFT_SET(rename, "{fields: [{from: $1, to: $2}]}",
			  arena_printf(arena, HEADER ".%s", names[i][0]), names[i][1]);
	mapping_apply(converter, syslog_keys, section, rename);
	steps_remove(steps, HEADER);
}

static void open_tcp(struct converter *converter, struct directive *section, struct source *source)
{
	take_address(converter, section, source, "5170");
	take_tag(converter, section, source);
	take_parser(converter, section, source);
}

static void open_udp(struct converter *converter, struct directive *section, struct source *source)
{
	take_address(converter, section, source, "5160");
	take_tag(converter, section, source);
	take_parser(converter, section, source);
}

static const struct source_type {
	const char *name;
	const char *input;
	void (*open)(struct converter *, struct directive *, struct source *);
	const struct mapping *settings;
} types[] = {
	{"tail", "filestream", open_tail, tail},
	{"forward", "forward", open_forward, forward},
	{"unix", "forward", open_unix, listener},
	{"http", "http", open_http, http},
	{"syslog", "syslog", open_syslog, syslog},
	{"tcp", "tcp", open_tcp, tcp},
	{"udp", "udp", open_udp, udp},
	{"systemd", "journald", take_tag, systemd},
};

static struct source *open_as(struct converter *converter, struct directive *section,
			      const struct source_type *type)
{
	struct source *source = ARENA_NEW(converter->arena, struct source);
	const struct directive *tag = directive_find(section, "tag");
	const char *label = directive_take_value(section, "@label", NULL);

	source->input = draft_input(converter, section, type->input,
				    plugin_take_id(section, tag ? tag->value : type->name));
	source->tags = conf_new(converter->arena, CONF_LIST, section->file);
	source->label = source->first_label = label && strcmp(label, "@ROOT") != 0 ? label : NULL;
	DRAFT_SET(source->input, "{verbatim: true, label: $1}", source->label);
	type->open(converter, section, source);
	mapping_apply(converter, type->settings, section, source->input);
	mapping_finish(converter, section);
	return source;
}

struct source *source_open(struct converter *converter, struct directive *section)
{
	const char *type = plugin_take_type(converter, section);

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (strcmp(type, types[i].name) == 0)
			return open_as(converter, section, &types[i]);
	if (!directive_find(section, "tag") &&
	    (STR_IS_ONE_OF(str_from(type), "monitor_agent", "debug_agent") ||
	     str_starts_with(str_from(type), STR("prometheus"))))
		converter_note(converter, section, "has no effect: see monitoring.host");
	else
		plugin_refuse(converter, section, type);
	return NULL;
}

static void add_parsing(struct converter *converter, const struct source *source,
			struct conf_node *steps)
{
	bool is_direct = source->parser.text.syntax != SYNTAX_DECODED && !source->keeps_unparsed;
	struct parser_use use = {.field = "message",
				 .others = is_direct ? OTHERS_ABSENT : OTHERS_DROPPED,
				 .failure_tag = is_direct ? UNPARSED : NULL};
	struct conf_node *branch = parser_add_steps(converter, steps, &source->parser, use, "");

	if (source->keeps_unparsed) {
		DRAFT_SET(branch,
			  "{else: [{rename.fields: [{from: message, to: unmatched_line}]}]}");
		return;
	}
	if (is_direct)
		DRAFT_ADD(steps, "{drop_event.when.contains.tags: $1}", UNPARSED);
	else
		DRAFT_SET(branch, "{else: [{drop_event: {}}]}");
	converter_note(converter, source->parser.text.at, PARSER_DROPS);
}

void source_finish(struct converter *converter, struct source *source)
{
	if (!source->has_parser)
		return;
	struct conf_node *steps = steps_of(source->input);
	const char *field = source->parser.line_field;

	steps_file_record(steps, field ? field : "message",
			  source->path_field ? "@metadata.path" : NULL, NULL);
	if (!field)
		add_parsing(converter, source, steps);
	if (source->path_field)
		steps_rename(steps, "@metadata.path", source->path_field);
}
