/* Times as people type them on a command line, in UTC unless a zone is given:
 *   2026-03-01   2026/3/1   1 Mar 2026   March 1, 2026   01/Mar/2026
 *   any of those, then 9:30, 09:30:15 or 09:30:15.250, then Z, UTC or +02:00
 *   2h   2h ago   -2h   now   today   yesterday   @1772323200
 * What could mean two things, such as 01/03/2026 or a bare number, is refused. */
#pragma once

#include "core/base/err.h"

#include <stdint.h>

int typed_time_parse(const char *typed, int64_t now_ns, int64_t *time_ns, struct err *err);
