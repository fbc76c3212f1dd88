/* Members of a JSON document as people read them. One that is null or missing reads as a dash. */
#pragma once

#include "core/base/report.h"
#include "core/base/units.h"

struct phrase phrase_count(const cJSON *object, const char *name);
struct phrase phrase_number(const cJSON *object, const char *name); /* to be typed: no commas */
struct phrase phrase_size(const cJSON *object, const char *name);
struct phrase phrase_time(const cJSON *object, const char *name); /* RFC 3339, to the second */
struct phrase phrase_age(const cJSON *object, const char *name);  /* of a time, until now */
struct phrase phrase_seconds(const cJSON *object, const char *name);

/* "90d", "36h", "0s": exact, and as a setting takes it. */
struct phrase phrase_period(uint64_t ms);

/* "1 event", "24,000 events". The noun is short, and takes an s. */
struct counted {
	char text[64];
};

struct counted counted(uint64_t count, const char *noun);

/* Takes the length of the leap. */
#define UNCONFIRMED_LEAP                                                                         \
	"The clock moved %s ahead while the agent was not running, which does not count toward " \
	"expiry. If the clock is right, run `holdfast retention --confirm-clock`."
