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
	uint64_t gaps;
	uint64_t waiting;  /* now, whichever run stored them, also for outputs that are gone */
	bool has_replay;   /* one is unfinished */
	bool has_read_all; /* every input reached its end */
};

/* For an agent on a thread of another program. It then takes no signals, and tells no service
 * manager of its state. The functions run on the loop. */
struct agent_guest {
	struct submission_queue *published;
	int close_fd;		     /* becomes readable when the agent is to close */
	_Atomic uint64_t deliver_ms; /* how long its outputs may then take over what is stored */

	void (*started)(struct agent_guest *guest);
	void (*failed)(struct agent_guest *guest, int code, const struct err *err);

	struct agent *agent; /* while it runs, and so also after instance_fail has ended it */
};

struct agent_options {
	enum agent_mode mode;
	uint64_t timeout_ms;	   /* stop after this long; 0 is never */
	bool is_service;	   /* the configuration decides how it logs */
	struct agent_guest *guest; /* NULL for a command */

	/* Optional; runs five times a second. */
	void (*progress)(void *context, const struct agent_totals *totals);
	void *context;
};

/* Returns once the agent has stopped: false if it failed, which it has then logged.
 * It takes a reference to the configuration for as long as it runs. */
bool agent_run(struct config *config, const struct agent_options *options,
	       struct agent_totals *totals);

/* After instance_fail, once no thread works for the agent: gives up its sockets and its spool, so
 * that another can take them. Its memory and its other files are lost. */
void agent_abandon(struct agent *agent);
