/* One running input, and its intake: the way through the pipeline into the spool, which also keeps
 * the input's positions. */
#pragma once

#include "agent/run/state.h"

struct running_input {
	TAILQ_ENTRY(running_input) in_list;
	struct agent *agent;
	struct intake intake;
	struct config *config; /* keeps `input` alive across reloads */
	const struct configured_input *input;
	struct config *routing; /* keeps `entry` alive */
	struct pipeline_entry *entry;
	const struct pod_needs *pods; /* of `routing` too */
	uint64_t classes;	      /* those in which it needs room to read at all */
	char *state_owner;
	enum { INPUT_READING, INPUT_ENDED, INPUT_STOPPING, INPUT_CLOSED } state;
	bool is_early;	   /* a reload started it before setting its outputs, so it gets no room */
	uint64_t spent_ms; /* of its turn */
	uint64_t read;
	struct pipeline_counts counts;
	struct err failure; /* that ended it */
	int64_t failed_ns;  /* 0 if there was none */
};

/* For the intake of a running_input. */
extern const struct intake_ops running_input_ops;
