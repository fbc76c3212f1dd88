#include "agent/status/problems.h"
#include "core/base/clock.h"
#include "core/base/known_error.h"
#include "core/base/units.h"

/* A shorter wait is ordinary. */
enum { LATE_MS = 60 * 1000 };

static uint64_t age_ms(const struct problems *problems, int64_t time_ns)
{
	return (uint64_t)MAX(problems->now_ns / NS_PER_MS - time_ns / NS_PER_MS, 0);
}

/* For how long events have waited for the output while this agent delivered none. */
static uint64_t stalled_ms(const struct problems *problems, const cJSON *output)
{
	int64_t since_ns = MAX(report_get_time(output, "last_delivery_at"),
			       report_get_time(output, "oldest_waiting_at"));
	const cJSON *agent = report_get(problems->status, "agent");

	if (!report_get_count(output, "waiting") || output_is_in_state(output, "gathering"))
		return 0;
	return MIN(age_ms(problems, since_ns), report_get_count(agent, "uptime_seconds") * 1000);
}

static void add_failure(struct problems *problems, const cJSON *output, uint64_t stalled)
{
	static const struct known_error silence = {
		.summary = "no reply has come",
		.remedy = "Check the destination, and the network on the way."};
	const char *id = report_get_text(output, "id");
	const char *error = report_get_text(output, "last_error");
	int64_t since_ns = report_get_time(output, "failing_since");
	bool is_stalled = stalled >= problems->stall_timeout_ms;

	if (!since_ns) {
		since_ns = problems->now_ns - (int64_t)stalled * NS_PER_MS;
		if (report_get_time(output, "last_error_at") < since_ns)
			error = NULL;
	}
	const struct known_error *known = error ? known_error_of(str_from(error)) : &silence;
	PROBLEM_ADD(problems,
		    is_stalled && output_holds_spool(output) ? PROBLEM_FAULT : PROBLEM_WARNING,
		    PROBLEM_TEXT(problems, "Output %s %s, with %s waiting: %s.", id,
				 is_stalled ? PROBLEM_TEXT(problems, "has delivered nothing for %s",
							   units_duration(stalled).text)
					    : "is failing",
				 counted(report_get_count(output, "waiting"), "event").text,
				 known->summary),
		    since_ns,
		    PROBLEM_TEXT(problems, "%s The agent keeps trying.",
				 known->remedy ? known->remedy : "Mend what the error names."),
		    error);
}

static void add_spent_budget(struct problems *problems, const cJSON *output)
{
	const cJSON *budget = report_get(output, "budget");
	const char *uplink = report_get_text(output, "uplink");

	PROBLEM_ADD(problems, PROBLEM_WARNING,
		    PROBLEM_TEXT(problems, "Output %s has spent its budget, with %s waiting.",
				 report_get_text(output, "id"),
				 counted(report_get_count(output, "waiting"), "event").text),
		    report_get_time(output, "last_delivery_at"),
		    .remedy = PROBLEM_TEXT(
			    problems, "Raise the `budget` of %s%s, or wait until it renews%s%s.",
			    uplink ? "uplink " : "the output", uplink ? uplink : "",
			    report_get_text(budget, "renews_at") ? " " : "",
			    report_get_text(budget, "renews_at")
				    ? problem_date(problems, budget, "renews_at")
				    : ""));
}

static void find_backlog(struct problems *problems, const cJSON *output)
{
	int64_t oldest_ns = report_get_time(output, "oldest_waiting_at");
	uint64_t drain_seconds = report_get_count(output, "drain_seconds");

	if (output_is_in_state(output, "sending") && drain_seconds &&
	    age_ms(problems, oldest_ns) >= LATE_MS)
		PROBLEM_ADD(problems, PROBLEM_NOTICE,
			    PROBLEM_TEXT(problems,
					 "Output %s is behind by %s, which it sends in about %s at "
					 "its present rate.",
					 report_get_text(output, "id"),
					 counted(report_get_count(output, "waiting"), "event").text,
					 units_duration(drain_seconds * 1000).text),
			    .since_ns = oldest_ns);
}

static void find_delay(struct problems *problems, const cJSON *output)
{
	uint64_t stalled = stalled_ms(problems, output);

	if (output_is_in_state(output, "paused"))
		return; /* find_pause tells */
	if (output_is_in_state(output, "budget_spent"))
		add_spent_budget(problems, output);
	else if (report_get_text(output, "failing_since") ||
		 stalled >= MIN(problems->stall_timeout_ms, LATE_MS))
		add_failure(problems, output, stalled);
	else
		find_backlog(problems, output);
}

static void find_abandoned(struct problems *problems, const cJSON *output)
{
	const char *id = report_get_text(output, "id");
	uint64_t waiting = report_get_count(output, "waiting");

	if (waiting)
		PROBLEM_ADD(
			problems, PROBLEM_WARNING,
			PROBLEM_TEXT(problems, "Output %s is no longer configured, but is owed %s.",
				     id, counted(waiting, "event").text),
			report_get_time(output, "oldest_waiting_at"),
			.remedy =
				PROBLEM_TEXT(problems,
					     "Hand them on with `holdfast cursor move %s OUTPUT`, "
					     "or give them up with `holdfast cursor drop %s`.",
					     id, id));
}

static void find_dead_letters(struct problems *problems, const cJSON *output)
{
	const char *id = report_get_text(output, "id");
	uint64_t count = report_get_count(output, "dead_letters");

	if (count)
		PROBLEM_ADD(
			problems, PROBLEM_WARNING,
			PROBLEM_TEXT(problems, "Output %s has %s, which it could not deliver.", id,
				     counted(count, "dead letter").text),
			report_get_time(output, "dead_letters_since"),
			.remedy = PROBLEM_TEXT(problems,
					       "`holdfast cat --dead` shows each with its reason. "
					       "Mend that and run "
					       "`holdfast replay --dead --output %s`, or give them "
					       "up with `holdfast purge --dead --output %s`.",
					       id, id));
}

/* A budget counts as spent a little before its last byte. */
static bool is_spent(const cJSON *status, const cJSON *uplink)
{
	REPORT_EACH (output, status, "outputs")
		if (output_is_in_state(output, "budget_spent") &&
		    report_get_text(output, "uplink") &&
		    strcmp(report_get_text(output, "uplink"), report_get_text(uplink, "id")) == 0)
			return true;
	return false;
}

static void find_short_budget(struct problems *problems, const char *kind, const cJSON *owner)
{
	const cJSON *budget = report_get(owner, "budget");

	if (report_get_text(budget, "runs_out_at"))
		PROBLEM_ADD(
			problems, PROBLEM_NOTICE,
			PROBLEM_TEXT(problems, "At this rate, the budget of %s %s runs out %s.",
				     kind, report_get_text(owner, "id"),
				     problem_date(problems, budget, "runs_out_at")),
			.remedy = PROBLEM_TEXT(
				problems,
				"Raise it or send less, or events will wait until it renews %s.",
				problem_date(problems, budget, "renews_at")));
}

static void find_pause(struct problems *problems, const cJSON *pause)
{
	const char *output = report_get_text(pause, "output");
	const char *class_name = report_get_text(pause, "class");
	const char *until = report_get_text(pause, "until");
	const char *who = PROBLEM_TEXT(problems, "%s%s", output ? "Output " : "Every output",
				       output ? output : "");
	const char *what = class_name ? PROBLEM_TEXT(problems, " for class %s", class_name) : "";

	if (report_get_flag(pause, "resumed"))
		PROBLEM_ADD(problems, PROBLEM_NOTICE,
			    PROBLEM_TEXT(problems, "%s is resumed%s, as an exception to a pause.",
					 who, what),
			    .since_ns = report_get_time(pause, "since"));
	else
		PROBLEM_ADD(
			problems, PROBLEM_WARNING,
			PROBLEM_TEXT(problems, "%s is paused%s%s.", who, what,
				     until ? PROBLEM_TEXT(problems, " until %.19sZ", until) : ""),
			report_get_time(pause, "since"),
			.remedy = PROBLEM_TEXT(
				problems, "`holdfast resume%s%s%s%s` ends the pause.",
				output ? " " : "", output ? output : "",
				class_name ? " --class " : "", class_name ? class_name : ""));
}

void output_problems_find(struct problems *problems)
{
	REPORT_EACH (output, problems->status, "outputs") {
		if (report_get_flag(output, "configured"))
			find_delay(problems, output);
		else
			find_abandoned(problems, output);
		find_dead_letters(problems, output);
		if (!report_get_text(output, "uplink") &&
		    !output_is_in_state(output, "budget_spent"))
			find_short_budget(problems, "output", output);
	}
	REPORT_EACH (uplink, problems->status, "uplinks")
		if (!is_spent(problems->status, uplink))
			find_short_budget(problems, "uplink", uplink);
	REPORT_EACH (pause, problems->status, "pauses")
		find_pause(problems, pause);
}
