/* What a program's inputs, processors and outputs have in common: settings, state and lifetime. */
#pragma once

#include "core/base/blocking_job.h"
#include "inputs/input.h"
#include "library/call.h"
#include "outputs/output.h"
#include "pipeline/processor.h"

/* The calls of a program's functions that run off the loop. A job can be abandoned, but
 * holdfast_close must not return while the program's code runs. */
struct running_calls {
	pthread_mutex_t lock;
	pthread_cond_t ended;
	long count; /* below 0 for a moment if a call ends before it is counted */
};

#define RUNNING_CALLS_NONE \
	((struct running_calls){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0})

void running_calls_await(struct running_calls *calls);

/* A program's type, and the same as the agent knows types. */
struct custom_type {
	struct holdfast_type given;
	const struct setting *settings;
	size_t setting_count;
	size_t self_size;
	struct running_calls *calls;
	union {
		struct input_type input;
		struct processor_type processor;
		struct output_type output;
	};
};

/* From a member of that union, as a registry gives it. */
static inline const struct custom_type *custom_type_of(const void *member)
{
	return (const void *)((const char *)member - offsetof(struct custom_type, input));
}

union setting_value {
	const char *text;
	bool truth;
	uint64_t number;
};

/* What the agent allocates for a component, and fills from the type's settings. */
struct custom_self {
	struct holdfast_component *component;
	union setting_value values[];
};

/* It has copies of its settings, since a call off the loop may outlive the configuration. */
struct holdfast_component {
	const struct custom_type *type;
	struct instance *instance;
	atomic_int references;
	struct arena arena;
	union setting_value *values;
	void *state;
	bool is_prepared;
	struct custom_input *input; /* of an input that has been started */
};

/* Builds the table of settings from type->given. */
int custom_type_read_settings(struct custom_type *type, struct arena *arena, struct err *err);

/* For a type's `check`: makes the component, which the node's configuration then holds. */
int component_prepare(struct custom_self *self, const struct custom_type *type,
		      struct conf_node *node, struct err *err);

/* Starts a job whose `run` calls the program and then component_end_call. Until then the component
 * stays. */
struct blocking_job *component_start_call(struct holdfast_component *component, uv_loop_t *loop,
					  const struct blocking_job_ops *ops, void *data);
void component_end_call(struct holdfast_component *component);
