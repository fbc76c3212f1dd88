#include "agent/status/diagnosis.h"

#include "agent/status/problems.h"
#include "core/base/clock.h"

static const char *const level_names[PROBLEM_LEVELS] = {"fault", "warning", "notice"};

static void find_refused_reload(struct problems *problems)
{
	const cJSON *agent = report_get(problems->status, "agent");

	if (report_get_text(agent, "reload_error"))
		PROBLEM_ADD(problems, PROBLEM_NOTICE,
			    "The last reload was refused, so the old configuration goes on.",
			    report_get_time(agent, "reload_error_at"),
			    "Mend what `holdfast check` finds, and reload again.",
			    report_get_text(agent, "reload_error"));
}

static void report_problem(const struct problem *problem, cJSON *item)
{
	report_text(item, "level", level_names[problem->level]);
	report_text(item, "message", problem->message);
	report_time(item, "since", problem->since_ns);
	report_text(item, "remedy", problem->remedy);
	report_text(item, "error", problem->error);
}

static void report_summary(const cJSON *status, enum problem_level worst, cJSON *diagnosis)
{
	const char *summary;

	if (!cJSON_IsObject(report_get(status, "agent"))) {
		worst = PROBLEM_FAULT;
		summary = report_get(status, "agent_error")
				  ? "The agent does not answer."
				  : "No agent is running, so nothing is read or sent.";
	} else if (worst == PROBLEM_FAULT) {
		summary = "Events are not arriving.";
	} else if (worst == PROBLEM_WARNING) {
		summary = "Not everything is arriving.";
	} else {
		summary = report_get_first(status, "outputs") ? "Everything is arriving."
							      : "Everything is being stored.";
	}
	report_text(diagnosis, "level", worst < PROBLEM_NOTICE ? level_names[worst] : "ok");
	report_text(diagnosis, "summary", summary);
}

void diagnosis_add(cJSON *status, uint64_t stall_timeout_ms)
{
	struct problems problems = {status, stall_timeout_ms, .now_ns = clock_wall_ns()};
	cJSON *diagnosis = cJSON_AddObjectToObject(status, "diagnosis");
	enum problem_level worst = PROBLEM_NOTICE;

	output_problems_find(&problems);
	spool_problems_find(&problems);
	input_problems_find(&problems);
	find_refused_reload(&problems);
	ARRAY_EACH (problem, &problems.found)
		worst = MIN(worst, problem->level);
	report_summary(status, worst, diagnosis);

	cJSON *list = cJSON_AddArrayToObject(diagnosis, "problems");
	for (enum problem_level level = 0; level < PROBLEM_LEVELS; level++)
		ARRAY_EACH (problem, &problems.found)
			if (problem->level == level)
				report_problem(problem, report_item(list));
	free(problems.found.items);
	arena_free(&problems.arena);
}
