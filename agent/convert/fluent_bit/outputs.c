#include "agent/convert/fluent_bit/connection.h"

#include <strings.h>

static void map_date_key(struct converter *converter, const struct mapping *mapping,
			 const struct directive *setting, struct conf_node *to)
{
	if (strcasecmp(setting->value, "false") == 0 || strcasecmp(setting->value, "off") == 0)
		conf_detach(conf_find(to, "record.time_format"));
	else
		map_text(converter, mapping, setting, to);
}

static void map_date_format(struct converter *converter, const struct mapping *mapping,
			    const struct directive *setting, struct conf_node *to)
{
	if (strcasecmp(setting->value, "java_sql_timestamp") == 0)
		DRAFT_SET(to, "{$1: $2}", mapping->key, "%{+yyyy-MM-dd HH:mm:ss.SSSSSS}");
	else
		map_choice(converter, mapping, setting, to);
}

static const struct mapping date_settings[] = {
	{"json_date_format", map_date_format, "record.time_format",
	 "double=UNIX_FLOAT epoch=UNIX epoch_ms=UNIX_MS epoch_millis=UNIX_MS "
	 "epoch_milliseconds=UNIX_MS "
	 "iso8601=%{+yyyy-MM-dd'T'HH:mm:ss.SSSSSS}Z",
	 .fallback = "double"},
	{"json_date_key", map_date_key, "record.time_field", .fallback = "date"},
	MAPPINGS_END,
};

static void map_console_format(struct converter *converter, const struct mapping *mapping,
			       const struct directive *setting, struct conf_node *to)
{
	if (strcasecmp(setting->value, "json_lines") == 0)
		return;
	converter_note(converter, setting, "Holdfast prints each record as a line of JSON");
	if (strncasecmp(setting->value, "json", strlen("json")) != 0)
		DRAFT_SET(to, "{record.tag_field: tag}");
}

static const struct mapping stdout_settings[] = {
	MAPPING_GROUP(date_settings),
	{"format", map_console_format, .fallback = "msgpack"},
	MAPPINGS_END,
};

static const struct mapping file_settings[] = {
	{"path", map_text, "path", .fallback = "."},
	{"mkdir", map_nothing},
	{"enable_strftime", map_if_off, .text = "Holdfast's file has one name"},
	{"rotate", map_if_off, .text = "set rotate_every_kb and number_of_files by hand"},
	MAPPINGS_END,
};

/* {time} is the event's time, and any other {key} a member of the record, or else stays as it is.
 */
static const char *template_format(struct converter *converter, const struct directive *at,
				   const char *template)
{
	struct arena *arena = converter->arena;
	struct buf format = {0};
	struct str text;

	for (struct str rest = str_from(template); rest.len;) {
		bool has_key = str_cut(&rest, '{', &text);

		buf_add_str(&format, text);
		if (!has_key || !str_cut(&rest, '}', &text))
			break;
		const char *key = arena_copy(arena, text).ptr;
		buf_add_str(&format,
			    strcmp(key, "time") == 0
				    ? STR("%{+%s}.%{+SSSSSS}")
				    : str_from(names_reference(
					      arena, names_member(converter, at, NULL, key), "")));
	}
	return arena_take(arena, &format).ptr;
}

/* The one tag that reaches an output, or NULL. */
static const char *only_tag(struct reader *reader, const struct plugin *output)
{
	const struct plugin *input;
	const char *tag = NULL;

	if (!strchr(output->match.tags, '*'))
		return output->match.tags;
	STAILQ_FOREACH (input, &reader->inputs, link) {
		if (!tags_overlap(output->match.tags, input->match.tags))
			continue;
		if (strchr(input->match.tags, '*') || (tag && strcmp(tag, input->match.tags) != 0))
			return NULL;
		tag = input->match.tags;
	}
	return reader->rewrite_count ? NULL : tag;
}

static void convert_file(struct reader *reader, struct plugin *output)
{
	struct converter *converter = reader->converter;
	struct directive *section = output->section;
	const char *name = directive_take_value(section, "file", only_tag(reader, output));
	const char *format = directive_take_value(section, "format", "out_file");
	const char *template = directive_take_value(section, "template", "{time} {message}");

	if (!name || strchr(tags_of_value(converter->arena, name), '$'))
		converter_fail(
			converter, section,
			"Holdfast's output writes one file, not one for each tag; give a File");
	DRAFT_SET(output->node, "{filename: $1, rotate_every_kb: 0}", name);
	if (strcasecmp(format, "template") == 0) {
		DRAFT_SET(output->node, "{codec.format.string: $1}",
			  template_format(converter, section,
					  names_resolve(converter, section, template)));
		converter_note(converter, section,
			       "a key that a record lacks is written as no text, not as {key}");
	} else if (strcasecmp(format, "plain") != 0) {
		converter_fail(converter, section,
			       "only the formats plain and template have a counterpart");
	}
	converter_note(converter, section,
		       "the file is readable by its owner alone, unless `permissions` is set");
}

static const struct mapping forward_settings[] = {
	{"shared_key", map_text, "shared_key"},
	{"self_hostname", map_text, "self_hostname"},
	{"username", map_text, "username"},
	{"password", map_text, "password"},
	{"compress", map_choice, "compression", "gzip zstd text=-"},
	/* Not every receiver answers. */
	{"require_ack_response", map_switch, "require_ack", "- false", .fallback = "off"},
	{"time_as_integer", map_if_off,
	 .text = "Holdfast sends times that Fluentd 0.12 cannot read"},
	{"empty_shared_key", map_if_off, .text = "Holdfast takes no empty key"},
	{"send_options", map_nothing},
	{"fluentd_compat", map_nothing},
	{"retain_metadata_in_forward_mode", map_nothing},
	MAPPINGS_END,
};

static void convert_forward(struct reader *reader, struct plugin *output)
{
	const struct directive *path = directive_take(output->section, "unix_path");

	if (path)
		DRAFT_SET(output->node, "{hosts: [$1]}",
			  arena_printf(reader->converter->arena, "unix:%s", path->value));
	else
		connection_dial(reader->converter, output, "24224");
}

static const struct mapping http_settings[] = {
	{"format", map_choice, "format", "json=json_array json_lines=-", .fallback = "json"},
	{"http_method", map_choice, .text = "POST"},
	MAPPING_GROUP(connection_http_settings),
	MAPPING_GROUP(date_settings),
	MAPPINGS_END,
};

/* The URI may have a query, so it goes into a URL. */
static void use_url(struct converter *converter, struct plugin *output, const char *uri)
{
	const struct conf_node *hosts = conf_detach(conf_find(output->node, "hosts"));

	DRAFT_SET(output->node, "{url: $1}",
		  arena_printf(converter->arena, "%s://%s%s%s",
			       conf_find(output->node, "ssl") ? "https" : "http",
			       hosts->first->text, strchr("/$", *uri) ? "" : "/", uri));
}

static void convert_http(struct reader *reader, struct plugin *output)
{
	const struct directive *tls = directive_find(output->section, "tls");

	connection_dial(reader->converter, output,
			mapping_truth(reader->converter, tls, false) ? "443" : "80");
	use_url(reader->converter, output, directive_take_value(output->section, "uri", "/"));
}

static void map_raw_key(struct converter *converter, const struct mapping *mapping,
			const struct directive *setting, struct conf_node *to)
{
	DRAFT_SET(to, "{codec.format.string: $1}",
		  names_reference(converter->arena, names_field(converter, setting, setting->value),
				  NULL));
}

static const struct mapping tcp_settings[] = {
	{"raw_message_key", map_raw_key},
	MAPPING_GROUP(date_settings),
	MAPPINGS_END,
};

static void convert_tcp(struct reader *reader, struct plugin *output)
{
	const char *format = directive_take_value(output->section, "format", "msgpack");

	connection_dial(reader->converter, output, "5170");
	if (strcasecmp(format, "json_lines") != 0 &&
	    !directive_find(output->section, "raw_message_key"))
		converter_fail(reader->converter, output->section,
			       "only the Format json_lines has a counterpart");
}

static void map_body_key(struct converter *converter, const struct mapping *mapping,
			 const struct directive *setting, struct conf_node *to)
{
	DRAFT_SET(to, "{body: [$1]}", names_field(converter, setting, setting->value));
}

static const struct mapping opentelemetry_settings[] = {
	{"logs_body_key", map_body_key},
	{"logs_body_key_attributes", map_if_off,
	 .text = "Holdfast sends attributes only beside `message`"},
	{"grpc", map_if_off, .text = "Holdfast speaks OTLP over HTTP"},
	{"http2", map_nothing},
	{"batch_size", map_nothing},
	{"metrics_uri", map_nothing},
	{"traces_uri", map_nothing},
	{"add_label", map_note, .text = "it is for metrics"},
	MAPPING_GROUP(connection_http_settings),
	MAPPINGS_END,
};

static void convert_opentelemetry(struct reader *reader, struct plugin *output)
{
	connection_dial(reader->converter, output, "80");
	use_url(reader->converter, output,
		directive_take_value(output->section, "logs_uri", "/v1/logs"));
	if (!directive_find(output->section, "logs_body_key"))
		DRAFT_SET(output->node, "{body: [log, message]}");
	converter_note(
		reader->converter, output->section,
		"the resource has service.name: holdfast unless `resource` gives another, and "
		"no trace id or severity is taken from the record");
}

const struct plugin_type fluent_bit_outputs[] = {
	{"stdout", "console", stdout_settings},
	{"file", "file", file_settings, convert_file},
	{"forward", "forward", forward_settings, convert_forward},
	{"http", "http", http_settings, convert_http},
	{"tcp", "tcp", tcp_settings, convert_tcp},
	{"es", "elasticsearch", NULL, elasticsearch_convert},
	{"opensearch", "elasticsearch", NULL, elasticsearch_convert},
	{"loki", "loki", NULL, loki_convert},
	{"kafka", "kafka", NULL, kafka_convert},
	{"opentelemetry", "otlp", opentelemetry_settings, convert_opentelemetry},
	{"null"},
	{"s3",
	 .refusal = "Holdfast's s3 output writes an archive with names and lines of its own; add "
		    "it by hand if the bucket's readers can take that"},
	{"syslog", .refusal =
			   "Holdfast's syslog output fills its header from log.syslog.* and sends "
			   "only over TCP; add it by hand"},
	{0},
};
