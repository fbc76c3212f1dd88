/* The running inputs as a whole: starting, stopping and resuming them, and asking each in turn. */
#pragma once

#include "agent/run/state.h"

/* Stops the inputs that `config` does not have in the same form; with NULL, all of them.
 * Returns true once those are gone. */
bool running_inputs_retire(struct agent *agent, const struct config *config);

/* Puts the inputs on agent->config's pipeline, as soon as the spool knows its outputs. */
void running_inputs_reroute(struct agent *agent);

/* Starts the inputs of agent->config that do not run yet. */
int running_inputs_start(struct agent *agent, struct err *err);

/* The first step of a reload: starts the inputs that agent->config adds and whose start may fail,
 * unless one that is still running might be in their way. They get no room until
 * running_inputs_reroute. */
int running_inputs_start_added(struct agent *agent, struct err *err);

/* Closes the files that a reload has left without an input. */
void running_inputs_close_kept_files(struct agent *agent);

void running_inputs_resume(struct agent *agent);

/* Once in a turn of the loop: lets the inputs that ran out of time go on. */
void running_inputs_renew_turns(struct agent *agent);
void running_inputs_committed(struct agent *agent, uint64_t ticket);
void running_inputs_changed(struct agent *agent);

/* Calls intake_source_wait for every file that an input may yet read. */
void running_inputs_ask_for_sources(struct agent *agent);
bool running_inputs_have_ended(const struct agent *agent);

/* Hands it to the request's "input", or to the only one that imports. Needs PHASE_RUNNING. */
int running_inputs_import(struct agent *agent, const struct input_import *import, struct err *err);

void running_inputs_report(const struct agent *agent, cJSON *inputs);
void running_inputs_each_device(const struct agent *agent, device_fn visit, void *context);
void running_inputs_collect_news(const struct agent *agent, struct relay_news *news);
void running_inputs_measure(const struct agent *agent, struct agent_totals *totals);
