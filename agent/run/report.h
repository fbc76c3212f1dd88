/* The running agent's status document and totals. */
#pragma once

#include "agent/run/state.h"

/* The live status document, which the caller deletes. */
cJSON *agent_report(struct agent *agent);

/* Brings agent->totals up to date. */
void agent_measure(struct agent *agent);
