/* RFC 5424 on a stream. Nothing acknowledges it: see socket_transport.h for what that promises. */
#include "outputs/socket_transport.h"
#include "outputs/stream/size_limit.h"
#include "outputs/stream/syslog_message.h"

enum { PLAIN_PORT = 514, TLS_PORT = 6514 };

struct syslog {
	struct socket_config socket;
	struct syslog_style style;
	int framing; /* enum syslog_framing */
	uint64_t max_message_bytes;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct syslog, socket, socket_settings),
	SETTING_GROUP("", struct syslog, style, syslog_style_settings),
	SETTING("framing", as_choice, struct syslog, framing, "rfc6587",
		"Put its length before each message, or end each with a line feed, in which case "
		"one inside it becomes #012.",
		.choices = CHOICES("rfc6587", "delimiter")),
	SIZE_LIMIT_SETTING(struct syslog, max_message_bytes, "0"),
	SETTINGS_END,
};

static void encode(struct socket_transport *transport, struct request *request, struct buf *out)
{
	const struct syslog *syslog = transport->config;
	struct shipment *shipment = request->shipment;
	struct syslog_encoder encoder = {.style = &syslog->style};

	for (size_t i = 0; i < shipment->count; i++) {
		struct str message = syslog_encode_event(&encoder, &shipment->events[i]);

		if (size_limit_admits(shipment, i, message.len, syslog->max_message_bytes))
			syslog_add_frame(out, (enum syslog_framing)syslog->framing, message);
	}
	syslog_encoder_free(&encoder);
}

static int check(void *config, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	static const struct socket_protocol protocol = {
		.default_port = PLAIN_PORT, .tls_port = TLS_PORT, .encode = encode};

	return socket_check(config, node, &protocol, hosts, err);
}

const struct output_type syslog_output = {
	.name = "syslog",
	.summary =
		"Sends RFC 5424 over TCP or TLS, on port 514 (6514 with TLS) unless set, without "
		"acknowledgements.",
	.settings = settings,
	.size = sizeof(struct syslog),
	.window = 4,
	.batch_events = 2048,
	.batch_bytes = 256 * KIB,
	.schemes = CHOICES("syslog", "syslog+tls"),
	.from_url = socket_from_url,
	.check = check,
	.open = socket_transport_open,
	.send = socket_transport_send,
	.in_transit = socket_transport_in_transit,
	.close = socket_transport_close,
};
