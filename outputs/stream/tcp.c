/* JSON lines on a stream. Nothing acknowledges them, so the latest are sent again after a break. */
#include "outputs/socket_transport.h"

#include "outputs/codec.h"

struct tcp {
	struct socket_config socket;
	struct codec codec;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct tcp, socket, socket_settings),
	SETTING_GROUP("", struct tcp, codec, codec_settings),
	SETTINGS_END,
};

static void encode(struct socket_transport *transport, struct request *request, struct buf *out)
{
	const struct tcp *tcp = transport->config;

	codec_add_lines(&tcp->codec, out, request->shipment);
}

static int check(void *config, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	static const struct socket_protocol protocol = {.encode = encode};

	return socket_check(config, node, &protocol, hosts, err);
}

const struct output_type tcp_output = {
	.name = "tcp",
	.summary = "Writes JSON lines to a TCP, TLS or Unix socket, without acknowledgements.",
	.settings = settings,
	.size = sizeof(struct tcp),
	.window = 2,
	.batch_events = 2048,
	.batch_bytes = 256 * KIB,
	.schemes = CHOICES("tcp", "tls"),
	.from_url = socket_from_url,
	.check = check,
	.open = socket_transport_open,
	.send = socket_transport_send,
	.in_transit = socket_transport_in_transit,
	.close = socket_transport_close,
};
