/* Sends to Logstash's beats input, or any other Lumberjack receiver. A shipment is one window;
 * acknowledgements name no window, so they belong to the oldest. A request's `awaited` is the
 * number of its last frame. */
#include "core/base/compress.h"
#include "core/wire/lumberjack.h"
#include "outputs/socket_transport.h"
#include "outputs/stream/size_limit.h"

enum { DEFAULT_PORT = 5044 };

struct logstash {
	struct socket_config socket;
	uint64_t compression_level;
	const char *index;
	uint64_t max_message_bytes;
};

struct session {
	uint32_t acknowledged; /* frames of the oldest window */
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct logstash, socket, socket_settings),
	SETTING("compression_level", as_count, struct logstash, compression_level, "3",
		"From 1, the fastest, to 9, the smallest. 0 sends uncompressed.", .max = 9),
	SETTING("index", as_text, struct logstash, index, "holdfast",
		"Sent as @metadata.beat, from which Logstash configurations often name an index."),
	SIZE_LIMIT_SETTING(struct logstash, max_message_bytes, "0"),
	SETTINGS_END,
};

/* Returns how many there are. */
static uint32_t add_event_frames(const struct logstash *logstash, struct shipment *shipment,
				 struct buf *frames)
{
	struct lumberjack_encoder encoder = {.beat = str_from(logstash->index)};
	struct lumberjack_frame frame = {.type = LUMBERJACK_EVENT};

	for (size_t i = 0; i < shipment->count; i++) {
		frame.payload = lumberjack_encode_event(&encoder, &shipment->events[i]);
		if (!size_limit_admits(shipment, i, frame.payload.len, logstash->max_message_bytes))
			continue;
		frame.number++;
		lumberjack_add_frame(frames, &frame);
	}
	lumberjack_encoder_free(&encoder);
	return frame.number;
}

static void add_compressed(struct buf *out, int level, struct str frames)
{
	struct buf compressed = {0};

	compress_add(&compressed, COMPRESSION_ZLIB, level, frames);
	lumberjack_add_frame(out, &(struct lumberjack_frame){.type = LUMBERJACK_COMPRESSED,
							     .payload = buf_str(&compressed)});
	buf_free(&compressed);
}

static void encode(struct socket_transport *transport, struct request *request, struct buf *out)
{
	const struct logstash *logstash = transport->config;
	struct buf frames = {0};
	uint32_t count = add_event_frames(logstash, request->shipment, &frames);

	if (count == 0)
		return;
	request->awaited = count;
	lumberjack_add_frame(
		out, &(struct lumberjack_frame){.type = LUMBERJACK_WINDOW, .number = count});
	if (logstash->compression_level > 0)
		add_compressed(out, (int)logstash->compression_level, buf_str(&frames));
	else
		buf_add_str(out, buf_str(&frames));
	buf_free(&frames);
}

/* So that a connection that ends within a window repeats only the rest of it. */
static void deliver_up_to(struct socket_transport *transport, struct request *request,
			  uint32_t number)
{
	struct session *session = transport->state;

	if (number == request->awaited) {
		session->acknowledged = 0;
		socket_transport_finish_oldest(transport);
		return;
	}
	while (session->acknowledged < number) {
		socket_transport_answer_next(request, VERDICT_DELIVERED, STR_NONE);
		session->acknowledged++;
	}
}

/* The number 0 only shows that the receiver is alive. */
static int take_ack(struct socket_transport *transport, struct str *bytes, struct err *err)
{
	struct request *oldest = socket_transport_oldest(transport);
	struct lumberjack_frame frame;
	int rc = lumberjack_take_frame(bytes, 0, &frame, err);

	if (rc != 0)
		return rc;
	if (frame.type != LUMBERJACK_ACK)
		return err_set(err, -EBADMSG, "a frame of type %c is no acknowledgement",
			       frame.type);
	if (frame.number > (oldest ? oldest->awaited : 0))
		return err_set(err, -EBADMSG, "it acknowledges an event that was not sent");
	if (oldest)
		deliver_up_to(transport, oldest, frame.number);
	return 0;
}

static int check(void *config, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	static const struct socket_protocol protocol = {
		.default_port = DEFAULT_PORT,
		.state_size = sizeof(struct session),
		.encode = encode,
		.take_reply = take_ack,
	};

	return socket_check(config, node, &protocol, hosts, err);
}

const struct output_type logstash_output = {
	.name = "logstash",
	.summary = "Sends to Logstash over Lumberjack v2, on port 5044 unless set, and waits for "
		   "acknowledgements.",
	.settings = settings,
	.size = sizeof(struct logstash),
	.window = 2,
	.batch_events = 2048,
	.batch_bytes = MIB,
	.schemes = CHOICES("logstash", "logstash+tls"),
	.from_url = socket_from_url,
	.check = check,
	.open = socket_transport_open,
	.send = socket_transport_send,
	.close = socket_transport_close,
};
