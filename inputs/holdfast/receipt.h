/* Takes in another Holdfast's events: each once, and under the name that its sender may use.
 *
 * An event has a number at the sender and, if that is a relay, another at its source. Both are
 * looked up and recorded. The first settles whatever one link repeats; the second also what a
 * restored relay or a second path brings.
 *
 * Copies of a running machine use the same numbers for different events, so a number alone makes
 * no repeat. A connected sender has compared the ranges of its welcome. What a relay passes on is
 * compared here, and stored again if it cannot be. An import is told what could not be. */
#pragma once

#include "core/base/log.h"
#include "inputs/holdfast/device_table.h"
#include "inputs/holdfast/recent_events.h"

/* What the receipts of one input share. */
struct receiver {
	struct intake *intake;
	struct device_table table;
	struct recent_events recent;
	struct value added; /* the input's own fields and tags */
	struct arena arena;
	struct batch batch;
	uint64_t repeats;
	struct log_fault renumbering;
	struct log_fault unlisted_relay;
	struct log_fault second_way;
};

/* Close it even if this fails. */
int receiver_open(struct receiver *receiver, struct intake *intake, uint64_t most_devices,
		  struct err *err);
void receiver_close(struct receiver *receiver);

/* Events of one class and writer of one sender. The caller fills in the first part. */
struct receipt {
	struct event_source sender; /* whose numbers the events' `seq` and `skipped` are */
	bool is_relay;		    /* it may speak for the devices that their sources name */
	uint32_t connection;	    /* 0 for an import */
	uint64_t welcomed_at;
	struct batch *events; /* which are changed */
	bool is_heavy;	      /* so much is shared that even a few events may fill the spool */
	struct str part; /* of an import: a second stream for the sender's ranges; else empty */

	size_t next;
	const struct origin *given;   /* the latest one */
	const struct origin *made[2]; /* of that, by an event's is_unrouted; or NULL */
	size_t compared_to;	      /* the events before it have this likeness at their source */
	enum likeness likeness;

	bool has_compared; /* an event by the sender's number, which proves earlier repeats too */
	size_t uncompared; /* repeats since then */
};

/* Whether each class that the events would go into has room. */
bool receipt_has_room(const struct receipt *receipt, struct receiver *receiver);

/* Emits events and saves their ranges until the input's time is up: call it until
 * receipt_is_done. After a failure, the events before `next` are taken. */
int receipt_take(struct receipt *receipt, struct receiver *receiver, struct err *err);

static inline bool receipt_is_done(const struct receipt *receipt)
{
	return receipt->next == receipt->events->count;
}
