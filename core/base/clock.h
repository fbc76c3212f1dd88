/* Wall time is nanoseconds since 1970 in UTC, and may jump. Timers use the monotonic clock. */
#pragma once

#include "core/base/buf.h"

#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)
#define NEVER UINT64_MAX /* as a deadline or a wait in milliseconds */

int64_t clock_wall_ns(void);
uint64_t clock_monotonic_ms(void);
int64_t clock_coarse_ns(void);	   /* monotonic and cheapest; moves every few milliseconds */
int64_t clock_thread_cpu_ns(void); /* what the calling thread has used; a system call */

/* Takes tm_year to tm_sec as a time in UTC. False for a date that does not exist or that
 * nanoseconds cannot hold (before 1678 or after 2261). */
bool time_from_civil(const struct tm *civil, int64_t *time_ns);

/* Whether the time lies in those years, and so can be read back from its text. */
bool time_is_in_calendar(int64_t time_ns);

/* The date and time in UTC, with tm_wday and tm_yday. Returns the nanoseconds left over. */
uint32_t time_to_civil(int64_t time_ns, struct tm *civil);

/* ISO 8601 as people write it: a date, then optionally `T` or a space and a time with or without
 * seconds and a fraction, then optionally `Z`, `UTC` or an offset. No zone means UTC. */
bool time_parse_iso8601(struct str text, int64_t *time_ns);

/* Adds RFC 3339 in UTC, with as many of 3, 6 or 9 fraction digits as the time needs. */
void time_add_rfc3339(struct buf *out, int64_t time_ns);

/* Reads the digits after a decimal point as that fraction of the unit. False if there are none. */
bool time_take_fraction(struct str *text, int64_t unit_ns, int64_t *nanos);
