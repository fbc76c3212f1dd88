/* Reading a spool as it grows. It needs nothing of the agent, and so outlasts its restarts. */
#pragma once

#include "spool/view.h"
#include "tools/cli/command.h"

/* Scans the spool, and then what each commit adds, class by class, until SIGINT, SIGTERM or the
 * reader of standard output leaves. `deleted` is told only of events that came too quickly to be
 * read. -ESPIPE if the spool no longer continues what was read. `config` came from `where`,
 * which is read again for the keys when they rotate. */
int follow_spool(const struct spool_choice *where, const struct spool_config *config,
		 const struct spool_scan *scan, struct err *err);

/* Whether such a signal has come, so that a visit can end a long scan. */
bool follow_is_stopping(void);
