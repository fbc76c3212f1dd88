/* The running outputs: one consumer loop for each. */
#pragma once

#include "agent/run/state.h"

/* Stops the outlets that `config` does not have in the same form; with NULL, all of them.
 * Returns true once those are gone. */
bool outlets_retire(struct agent *agent, const struct config *config);

/* Tells the spool of agent->config's outputs, and starts those that do not run yet. */
int outlets_start(struct agent *agent, struct err *err);

void outlets_wake(struct agent *agent);
void outlets_hurry(struct agent *agent);
bool outlets_are_idle(const struct agent *agent);

/* Adds to the entries that the spool has made. */
void outlets_report(const struct agent *agent, cJSON *outputs);
