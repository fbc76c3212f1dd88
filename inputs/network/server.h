/* The server of every input that reads streams. It leaves only the bytes to a protocol.
 *
 * A reply is held until all that its sender has brought is committed. When the intake has no
 * room, nothing is read, which pushes back on the senders. A sender that breaks the protocol or a
 * limit gets the replies that it has earned and is then closed; no other sender notices. */
#pragma once

#include "core/base/array.h"
#include "core/base/compress.h"
#include "core/base/log.h"
#include "core/net/listener.h"
#include "inputs/network/backpressure.h"
#include "inputs/network/pieces.h"
#include "inputs/network/record.h"

#include <sys/queue.h>

struct sender;
struct server;

struct server_protocol {
	uint16_t default_port; /* with 0, `host` is required */
	size_t state_size;     /* for each connection, zeroed */
	bool names_source;     /* events get log.source.address */

	/* Optional. Runs once connected, and may reply or leave. */
	void (*greet)(struct sender *sender);

	/* Moves one message out of *bytes. -EAGAIN if it is not all there. Any other failure
	 * closes the connection. */
	int (*receive)(struct sender *sender, struct str *bytes, struct err *err);

	/* Moves one event out of what was given to sender_unpack. A long one stays until its last
	 * piece is made. */
	int (*receive_packed)(struct sender *sender, struct str *contents, struct err *err);

	/* Optional. Nothing more will come, and `rest` was left over. Without this callback, that
	 * is a message cut short. */
	int (*finish)(struct sender *sender, struct str rest, struct err *err);

	/* Optional. Runs about once a second while the sender is being read. */
	void (*tick)(struct sender *sender);

	/* Optional. Frees what the state holds. */
	void (*release)(void *state);

	/* Optional. Frees what the input holds, once the last connection is gone. */
	void (*close)(struct server *server);

	struct str keepalive; /* sent every few seconds to a sender that is kept waiting */
	struct str goodbye;   /* sent when the input stops */
};

/* The first member of the input, so that the callbacks below serve as the input's own. */
struct server {
	struct listener_config listening;
	uint64_t max_message_size;
	uint64_t max_inflated_size;

	/* The rest is the server's own, though a protocol may use `intake` and `pieces`. */
	struct intake *intake;
	const struct server_protocol *protocol;
	struct listener *listener;
	uv_timer_t *timer;
	unsigned ticks;
	TAILQ_HEAD(, sender) senders; /* the one served longest ago comes first */

	struct batch batch; /* empty between callbacks of the loop */
	size_t batch_bytes;
	const struct origin *origin; /* in the batch, for the sender being served; or NULL */
	bool only_routes;	     /* there is that origin, and its events meet no processor */

	struct sender *unpacking; /* no other sender is served until its contents are used up */
	struct str contents;
	struct buf inflated;
	struct pieces pieces; /* of the first event in the contents */

	size_t buffered;	    /* unfinished messages of all senders */
	struct sender *over_budget; /* the one sender that may buffer beyond the budget */
	size_t over_budget_size;    /* what it had buffered at the last check */

	struct backpressure backpressure;
	bool is_stopping;
	uint64_t stop_by_ms;
	size_t allowed_at_stop;
	size_t taken_at_stop;
	size_t taken_by_last_tick;

	uint64_t accepted;
	uint64_t failures;
	uint64_t received_bytes;
	struct log_fault fault;
	struct err last_failure;
};

/* The first `end` bytes of a sender's replies wait for this ticket. */
struct pending_reply {
	uint64_t ticket;
	size_t end;
};

/* A protocol may read the first three members, and keeps `retained` up to date. */
struct sender {
	struct server *server;
	void *state;
	struct address_text peer;
	size_t retained; /* bytes of unfinished messages in the state */

	TAILQ_ENTRY(sender) in_list;
	struct stream *stream;
	size_t buffered;
	size_t progress_size; /* what it had buffered when it was last seen to make progress */
	uint64_t progress_ms;
	bool needs_more;    /* what it has buffered was looked at, and is no whole message */
	struct buf replies; /* not yet sent; `pending` says for which commit each waits */
	ARRAY(struct pending_reply) pending;
	enum { SENDER_READING, SENDER_PAUSED, SENDER_LEAVING, SENDER_CLOSING } phase;
	bool has_opened;
	bool has_sent_data;
	bool is_acknowledged; /* so it sends again what gets no reply */
};

/* For SETTING_GROUP("", ...). Both have the listener's settings and max_message_size; the second
 * is for protocols with compression. */
extern const struct setting server_settings[];
extern const struct setting server_inflating_settings[];

/* For the input's `check`. */
int server_check(struct server *server, struct conf_node *node,
		 const struct server_protocol *protocol, struct err *err);

/* The two halves of server_start, for an input that has more to do between them. */
void server_init(struct server *server, struct intake *intake);
int server_listen(struct server *server, struct err *err);

/* For struct input_type. */
int server_start(void *self, struct intake *intake, struct err *err);
void server_resume(void *self);
void server_committed(void *self, uint64_t ticket);
void server_stop(void *self);
void server_report(void *self, cJSON *entry);

/* The rest is for the protocol's callbacks. Events may borrow from the bytes that these get. */

/* The most bytes that a message with a single event may have. */
size_t sender_event_limit(const struct sender *sender);

static inline struct batch *sender_batch(struct sender *sender)
{
	return &sender->server->batch;
}

/* Valid until the callback returns. Without a tag (STR_NONE), it has the input's. */
const struct origin *sender_origin(struct sender *sender, struct str tag);

/* Where to add a reply. It leaves after the commit of the events so far. */
static inline struct buf *sender_replies(struct sender *sender)
{
	return &sender->replies;
}

/* For a reply that promises nothing, such as a greeting. It overtakes those that are held. */
void sender_reply_now(struct sender *sender, struct str bytes);

/* Logs and counts a message that is refused without closing the connection. */
void sender_note_refusal(struct sender *sender, const char *reason);

/* Closes the connection once the replies have left. */
void sender_leave(struct sender *sender);

/* What the bytes inflate to, within max_inflated_size. Valid until the next call. */
int sender_inflate(struct sender *sender, enum compression format, struct str bytes,
		   struct str *contents, struct err *err);

/* Has many events read one at a time, by receive_packed, as the intake makes room for them. */
void sender_unpack(struct sender *sender, struct str contents);

/* Copies the contents, if they do not come from sender_inflate. */
void sender_keep_contents(struct sender *sender);

/* The most text in one piece, and the most that the rest of its record may take. */
static inline size_t sender_piece_size(const struct sender *sender)
{
	return sender->server->intake->max_event_size / 2;
}
