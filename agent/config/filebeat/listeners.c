/* The inputs that listen on a socket. */
#include "agent/config/filebeat/inputs.h"

#define ONLY_BEARER "the native input `http` checks a bearer_token or client certificates"

const struct key_rule stream_rules[] = {
	{"max_message_size", KEY_RENAMED, "message_max_bytes"},
	{"max_bytes", KEY_RENAMED, "message_max_bytes"},
	KEY_RULES_END,
};

/* Filebeat's ":514" is every interface, and senders would be cut off by the native loopback. */
static void keep_every_interface(struct conf_node *host)
{
	if (host && host->text && host->text[0] == ':')
		conf_set(host, arena_printf(host->arena, "0.0.0.0%s", host->text));
}

void translate_listener(struct translation *translation, struct conf_node *from,
			struct conf_node *to)
{
	keep_every_interface(translation_move(translation, from, "host", to, "host"));
}

void translate_tcp(struct translation *translation, struct conf_node *from, struct conf_node *to)
{
	const char *framing = conf_text(from, "framing");

	if (framing && strcmp(framing, "delimiter") != 0)
		translation_refuse(translation, conf_find(from, "framing"),
				   "only the syslog input reads counted frames");
	translation_take(translation, from, "framing");
	translation_apply(translation, stream_rules, from, to);
	translate_listener(translation, from, to);
}

static void translate_socket_path(struct translation *translation, struct conf_node *from,
				  struct conf_node *to)
{
	struct conf_node *host = translation_move(translation, from, "path", to, "host");

	if (host && host->text)
		conf_set(host, arena_printf(host->arena, "unix:%s", host->text));
	translation_refuse(translation, conf_find(from, "group"),
			   "the socket's owner cannot be set");
	translation_refuse(translation, conf_find(from, "mode"), "the socket's mode cannot be set");
}

static bool takes_datagrams(struct translation *translation, struct conf_node *from)
{
	return strcmp(translation_take_text(translation, from, "socket_type", ""), "datagram") == 0;
}

void translate_unix(struct translation *translation, struct conf_node *from, struct conf_node *to)
{
	translate_socket_path(translation, from, to);
	if (takes_datagrams(translation, from))
		conf_set(conf_reach(to, "type"), "udp");
	else
		translate_tcp(translation, from, to);
}

void translate_syslog(struct translation *translation, struct conf_node *from, struct conf_node *to)
{
	struct conf_node *protocol = conf_find(from, "protocol");
	struct conf_node *listener = conf_first(protocol);

	translation_ignore(translation, conf_find(from, "format"), BOTH_FORMATS);
	if (!listener || !listener->key || protocol->count > 1)
		return;
	if (strcmp(listener->key, "unix") == 0) {
		translate_socket_path(translation, listener, to);
		native_default(to, "protocol",
			       takes_datagrams(translation, listener) ? "udp" : "tcp");
	} else {
		translate_listener(translation, listener, to);
		native_default(to, "protocol", listener->key);
	}
	translation_ignore(translation, conf_find(listener, "framing"),
			   "both framings are recognised");
	translation_move_known(translation, native_input_settings(translation, to, "syslog"),
			       listener, to);
	translation_finish_connection(translation, listener);
	conf_detach(protocol);
}

void translate_lumberjack(struct translation *translation, struct conf_node *from,
			  struct conf_node *to)
{
	static const struct key_rule rules[] = {
		{"versions", KEY_IGNORED, "only version 2 is spoken"},
		{"keepalive", KEY_IGNORED, "a sender that waits always gets keepalives"},
		KEY_RULES_END,
	};

	keep_every_interface(translation_move(translation, from, "listen_address", to, "host"));
	translation_apply(translation, rules, from, to);
	translation_warn(translation, from,
			 "events are relayed as they arrive, not under the field `lumberjack`");
}

static void translate_endpoint_address(struct translation *translation, struct conf_node *from,
				       struct conf_node *to)
{
	const char *address =
		translation_take_text(translation, from, "listen_address", "127.0.0.1");
	const char *port = translation_take_text(translation, from, "listen_port", "8000");
	const struct conf_node *url = translation_take(translation, from, "url");
	bool is_ipv6 = strchr(address, ':') && address[0] != '[';

	native_default(to, "host",
		       arena_printf(to->arena, is_ipv6 ? "[%s]:%s" : "%s:%s", address, port));
	keep_every_interface(conf_find(to, "host"));
	/* To Filebeat, a path that ends in a slash stands for all below it. */
	if (!url || (url->text && strcmp(url->text, "/") == 0))
		return;
	conf_copy(conf_reach(to, "path"), url);
	if (url->text && str_ends_with(str_from(url->text), STR("/")))
		translation_warn(translation, url, "only this path is served, and none below it");
}

void translate_http_endpoint(struct translation *translation, struct conf_node *from,
			     struct conf_node *to)
{
	static const struct key_rule rules[] = {
		{"max_body_bytes", KEY_RENAMED, "max_message_size"},
		{"content_type", KEY_IGNORED, "every type is taken"},
		{"secret", KEY_REFUSED, ONLY_BEARER},
		{"hmac", KEY_REFUSED, ONLY_BEARER},
		{"crc", KEY_REFUSED, "a provider's challenge is not answered"},
		{"program", KEY_REFUSED, "shape events with processors"},
		KEY_RULES_END,
	};
	const char *prefix = translation_take_text(translation, from, "prefix", "json");
	const char *method = translation_take_text(translation, from, "method", "POST");

	translate_endpoint_address(translation, from, to);
	native_default(to, "target", strcmp(prefix, ".") == 0 ? "" : prefix);
	translation_apply(translation, rules, from, to);
	if (strcmp(method, "POST") != 0 && strcmp(method, "PUT") != 0)
		translation_refuse(translation, conf_set(conf_reach(from, "method"), method),
				   "events come by POST or PUT");
	if (translation_take_bool(translation, from, "basic_auth", false))
		translation_refuse(translation, conf_set(conf_reach(from, "basic_auth"), "true"),
				   ONLY_BEARER);
}
