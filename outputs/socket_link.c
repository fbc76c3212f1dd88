/* A parcel waits for the connection, is sent, and is finished. Finished parcels are told to the
 * consumer only by `settle`, last thing in each callback, because the consumer may answer by
 * sending more or by closing the link. */
#include "outputs/socket_link.h"

#include "core/base/clock.h"
#include "core/net/stream.h"

#include <sys/queue.h>

enum { LONGEST_REPLY = 1024 * 1024, LEAVE_PATIENCE_MS = 1000, CONFIRM_POLL_MS = 25 };

struct entry {
	struct parcel parcel;
	TAILQ_ENTRY(entry) queue;
	uint64_t end; /* in the stream */
	enum verdict verdict;
	const char *reason;
};

TAILQ_HEAD(entries, entry);

struct link {
	struct socket_link public;
	const struct socket_protocol *protocol;
	struct link_context *context;
	struct address address;
	struct tls_source tls;
	uv_timer_t timer; /* for confirm_ms; closing it frees the link on a later turn */
	struct entries waiting, sent, finished;
	bool is_settling;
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

static struct link *link_of(struct socket_link *public)
{
	return CONTAINER_OF(public, struct link, public);
}

static void finish_entry(struct link *link, struct entries *from, struct entry *entry,
			 enum verdict verdict, const char *reason)
{
	TAILQ_REMOVE(from, entry, queue);
	TAILQ_INSERT_TAIL(&link->finished, entry, queue);
	entry->verdict = verdict;
	if (reason)
		entry->reason = arena_copy(&entry->parcel.shipment->arena, str_from(reason)).ptr;
}

static void fail_entries(struct link *link, const char *reason)
{
	for (struct entry *entry; (entry = TAILQ_FIRST(&link->sent));)
		finish_entry(link, &link->sent, entry, VERDICT_FAILED, reason);
	for (struct entry *entry; (entry = TAILQ_FIRST(&link->waiting));)
		finish_entry(link, &link->waiting, entry, VERDICT_TRY_LATER, reason);
}

/* The first one counts, and `settle` acts on it. */
static void note_failure(struct link *link, const char *reason)
{
	if (!link->connection.has_failed)
		err_set(&link->connection.failure, 0, "%s", reason);
	link->connection.has_failed = true;
}

static void disconnect(struct link *link)
{
	stream_close(link->connection.stream);
	if (link->protocol->release)
		link->protocol->release(link->public.state);
	memset(link->public.state, 0, link->protocol->state_size);
	memset(&link->connection, 0, sizeof(link->connection));
}

static void break_off(struct link *link)
{
	struct err failure = link->connection.failure;
	bool is_unconfirmed = link->connection.is_ready && !link->protocol->take_reply;

	disconnect(link);
	fail_entries(link, failure.text);
	if (is_unconfirmed)
		link->context->disconnected(link->context, failure.text);
}

static void connect_link(struct link *link)
{
	const struct stream_options options = {
		.loop = link->context->loop,
		.timeout_ms = link->context->timeout_ms,
		.tls = link->tls.config->enabled ? &link->tls : NULL,
		.meter = link->context->meter,
		.handler = &handler,
		.owner = link,
	};

	link->connection.stream = stream_dial(&link->address, &options);
}

static void send_entry(struct link *link, struct entry *entry)
{
	struct stream *stream = link->connection.stream;
	uint64_t start = stream_written(stream);

	TAILQ_REMOVE(&link->waiting, entry, queue);
	TAILQ_INSERT_TAIL(&link->sent, entry, queue);
	if (entry->parcel.shipment->count)
		link->protocol->encode(&link->public, &entry->parcel, stream_output(stream));
	entry->end = stream_written(stream);
	link->context->written += entry->end - start;
	if (entry->end == start && TAILQ_LAST(&link->sent, entries) == entry)
		finish_entry(link, &link->sent, entry, VERDICT_DELIVERED, NULL);
	stream_flush(stream);
	if (entry->parcel.shipment->confirm_ms) {
		link->connection.arrived_ms = NEVER;
		uv_timer_start(&link->timer, on_confirm_poll, CONFIRM_POLL_MS, CONFIRM_POLL_MS);
	}
}

static void on_released(uv_handle_t *timer)
{
	struct link *link = CONTAINER_OF(timer, struct link, timer);
	struct link_context *context = link->context;

	tls_source_free(&link->tls);
	free(link->public.state);
	free(link);
	context->closed(context);
}

/* Takes the most urgent step, and tells whether there was one. */
static bool settle_one(struct link *link)
{
	struct connection *connection = &link->connection;
	struct entry *entry = TAILQ_FIRST(&link->finished);

	if (entry) {
		TAILQ_REMOVE(&link->finished, entry, queue);
		shipment_finish(entry->parcel.shipment, entry->verdict, entry->reason);
	} else if (connection->has_failed) {
		break_off(link);
	} else if (!TAILQ_EMPTY(&link->waiting) && !connection->stream) {
		connect_link(link);
	} else if (!TAILQ_EMPTY(&link->waiting) && connection->is_ready) {
		send_entry(link, TAILQ_FIRST(&link->waiting));
	} else {
		return false;
	}
	return true;
}

static void settle(struct link *link)
{
	const struct connection *connection = &link->connection;

	if (link->is_settling)
		return;
	link->is_settling = true;
	while (settle_one(link))
		continue;
	link->is_settling = false;
	if (connection->stream) {
		stream_expect(connection->stream,
			      !connection->is_ready ||
				      (link->protocol->take_reply && !TAILQ_EMPTY(&link->sent)));
	} else if (link->is_closing && !link->is_released) {
		link->is_released = true;
		uv_close((uv_handle_t *)&link->timer, on_released);
	}
}

static void on_opened(void *owner)
{
	struct link *link = owner;

	if (link->protocol->greet)
		link->protocol->greet(&link->public);
	else
		link->connection.is_ready = true;
	settle(link);
}

static size_t on_received(void *owner, struct str bytes)
{
	struct link *link = owner;
	struct str rest = bytes;
	struct err err;
	int rc = 0;

	if (!link->protocol->take_reply)
		return bytes.len;
	while (rc == 0 && rest.len > 0)
		rc = link->protocol->take_reply(&link->public, &rest, &err);
	if (rc == -EBADMSG)
		err_prefix(&err, rc, "bad reply");
	if (rc != 0 && rc != -EAGAIN)
		note_failure(link, err.text);
	else if (rest.len > LONGEST_REPLY)
		note_failure(link, "a reply is longer than 1 MiB");
	settle(link);
	return bytes.len - rest.len;
}

/* Without replies, a shipment is delivered once the kernel has it and confirm_ms are over. */
static void finish_written(struct link *link, uint64_t quiet_ms)
{
	const struct stream *stream = link->connection.stream;

	for (struct entry *entry; (entry = TAILQ_FIRST(&link->sent)) &&
				  entry->end <= stream_written(stream) - stream_unsent(stream) &&
				  entry->parcel.shipment->confirm_ms <= quiet_ms;)
		finish_entry(link, &link->sent, entry, VERDICT_DELIVERED, NULL);
	settle(link);
}

static void on_sent(void *owner)
{
	struct link *link = owner;

	if (!link->protocol->take_reply)
		finish_written(link, 0);
}

static void on_confirm_poll(uv_timer_t *timer)
{
	struct link *link = CONTAINER_OF(timer, struct link, timer);
	struct connection *connection = &link->connection;
	uint64_t now_ms = uv_now(timer->loop);

	if (TAILQ_EMPTY(&link->sent))
		uv_timer_stop(timer);
	else if (socket_link_in_transit(link) > 0)
		connection->arrived_ms = NEVER;
	else if (connection->arrived_ms == NEVER)
		connection->arrived_ms = now_ms;
	else
		finish_written(link, now_ms - connection->arrived_ms);
}

static void on_ended(void *owner, struct str rest, const char *failure)
{
	struct link *link = owner;

	if (link->is_closing && !failure)
		disconnect(link);
	else
		note_failure(link, failure ? failure : "the peer closed the connection");
	settle(link);
}

static const struct stream_handler handler = {on_opened, on_received, on_sent, on_ended};

int socket_link_open(void **opened, const struct socket_protocol *protocol, const void *config,
		     struct link_context *context, struct err *err)
{
	const struct socket_config *socket_config = config;
	struct address address;
	int rc = address_from_text(&address, context->host, protocol->default_port, err);

	if (rc != 0)
		return rc;
	struct link *link = mem_alloc(sizeof(*link));
	link->public = (struct socket_link){config, mem_alloc(MAX(protocol->state_size, 1))};
	link->protocol = protocol;
	link->context = context;
	link->address = address;
	link->tls.config = &socket_config->tls;
	TAILQ_INIT(&link->waiting);
	TAILQ_INIT(&link->sent);
	TAILQ_INIT(&link->finished);
	uv_timer_init(context->loop, &link->timer);
	*opened = link;
	return 0;
}

void socket_link_send(void *opened, struct shipment *shipment)
{
	struct link *link = opened;
	struct entry *entry = ARENA_NEW(&shipment->arena, struct entry);

	entry->parcel.shipment = shipment;
	TAILQ_INSERT_TAIL(&link->waiting, entry, queue);
	settle(link);
}

size_t socket_link_in_transit(void *opened)
{
	const struct stream *stream = ((struct link *)opened)->connection.stream;

	return stream ? (size_t)(stream_written(stream) - stream_confirmed(stream)) : 0;
}

void socket_link_close(void *opened)
{
	struct link *link = opened;
	struct connection *connection = &link->connection;

	link->is_closing = true;
	if (connection->is_ready && !connection->has_failed && TAILQ_EMPTY(&link->sent) &&
	    socket_link_in_transit(link) == 0) {
		if (link->protocol->leave)
			link->protocol->leave(&link->public);
		stream_finish(connection->stream, LEAVE_PATIENCE_MS);
		fail_entries(link, "the output is stopping");
	} else if (connection->stream) {
		note_failure(link, "the output is stopping");
	} else {
		fail_entries(link, "the output is stopping");
	}
	settle(link);
}

void socket_link_write(struct socket_link *link, struct str bytes)
{
	buf_add_str(stream_output(link_of(link)->connection.stream), bytes);
	stream_flush(link_of(link)->connection.stream);
}

void socket_link_ready(struct socket_link *link)
{
	link_of(link)->connection.is_ready = true;
}

struct parcel *socket_link_oldest(struct socket_link *link)
{
	struct entry *entry = TAILQ_FIRST(&link_of(link)->sent);

	return entry ? &entry->parcel : NULL;
}

void socket_link_answer_next(struct parcel *parcel, enum verdict verdict, struct str reason)
{
	while (shipment_outcome(parcel->shipment, parcel->answered)->verdict == VERDICT_REJECTED)
		parcel->answered++;
	shipment_judge(parcel->shipment, parcel->answered++, verdict, reason);
}

void socket_link_finish_oldest(struct socket_link *link)
{
	struct entries *sent = &link_of(link)->sent;

	finish_entry(link_of(link), sent, TAILQ_FIRST(sent), VERDICT_DELIVERED, NULL);
}
