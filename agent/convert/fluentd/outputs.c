#include "agent/convert/fluentd/outputs.h"

#include "agent/convert/draft.h"
#include "agent/convert/fluentd/injection.h"
#include "agent/convert/fluentd/placeholders.h"
#include "agent/convert/fluentd/plugin.h"
#include "agent/convert/names.h"

#define NO_INJECTION "Fluentd does not apply it to this output either"
#define NO_SETUP "Holdfast installs only a template of its own; see `holdfast help setup`"

struct output {
	struct converter *converter;
	struct directive *section;
	struct conf_node *node;
	struct conf_node *steps;
	const char *chunk_keys; /* the argument of <buffer>, or "" */
};

static void map_excluded(struct converter *converter, const struct mapping *mapping,
			 const struct directive *setting, struct conf_node *to)
{
	struct value keys = plugin_array(converter, setting);

	for (uint32_t i = 0; i < keys.count; i++)
		DRAFT_SET(to, "{record.exclude: [$1]}",
			  names_field(converter, setting, keys.members[i].value.text.ptr));
}

static void map_token_file(struct converter *converter, const struct mapping *mapping,
			   const struct directive *setting, struct conf_node *to)
{
	DRAFT_SET(to, "{$1: $2}", mapping->key,
		  arena_printf(converter->arena, "${file:%s}", setting->value));
}

/* What any output may have. Most is the older spelling of <buffer>, whose work the spool does. */
static const struct mapping common[] = {
	{"buffer_*", map_nothing},
	{"flush_*", map_nothing},
	{"retry_*", map_nothing},
	{"max_retry_*", map_nothing},
	{"disable_retry_limit", map_nothing},
	{"num_threads", map_nothing},
	{"try_flush_interval", map_nothing},
	{"queued_chunk_flush_interval", map_nothing},
	{"slow_flush_log_threshold", map_nothing},
	{"time_slice_*", map_nothing},
	{"<inject>", map_note, .text = NO_INJECTION},
	{"include_*", map_note, .text = NO_INJECTION},
	{"<secondary>", map_note,
	 .text = "Holdfast never gives up; what is refused becomes a dead letter"},
	MAPPINGS_END,
};

static void map_login(struct converter *converter, const struct mapping *mapping,
		      const struct directive *setting, struct conf_node *to)
{
	const char *before = conf_text(to, mapping->key);

	if (conf_find(to, "hosts")->count > 1 && (!before || strcmp(before, setting->value) != 0))
		converter_fail(converter, setting,
			       "Holdfast logs in to all of an output's hosts alike");
	map_text(converter, mapping, setting, to);
}

static const struct mapping forward_server[] = {
	{"shared_key", map_login, "shared_key"},
	{"username", map_login, "username"},
	{"password", map_login, "password"},
	{"name", map_nothing},
	{"weight", map_nothing},
	{"standby", map_nothing},
	MAPPINGS_END,
};

static const struct mapping forward_security[] = {
	{"self_hostname", map_text, "self_hostname"},
	{"shared_key", map_text, "shared_key"},
	MAPPINGS_END,
};

static const struct mapping forward_tls[] = {
	{"tls_cert_path", map_array, "ssl.certificate_authorities"},
	{"tls_ca_cert_path", map_array, "ssl.certificate_authorities"},
	{"tls_client_cert_path", map_text, "ssl.certificate"},
	{"tls_client_private_key_path", map_text, "ssl.key"},
	{"tls_client_private_key_passphrase", map_text, "ssl.key_passphrase"},
	{"tls_verify_hostname", map_switch, "ssl.verification_mode", "- certificate"},
	{"tls_insecure_mode", map_switch, "ssl.verification_mode", "none -"},
	{"tls_version", map_tls_version},
	MAPPINGS_END,
};

static const struct mapping forward[] = {
	{"compress", map_choice, "compression", "gzip text=-"},
	{"require_ack_response", map_nothing},
	{"time_as_integer", map_if_off, .text = "Holdfast sends times with their fraction"},
	{"tls_*", map_nothing},
	{"heartbeat_*", map_nothing},
	{"phi_*", map_nothing},
	{"keepalive*", map_nothing},
	{"send_timeout", map_nothing},
	{"connect_timeout", map_nothing},
	{"hard_timeout", map_nothing},
	{"ack_response_timeout", map_nothing},
	{"recover_wait", map_nothing},
	{"expire_dns_cache", map_nothing},
	{"dns_round_robin", map_nothing},
	{"ignore_network_errors_at_startup", map_nothing},
	{"verify_connection_at_startup", map_nothing},
	MAPPINGS_END,
};

static const struct mapping basic_auth[] = {
	{"method", map_choice, NULL, "basic"},
	{"username", map_text, "username"},
	{"password", map_text, "password"},
	MAPPINGS_END,
};

static const struct mapping http[] = {
	{"http_method", map_choice, NULL, "post"},
	{"json_array", map_switch, "format", "json_array -"},
	{"proxy", map_text, "proxy_url"},
	{"headers", map_hash, "headers"},
	{"content_type", map_text, "headers.Content-Type"},
	{"tls_ca_cert_path", map_array, "ssl.certificate_authorities"},
	{"tls_client_cert_path", map_text, "ssl.certificate"},
	{"tls_private_key_path", map_text, "ssl.key"},
	{"tls_private_key_passphrase", map_text, "ssl.key_passphrase"},
	{"tls_verify_mode", map_choice, "ssl.verification_mode", "none peer=-"},
	{"tls_version", map_tls_version},
	{"open_timeout", map_nothing},
	{"read_timeout", map_nothing},
	{"ssl_timeout", map_nothing},
	{"retryable_response_codes", map_nothing},
	{"error_response_as_unrecoverable", map_nothing},
	MAPPINGS_END,
};

static const struct mapping file[] = {
	{"append", map_nothing},
	{"add_path_suffix", map_nothing},
	{"compress", map_note, .text = "files are not compressed"},
	{"symlink_path", map_note, .text = "the file being written keeps one name"},
	MAPPINGS_END,
};

static const struct mapping search_tls[] = {
	{"ca_file", map_array, "ssl.certificate_authorities"},
	{"client_cert", map_text, "ssl.certificate"},
	{"client_key", map_text, "ssl.key"},
	{"client_key_pass", map_text, "ssl.key_passphrase"},
	{"ssl_verify", map_switch, "ssl.verification_mode", "- none"},
	{"ssl_version", map_tls_version},
	{"ssl_min_version", map_tls_version},
	{"ssl_max_version", map_nothing},
	MAPPINGS_END,
};

static const struct mapping search[] = {
	{"user", map_text, "username"},
	{"password", map_text, "password"},
	{"api_key", map_text, "api_key"},
	{"path", map_text, "path"},
	{"custom_headers", map_hash, "headers"},
	{"remove_keys", map_excluded},
	{"write_operation", map_choice, NULL, "index create"},
	{"utc_index", map_choice, NULL, "true yes"},
	{"flatten_hashes", map_if_off, .text = "Holdfast sends objects as they are"},
	{"include_timestamp", map_switch, "record.time_field", "@timestamp -"},
	{"template*", map_note, .text = NO_SETUP},
	{"ilm_*", map_note, .text = NO_SETUP},
	{"enable_ilm", map_if_off, .text = NO_SETUP},
	{"rollover_index", map_if_off, .text = NO_SETUP},
	MAPPING_GROUP(search_tls),
	{"type_name", map_nothing},
	{"suppress_type_name", map_nothing},
	{"reload_*", map_nothing},
	{"reconnect_on_error", map_nothing},
	{"resurrect_after", map_nothing},
	{"request_timeout", map_nothing},
	{"sniffer_class_name", map_nothing},
	{"verify_*", map_nothing},
	{"default_*", map_nothing},
	{"fail_on_*", map_nothing},
	{"log_*", map_nothing},
	{"with_transporter_log", map_nothing},
	{"http_backend*", map_nothing},
	{"prefer_oj_serializer", map_nothing},
	{"compression_level", map_nothing},
	{"bulk_message_request_threshold", map_nothing},
	{"use_legacy_template", map_nothing},
	{"time_precision", map_nothing},
	{"logstash_*", map_nothing},
	{"index_name", map_nothing},
	MAPPINGS_END,
};

static const struct mapping loki[] = {
	{"username", map_text, "username"},
	{"password", map_text, "password"},
	{"bearer_token_file", map_token_file, "bearer_token"},
	{"custom_headers", map_hash, "headers"},
	{"extra_labels", map_hash, "labels", "as formats"},
	{"line_format", map_choice, "line_format", "json=- key_value", .fallback = "key_value"},
	{"remove_keys", map_excluded},
	{"ca_cert", map_array, "ssl.certificate_authorities"},
	{"cert", map_text, "ssl.certificate"},
	{"key", map_text, "ssl.key"},
	{"insecure_tls", map_switch, "ssl.verification_mode", "none -"},
	{"drop_single_key", map_if_off, .text = "Holdfast's counterpart is `line`, for all events"},
	{"extract_kubernetes_labels", map_if_off, .text = "name each label in <label>"},
	{"include_thread_label", map_nothing},
	{"compress", map_nothing},
	MAPPINGS_END,
};

static const struct mapping kafka[] = {
	{"brokers", map_array, "hosts", .fallback = "localhost:9092"},
	{"client_id", map_text, "client_id"},
	{"username", map_text, "username"},
	{"password", map_text, "password"},
	{"scram_mechanism", map_choice, "sasl.mechanism",
	 "sha256=SCRAM-SHA-256 sha512=SCRAM-SHA-512"},
	{"compression_codec", map_text, "compression", .fallback = "none"},
	{"required_acks", map_choice, "required_acks", "-1=- 1 0=1"},
	{"use_event_time", map_switch, "timestamp", "event_time -"},
	{"max_send_limit_bytes", map_bytes, "max_message_bytes"},
	{"exclude_fields", map_excluded},
	{"ssl_ca_cert", map_array, "ssl.certificate_authorities"},
	{"ssl_ca_certs_from_system", map_switch, "ssl.enabled", "true -"},
	{"ssl_client_cert", map_text, "ssl.certificate"},
	{"ssl_client_cert_key", map_text, "ssl.key"},
	{"ssl_client_cert_key_password", map_text, "ssl.key_passphrase"},
	{"ssl_verify_hostname", map_switch, "ssl.verification_mode", "- certificate"},
	{"partition_key*", map_note, .text = "the record's key chooses the partition"},
	{"exclude_*", map_if_off, .text = "name that member in exclude_fields"},
	{"output_data_type", map_choice, NULL, "json"},
	{"sasl_over_ssl", map_nothing},
	{"idempotent", map_nothing},
	{"max_send_retries", map_nothing},
	{"ack_timeout", map_nothing},
	{"connect_timeout", map_nothing},
	{"socket_timeout", map_nothing},
	{"get_kafka_client_log", map_nothing},
	{"share_producer", map_nothing},
	MAPPINGS_END,
};

static const char *take_format_of(const struct output *output, const char *name)
{
	const struct directive *setting = directive_take(output->section, name);
	struct placeholders placeholders = {
		output->converter, output->steps,
		strstr(output->chunk_keys, "time") ? IN_TIMED_CHUNK : IN_CHUNK, NULL, NULL};

	return setting ? placeholders_translate(&placeholders, setting) : NULL;
}

/* For a setting that is the same for all of Holdfast's events. */
static const char *fixed_value(const struct output *output, const struct directive *setting)
{
	if (setting && (strstr(setting->value, "$${") ||
			(strchr(setting->value, '%') && strstr(output->chunk_keys, "time"))))
		converter_fail(output->converter, setting,
			       "in Holdfast this cannot depend on the event; write a <match> for "
			       "each value");
	return setting ? setting->value : NULL;
}

/* Returns whether the format is the plugin's own, in which the time and the tag precede the JSON.
 */
static bool take_formatter(const struct output *output, const char *usual, bool has_codec)
{
	struct converter *converter = output->converter;
	struct directive *section = directive_take(output->section, "<format>");
	struct directive *settings = section ? section : output->section;
	const char *type = section ? plugin_take_type(converter, section)
				   : directive_take_value(settings, "format", usual);

	directive_take(settings, "json_parser");
	if (has_codec && strcmp(type, "single_value") == 0) {
		const char *key = directive_take_value(settings, "message_key", "message");

		DRAFT_SET(output->node, "{codec.format.string: $1}",
			  names_reference(converter->arena,
					  names_member(converter, settings, NULL, key), ""));
	} else if (strcmp(type, "json") != 0 && strcmp(type, usual) != 0) {
		plugin_refuse(converter, settings, type);
		return false;
	}
	mapping_finish(converter, section);
	return strcmp(type, usual) == 0;
}

static void take_local_format(const struct output *output, const char *usual, const char *prefix)
{
	injection_convert(output->converter, output->section, output->node);
	if (!take_formatter(output, usual, true))
		return;
	DRAFT_SET(output->node, "{codec.prefix: $1}", prefix);
	converter_note(output->converter, output->section, "the time is written in UTC");
}

static void convert_stdout(const struct output *output)
{
	take_local_format(output, "stdout", "%{+yyyy-MM-dd HH:mm:ss.SSSSSSSSS} +0000 %{@tag}: ");
}

static void convert_file(const struct output *output)
{
	struct converter *converter = output->converter;
	struct str folder =
		str_from(fixed_value(output, plugin_require(converter, output->section, "path")));
	struct str name = folder;
	bool has_folder = str_cut_last(&folder, '/', &name);
	const char *suffix = directive_take_value(output->section, "path_suffix", ".log");

	if (str_find(name, STR("*")))
		str_cut(&(struct str){name.ptr, name.len}, '*', &name);
	while (str_ends_with(name, STR(".")))
		name.len--;
	DRAFT_SET(output->node, "{path: $1, filename: $2}",
		  !has_folder  ? "."
		  : folder.len ? arena_copy(converter->arena, folder).ptr
			       : "/",
		  arena_printf(converter->arena, "%.*s%s", STR_ARG(name.len ? name : STR("events")),
			       str_ends_with(name, str_from(suffix)) ? "" : suffix));
	converter_note(converter, output->section,
		       "files are cut by size and numbered, not by date");
	take_local_format(output, "out_file", "%{+yyyy-MM-dd'T'HH:mm:ss}+00:00\t%{@tag}\t");
}

static const char *address(struct arena *arena, const char *host, const char *port)
{
	return arena_printf(arena, strchr(host, ':') && host[0] != '$' ? "[%s]:%s" : "%s:%s", host,
			    port);
}

static void convert_forward(const struct output *output)
{
	struct converter *converter = output->converter;
	struct directive *security = directive_take(output->section, "<security>");
	const struct directive *transport = directive_take(output->section, "transport");

	mapping_apply(converter, forward_security, security, output->node);
	mapping_finish(converter, security);
	if (transport && strcmp(converter_resolve(converter, transport), "tls") == 0) {
		DRAFT_SET(output->node, "{ssl.enabled: true}");
		mapping_apply(converter, forward_tls, output->section, output->node);
	}
	DIRECTIVE_EACH (server, output->section) {
		if (!directive_is(server, "<server>"))
			continue;
		if (conf_find(output->node, "hosts"))
			converter_note(converter, server,
				       "Holdfast keeps to one host until it fails, and logs in to "
				       "all alike; see loadbalance");
		DRAFT_SET(output->node, "{hosts: [$1]}",
			  address(converter->arena,
				  plugin_require(converter, server, "host")->value,
				  directive_take_value(server, "port", "24224")));
		mapping_apply(converter, forward_server, server, output->node);
		mapping_finish(converter, server);
		server->is_taken = true;
	}
}

static void convert_http(const struct output *output)
{
	struct converter *converter = output->converter;
	struct directive *auth = directive_take(output->section, "<auth>");

	DRAFT_SET(output->node, "{url: $1}",
		  fixed_value(output, plugin_require(converter, output->section, "endpoint")));
	mapping_apply(converter, basic_auth, auth, output->node);
	mapping_finish(converter, auth);
	take_formatter(output, "json", false);
}

static void take_search_hosts(const struct output *output)
{
	struct converter *converter = output->converter;
	struct directive *section = output->section;
	const char *host = directive_take_value(section, "host", "localhost");
	const char *port = directive_take_value(section, "port", "9200");
	struct value hosts = plugin_array(converter, directive_take(section, "hosts"));

	if (hosts.count == 0)
		DRAFT_SET(output->node, "{hosts: [$1]}",
			  strstr(host, "://") ? host : address(converter->arena, host, port));
	for (uint32_t i = 0; i < hosts.count; i++) {
		host = hosts.members[i].value.text.ptr;
		DRAFT_SET(output->node, "{hosts: [$1]}",
			  strpbrk(host, ":$") ? host : address(converter->arena, host, port));
	}
	CONF_EACH (url, conf_find(output->node, "hosts"))
		if (strstr(url->text, "%{"))
			converter_fail(converter, section,
				       "give the name and the password as `user` and `password`, "
				       "not as %%{...} in a host");
	DRAFT_SET(output->node, "{protocol: $1}", directive_take_value(section, "scheme", "http"));
}

static const char *take_dated_index(const struct output *output)
{
	struct converter *converter = output->converter;
	struct directive *section = output->section;
	const char *prefix = take_format_of(output, "logstash_prefix");
	const struct directive *date = directive_take(section, "logstash_dateformat");

	DRAFT_SET(output->node, "{record.time_field: '@timestamp'}");
	converter_note(
		converter, section,
		"the index is dated by the event's time, even if the record has a @timestamp");
	return arena_printf(
		converter->arena, "%s%s%s", prefix ? prefix : "logstash",
		directive_take_value(section, "logstash_prefix_separator", "-"),
		names_date(converter, date ? date : section, date ? date->value : "%Y.%m.%d"));
}

static void convert_search(const struct output *output)
{
	bool is_dated =
		plugin_take_truth(output->converter, output->section, "logstash_format", false);
	const char *index = take_format_of(output, "data_stream_name");

	take_search_hosts(output);
	injection_convert_tag(output->converter, output->section, output->node);
	if (index)
		DRAFT_SET(output->node, "{record.time_field: '@timestamp'}");
	else
		index = is_dated ? take_dated_index(output) : take_format_of(output, "index_name");
	DRAFT_SET(output->node, "{index: $1, pipeline: $2}", index ? index : "fluentd",
		  take_format_of(output, "pipeline"));
}

static void convert_loki(const struct output *output)
{
	struct converter *converter = output->converter;
	struct arena *arena = converter->arena;
	struct directive *labels = directive_take(output->section, "<label>");

	DRAFT_SET(output->node, "{url: $1, tenant_id: $2}",
		  arena_printf(arena, "%s/loki/api/v1/push",
			       plugin_require(converter, output->section, "url")->value),
		  fixed_value(output, directive_take(output->section, "tenant")));
	DIRECTIVE_EACH (label, labels) {
		const char *field =
			names_field(converter, label, *label->value ? label->value : label->name);
		char *name = arena_printf(arena, "%s", label->name);

		for (char *at = name; (at = strpbrk(at, ".-/"));)
			*at = '_';
		if (!label->is_taken)
			DRAFT_SET(output->node, "{labels: {$1: $2}, record.exclude: [$3]}", name,
				  names_reference(arena, field, NULL), field);
	}
}

static const char *reference_to(const struct output *output, const char *setting, const char *usual)
{
	const char *key = directive_take_value(output->section, setting, usual);

	return names_reference(output->converter->arena,
			       names_field(output->converter, output->section, key), NULL);
}

static void convert_kafka(const struct output *output)
{
	const char *topic = take_format_of(output, "topic");
	const char *usual = take_format_of(output, "default_topic");
	const char *key = directive_take_value(output->section, "topic_key", "topic");

	if (!topic && (!*output->chunk_keys || strstr(output->chunk_keys, key)))
		DRAFT_SET(output->node, "{topics: [{topic: $1}]}",
			  reference_to(output, "topic_key", key));
	DRAFT_SET(output->node, "{topic: $1, key: $2}",
		  topic	  ? topic
		  : usual ? usual
			  : "%{@tag}",
		  reference_to(output, "message_key_key", "message_key"));
	injection_convert(output->converter, output->section, output->node);
	take_formatter(output, "json", true);
}

static const struct mapping no_settings[] = {MAPPINGS_END};

static const struct output_type {
	const char *name;
	const char *output;
	void (*convert)(const struct output *output);
	const struct mapping *settings;
} types[] = {
	{"stdout", "console", convert_stdout, no_settings},
	{"file", "file", convert_file, file},
	{"forward", "forward", convert_forward, forward},
	{"http", "http", convert_http, http},
	{"elasticsearch", "elasticsearch", convert_search, search},
	{"elasticsearch_data_stream", "elasticsearch", convert_search, search},
	{"opensearch", "elasticsearch", convert_search, search},
	{"opensearch_data_stream", "elasticsearch", convert_search, search},
	{"loki", "loki", convert_loki, loki},
	{"kafka2", "kafka", convert_kafka, kafka},
	{"rdkafka2", "kafka", convert_kafka, kafka},
	{"kafka_buffered", "kafka", convert_kafka, kafka},
};

/* Fluentd passes over the settings for TLS where there is none, and Holdfast refuses them. */
static bool is_plain_http(const struct conf_node *output)
{
	const char *url = conf_text(output, "url");
	const char *protocol = conf_text(output, "protocol");

	CONF_EACH (host, conf_find(output, "hosts"))
		if (strstr(host->text, "https:") || host->text[0] == '$')
			return false;
	return url ? str_starts_with(str_from(url), STR("http:"))
		   : protocol && strcmp(protocol, "http") == 0;
}

static const char *convert_as(struct converter *converter, struct directive *section,
			      const struct output_type *type, struct conf_node *steps)
{
	const struct directive *buffer = directive_take(section, "<buffer>");
	const struct output output = {
		.converter = converter,
		.section = section,
		.node = draft_output(converter, section, type->output,
				     plugin_take_id(section, type->name)),
		.steps = steps,
		.chunk_keys = buffer ? buffer->value : "",
	};

	if (buffer)
		converter_note(converter, buffer,
			       "has no effect: all events wait in the spool; see spool.max_size");
	type->convert(&output);
	mapping_apply(converter, type->settings, section, output.node);
	mapping_apply(converter, common, section, output.node);
	mapping_finish(converter, section);
	if (is_plain_http(output.node))
		conf_detach(conf_find(output.node, "ssl"));
	if (!conf_find(output.node, "record"))
		DRAFT_SET(output.node, "{record: {}}");
	return conf_text(output.node, "id");
}

const char *output_convert(struct converter *converter, struct directive *section, const char *type,
			   struct conf_node *steps)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (strcmp(type, types[i].name) == 0)
			return convert_as(converter, section, &types[i], steps);
	if (strcmp(type, "s3") == 0)
		converter_fail(
			converter, section,
			"Holdfast's s3 output has a layout of its own; see `holdfast help s3`");
	else
		plugin_refuse(converter, section, type);
	return NULL;
}
