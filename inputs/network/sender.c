/* One connection of a server.
 *
 *	READING <-> PAUSED		paused: no room, no memory, or too many replies waiting
 *	   |          |
 *	   +-> LEAVING <-+		read no more; replies still wait for their commit
 *	          |
 *	       CLOSING			replies are on their way; the stream's end frees it */
#include "inputs/network/server_parts.h"

enum { CLOSING_PATIENCE_MS = 1000 };

struct sender *sender_new(struct server *server, struct stream *stream)
{
	struct sender *sender = mem_alloc(sizeof(*sender));

	sender->server = server;
	sender->state = mem_alloc(server->protocol->state_size);
	sender->stream = stream;
	sender->peer = stream_peer(stream);
	stream_limit_reads(stream, server_read_size(server));
	TAILQ_INSERT_HEAD(&server->senders, sender, in_list);
	return sender;
}

static void emit_batch(struct server *server)
{
	if (server->batch.count > 0)
		intake_emit(server->intake, &server->batch);
	else
		batch_clear(&server->batch);
	server->batch_bytes = 0;
	server->origin = NULL;
	server->only_routes = false;
}

static void end_unpacking(struct server *server)
{
	server->unpacking = NULL;
	server->contents = STR_NONE;
	pieces_free(&server->pieces);
}

/* Gives back what the sender has of the server's memory. Others may have been waiting for it. */
static void release_memory(struct sender *sender)
{
	struct server *server = sender->server;
	bool was_unpacking = server->unpacking == sender;

	if (was_unpacking)
		end_unpacking(server);
	server_account(server, sender, 0);
	if (was_unpacking)
		server_wake(server);
}

void sender_drop(struct sender *sender)
{
	struct server *server = sender->server;

	TAILQ_REMOVE(&server->senders, sender, in_list);
	release_memory(sender);
	listener_drop(server->listener, sender->stream);
	if (server->protocol->release)
		server->protocol->release(sender->state);
	buf_free(&sender->replies);
	free(sender->pending.items);
	free(sender->state);
	free(sender);
}

static void defer_new_replies(struct sender *sender)
{
	size_t covered = sender->pending.count ? array_last(&sender->pending)->end : 0;

	if (sender->replies.len == covered)
		return;
	*array_add(&sender->pending) = (struct pending_reply){
		intake_commit_soon(sender->server->intake), sender->replies.len};
	sender->is_acknowledged = true;
	stream_expect(sender->stream, false);
}

static void close_if_answered(struct sender *sender)
{
	if (sender->phase != SENDER_LEAVING || sender->pending.count > 0)
		return;
	sender->phase = SENDER_CLOSING;
	stream_finish(sender->stream, CLOSING_PATIENCE_MS);
}

/* Ends every run of the protocol's callbacks. Emits first, so that the replies' ticket covers
 * the events. */
static void end_callbacks(struct sender *sender)
{
	struct server *server = sender->server;

	emit_batch(server);
	defer_new_replies(sender);
	if (sender->phase == SENDER_LEAVING) {
		stream_pause(sender->stream);
		release_memory(sender);
		close_if_answered(sender);
	}
}

void sender_leave(struct sender *sender)
{
	if (sender->phase < SENDER_LEAVING)
		sender->phase = SENDER_LEAVING;
}

static void note(struct sender *sender, const char *action, const char *reason)
{
	struct server *server = sender->server;
	const char *port = strrchr(sender->peer.text, ':');
	size_t host_len = port ? (size_t)(port - sender->peer.text) : strlen(sender->peer.text);

	/* Without the port, a sender that keeps coming back is one fault and not many. */
	server->failures++;
	err_set(&server->last_failure, 0, "%.*s: %s", (int)host_len, sender->peer.text, reason);
	log_fault(&server->fault, "input %s: %s from %s", server->intake->id, action,
		  server->last_failure.text);
}

static void note_failure(struct sender *sender, const char *reason)
{
	note(sender, "closed a connection", reason);
}

void sender_note_refusal(struct sender *sender, const char *reason)
{
	note(sender, "refused a message", reason);
}

void sender_fail(struct sender *sender, const char *reason)
{
	note_failure(sender, reason);
	sender_finish(sender, STR(""));
}

void sender_finish(struct sender *sender, struct str rest)
{
	const struct server_protocol *protocol = sender->server->protocol;
	struct err err;

	if (protocol->finish && protocol->finish(sender, rest, &err) != 0)
		note_failure(sender, err.text);
	sender_leave(sender);
	end_callbacks(sender);
}

static bool batch_is_full(const struct server *server)
{
	return server->batch_bytes + server->batch.count * sizeof(struct event) +
		       server->batch.arena.size >=
	       RECORD_BATCH_BYTES;
}

/* Feeds the protocol until the bytes, the contents, the room or the time run out. */
static int serve(struct sender *sender, struct str *bytes, struct err *err)
{
	struct server *server = sender->server;

	while (sender->phase < SENDER_LEAVING && (server->unpacking || bytes->len > 0)) {
		bool is_packed = server->unpacking != NULL;
		struct str *source = is_packed ? &server->contents : bytes;
		size_t before = source->len;
		int rc = is_packed ? server->protocol->receive_packed(sender, source, err)
				   : server->protocol->receive(sender, source, err);

		if (rc != 0)
			return rc == -EAGAIN ? 0 : rc;
		server->batch_bytes += before - source->len;
		if (server->is_stopping)
			server->taken_at_stop += pieces_remain(&server->pieces)
							 ? sender_piece_size(sender)
							 : before - source->len;
		if (server->contents.len == 0)
			end_unpacking(server);
		/* A message's events that are only routed go through the pipeline together. */
		if (server->unpacking && server->only_routes && !batch_is_full(server))
			continue;
		if (!intake_process(server->intake, &server->batch) || batch_is_full(server)) {
			emit_batch(server);
			if (!server_has_room(server))
				break;
		}
	}
	return 0;
}

void sender_keep_contents(struct sender *sender)
{
	struct server *server = sender->server;
	struct buf *kept = &server->inflated;

	if ((uintptr_t)server->contents.ptr - (uintptr_t)kept->data < kept->len)
		return;
	emit_batch(server); /* it may borrow from what is kept now */
	kept->len = 0;
	buf_add_str(kept, server->contents);
	server->contents = buf_str(kept);
}

static void serve_and_emit(struct sender *sender, struct str *bytes)
{
	struct err err;

	if (serve(sender, bytes, &err) != 0) {
		sender_fail(sender, err.text);
		return;
	}
	end_callbacks(sender);
	/* Contents yet to be unpacked may lie in the stream's buffer, which is reused. */
	if (sender->server->unpacking)
		sender_keep_contents(sender);
}

void sender_continue(struct sender *sender)
{
	if (server_has_room(sender->server))
		serve_and_emit(sender, &STR(""));
}

static bool is_tls_hello(struct str bytes)
{
	return str_starts_with(bytes, STR("\x16\x03\x01")) ||
	       str_starts_with(bytes, STR("\x16\x03\x03"));
}

static void go_to_back_of_queue(struct sender *sender)
{
	TAILQ_REMOVE(&sender->server->senders, sender, in_list);
	TAILQ_INSERT_TAIL(&sender->server->senders, sender, in_list);
}

static size_t on_received(void *owner, struct str bytes)
{
	struct sender *sender = owner;
	struct server *server = sender->server;
	struct str rest = bytes;

	if (!sender->has_sent_data && is_tls_hello(bytes))
		sender_fail(sender, "it speaks TLS, and this input has no `ssl` settings");
	sender->has_sent_data = true;
	bool is_served = sender->phase == SENDER_READING && server_can_serve(server, sender);
	if (is_served)
		serve_and_emit(sender, &rest);
	server->received_bytes += bytes.len - rest.len;
	if (sender->phase >= SENDER_LEAVING)
		return bytes.len;

	if (rest.len < bytes.len)
		go_to_back_of_queue(sender);
	server_account(server, sender, rest.len + sender->retained);
	sender->needs_more = is_served && server_can_serve(server, sender);
	if (sender->needs_more && server_admits(server, sender)) {
		server_release_if_idle(server, sender);
	} else {
		sender->phase = SENDER_PAUSED;
		stream_pause(sender->stream);
	}
	stream_limit_reads(sender->stream, server_read_size(server));
	return bytes.len - rest.len;
}

static void on_opened(void *owner)
{
	struct sender *sender = owner;

	sender->has_opened = true;
	if (sender->server->protocol->greet)
		sender->server->protocol->greet(sender);
	if (sender->phase == SENDER_LEAVING)
		end_callbacks(sender);
}

static void on_sent(void *owner)
{
	struct sender *sender = owner;

	if (sender->phase == SENDER_PAUSED)
		server_wake(sender->server);
}

static void on_ended(void *owner, struct str rest, const char *failure)
{
	struct sender *sender = owner;
	bool was_closing = sender->phase == SENDER_CLOSING;

	if (sender->phase < SENDER_LEAVING) {
		/* Between messages, a reset or the idle timeout is an ordinary end. */
		if (failure && (!sender->has_opened || sender->buffered > 0))
			note_failure(sender, failure);
		else if (rest.len > 0 && !sender->server->protocol->finish)
			note_failure(sender, "it ended in the middle of a message");
		sender_finish(sender, rest);
	}
	if (failure || was_closing)
		sender_drop(sender);
}

const struct stream_handler sender_handler = {
	.opened = on_opened,
	.received = on_received,
	.sent = on_sent,
	.ended = on_ended,
};

void sender_tick(struct sender *sender, bool is_keepalive_due)
{
	const struct server_protocol *protocol = sender->server->protocol;
	bool is_kept_waiting = sender->phase == SENDER_PAUSED || sender->pending.count > 0;

	if (is_keepalive_due && is_kept_waiting && stream_unsent(sender->stream) == 0)
		sender_reply_now(sender, protocol->keepalive);
	if (protocol->tick && sender->phase == SENDER_READING) {
		protocol->tick(sender);
		end_callbacks(sender);
	}
}

void sender_committed(struct sender *sender, uint64_t ticket)
{
	size_t due = 0;

	while (due < sender->pending.count && sender->pending.items[due].ticket <= ticket)
		due++;
	if (due == 0)
		return;

	size_t len = sender->pending.items[due - 1].end;
	stream_write(sender->stream, str_head(buf_str(&sender->replies), len));
	buf_consume(&sender->replies, len);
	array_remove(&sender->pending, 0, due);
	ARRAY_EACH (reply, &sender->pending)
		reply->end -= len;
	if (sender->pending.count > 0)
		return;
	buf_free(&sender->replies);
	stream_expect(sender->stream, true);
	close_if_answered(sender);
}

size_t sender_event_limit(const struct sender *sender)
{
	return (size_t)MIN(sender->server->max_message_size,
			   sender->server->intake->max_event_size);
}

const struct origin *sender_origin(struct sender *sender, struct str tag)
{
	struct server *server = sender->server;
	const struct intake *intake = server->intake;
	struct arena *arena = &server->batch.arena;

	if (tag.len == 0)
		tag = intake->origin.tag;
	if (server->origin && str_equal(server->origin->tag, tag))
		return server->origin;

	struct origin *origin = server->protocol->names_source
					? record_origin(arena, intake, sender->peer.text)
					: origin_derive(arena, &intake->origin);
	origin->tag = arena_copy(arena, tag);
	server->origin = origin;
	server->only_routes = intake_only_routes(server->intake, origin->tag);
	return origin;
}

void sender_reply_now(struct sender *sender, struct str bytes)
{
	if (bytes.len > 0)
		stream_write(sender->stream, bytes);
}

int sender_inflate(struct sender *sender, enum compression format, struct str bytes,
		   struct str *contents, struct err *err)
{
	struct server *server = sender->server;

	*contents = bytes;
	if (format == COMPRESSION_NONE)
		return 0;
	emit_batch(server); /* it may borrow from the last inflation */
	server->inflated.len = 0;
	int rc = decompress_add(&server->inflated, format, bytes, (size_t)server->max_inflated_size,
				err);
	*contents = buf_str(&server->inflated);
	return rc == -EFBIG ? err_prefix(err, rc, "max_inflated_size") : rc;
}

void sender_unpack(struct sender *sender, struct str contents)
{
	sender->server->unpacking = sender;
	sender->server->contents = contents;
	/* Pieces borrow from the contents, which must then not move. */
	if (contents.len > sender->server->intake->max_event_size)
		sender_keep_contents(sender);
}
