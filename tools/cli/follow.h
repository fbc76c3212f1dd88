/* Reading a spool as it grows. It needs nothing of the agent, and so outlasts its restarts. */
#pragma once

#include "spool/view.h"

/* Scans the spool, and then what each commit adds, class by class, until SIGINT, SIGTERM or the
 * reader of standard output leaves. `deleted` is told only of events that came too quickly to be
 * read. -ESPIPE if the spool no longer continues what was read. */
int follow_spool(const struct spool_config *config, const struct spool_scan *scan, struct err *err);

/* Whether such a signal has come, so that a visit can end a long scan. */
bool follow_is_stopping(void);
