/* When things run: identification and reading from an idle handle, a bounded amount at a time;
 * scans and upkeep from timers. The other parts only change states, and ask for scans. */
#pragma once

#include "inputs/filestream/tailer.h"

void schedule_start(struct tailer *tailer); /* and the first scan */

/* Sets going whatever the states call for. */
void schedule_update(struct tailer *tailer);

void schedule_finish_scan(struct tailer *tailer); /* if one is under way */

/* Reads what could not be read after a restart, for a second at most, and then calls `drained`. */
void schedule_drain(struct tailer *tailer, void (*drained)(struct tailer *tailer));

void schedule_stop(struct tailer *tailer); /* ends with intake_closed */
