/* A request waits for the connection, is sent, and is finished. Finished requests are reported to
 * the consumer only by `advance`, last thing in each callback, because the consumer may answer by
 * sending more or by closing the transport. */
#include "outputs/socket_transport.h"

#include "core/base/clock.h"
#include "core/base/random.h"
#include "core/net/stream.h"

#include <sys/queue.h>

enum { LONGEST_REPLY = 1024 * 1024, LEAVE_PATIENCE_MS = 1000, CONFIRM_POLL_MS = 25 };
enum { RECONNECT_SPREAD_MS = 1000 };

struct entry {
	struct request request;
	TAILQ_ENTRY(entry) queue;
	uint64_t end; /* in the stream */
	enum verdict verdict;
	const char *reason;
};

TAILQ_HEAD(entries, entry);

struct transport {
	struct socket_transport public;
	const struct socket_protocol *protocol;
	struct transport_context *context;
	struct address address;
	struct tls_source tls;
	uv_timer_t timer; /* for confirm_ms; closing it frees the transport on a later turn */
	struct entries waiting, sent, finished;
	bool is_advancing;
	bool is_closing;
	bool is_released;

	struct connection {
		struct stream *stream;
		bool is_ready;
		uint64_t
			arrived_ms; /* since when the peer has had all that was written, or NEVER */
		bool has_failed;
		struct err failure;
	} connection;
};

static const struct stream_handler handler;
static void on_confirm_poll(uv_timer_t *timer);

static struct transport *transport_of(struct socket_transport *public)
{
	return CONTAINER_OF(public, struct transport, public);
}

static void finish_entry(struct transport *transport, struct entries *from, struct entry *entry,
			 enum verdict verdict, const char *reason)
{
	TAILQ_REMOVE(from, entry, queue);
	TAILQ_INSERT_TAIL(&transport->finished, entry, queue);
	entry->verdict = verdict;
	if (reason)
		entry->reason = arena_copy(&entry->request.shipment->arena, str_from(reason)).ptr;
}

static void fail_entries(struct transport *transport, const char *reason)
{
	for (struct entry *entry; (entry = TAILQ_FIRST(&transport->sent));)
		finish_entry(transport, &transport->sent, entry, VERDICT_FAILED, reason);
	for (struct entry *entry; (entry = TAILQ_FIRST(&transport->waiting));)
		finish_entry(transport, &transport->waiting, entry, VERDICT_TRY_LATER, reason);
}

/* The first one counts, and `advance` acts on it. */
static void note_failure(struct transport *transport, const char *reason)
{
	if (!transport->connection.has_failed)
		err_set(&transport->connection.failure, 0, "%s", reason);
	transport->connection.has_failed = true;
}

static void disconnect(struct transport *transport)
{
	stream_close(transport->connection.stream);
	if (transport->protocol->release)
		transport->protocol->release(transport->public.state);
	memset(transport->public.state, 0, transport->protocol->state_size);
	memset(&transport->connection, 0, sizeof(transport->connection));
}

static void fail_connection(struct transport *transport)
{
	struct err failure = transport->connection.failure;
	bool is_unconfirmed = transport->connection.is_ready && !transport->protocol->take_reply;

	disconnect(transport);
	fail_entries(transport, failure.text);
	if (transport->protocol->stays_connected)
		transport->context->contact_at_ms =
			clock_monotonic_ms() + random_below(RECONNECT_SPREAD_MS);
	if (is_unconfirmed || transport->protocol->stays_connected)
		transport->context->disconnected(transport->context, failure.text);
}

static void connect_transport(struct transport *transport)
{
	const struct stream_options options = {
		.loop = transport->context->loop,
		.timeout_ms = transport->context->timeout_ms,
		.tls = transport->tls.config->enabled ? &transport->tls : NULL,
		.meter = transport->context->meter,
		.handler = &handler,
		.owner = transport,
	};

	transport->connection.stream = stream_dial(&transport->address, &options);
}

static void send_entry(struct transport *transport, struct entry *entry)
{
	struct stream *stream = transport->connection.stream;
	uint64_t start = stream_written(stream);

	TAILQ_REMOVE(&transport->waiting, entry, queue);
	TAILQ_INSERT_TAIL(&transport->sent, entry, queue);
	if (entry->request.shipment->count || transport->protocol->stays_connected)
		transport->protocol->encode(&transport->public, &entry->request,
					    stream_output(stream));
	entry->end = stream_written(stream);
	transport->context->written += entry->end - start;
	if (entry->end == start && TAILQ_LAST(&transport->sent, entries) == entry)
		finish_entry(transport, &transport->sent, entry, VERDICT_DELIVERED, NULL);
	if (transport->protocol->sends_apart)
		stream_push(stream);
	stream_flush(stream);
	if (entry->request.shipment->confirm_ms) {
		transport->connection.arrived_ms = NEVER;
		uv_timer_start(&transport->timer, on_confirm_poll, CONFIRM_POLL_MS,
			       CONFIRM_POLL_MS);
	}
}

static void on_released(uv_handle_t *timer)
{
	struct transport *transport = CONTAINER_OF(timer, struct transport, timer);
	struct transport_context *context = transport->context;

	tls_source_free(&transport->tls);
	free(transport->public.state);
	free(transport->public.lasting);
	free(transport);
	context->closed(context);
}

/* Takes the most urgent step, and tells whether there was one. */
static bool advance_once(struct transport *transport)
{
	struct connection *connection = &transport->connection;
	struct entry *entry = TAILQ_FIRST(&transport->finished);

	if (entry) {
		TAILQ_REMOVE(&transport->finished, entry, queue);
		shipment_finish(entry->request.shipment, entry->verdict, entry->reason);
	} else if (connection->has_failed) {
		fail_connection(transport);
	} else if (!TAILQ_EMPTY(&transport->waiting) && !connection->stream) {
		connect_transport(transport);
	} else if (!TAILQ_EMPTY(&transport->waiting) && connection->is_ready) {
		send_entry(transport, TAILQ_FIRST(&transport->waiting));
	} else {
		return false;
	}
	return true;
}

static void advance(struct transport *transport)
{
	const struct connection *connection = &transport->connection;

	if (transport->is_advancing)
		return;
	transport->is_advancing = true;
	while (advance_once(transport))
		continue;
	transport->is_advancing = false;
	if (connection->stream) {
		stream_expect(connection->stream,
			      !connection->is_ready || (transport->protocol->take_reply &&
							!TAILQ_EMPTY(&transport->sent)));
	} else if (transport->is_closing && !transport->is_released) {
		transport->is_released = true;
		uv_close((uv_handle_t *)&transport->timer, on_released);
	}
}

static void on_opened(void *owner)
{
	struct transport *transport = owner;

	if (transport->protocol->greet)
		transport->protocol->greet(&transport->public);
	else
		transport->connection.is_ready = true;
	advance(transport);
}

static size_t on_received(void *owner, struct str bytes)
{
	struct transport *transport = owner;
	struct str rest = bytes;
	struct err err;
	int rc = 0;

	if (!transport->protocol->take_reply)
		return bytes.len;
	while (rc == 0 && rest.len > 0)
		rc = transport->protocol->take_reply(&transport->public, &rest, &err);
	if (rc == -EBADMSG)
		err_prefix(&err, rc, "bad reply");
	if (rc != 0 && rc != -EAGAIN)
		note_failure(transport, err.text);
	else if (rest.len > LONGEST_REPLY)
		note_failure(transport, "a reply is longer than 1 MiB");
	advance(transport);
	return bytes.len - rest.len;
}

/* Without replies, a shipment is delivered once the kernel has it and confirm_ms are over. */
static void finish_written(struct transport *transport, uint64_t quiet_ms)
{
	const struct stream *stream = transport->connection.stream;

	for (struct entry *entry; (entry = TAILQ_FIRST(&transport->sent)) &&
				  entry->end <= stream_written(stream) - stream_unsent(stream) &&
				  entry->request.shipment->confirm_ms <= quiet_ms;)
		finish_entry(transport, &transport->sent, entry, VERDICT_DELIVERED, NULL);
	advance(transport);
}

static void on_sent(void *owner)
{
	struct transport *transport = owner;

	if (!transport->protocol->take_reply)
		finish_written(transport, 0);
}

static void on_confirm_poll(uv_timer_t *timer)
{
	struct transport *transport = CONTAINER_OF(timer, struct transport, timer);
	struct connection *connection = &transport->connection;
	uint64_t now_ms = uv_now(timer->loop);

	if (TAILQ_EMPTY(&transport->sent))
		uv_timer_stop(timer);
	else if (socket_transport_in_transit(transport) > 0)
		connection->arrived_ms = NEVER;
	else if (connection->arrived_ms == NEVER)
		connection->arrived_ms = now_ms;
	else
		finish_written(transport, now_ms - connection->arrived_ms);
}

static void on_ended(void *owner, struct str rest, const char *failure)
{
	struct transport *transport = owner;

	if (transport->is_closing && !failure)
		disconnect(transport);
	else
		note_failure(transport, failure ? failure : "the peer closed the connection");
	advance(transport);
}

static const struct stream_handler handler = {on_opened, on_received, on_sent, on_ended};

int socket_transport_open(void **opened, const void *config, struct transport_context *context,
			  struct err *err)
{
	const struct socket_config *socket_config = config;
	const struct socket_protocol *protocol = socket_config->protocol;
	uint16_t port = socket_config->tls.enabled ? protocol->tls_port : 0;
	struct address address;
	int rc = address_from_text(&address, context->host, port ? port : protocol->default_port,
				   err);

	if (rc != 0)
		return rc;
	struct transport *transport = mem_alloc(sizeof(*transport));
	transport->public = (struct socket_transport){config, mem_alloc(protocol->state_size),
						      mem_alloc(protocol->lasting_size), context,
						      &transport->tls};
	transport->protocol = protocol;
	transport->context = context;
	transport->address = address;
	transport->tls.config = &socket_config->tls;
	TAILQ_INIT(&transport->waiting);
	TAILQ_INIT(&transport->sent);
	TAILQ_INIT(&transport->finished);
	uv_timer_init(context->loop, &transport->timer);
	if (protocol->stays_connected)
		context->contact_at_ms = clock_monotonic_ms();
	*opened = transport;
	return 0;
}

void socket_transport_send(void *opened, struct shipment *shipment)
{
	struct transport *transport = opened;
	struct entry *entry = ARENA_NEW(&shipment->arena, struct entry);

	entry->request.shipment = shipment;
	TAILQ_INSERT_TAIL(&transport->waiting, entry, queue);
	advance(transport);
}

size_t socket_transport_in_transit(void *opened)
{
	const struct stream *stream = ((struct transport *)opened)->connection.stream;

	return stream ? (size_t)(stream_written(stream) - stream_confirmed(stream)) : 0;
}

void socket_transport_close(void *opened)
{
	struct transport *transport = opened;
	struct connection *connection = &transport->connection;

	transport->is_closing = true;
	if (connection->is_ready && !connection->has_failed && TAILQ_EMPTY(&transport->sent) &&
	    socket_transport_in_transit(transport) == 0) {
		if (transport->protocol->say_goodbye)
			transport->protocol->say_goodbye(&transport->public);
		stream_finish(connection->stream, LEAVE_PATIENCE_MS);
		fail_entries(transport, "the output is stopping");
	} else if (connection->stream) {
		note_failure(transport, "the output is stopping");
	} else {
		fail_entries(transport, "the output is stopping");
	}
	advance(transport);
}

void socket_transport_write(struct socket_transport *transport, struct str bytes)
{
	buf_add_str(stream_output(transport_of(transport)->connection.stream), bytes);
	stream_flush(transport_of(transport)->connection.stream);
}

void socket_transport_ready(struct socket_transport *transport)
{
	transport_of(transport)->connection.is_ready = true;
}

struct request *socket_transport_oldest(struct socket_transport *transport)
{
	struct entry *entry = TAILQ_FIRST(&transport_of(transport)->sent);

	return entry ? &entry->request : NULL;
}

void socket_transport_answer_next(struct request *request, enum verdict verdict, struct str reason)
{
	while (shipment_outcome(request->shipment, request->answered)->verdict == VERDICT_REJECTED)
		request->answered++;
	shipment_judge(request->shipment, request->answered++, verdict, reason);
}

void socket_transport_finish_oldest(struct socket_transport *transport)
{
	struct entries *sent = &transport_of(transport)->sent;

	finish_entry(transport_of(transport), sent, TAILQ_FIRST(sent), VERDICT_DELIVERED, NULL);
}
