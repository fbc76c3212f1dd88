/* The running agent's account of itself. */
#pragma once

#include "agent/run/state.h"

/* The live status document, which the caller deletes. */
cJSON *agent_report(struct agent *agent);

/* Brings agent->totals up to date. */
void agent_measure(struct agent *agent);
