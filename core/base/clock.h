/* Wall time is nanoseconds since 1970 in UTC, and may jump. Timers use the monotonic clock. */
#pragma once

#include "core/base/buf.h"

#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)
#define NS_PER_DAY (86400 * NS_PER_SECOND)
#define NEVER UINT64_MAX /* as a deadline or a wait in milliseconds */

/* 2025-01-01, before any holdfast was built: a clock that says less has not been set. */
#define CLOCK_IS_SET_NS INT64_C(1735689600000000000)

static inline bool clock_is_set(int64_t wall_ns)
{
	return wall_ns >= CLOCK_IS_SET_NS;
}

/* The sum of two times or lengths, held within what can be negated. */
static inline int64_t time_add(int64_t a_ns, int64_t b_ns)
{
	int64_t sum_ns;

	if (__builtin_add_overflow(a_ns, b_ns, &sum_ns))
		return b_ns > 0 ? INT64_MAX : -INT64_MAX;
	return MAX(sum_ns, -INT64_MAX);
}

struct machine_time {
	int64_t wall_ns;
	uint64_t boot_id;   /* where the kernel does not tell, each process has its own */
	uint64_t uptime_ms; /* with the time spent suspended */
};

struct machine_time machine_time_now(void); /* on the loop thread only */

int64_t clock_wall_ns(void);
uint64_t clock_monotonic_ms(void);
int64_t clock_coarse_ns(void);	    /* monotonic and cheapest; moves every few milliseconds */
int64_t clock_thread_cpu_ns(void);  /* what the calling thread has used; a system call */
int64_t clock_process_cpu_ns(void); /* the same for all threads */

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
