/* Questions about an event, as written under `when`: equals, contains, regexp, matches, range,
 * network, has_fields, and, or, not. Several in one map, and several fields in one of them, must
 * all hold.
 */
#pragma once

#include "core/event/event.h"
#include "core/query/comparison.h"

struct condition;

/* In this order `and` is the least of its parts and `or` the greatest. */
enum truth {
	TRUTH_NO,
	TRUTH_UNKNOWN, /* for a regular expression that ran into its limit, or a pod that is unknown
			*/
	TRUTH_YES,
};

static inline enum truth truth_and(enum truth a, enum truth b)
{
	return MIN(a, b);
}

static inline enum truth truth_of_search(enum regex_result result)
{
	return result == REGEX_MATCH	 ? TRUTH_YES
	       : result == REGEX_GAVE_UP ? TRUTH_UNKNOWN
					 : TRUTH_NO;
}

typedef const struct condition *as_condition_type;
extern const struct setting_kind as_condition;

/* Narrows *all, which starts as NULL, by a comparison whose texts it borrows. */
int condition_add_comparison(struct condition **all, struct arena *arena,
			     const struct comparison *comparison, struct err *err);

/* False if the condition holds for no event with a time in this range, both ends included. */
bool condition_may_hold(const struct condition *condition, int64_t earliest_ns, int64_t latest_ns);

/* No condition, NULL, holds for every event. The arena is scratch. */
enum truth condition_test(const struct condition *condition, const struct event *event,
			  struct arena *arena);
