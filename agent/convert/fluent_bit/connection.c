#include "agent/convert/fluent_bit/connection.h"

#include "agent/convert/fluent_bit/words.h"

static const struct mapping tuning[] = {
	{"net.source_address", map_failure,
	 .text = "Holdfast cannot choose the address it sends from"},
	{"net.proxy_env_ignore", map_switch, "proxy_disable", "true -"},
	{"net.*", map_nothing},
	{"ipv6", map_nothing},
	MAPPINGS_END,
};

static const struct mapping tls_off[] = {{"tls.*", map_nothing}, MAPPINGS_END};

static const struct mapping tls[] = {
	{"tls.ca_file", map_list, "ssl.certificate_authorities", "\n"},
	{"tls.crt_file", map_text, "ssl.certificate"},
	{"tls.key_file", map_text, "ssl.key"},
	{"tls.key_passwd", map_text, "ssl.key_passphrase"},
	{"tls.min_version", map_choice, "ssl.supported_protocols", "TLSv1.1=- TLSv1.2=- TLSv1.3"},
	{"tls.ca_path", map_failure, .text = "name the authorities' file in tls.ca_file"},
	{"tls.debug", map_nothing},
	MAPPINGS_END,
};

static const struct mapping server_tls[] = {
	MAPPING_GROUP(tls),
	{"tls.verify_client_cert", map_switch, "ssl.client_authentication", "required none",
	 .fallback = "off"},
	{"tls.verify", map_nothing},
	{"tls.verify_hostname", map_nothing},
	MAPPINGS_END,
};

static const struct mapping client_tls[] = {
	MAPPING_GROUP(tls),
	{"tls.verify_hostname", map_switch, "ssl.verification_mode", "- certificate"},
	{"tls.verify", map_switch, "ssl.verification_mode", "- none"},
	{"tls.vhost", map_note, .text = "the name asked for is the host's"},
	MAPPINGS_END,
};

static void map_header(struct converter *converter, const struct mapping *mapping,
		       const struct directive *setting, struct conf_node *to)
{
	struct str rest = str_from(setting->value);
	const char *name = words_take(converter->arena, &rest, "\"");

	if (name)
		DRAFT_SET(to, "{headers: {$1: $2}}", names_resolve(converter, setting, name),
			  arena_copy(converter->arena, str_trim(rest)).ptr);
}

const struct mapping connection_http_settings[] = {
	{"http_user", map_text, "username"},
	{"http_passwd", map_text, "password"},
	{"header", map_header},
	{"proxy", map_text, "proxy_url"},
	{"compress", map_choice, "compression", "gzip zstd none off=none false=none",
	 .fallback = "none"},
	{"aws_auth", map_if_off, .text = "Holdfast does not sign requests for AWS"},
	{"aws_*", map_nothing},
	{"buffer_size", map_nothing},
	{"log_response_payload", map_nothing},
	{"allow_duplicated_headers", map_nothing},
	{"http.*", map_nothing},
	MAPPINGS_END,
};

const char *connection_address(struct arena *arena, const char *host, const char *port)
{
	bool needs_brackets = strchr(host, ':') && !strpbrk(host, "[$");

	return arena_printf(arena, needs_brackets ? "[%s]:%s" : "%s:%s", host, port);
}

static void convert_tls(struct converter *converter, struct plugin *plugin,
			const struct mapping *settings)
{
	bool is_on = mapping_truth(converter, directive_take(plugin->section, "tls"), false);

	if (is_on)
		DRAFT_SET(plugin->node, "{ssl.enabled: true}");
	mapping_apply(converter, is_on ? settings : tls_off, plugin->section, plugin->node);
	mapping_apply(converter, tuning, plugin->section, plugin->node);
}

void connection_listen(struct converter *converter, struct plugin *input, const char *port)
{
	struct directive *section = input->section;

	/* Fluent Bit listens everywhere unless told, also if it is given a Host. */
	directive_take(section, "host");
	DRAFT_SET(input->node, "{host: $1}",
		  connection_address(converter->arena,
				     directive_take_value(section, "listen", "0.0.0.0"),
				     directive_take_value(section, "port", port)));
	convert_tls(converter, input, server_tls);
}

void connection_dial(struct converter *converter, struct plugin *output, const char *port)
{
	struct directive *section = output->section;
	bool says_what_to_verify = directive_find(section, "tls.verify_hostname");

	DRAFT_SET(output->node, "{hosts: [$1]}",
		  connection_address(converter->arena,
				     directive_take_value(section, "host", "127.0.0.1"),
				     directive_take_value(section, "port", port)));
	convert_tls(converter, output, client_tls);
	if (conf_find(output->node, "ssl") && !says_what_to_verify &&
	    !conf_find(output->node, "ssl.verification_mode"))
		converter_note(converter, section,
			       "Holdfast also verifies the name in the host's certificate; try it "
			       "with `holdfast check --connect`");
}
