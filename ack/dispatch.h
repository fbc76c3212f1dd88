/* Sends an output's batches as fast as its hosts, bandwidth and budget allow, and acts on what
 * comes back. Live events and a replay take turns. */
#pragma once

#include "ack/attempt.h"

enum { LIVE, REPLAY, LANES };

STAILQ_HEAD(attempts, attempt);

struct dispatch {
	struct lane_context context;
	struct lane lanes[LANES];
	size_t lane_turn;
	struct attempts finished;
	struct attempts spare;
	size_t events_in_flight;
	size_t weight_in_flight;
	struct meter meter;
	struct budget budget;
	size_t weight_wanted; /* by the event that the budget could not pay for */
	uint64_t paused_until_ms;
	bool is_halted; /* by this side, so what fails now is no fault of the destination's */
	void (*wake)(struct dispatch *dispatch); /* there is something for dispatch_settle */
};

/* Opening the links is left to the caller. */
void dispatch_init(struct dispatch *dispatch, struct spool *spool,
		   const struct destination *destination, void (*wake)(struct dispatch *dispatch));

/* The links must be closed, and every attempt settled. */
void dispatch_free(struct dispatch *dispatch);

/* For link_context. */
void dispatch_disconnected(struct link_context *context, const char *reason);

struct dispatch *dispatch_of(struct link_context *context);

/* Acts on the shipments that have finished and the connections that have ended. */
void dispatch_settle(struct dispatch *dispatch, uint64_t now_ms);

void dispatch_send(struct dispatch *dispatch, uint64_t now_ms);

bool dispatch_is_budget_spent(const struct dispatch *dispatch);

/* When dispatch_send may get further without any other change, or NEVER. */
uint64_t dispatch_next_ms(const struct dispatch *dispatch, uint64_t now_ms);
