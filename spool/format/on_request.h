/* Events that are sent only on request, and the requests. Both are among the ledger's values.
 *
 * A block of such events has ON_REQUEST_MARK before the name of each output. So it still tells
 * where they were routed, but no output is owed them, whatever becomes of the class's setting. */
#pragma once

#include "spool/format/ledger.h"

#define ON_REQUEST_MARK "\x01" /* an output's id has no control characters */
#define FETCHES_KEY "fetches"

/* Before the id of an output that is gone. The value is the id that `cursor move` gave its backlog
 * to, which tells that the two are one even if it never reached a receiver. */
#define SUCCESSOR_KEY "successor/"

struct on_request_key {
	char text[32];
};

/* Of the value that on_request_end reads, which is one varint. */
struct on_request_key on_request_key(const struct spool_class *cls);

/* No event of the class from this number on is sent on request; UINT64_MAX while new ones are. */
uint64_t on_request_end(const struct ledger *ledger, const struct spool_class *cls);

static inline bool on_request_is_set(const struct ledger *ledger, const struct spool_class *cls)
{
	return on_request_end(ledger, cls) == UINT64_MAX;
}

/* A replay that a receiver asked for. It outlasts that replay, to be answered only once. */
struct fetch {
	uint64_t id; /* the receiver's */
	uint64_t replay_id;
	uint64_t classes_left; /* in which the replay has not reached its end */
	uint64_t delivered;    /* in the others */
	bool is_partial;
};

enum { MOST_FETCHES = 16 };

struct fetches {
	struct fetch items[MOST_FETCHES]; /* oldest first */
	size_t count;
};

void fetches_load(struct fetches *fetches, const struct ledger *ledger);
void fetches_encode(const struct fetches *fetches, struct buf *out);

/* NULL for a replay that a command began. */
struct fetch *fetch_of_replay(struct fetches *fetches, uint64_t replay_id);
