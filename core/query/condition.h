/* Questions about an event, as written under `when`: equals, contains, regexp, range, network,
 * has_fields, and, or, not. Several in one map, and several fields in one of them, must all hold.
 */
#pragma once

#include "core/event/event.h"
#include "core/event/kinds.h"

struct condition;

/* In this order `and` is the least of its parts and `or` the greatest. */
enum truth {
	TRUTH_NO,
	TRUTH_UNKNOWN, /* it depends on a regular expression that ran into its limit */
	TRUTH_YES,
};

typedef const struct condition *as_condition_type;
extern const struct setting_kind as_condition;

/* No condition, NULL, holds for every event. The arena is scratch. */
enum truth condition_test(const struct condition *condition, const struct event *event,
			  struct arena *arena);
