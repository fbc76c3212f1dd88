/* Shares the intake's room and a memory budget among the senders.
 *
 * Any sender may keep a small unfinished message. Larger ones share the budget, and when that is
 * spent one at a time may exceed it, so that one can always finish. */
#include "inputs/network/server_parts.h"

#define SMALLEST_READ (4 * KIB)
#define TLS_RECORD (16 * KIB) /* a shorter read would leave all of it in OpenSSL too */
#define MOST_REPLY_BYTES (64 * KIB)
#define LEAST_PROGRESS (2 * KIB) /* that shows a sender has not stalled */

bool server_has_room(struct server *server)
{
	if (server->is_stopping)
		return server->taken_at_stop < server->allowed_at_stop &&
		       !server->intake->is_out_of_time;
	return backpressure_has_room(&server->backpressure, server->intake);
}

/* During a stop, only senders that get no acknowledgements are read: the others will send again. */
bool server_can_serve(struct server *server, const struct sender *sender)
{
	return !server->unpacking && !(server->is_stopping && sender->is_acknowledged) &&
	       server_has_room(server);
}

static bool has_memory_for(struct server *server, struct sender *sender)
{
	size_t beyond_budget = server->over_budget ? server->over_budget->buffered : 0;

	if (sender->buffered <= SMALL_MESSAGE || server->buffered - beyond_budget <= BUFFER_BUDGET)
		return true;
	if (!server->over_budget) {
		server->over_budget = sender;
		server->over_budget_size = NOT_SAMPLED;
	}
	return server->over_budget == sender;
}

bool server_admits(struct server *server, struct sender *sender)
{
	return server_can_serve(server, sender) &&
	       sender->replies.len + stream_unsent(sender->stream) <= MOST_REPLY_BYTES &&
	       has_memory_for(server, sender);
}

/* Stalled senders show themselves only once all that they sent is read. If each stayed
 * server->over_budget until it was closed, a few hundred would hold up the rest for many minutes.
 */
void server_release_if_idle(struct server *server, struct sender *sender)
{
	if (server->over_budget != sender || server->buffered > 2 * BUFFER_BUDGET ||
	    stream_has_unread(sender->stream))
		return;
	server->over_budget = NULL;
	server_wake(server);
}

void server_account(struct server *server, struct sender *sender, size_t buffered)
{
	bool has_shrunk = buffered < sender->buffered;
	bool was_tight = server->buffered > BUFFER_BUDGET;

	server->buffered += buffered - sender->buffered;
	sender->buffered = buffered;
	if (has_shrunk || buffered >= sender->progress_size + LEAST_PROGRESS) {
		sender->progress_size = buffered;
		sender->progress_ms = uv_now(server->intake->loop);
	}
	if (has_shrunk && server->over_budget == sender)
		server->over_budget = NULL;
	if (has_shrunk && was_tight)
		server_wake(server);
}

void server_wake(struct server *server)
{
	struct sender *sender;

	TAILQ_FOREACH (sender, &server->senders, in_list) {
		if (sender->phase == SENDER_PAUSED && server_admits(server, sender)) {
			sender->phase = SENDER_READING;
			stream_resume(sender->stream);
		}
	}
}

size_t server_read_size(const struct server *server)
{
	size_t connections = server->listener ? listener_connections(server->listener) : 0;

	return MAX(BUFFER_BUDGET / (connections + 1),
		   server->listening.tls.enabled ? TLS_RECORD : SMALLEST_READ);
}
