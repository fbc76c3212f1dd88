/* The running agent: a configuration's inputs and outputs around its spool, on one loop. */
#pragma once

#include "agent/config/config.h"

enum agent_mode {
	AGENT_FOLLOW, /* until a signal */
	AGENT_ONCE,   /* read the inputs that have an end to that end, deliver, and stop */
	AGENT_DRAIN,  /* only deliver */
	AGENT_IMPORT, /* only take what `import` brings, until a signal */
};

/* Of this run, summed over inputs and outputs. */
struct agent_totals {
	uint64_t read;
	uint64_t bytes_read;
	uint64_t bytes_unread;
	uint64_t delivered;
	uint64_t dead;
	uint64_t waiting;  /* now, whichever run stored them, also for outputs that are gone */
	bool has_replay;   /* one is unfinished */
	bool has_read_all; /* every input reached its end */
};

struct agent_options {
	enum agent_mode mode;
	uint64_t timeout_ms; /* stop after this long; 0 is never */
	bool is_service;     /* the configuration decides how it logs */

	/* Optional; runs five times a second. */
	void (*progress)(void *context, const struct agent_totals *totals);
	void *context;
};

/* Returns once the agent has stopped: false if it failed, which it has then logged.
 * It takes a reference to the configuration for as long as it runs. */
bool agent_run(struct config *config, const struct agent_options *options,
	       struct agent_totals *totals);
