/* Between the parts of the `holdfast` output: greeting.c opens a connection, life.c reports on the
 * device, fetches.c answers the receiver's requests, and holdfast.c sends events and reads the
 * answers. */
#pragma once

#include "core/base/cpu_watch.h"
#include "core/wire/relay_piece.h"
#include "outputs/holdfast/progress.h"
#include "outputs/holdfast/sent_state.h"
#include "outputs/socket_transport.h"

struct holdfast {
	struct socket_config socket;
	uint64_t compression_level;
	uint64_t life_every_ms;
};

struct class_session {
	char *name;
	struct relay_ranges stored;	/* as the welcome told them */
	struct relay_ranges uncompared; /* those whose writer ends sooner in this spool */
	size_t unanswered;		/* requests with pieces */
};

struct open_fetch {
	uint64_t id;
	char *selection;
	bool is_told; /* that it has begun */
};

/* One connection. */
struct session {
	bool has_magic;
	bool is_welcome;
	uint64_t receiver; /* as in struct acknowledged */
	struct buf device; /* this sender's name there */
	bool is_proven;
	size_t piece_limit;
	uint64_t life_every_ms;
	struct sent_state state; /* as of the welcome */
	ARRAY(struct class_session) classes;
	ARRAY(struct relay_gap) losses; /* of a restored receiver, until it has answered them */

	struct relay_history history;
	ZSTD_CCtx *compressor;
	struct columns columns;
	struct relay_plain plain;
	bool has_stored; /* the receiver has taken a piece */

	unsigned unanswered_lives;
	uint64_t life_due_ms;
	uint64_t life_sent_ms; /* 0 before the first */
	uint64_t checked_ms;   /* for a backlog */
	uint64_t checked_owed; /* the output's count then */
	bool told_of_backlog;
	bool has_news;		/* events were answered since the last sign of life */
	uv_timer_t *news_timer; /* if it may speak for other devices */

	ARRAY(struct open_fetch) fetches; /* whose outcome the receiver awaits */
	uv_timer_t *fetch_timer;
};

/* What outlasts a connection. A `told` one is believed only once it is answered. */
struct told {
	uint64_t receiver;
	uint64_t head; /* a hash */
	uint64_t gap_count;
	uint64_t news; /* the number up to which other devices' signs of life were passed on */
};

struct peer {
	struct told told;
	struct told telling;
	uint64_t rewinds[MOST_ACKNOWLEDGED]; /* hashes of what they were to make up for */
	size_t rewind_count;
	struct cpu_watch cpu;
};

/* greeting.c */

struct class_session *session_class(struct session *session, struct str name);

/* Notes a change of this sender's names. */
void greeting_begin(const void *config, struct transport_context *context);

void greeting_send(struct socket_transport *transport);
int greeting_receive(struct socket_transport *transport, struct str body, struct err *err);

/* copies.c */

/* Looks whether one of the welcome's ranges holds this spool's own events. -ESTALE if not: the
 * next connection sends those under another writer. */
int copies_check(struct socket_transport *transport, struct class_session *cls,
		 const struct relay_range *range, struct err *err);

/* Takes another writer for events that the receiver would drop without a comparison. */
void copies_renew_writers(struct socket_transport *transport, const struct class_session *cls,
			  const struct shipment *shipment);

/* life.c */

bool life_is_due(const struct session *session, const struct shipment *shipment);

/* From now on, those of the agent's own devices are passed on too. */
void life_start_relaying(struct socket_transport *transport);

/* Adds signs of life and any gaps, and returns how many frames they are. */
unsigned life_add(struct socket_transport *transport, struct buf *out);

/* The frames of a life_add have been answered. */
void life_answered(struct socket_transport *transport);

/* Events have been answered, which may bring the next sign of life forward. */
void life_note_progress(struct socket_transport *transport);

/* The receiver had no room for some, so it must not go on taking this sender for complete. */
void life_note_refusal(struct socket_transport *transport);

/* fetches.c */

/* After the welcome, so that this receiver can still fetch once the output is renamed. */
void fetches_note_receiver(struct socket_transport *transport);

int fetches_receive(struct socket_transport *transport, struct str body, struct err *err);

/* Tells the outcome of those that have ended. */
void fetches_answer(struct socket_transport *transport, bool is_leaving);
void fetches_release(struct session *session);
