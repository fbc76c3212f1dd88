/* Sends an output's batches, the highest class first, as fast as its hosts and its uplink allow,
 * and acts on what comes back. */
#pragma once

#include "ack/attempt.h"
#include "ack/lanes.h"
#include "ack/outsized.h"

STAILQ_HEAD(attempts, attempt);

struct dispatch {
	struct lane_context context;
	struct lanes lanes;
	struct attempts finished;
	struct attempts spare;
	size_t events_in_flight;
	struct uplink_member member;
	struct outsized_sender outsized;
	uint64_t retry_after_ms; /* the destination wants nothing until then */
	uint64_t send_again_ms;	 /* the uplink may allow more by then, or NEVER */
	bool has_begun;		 /* dispatch_send has run */
	bool has_sent;
	bool is_contacting;
	bool is_rewinding; /* a transport has asked for a job that moves a cursor */
	bool is_halted;	   /* by this side, so what fails now is no fault of the destination's */
};

/* Leaves the hosts to the caller. `wake` also says that there is something for dispatch_settle. */
void dispatch_init(struct dispatch *dispatch, struct spool *spool, struct uplinks *uplinks,
		   const struct destination *destination,
		   void (*wake)(struct uplink_member *member));

/* The transports must be closed, and every attempt settled. */
void dispatch_free(struct dispatch *dispatch);

/* For transport_context. */
void dispatch_disconnected(struct transport_context *context, const char *reason);

struct dispatch *dispatch_of(struct transport_context *context);

/* Acts on the shipments that have finished and the connections that have ended. */
void dispatch_settle(struct dispatch *dispatch, uint64_t now_ms);

void dispatch_send(struct dispatch *dispatch, uint64_t now_ms);

/* Whether the destination may yet turn out to need events, although none waits. */
bool dispatch_awaits_news(const struct dispatch *dispatch);

/* A lane that waits for the budget to renew, if no other has anything that it could send. */
const struct lane *dispatch_spent_lane(const struct dispatch *dispatch);

/* When dispatch_send may get further without any other change, or NEVER. */
uint64_t dispatch_next_ms(const struct dispatch *dispatch, uint64_t now_ms);
