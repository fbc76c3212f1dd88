/* Sizes, durations and counts as people type and read them. */
#pragma once

#include "core/base/str.h"

/* "512", "64KiB", "1.5 GB". KB, MB, GB and TB are powers of 1000; K, M, G and T of 1024. */
bool units_parse_size(struct str text, uint64_t *bytes);

/* "500ms", "2h45m", "90d"; also ns, us, s, w and y (365 days). A bare number is seconds.
 * It is rounded to milliseconds, but never down to 0. */
bool units_parse_duration(struct str text, uint64_t *ms);

/* Returned by value, so that a call can stand in an argument list: units_size(n).text */
struct phrase {
	char text[32];
};

struct phrase units_size(uint64_t bytes);  /* "1.5 MiB" */
struct phrase units_duration(uint64_t ms); /* "2h 45m" */
struct phrase units_count(uint64_t count); /* "24,000" */

/* "90d", "36h", "0s": exact, and as a setting takes it. */
struct phrase phrase_period(uint64_t ms);

/* "1 event", "24,000 events". The noun is short, and takes an s. */
struct counted {
	char text[64];
};

struct counted counted(uint64_t count, const char *noun);
