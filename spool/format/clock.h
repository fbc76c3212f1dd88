/* What the ledger knows of time; spool/read/clock.h and corrections.h give the rules. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MAX_LEAPS = 16 };

/* A move of the wall clock by more than 30 days, which has not been counted. */
struct clock_leap {
	int64_t length_ns; /* below 0 for one back */
	int64_t stop_ns;   /* the believed time of the stop that it lay across; 0 if it was seen */
};

/* The first four are of one moment. A zeroed one has never been read. */
struct ledger_clock {
	int64_t time_ns; /* believed: it never goes back, and only its differences mean anything */
	int64_t wall_ns; /* carried on by the uptime while the clock is not set; 0 if it never was
			  */
	uint64_t boot_id;
	uint64_t uptime_ms;
	int64_t stop_ns;   /* the believed time of the first stop since the clock was last set */
	int64_t behind_ns; /* what smaller moves back have taken off the wall clock */
	struct {
		struct clock_leap items[MAX_LEAPS]; /* oldest first */
		size_t count;
	} leaps;
};

/* For the read times that an unset clock gave to a class's events, up to the next correction's. */
struct correction {
	uint64_t first_seq;
	uint64_t boot_id;
	int64_t booted_ns; /* when the machine started, by that clock */
	int64_t offset_ns; /* to add; 0 until the clock is seen set in that boot */
	int64_t set_ns;	   /* when that was */
};
