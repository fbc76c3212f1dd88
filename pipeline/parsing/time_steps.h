/* What the layouts of time_layout.h are compiled to. */
#pragma once

#include "pipeline/parsing/time_layout.h"

enum time_part {
	TIME_LITERAL,
	TIME_SPACE, /* any run of white space */
	TIME_YEAR,
	TIME_SHORT_YEAR,
	TIME_MONTH,
	TIME_MONTH_NAME,
	TIME_DAY,
	TIME_DAY_OF_YEAR,
	TIME_WEEKDAY_NAME,
	TIME_HOUR,
	TIME_HOUR_OF_12,
	TIME_HALF_OF_DAY,
	TIME_MINUTE,
	TIME_SECOND,
	TIME_FRACTION,		 /* digits */
	TIME_POINT_AND_FRACTION, /* may be absent */
	TIME_ZONE,		 /* Z, an offset or a name */
	TIME_EPOCH_SECONDS,
	TIME_PART_COUNT,
};

struct time_step {
	enum time_part part;
	char literal;
};

enum { TIME_MAX_STEPS = 100 };

struct time_layout {
	int64_t epoch_unit_ns; /* 0 unless it is UNIX or the like */
	bool is_iso8601;
	struct time_names names;
	size_t count;
	struct time_step steps[TIME_MAX_STEPS];
	bool has[TIME_PART_COUNT];
};
