/* One stream of events for an output: what it is owed, or a replay. A lane reads ahead into its
 * window, makes up batches, and tells the spool how far everything has been settled. */
#pragma once

#include "ack/health.h"
#include "ack/overlap.h"
#include "ack/refusal_check.h"

enum purpose {
	PURPOSE_NONE,
	PURPOSE_DELIVER,
	PURPOSE_RECHECK,      /* the oldest suspect, once more */
	PURPOSE_PROBE,	      /* an event from further on, out of turn */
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
};

void lane_init(struct lane *lane, struct lane_context *context, bool is_replay);
void lane_free(struct lane *lane);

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

/* All of it was sent and called delivered. */
bool lane_is_sent(const struct lane *lane);

/* When it may have something to send without any other change, or NEVER. */
uint64_t lane_next_ms(const struct lane *lane, uint64_t now_ms);
