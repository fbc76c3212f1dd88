/* What the parts of the agent share. Private to agent/.
 *
 * Callbacks only note what happened and call agent_request_review(). One function, run from the
 * loop, then compares what is running with what should be, so that start, reload and stop share a
 * path and nothing is freed while a caller still uses it. */
#pragma once

#include "agent/run/agent.h"

#include <sys/queue.h>

enum agent_phase {
	PHASE_CHANGING, /* on the way to `config` */
	PHASE_RUNNING,
	PHASE_STOPPING_INPUTS,
	PHASE_STOPPING_OUTPUTS,
	PHASE_CLOSING_SPOOL,
	PHASE_CLOSED,
};

struct agent {
	uv_loop_t loop;
	const struct agent_options *options;
	enum agent_phase phase;
	bool has_started;     /* it reached PHASE_RUNNING */
	bool is_half_changed; /* routes may name outputs that will not run, so intake waits */
	bool wants_stop;
	bool wants_finish; /* to stop the inputs, deliver, and then stop */
	bool wants_reload;
	bool has_failed;

	struct config *config;	     /* what runs, or is about to */
	struct config *fallback;     /* during a reload: what ran before */
	struct config *next;	     /* read for a reload, which begins once `lookup` is over */
	struct blocking_job *lookup; /* of the names to listen on, or NULL */
	struct err reload_error;
	int64_t reload_error_ns; /* 0 unless the latest reload was refused */

	struct spool *spool;
	struct spool_listener spool_listener;
	bool spool_is_broken;
	uint64_t committed_ticket;
	uint64_t last_ticket; /* covers the last event of inputs that have ended; 0 before */
	uint64_t idle_at_seq; /* the spool's end when all outputs were last seen idle */

	TAILQ_HEAD(, running_input) inputs;
	TAILQ_HEAD(, running_output) outputs;
	TAILQ_HEAD(, running_cluster) clusters;
	struct uplinks uplinks;
	struct kept_files kept_files; /* during a reload */
	struct services *services;
	struct history *history; /* NULL unless monitoring is, or has been, served */
	char *read_buffer;

	int64_t started_ns;
	uint64_t started_ms;
	struct agent_totals at_start; /* what the spool had counted in earlier runs */
	struct agent_totals totals;

	uint64_t lap_began_ms;	/* for timing the turns of inputs */
	uint64_t stop_began_ms; /* 0 before */

	uv_idle_t review;

	/* Set by agent.c, so that the parts which it calls need not call it back by name. */
	uv_idle_cb on_review;
	cJSON *(*report)(struct agent *agent);
	void (*resume_inputs)(struct agent *agent);
	void (*ask_for_sources)(struct agent *agent);

	uv_prepare_t turn_timer;
	uint64_t busy_ns; /* at the end of the last turn: the clock, less all time spent waiting */
	uint64_t longest_turn_ns;
};

/* Has the review run in the next turn of the loop. */
void agent_request_review(struct agent *agent);

/* Logs the error, and stops the agent with a failure. */
void agent_fail(struct agent *agent, int code, const struct err *err);
