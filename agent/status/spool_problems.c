#include "agent/status/diagnosis.h"
#include "agent/status/problems.h"
#include "core/base/clock.h"
#include "core/base/units.h"
#include "spool/spool.h"

/* With a class_name of NULL, in any class. */
static bool has_backlog(const cJSON *status, const char *class_name)
{
	REPORT_EACH (output, status, "outputs")
		REPORT_EACH (class, output, "classes")
			if (output_holds_spool(output) && report_get_count(class, "waiting") &&
			    (!class_name ||
			     strcmp(report_get_text(class, "name"), class_name) == 0))
				return true;
	return false;
}

/* Why delivery will make no room, or NULL if it may. */
static const char *obstacle(struct problems *problems, const char *class_name)
{
	if (!has_backlog(problems->status, class_name))
		return "delivery cannot make room";
	REPORT_EACH (output, problems->status, "outputs") {
		bool is_paused = output_is_in_state(output, "paused");

		if (output_holds_spool(output) &&
		    (is_paused || output_is_in_state(output, "budget_spent")))
			return PROBLEM_TEXT(problems, "output %s %s", report_get_text(output, "id"),
					    is_paused ? "is paused" : "has spent its budget");
	}
	return NULL;
}

static bool is_kept(const cJSON *spool, const char *class_name)
{
	REPORT_EACH (class, spool, "classes")
		if (report_get_count(class, "retain_ms") &&
		    (!class_name || strcmp(report_get_text(class, "name"), class_name) == 0))
			return true;
	REPORT_EACH (hold, spool, "holds")
		if (!class_name || !report_get_text(hold, "class") ||
		    strcmp(report_get_text(hold, "class"), class_name) == 0)
			return true;
	return false;
}

/* `part` is the spool, or a class that is at a limit of its own. */
static void add_full(struct problems *problems, const cJSON *spool, const cJSON *part)
{
	const char *class_name = report_get_text(part, "name");
	const char *blocked = obstacle(problems, class_name);
	const char *more_room =
		report_get_count(spool, "capacity_bytes") < report_get_count(part, "max_bytes")
			? "the disk has more room"
		: class_name ? "its `max_size` is raised"
			     : "`spool.max_size` is raised";

	PROBLEM_ADD(problems, blocked ? PROBLEM_FAULT : PROBLEM_WARNING,
		    PROBLEM_TEXT(problems, "%s is full%s%s.",
				 class_name ? PROBLEM_TEXT(problems, "Class %s", class_name)
					    : "The spool",
				 blocked ? ", and " : "", blocked ? blocked : ""),
		    report_get_time(spool, "full_since"),
		    .remedy = PROBLEM_TEXT(
			    problems, "%s paused until events are delivered%s or %s.",
			    class_name ? "The inputs that feed it are" : "Intake is",
			    is_kept(spool, class_name) ? " and expire, a hold is released," : "",
			    more_room));
}

/* Delivering the other classes does not help one that is full by a limit of its own. It counts as
 * that from half of the limit, since intake stops some way short of it. */
static bool is_at_own_limit(const cJSON *spool, const cJSON *class)
{
	uint64_t limit = report_get_count(class, "max_bytes");

	return limit < report_get_count(spool, "max_bytes") &&
	       report_get_count(class, "used_bytes") > limit / 2;
}

static void find_full(struct problems *problems, const cJSON *spool)
{
	bool lacks_room = false;

	REPORT_EACH (class, spool, "classes") {
		if (report_get_flag(class, "full") && is_at_own_limit(spool, class))
			add_full(problems, spool, class);
		else
			lacks_room |= report_get_flag(class, "full");
	}
	if (lacks_room)
		add_full(problems, spool, spool);
}

static bool has_output_at_a_halt(const cJSON *status)
{
	REPORT_EACH (output, status, "outputs")
		if (output_holds_spool(output) && (output_is_in_state(output, "retrying") ||
						   output_is_in_state(output, "paused") ||
						   output_is_in_state(output, "budget_spent")))
			return true;
	return false;
}

static void find_filling(struct problems *problems, const cJSON *spool)
{
	if (report_get_text(spool, "backlog_full_at") && has_output_at_a_halt(problems->status))
		PROBLEM_ADD(problems, PROBLEM_WARNING,
			    PROBLEM_TEXT(problems, "At this rate, the backlog fills the spool %s.",
					 problem_date(problems, spool, "backlog_full_at")),
			    .remedy = "Get delivery going, or raise `max_size`, before that.");
	if (report_get_text(spool, "full_at"))
		PROBLEM_ADD(problems, PROBLEM_NOTICE,
			    PROBLEM_TEXT(problems,
					 "At this rate, retained events fill the spool %s, and "
					 "intake then pauses.",
					 problem_date(problems, spool, "full_at")),
			    .remedy = "Raise `max_size` before that.");
}

static void find_unconfirmed(struct problems *problems, const cJSON *spool)
{
	uint64_t leap_ms = report_get_count(spool, "unconfirmed_leap_seconds") * 1000;

	if (leap_ms)
		PROBLEM_ADD(problems, PROBLEM_NOTICE,
			    PROBLEM_TEXT(problems, UNCONFIRMED_LEAP, units_duration(leap_ms).text),
			    .remedy = CONFIRM_LEAP);
	REPORT_EACH (class, spool, "classes") {
		const char *name = report_get_text(class, "name");
		uint64_t retain_ms = report_get_count(class, "retain_ms");
		uint64_t configured_ms = report_get_count(class, "configured_retain_ms");

		if (configured_ms < retain_ms)
			PROBLEM_ADD(
				problems, PROBLEM_NOTICE,
				PROBLEM_TEXT(problems,
					     "The configuration would keep events%s for %s, but %s "
					     "stays in force.",
					     of_class(name).text, phrase_period(configured_ms).text,
					     phrase_period(retain_ms).text),
				.remedy = PROBLEM_TEXT(
					problems,
					"`holdfast retention%s --confirm %s` shortens it.",
					class_flag(name).text, phrase_period(configured_ms).text));
	}
}

/* Gaps stay on record for good, so only those of the last day are a problem. */
static void find_gaps(struct problems *problems)
{
	const cJSON *latest = NULL;
	int64_t since_ns = INT64_MAX;
	uint64_t count = 0;

	REPORT_EACH (gap, problems->status, "gaps") {
		int64_t time_ns = report_get_time(gap, "time");

		if (time_ns < problems->now_ns - NS_PER_DAY)
			continue;
		latest = gap;
		since_ns = MIN(since_ns, time_ns);
		count++;
	}
	if (!latest)
		return;

	const char *cause = report_get_text(latest, "cause");
	const char *remedy = "`holdfast audit` says what was lost.";

	if (STR_IS_ONE_OF(str_from(cause), "damage", "lost_end"))
		remedy = "Check the disk, and run `holdfast verify`.";
	else if (STR_IS_ONE_OF(str_from(cause), "drop_oldest", "not_required"))
		remedy =
			"They were dropped for room. A larger `max_size` outlasts a longer outage.";
	else if (strcmp(cause, "unread") == 0)
		remedy = "A log was gone before it was read. Have its rotation keep it longer.";
	PROBLEM_ADD(problems, PROBLEM_WARNING,
		    PROBLEM_TEXT(problems, "Events were lost in the last day, in %s.",
				 counted(count, "gap").text),
		    since_ns, .remedy = remedy);
}

void spool_problems_find(struct problems *problems)
{
	const cJSON *spool = report_get(problems->status, "spool");

	if (report_get_flag(spool, "full"))
		find_full(problems, spool);
	else
		find_filling(problems, spool);
	find_gaps(problems);
	find_unconfirmed(problems, spool);
}
