/* An output's lanes, two for each class, in the order in which they are served: by priority, and
 * among equals the one that has waited longest. */
#pragma once

#include "ack/lane.h"
#include "ack/pauses.h"

struct lanes {
	TAILQ_HEAD(, lane) in_order;
	unsigned class_count;
};

#define LANES_EACH(item, lanes)                                         \
	for (struct lane *item = TAILQ_FIRST(&(lanes)->in_order); item; \
	     (item) = TAILQ_NEXT(item, in_order))

void lanes_init(struct lanes *lanes);
void lanes_free(struct lanes *lanes);

/* Adds lanes for new classes, and gives each its class's priority and pause. */
void lanes_update(struct lanes *lanes, struct lane_context *context, const struct pauses *pauses);

/* The lane has had its turn. */
void lanes_put_behind_equals(struct lanes *lanes, struct lane *lane);

/* Those that gather all stop when the first does, so that a radio wakes once for them. */
void lanes_gather_together(struct lanes *lanes, uint64_t now_ms);

bool lanes_are_paused(const struct lanes *lanes);
