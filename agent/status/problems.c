#include "agent/status/problems.h"

#include "core/base/clock.h"
#include "core/base/units.h"

const char *problem_date(struct problems *problems, const cJSON *object, const char *name)
{
	int64_t wait_ns = MAX(report_get_time(object, name) - problems->now_ns, NS_PER_SECOND);

	return PROBLEM_TEXT(problems, "on %.10s, in %s", report_get_text(object, name),
			    units_duration((uint64_t)(wait_ns / NS_PER_SECOND) * 1000).text);
}

bool output_holds_spool(const cJSON *output)
{
	return report_get_flag(output, "required") && report_get_flag(output, "configured") &&
	       report_get_count(output, "waiting");
}

bool output_is_in_state(const cJSON *output, const char *state)
{
	const char *actual = report_get_text(output, "state");

	return actual && strcmp(actual, state) == 0;
}
