/* When commits, upkeep and the steps of a job happen. It stands above all the other parts, which
 * never call it: they only mark a commit as due. */
#pragma once

#include "spool/spool.h"

/* A stop tries these in turn, until a last commit succeeds. */
enum closing_step {
	NOT_CLOSING,
	CLOSE_WITH_EVENTS,
	CLOSE_MAKING_ROOM, /* the events did not fit; saving the cursors may free segments */
	CLOSE_WITH_EVENTS_AGAIN,
	CLOSE_WITHOUT_EVENTS,
	CLOSE_DONE,
};

struct scheduler {
	uv_prepare_t each_turn;
	uv_timer_t timer; /* for what is due */
	uv_timer_t tick;
	unsigned open_handles;
	uint64_t reclaim_at_ms;
	enum closing_step closing;
	uint64_t closing_since_ms;
	void (*closed)(struct spool *spool);
};

/* `closed` runs after spool_close, once the loop no longer refers to the spool. */
void scheduler_start(struct spool *spool, void (*closed)(struct spool *spool));
