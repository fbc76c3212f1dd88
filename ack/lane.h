/* One stream of events for an output: what it is owed of a class, or a replay of that class.
 * A lane reads ahead into its window, makes up batches, and tells the spool how far everything has
 * been settled. */
#pragma once

#include "ack/health.h"
#include "ack/overlap.h"
#include "ack/refusal_check.h"

enum purpose {
	PURPOSE_NONE,
	PURPOSE_DELIVER,
	PURPOSE_RECHECK,      /* the oldest suspect, once more */
	PURPOSE_PROBE,	      /* an event from further on, out of turn */
	PURPOSE_CONTACT,      /* nothing, because the transport has asked */
	PURPOSE_HEALTH_PROBE, /* nothing, to see whether a host is back */
};

/* What the lanes of one output have in common. */
struct lane_context {
	struct spool *spool;
	const char *output_id;
	struct consumer_config config;
	struct hosts hosts;
	struct health health;
	bool is_hurried;
};

struct lane {
	struct lane_context *context;
	TAILQ_ENTRY(lane) in_order;
	unsigned class_id;
	uint64_t priority;
	bool is_outranked; /* a higher class may come, and must not wait long behind this one */
	bool is_paused;
	bool is_stopped; /* the output is stopping, and this lane has sent its last */
	bool is_replay;
	bool is_active; /* a replay lane has a job */
	struct spool_replay replay;
	struct window window;
	struct refusal_check check;
	struct spool_page probe_page;
	struct slot probe_slot;
	bool is_checking; /* a probe or a recheck is in flight */
	struct overlap overlap;
	uint64_t unconfirmed_to; /* how far it had read when a connection last ended */
	STAILQ_HEAD(, pending_letter) pending_letters; /* dead letters that wait for room */
	uint64_t complain_at_ms;
	uint64_t acknowledged;
	uint64_t revision; /* of the cursor, when the window began */
	unsigned attempts;
	bool is_stale; /* starts afresh from the spool's position once its attempts have ended */
	uint64_t read_again_ms;
	uint64_t gather_until_ms; /* 0 unless gathering */
	uint64_t gathered_to;
	unsigned postponements; /* in a row: the destination wants this class later */
	uint64_t postponed_until_ms;
	size_t weight_wanted; /* by the event that the budget could not pay for */
};

void lane_init(struct lane *lane, struct lane_context *context, unsigned class_id, bool is_replay);
void lane_free(struct lane *lane);

static inline const struct class_config *lane_class(const struct lane *lane)
{
	return spool_class(lane->context->spool, lane->class_id);
}

/* How many events of its class the output is owed; 0 for a replay. */
uint64_t lane_waiting(const struct lane *lane);

/* Whether it has events to settle, now or later. */
bool lane_has_work(const struct lane *lane);

/* Whether it has a batch in flight, or would make one up now. Checks on suspects do not count. */
bool lane_is_sending(struct lane *lane, uint64_t now_ms);

/* For a lane without work: reads past what is not for this output, so that the cursor follows. */
void lane_skip(struct lane *lane, uint64_t now_ms);

/* The destination wants this class later; after `wait_ms`, and a backoff at least. */
void lane_postpone(struct lane *lane, uint64_t wait_ms, uint64_t now_ms);

/* Ends every wait for what is committed now. */
void lane_flush(struct lane *lane, uint64_t now_ms);

/* Passes what is settled, after `overlap_ms` if the protocol has no acknowledgements, and follows
 * a position that someone else moved. True if the position moved. */
bool lane_advance(struct lane *lane, uint64_t now_ms, uint64_t overlap_ms);

/* Sends again whatever is not acknowledged. True if some of that was called delivered. */
bool lane_resend_unconfirmed(struct lane *lane);

/* Makes up the next batch, if there is anything to send now. */
enum purpose lane_fill_batch(struct lane *lane, struct send_batch *batch,
			     struct batch_limits limits, uint64_t now_ms);

/* Takes back a batch that was not sent. */
void lane_return_batch(struct lane *lane, const struct send_batch *batch, enum purpose purpose);

/* Gives an event that was not delivered its next state. Without room for a dead letter, the lane
 * waits until there is. */
void lane_settle(struct lane *lane, const struct event *event, struct slot *slot,
		 enum slot_state state, const char *reason, uint64_t now_ms);

/* The host accepted event `seq` of this lane, or with UINT64_MAX one of another. */
void lane_note_acceptance(struct lane *lane, struct host *host, uint64_t seq, bool was_probe,
			  uint64_t now_ms);

/* All of it was sent and called delivered, and nothing has come or moved since. */
bool lane_is_sent(const struct lane *lane);

/* When it may have something to send without any other change, or NEVER. */
uint64_t lane_next_ms(const struct lane *lane, uint64_t now_ms);
