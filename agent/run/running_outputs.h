/* The running outputs: one consumer loop for each. */
#pragma once

#include "agent/run/state.h"

/* Stops the outputs that `config` does not have in the same form; with NULL, all of them.
 * Returns true once those are gone. */
bool running_outputs_retire(struct agent *agent, const struct config *config);

/* Tells the spool of agent->config's outputs, and starts those that do not run yet. */
int running_outputs_start(struct agent *agent, struct err *err);

void running_outputs_wake(struct agent *agent);
void running_outputs_hurry(struct agent *agent);
void running_outputs_flush(struct agent *agent, const char *id); /* NULL for all */
bool running_outputs_are_done(const struct agent *agent);

/* Adds to the entries that the spool has made, and adds "uplinks" and "pauses". */
void running_outputs_report(const struct agent *agent, cJSON *status);
