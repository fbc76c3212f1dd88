/* All that surrounds the flow of events: signals, timers, the control socket, monitoring. */
#pragma once

#include "agent/run/state.h"

/* services_stop follows even if this fails. */
int services_start(struct agent *agent, struct err *err);

/* Follows agent->config, at the start and at each reload. */
int services_configure(struct agent *agent, struct err *err);

void services_committed(struct agent *agent, uint64_t ticket);

/* Ends what uses the spool. Signals stay caught, so that a second one cannot cut the last
 * commit short, until services_close. The memory goes once the loop has ended. */
void services_stop(struct agent *agent);
void services_close(struct agent *agent);

/* The configuration's files are about to be read, so only later changes call for a reload. */
void services_note_reading(struct agent *agent);

/* Keeps a SIGHUP pending until services_start can catch it. */
void services_defer_hangup(bool defers);

/* Of services_stop, only what tells commands that no agent runs. */
void services_withdraw(struct agent *agent);
