/* What a `holdfast` output keeps in the spool. It is read for each use and saved after each change,
 * as the transports of several hosts share it. Without a spool, nothing is kept. */
#pragma once

#include "core/wire/relay.h"
#include "outputs/output.h"

/* What one receiver has acknowledged of one class. If it no longer has the last of it, it was
 * restored from a backup. */
struct acknowledged {
	uint64_t receiver; /* a hash of its id and of this device's name there */
	struct str class_name;
	uint64_t first;
	uint64_t end;
	uint8_t writer[WRITER_ID_SIZE]; /* of the last event */
};

/* A sender's `name`, and the name in its certificate or nothing. */
struct sender_names {
	struct str configured;
	struct str certified;
};

/* Events that were stored when the names changed, as in a clone of another device's image. */
struct inheritance {
	struct sender_names names; /* under which they were stored */
	struct str class_name;
	uint64_t end;
};

/* A writer that a copy of this machine uses too, and what is sent in its place. */
struct alias {
	uint8_t writer[WRITER_ID_SIZE];
	uint8_t sent_as[WRITER_ID_SIZE];
};

struct sent_state {
	struct arena arena;
	struct sender_names names;
	ARRAY(struct inheritance) inheritances;	 /* oldest first */
	ARRAY(struct acknowledged) acknowledged; /* least recently changed first */
	ARRAY(struct alias) aliases;		 /* oldest first */
};

enum { MOST_ACKNOWLEDGED = 48, MOST_ALIASES = 64 };

/* For a reader of the spool's values. The state must be empty but for its arena. */
const char *sent_state_key(struct arena *arena, const char *output_id);
void sent_state_parse(struct sent_state *state, struct str saved);

void sent_state_load(struct sent_state *state, struct transport_context *context);
void sent_state_save(struct sent_state *state, struct transport_context *context);
void sent_state_free(struct sent_state *state);

/* Whether that is or was a `holdfast` output, and is not known to send to other receivers only.
 * It needs a spool. */
bool sent_state_may_concern(struct transport_context *context, const char *output_id,
			    uint64_t receiver);

/* Saves the names if they are new. What is stored at that moment becomes an inheritance. */
void sent_state_set_names(struct transport_context *context, struct sender_names names);

/* NULL if the event is this sender's own. */
const struct inheritance *sent_state_inheritance(const struct sent_state *state,
						 const struct event *event);

/* What to send for a writer of this spool. */
const uint8_t *sent_state_writer(const struct sent_state *state, const uint8_t *writer);

/* Draws and saves a new one of those. */
struct alias sent_state_add_alias(struct transport_context *context, const uint8_t *writer);

/* Saves that the receiver has these events, which are of one class and in order. */
void sent_state_acknowledge(struct transport_context *context, uint64_t receiver,
			    const struct event *first, const struct event *last,
			    const uint8_t *sent_as);
