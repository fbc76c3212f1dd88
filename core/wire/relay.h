/* The frames of the relay protocol, from one Holdfast to another. docs/relay-protocol.md draws
 * them. What is read borrows from the bytes. A reader passes over what a later release adds to a
 * body. */
#pragma once

#include "core/base/err.h"
#include "core/wire/relay_ranges.h"

#define RELAY_MAGIC "\xb7HFR"		/* the first bytes of each side */
#define RELAY_LONGEST_FRAME (512 * KIB) /* but for a piece, whose limit is in the welcome */

enum { RELAY_VERSION = 1, RELAY_PORT = 7044 };
enum { RELAY_ID_SIZE = 8, RELAY_LONGEST_NAME = 255, RELAY_MOST_CLASSES = 64 };
enum { RELAY_LONGEST_TEXT = 16 * 1024 }; /* of a head, a selection or a reason */

enum relay_type {
	/* From the sender. */
	RELAY_HELLO = 1,
	RELAY_PIECE,
	RELAY_LIFE,
	RELAY_GAP,
	RELAY_PONG,
	RELAY_FETCHED,

	/* From the receiver. */
	RELAY_WELCOME = 33,
	RELAY_ANSWER, /* to each piece, sign of life and gap, in order, after its commit */
	RELAY_WAIT,
	RELAY_PING,
	RELAY_FETCH,
	RELAY_REFUSAL,

	RELAY_FIRST_OPTIONAL = 128, /* from here on, a type that is not known is passed over */
};

#define RELAY_EMPTY_FRAME(type) ((struct str){(const char[]){type, 0}, 2})

struct relay_frame {
	uint8_t type;
	struct str body;
};

/* Moves one frame out of *bytes. -EAGAIN if it is not all there, -EMSGSIZE past the limit. */
int relay_take_frame(struct str *bytes, size_t limit, struct relay_frame *frame, struct err *err);
void relay_add_frame(struct buf *out, enum relay_type type, struct str body);

/* Moves RELAY_MAGIC out of *bytes. -EAGAIN if it is not all there. */
int relay_take_magic(struct str *bytes, struct err *err);

/* Of a device or an output: UTF-8 without control characters, and not empty. */
bool relay_is_name(struct str name);
bool relay_is_class_name(struct str name);

/* Asks for the ranges that have any of these numbers. */
struct relay_question {
	struct str former_name; /* as in a piece */
	struct str class_name;
	uint64_t first;
	uint64_t count; /* 0 is all from the first on */
};

enum { RELAY_MOST_QUESTIONS = 128 };

struct relay_hello {
	uint64_t lowest_version;
	uint64_t highest_version;
	struct str name;
	uint8_t run[RELAY_ID_SIZE]; /* drawn once by each process */
	struct str output;
	uint64_t history; /* that it would like the receiver to keep */
	size_t question_count;
	struct relay_question questions[RELAY_MOST_QUESTIONS];
};

void relay_add_hello(struct buf *out, const struct relay_hello *hello);

/* -EPROTONOSUPPORT if it does not offer RELAY_VERSION. */
int relay_read_hello(struct relay_hello *hello, struct str body, struct err *err);

enum { RELAY_MOST_TOLD_STREAMS = 128 }; /* changes of class in one list of ranges */

struct relay_welcome {
	uint8_t receiver[RELAY_ID_SIZE]; /* kept with its ranges, so a backup has the same */
	struct str device;		 /* the sender's name there */
	bool is_proven;			 /* by a certificate */
	uint64_t history;
	uint64_t piece_limit;	 /* of plain bytes */
	uint64_t life_every_ms;	 /* at the longest; 0 if it does not mind */
	struct str ranges;	 /* each a sized class, then a range */
	bool is_relay;		 /* the sender may speak for other devices */
	struct str other_ranges; /* likewise, of other outputs and names: only to be compared */
};

void relay_add_welcome(struct buf *out, const struct relay_welcome *welcome);
int relay_read_welcome(struct relay_welcome *welcome, struct str body, struct err *err);

enum relay_answer { RELAY_STORED, RELAY_FULL };

void relay_add_answer(struct buf *out, enum relay_answer answer);
int relay_read_answer(enum relay_answer *answer, struct str body, struct err *err);

/* How far the sender's output has come in one class. */
struct relay_progress {
	struct str name;
	uint64_t cursor; /* each number below was delivered, not for this output, or lost */
	uint64_t waiting;
	uint64_t lost; /* events that it was owed and will not send: gaps and dead letters */
	uint64_t dead; /* of those, how many may still be stored as dead letters */
};

struct relay_life {
	struct str device;  /* empty but for a relay that passes on another's */
	struct str version; /* these two are empty if they have not changed */
	struct str head;    /* the latest signed one, as JSON */
	size_t class_count;
	struct relay_progress classes[RELAY_MOST_CLASSES];
	uint64_t unread_files; /* recent gaps of lines that never got numbers */

	/* The rest is added by receivers, and is there only if `output` is not empty. */
	struct str output;  /* the device's */
	struct str via;	    /* the relay that it connects to; empty for the one that tells this */
	uint64_t hops;	    /* relays before that one */
	uint64_t quiet_ms;  /* since it was last heard */
	uint64_t period_ms; /* it is not silent before this has passed */
};

enum { RELAY_MOST_HOPS = 8 };

/* A relay's output looks so often for signs of life that its inputs have taken. */
enum { RELAY_NEWS_EVERY_MS = 1000 };

/* Each that an input takes has the next number. The output asks the inputs for them by this. */
struct relay_news {
	uint64_t since;	 /* only the latest of each device counts, and only if it is above this */
	uint64_t below;	 /* those below this are added to `out`, behind the gaps of their device */
	struct buf *out; /* may be NULL if `below` is 0 */

	unsigned frames; /* that were added */
	uint64_t last;	 /* the highest number among them */
	uint64_t next;	 /* the lowest among the others; 0 if there are none */
};

void relay_add_life(struct buf *out, const struct relay_life *life);
int relay_read_life(struct relay_life *life, struct str body, struct err *err);

/* Numbers among which events are lost to this output. Telling one twice changes nothing. */
struct relay_gap {
	struct str device; /* as in a sign of life */
	struct str class_name;
	uint64_t first;
	uint64_t end;
};

void relay_add_gap(struct buf *out, const struct relay_gap *gap);
int relay_read_gap(struct relay_gap *gap, struct str body, struct err *err);

/* A request for stored events, and its answer. The events themselves come as pieces. */
enum relay_fetch_state { RELAY_FETCH_BEGUN, RELAY_FETCH_DONE, RELAY_FETCH_REFUSED };

struct relay_fetch {
	uint64_t id;
	uint64_t state;	 /* of an answer: enum relay_fetch_state */
	struct str text; /* the selection; of an answer, the reason for a refusal */
	uint64_t events; /* these two are of one that is done */
	bool is_partial; /* events that might have been selected were gone */
};

/* The type is RELAY_FETCH or RELAY_FETCHED. */
void relay_add_fetch(struct buf *out, enum relay_type type, const struct relay_fetch *fetch);
int relay_read_fetch(struct relay_fetch *fetch, struct str body, struct err *err);
