/* The events that were read from the spool and not yet passed, and what has become of each.
 * They may settle in any order; the window passes only an unbroken run from its head. */
#pragma once

#include "spool/spool.h"

#include <sys/queue.h>

/* WAITING <-> SENT -> DELIVERED or DEAD_LETTER
 *    ^          ^
 *    |          v
 *    +------ SUSPECT */
enum slot_state {
	SLOT_WAITING,
	SLOT_SENT,
	SLOT_SUSPECT, /* failed alone: the fault may be its or the destination's */
	SLOT_DELIVERED,
	SLOT_DEAD_LETTER,
};

struct slot {
	uint32_t weight; /* roughly its bytes as JSON */
	uint32_t group;	 /* if not 0: travels only with its like, and at most this many */
	enum slot_state state;
	unsigned failures; /* alone, and without a reason */
	bool was_suspect;
	struct host *accepting_host; /* accepted another event after this one had failed alone */
};

/* Events on their way out, with the slot of each. A zeroed one is empty and ready. */
struct send_batch {
	struct event *events;
	struct slot **slots;
	size_t count;
	size_t capacity;
	size_t weight;
};

struct batch_limits {
	size_t events;
	size_t weight;	  /* which a first event may exceed */
	bool keeps_pages; /* a page that fits them is taken whole */
};

void send_batch_add(struct send_batch *batch, const struct event *event, struct slot *slot);
void send_batch_free(struct send_batch *batch);

struct window_place {
	struct window_page *page; /* NULL at the end */
	size_t index;
};

struct window {
	STAILQ_HEAD(, window_page) pages;
	size_t page_count;
	size_t head;		  /* in the first page: the first event not passed */
	struct window_place scan; /* nothing before it waits */
	size_t count;		  /* of the events not passed */
	size_t weight;
	size_t suspects;
	uint64_t passed_to; /* positions in the source */
	uint64_t read_to;
	uint64_t skipped; /* of the latest page */
};

/* Sequence numbers, both included. A zeroed one holds no event. */
struct span {
	uint64_t first;
	uint64_t last;
};

static inline bool span_contains(struct span span, uint64_t seq)
{
	return seq >= span.first && seq <= span.last;
}

/* What one call of window_pass went over. */
struct progress {
	uint64_t position;
	uint64_t delivered;
	uint64_t weight;
};

void window_init(struct window *window, uint64_t position);

/* Nothing of it may be in flight. */
void window_free(struct window *window);

uint32_t window_weigh(const struct event *event);

/* Takes over a page that was read at read_to. */
void window_add(struct window *window, struct spool_page *read);

/* Moves the oldest waiting events into the batch. True if a limit ended that, false if no more
 * wait. Events in `arrived` are settled instead: they were delivered out of turn. */
bool window_take(struct window *window, struct send_batch *batch, struct batch_limits limits,
		 struct span arrived);

void window_set_state(struct window *window, struct slot *slot, enum slot_state state);

/* The slot of the oldest waiting event, or NULL. */
const struct slot *window_first_waiting(struct window *window);

/* The oldest suspect's slot and event, or NULL. */
struct slot *window_first_suspect(const struct window *window, const struct event **event);

/* The host accepted event `seq`: suspects wait again, and it is the accepting host of those before
 * that event. With `follows_outage`, it is so only for those that it releases a second time.
 * Those that failed without a reason stay if they weigh more than `trusted_weight`. */
void window_release_suspects(struct window *window, uint64_t seq, struct host *host,
			     uint64_t trusted_weight, bool follows_outage);

bool window_can_pass(const struct window *window);

/* Passes the settled events at the head and frees their pages. False if it could not move. */
bool window_pass(struct window *window, struct progress *progress);
