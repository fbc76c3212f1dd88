/* Sends to Fluentd, Fluent Bit or another Holdfast. Each run of events with one tag is a message.
 * Its chunk id is the connection's random bytes and a count, so nothing has to be remembered to
 * know which acknowledgement must come next. */
#include "core/wire/forward.h"
#include "core/base/random.h"
#include "core/wire/forward_handshake.h"
#include "outputs/record_shape.h"
#include "outputs/socket_transport.h"
#include "outputs/stream/size_limit.h"

enum {
	DEFAULT_PORT = 24224,
	COMPRESSION_LEVEL = 3,
	/* Below this, setting up a compressor costs more than it saves. */
	SMALLEST_COMPRESSED = 512,
	ID_RANDOM_SIZE = 8,
};

struct forward {
	struct socket_config socket;
	struct forward_identity identity;
	bool requires_ack;
	int compression; /* enum compression */
	uint64_t max_message_bytes;
	struct record_shape shape;
};

struct session {
	enum { AWAITING_HELO, AWAITING_PONG, SENDING } phase;
	struct msgpack_scan scan;
	char random[FORWARD_NONCE_SIZE]; /* the handshake's salt, and the start of chunk ids */
	struct buf nonce;
	uint64_t sent;
	uint64_t acknowledged;
	struct buf chunk_id;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct forward, socket, socket_settings),
	SETTING_GROUP("", struct forward, identity, forward_identity_settings),
	SETTING("require_ack", as_bool, struct forward, requires_ack, "true",
		"Count an event as delivered only when the receiver has acknowledged it."),
	SETTING("compression", as_choice, struct forward, compression, "none",
		"Compress the entries. Fluentd reads zstd from version 1.19.",
		.choices = CHOICES("none", "gzip", "zstd")),
	SIZE_LIMIT_SETTING(struct forward, max_message_bytes, "0"),
	RECORD_SHAPE_SETTING(struct forward, shape),
	SETTINGS_END,
};

static struct str salt_of(const struct session *session)
{
	return str_of(session->random, sizeof(session->random));
}

/* Base64 of 16 bytes, as receivers expect. Valid until the next call. */
static struct str chunk_id(struct session *session, uint64_t count)
{
	char id[ID_RANDOM_SIZE + sizeof(count)];

	memcpy(id, session->random, ID_RANDOM_SIZE);
	memcpy(id + ID_RANDOM_SIZE, &count, sizeof(count));
	session->chunk_id.len = 0;
	buf_add_base64(&session->chunk_id, str_of(id, sizeof(id)));
	return buf_str(&session->chunk_id);
}

static void begin_sending(struct socket_transport *transport)
{
	struct session *session = transport->state;

	session->phase = SENDING;
	socket_transport_ready(transport);
}

static void greet(struct socket_transport *transport)
{
	const struct forward *forward = transport->config;
	struct session *session = transport->state;

	random_fill(session->random, sizeof(session->random));
	if (!forward->identity.shared_key)
		begin_sending(transport);
}

static void add_message(struct socket_transport *transport, struct buf *out, struct str tag,
			struct str entries, size_t count)
{
	const struct forward *forward = transport->config;
	struct session *session = transport->state;
	struct forward_message message = {.tag = tag, .entries = entries};
	struct buf compressed = {0};

	if (forward->requires_ack)
		message.chunk = chunk_id(session, session->sent++);
	if (forward->compression != COMPRESSION_NONE && entries.len >= SMALLEST_COMPRESSED) {
		message.compression = (enum compression)forward->compression;
		compress_add(&compressed, message.compression, COMPRESSION_LEVEL, entries);
		message.entries = buf_str(&compressed);
	}
	forward_add_message(out, &message, count);
	buf_free(&compressed);
}

static bool ends_run(const struct shipment *shipment, size_t index)
{
	const struct event *event = &shipment->events[index];

	return index + 1 == shipment->count || !str_equal(event[1].origin->tag, event->origin->tag);
}

static void encode(struct socket_transport *transport, struct request *request, struct buf *out)
{
	const struct forward *forward = transport->config;
	const struct session *session = transport->state;
	struct shipment *shipment = request->shipment;
	struct arena scratch = {0};
	struct buf entries = {0};
	size_t count = 0;

	for (size_t i = 0; i < shipment->count; i++) {
		const struct event *event = &shipment->events[i];
		size_t start = entries.len;

		forward_add_entry(&entries, event, record_of(&forward->shape, event, &scratch),
				  &scratch);
		arena_reset(&scratch);
		if (size_limit_admits(shipment, i, entries.len - start, forward->max_message_bytes))
			count++;
		else
			entries.len = start;

		if (ends_run(shipment, i) && count > 0) {
			add_message(transport, out, event->origin->tag, buf_str(&entries), count);
			entries.len = count = 0;
		}
	}
	request->awaited = session->sent;
	buf_free(&entries);
	arena_free(&scratch);
}

static int read_helo(struct socket_transport *transport, struct str helo, struct err *err)
{
	const struct forward *forward = transport->config;
	struct session *session = transport->state;
	struct buf ping = {0};
	int rc = forward_answer_helo(&ping, helo, &forward->identity, salt_of(session),
				     &session->nonce, err);

	if (rc == 0)
		socket_transport_write(transport, buf_str(&ping));
	buf_free(&ping);
	session->phase = AWAITING_PONG;
	return rc;
}

static int read_pong(struct socket_transport *transport, struct str pong, struct err *err)
{
	const struct forward *forward = transport->config;
	const struct session *session = transport->state;
	int rc = forward_check_pong(pong, &forward->identity, salt_of(session),
				    buf_str(&session->nonce), err);

	if (rc == 0)
		begin_sending(transport);
	return rc;
}

/* So that a connection that ends before the last message repeats only the unanswered ones. */
static void deliver_oldest_message(struct request *request)
{
	const struct shipment *shipment = request->shipment;

	socket_transport_answer_next(request, VERDICT_DELIVERED, STR_NONE);
	for (; !ends_run(shipment, request->answered - 1); request->answered++)
		if (shipment_outcome(shipment, request->answered)->verdict != VERDICT_REJECTED)
			shipment_judge(request->shipment, request->answered, VERDICT_DELIVERED,
				       STR_NONE);
}

static int read_ack(struct socket_transport *transport, struct str ack, struct err *err)
{
	struct session *session = transport->state;
	struct request *oldest = socket_transport_oldest(transport);
	struct str chunk;

	if (forward_is_helo(ack))
		return err_set(err, -EACCES, "the receiver asks for a shared_key");
	int rc = forward_parse_ack(ack, &chunk, err);
	if (rc != 0)
		return rc;
	/* Fluentd drops a message over its chunk_size_limit and acknowledges the next. */
	if (!oldest || !str_equal(chunk, chunk_id(session, session->acknowledged)))
		return err_set(err, -EBADMSG, "it acknowledges another message than the oldest");
	if (++session->acknowledged == oldest->awaited)
		socket_transport_finish_oldest(transport);
	else
		deliver_oldest_message(oldest);
	return 0;
}

static int take_reply(struct socket_transport *transport, struct str *bytes, struct err *err)
{
	struct session *session = transport->state;
	struct str reply;
	int rc = msgpack_take_whole(bytes, &session->scan, FORWARD_MAX_GREETING, &reply, err);

	if (rc != 0)
		return rc;
	if (session->phase == AWAITING_HELO)
		return read_helo(transport, reply, err);
	return session->phase == AWAITING_PONG ? read_pong(transport, reply, err)
					       : read_ack(transport, reply, err);
}

static void release(void *state)
{
	struct session *session = state;

	buf_free(&session->nonce);
	buf_free(&session->chunk_id);
}

static int check(void *config, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	static const struct socket_protocol acknowledged = {
		.default_port = DEFAULT_PORT,
		.state_size = sizeof(struct session),
		.greet = greet,
		.encode = encode,
		.take_reply = take_reply,
		.release = release,
	};
	static const struct socket_protocol unacknowledged = {
		.default_port = DEFAULT_PORT,
		.state_size = sizeof(struct session),
		.encode = encode,
	};
	struct forward *forward = config;
	int rc = forward_identity_check(&forward->identity, node, "", err);

	if (rc == 0 && forward->identity.shared_key && !forward->requires_ack)
		rc = conf_error(conf_at(node, "require_ack"), err,
				"with a shared_key, acknowledgements cannot be turned off");
	return rc != 0 ? rc
		       : socket_check(config, node,
				      forward->requires_ack ? &acknowledged : &unacknowledged,
				      hosts, err);
}

static bool is_acknowledged(const void *config)
{
	const struct forward *forward = config;

	return forward->requires_ack;
}

const struct output_type forward_output = {
	.name = "forward",
	.summary = "Sends to Fluentd or Fluent Bit over Forward, on port 24224 unless set, and "
		   "waits for acknowledgements.",
	.settings = settings,
	.size = sizeof(struct forward),
	.window = 4,
	.batch_events = 2048,
	.batch_bytes = MIB,
	.schemes = CHOICES("forward", "forward+tls"),
	.from_url = socket_from_url,
	.check = check,
	.open = socket_transport_open,
	.send = socket_transport_send,
	.in_transit = socket_transport_in_transit,
	.is_acknowledged = is_acknowledged,
	.close = socket_transport_close,
};
