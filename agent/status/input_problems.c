#include "agent/status/problems.h"
#include "core/base/known_error.h"
#include "core/base/units.h"

/* Members of an input that mean trouble unless they are 0. */
static const struct {
	const char *part; /* if set, the count is in this member */
	const char *member;
	enum problem_level level;
	const char *verb;
	const char *noun;
	const char *rest;
	const char *remedy;
	const char *since; /* the member that has the time, if any */
} counts[] = {
	{NULL, "silent_devices", PROBLEM_WARNING, "no longer hears from", "device", "",
	 "`holdfast devices` lists them. Check their power and network.", "silent_since"},
	{NULL, "devices_with_gaps", PROBLEM_NOTICE, "knows", "device", " with gaps",
	 "`holdfast status` on a device gives the cause.", NULL},
	{NULL, "shared_names", PROBLEM_NOTICE, "has seen", "name", " used by two senders at once",
	 "Give each device its own name.", NULL},
	{"datagrams", "dropped", PROBLEM_WARNING, "has missed", "datagram", " since its start",
	 "Send over TCP, where senders can be slowed.", NULL},
	{NULL, "unmatched_dropped", PROBLEM_WARNING, "has dropped", "event", " for want of a route",
	 "Add a `match` for the tags that the agent's log names, and reload.", NULL},
	{NULL, "unmatched", PROBLEM_NOTICE, "has read", "event", " that no route took",
	 "The agent's log names their tags. Add a `match` for them.", NULL},
};

static void find_counts(struct problems *problems, const cJSON *input)
{
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		uint64_t count =
			report_get_count(counts[i].part ? report_get(input, counts[i].part) : input,
					 counts[i].member);

		if (count)
			PROBLEM_ADD(problems, counts[i].level,
				    PROBLEM_TEXT(problems, "Input %s %s %s%s.",
						 report_get_text(input, "id"), counts[i].verb,
						 counted(count, counts[i].noun).text,
						 counts[i].rest),
				    counts[i].since ? report_get_time(input, counts[i].since) : 0,
				    counts[i].remedy, NULL);
	}
}

/* Files, containers, journals or servers that cannot be read. */
struct unreadable {
	const cJSON *first;
	uint64_t count;
};

static void count_unreadable(const cJSON *owner, struct unreadable *found)
{
	const cJSON *list;
	const cJSON *source;

	cJSON_ArrayForEach (list, owner) {
		if (!cJSON_IsArray(list))
			continue;
		cJSON_ArrayForEach (source, list) {
			if (report_get_text(source, "error") && found->count++ == 0)
				found->first = source;
			count_unreadable(source, found);
		}
	}
}

static const char *name_of(const cJSON *source)
{
	static const char *const members[] = {"path", "name", "host"};

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		if (report_get_text(source, members[i]))
			return report_get_text(source, members[i]);
	return "a source";
}

static void find_unreadable(struct problems *problems, const cJSON *input)
{
	struct unreadable found = {0};

	count_unreadable(input, &found);
	if (!found.count)
		return;

	const char *error = report_get_text(found.first, "error");
	const struct known_error *known = known_error_of(str_from(error));
	PROBLEM_ADD(problems, PROBLEM_WARNING,
		    PROBLEM_TEXT(problems, "Input %s cannot read %s: %s.%s",
				 report_get_text(input, "id"), name_of(found.first), known->summary,
				 found.count > 1
					 ? PROBLEM_TEXT(problems, " Nor can it read %s.",
							counted(found.count - 1, "other").text)
					 : ""),
		    report_get_time(found.first, "failing_since"), known->remedy, error);
}

static void find_failure(struct problems *problems, const cJSON *input)
{
	if (report_get_text(input, "error"))
		PROBLEM_ADD(problems, PROBLEM_WARNING,
			    PROBLEM_TEXT(problems, "Input %s has failed, and reads no more.",
					 report_get_text(input, "id")),
			    report_get_time(input, "failing_since"),
			    "Mend what the error names, and restart the agent.",
			    report_get_text(input, "error"));
}

static void find_cluster(struct problems *problems, const cJSON *cluster)
{
	uint64_t unknown = report_get_count(cluster, "unknown_pods");

	if (report_get_text(cluster, "error"))
		PROBLEM_ADD(problems, PROBLEM_NOTICE,
			    "The API server of Kubernetes does not tell of new pods.",
			    .remedy = "Check that it runs, and lets the agent list and watch pods, "
				      "namespaces and nodes.",
			    .error = report_get_text(cluster, "error"));
	if (unknown)
		PROBLEM_ADD(problems, PROBLEM_NOTICE,
			    PROBLEM_TEXT(problems, "The API server did not know %s with logs here.",
					 counted(unknown, "pod").text),
			    .remedy = "The agent's log names them. If they exist, correct `node`.");
}

void input_problems_find(struct problems *problems)
{
	REPORT_EACH (cluster, problems->status, "kubernetes")
		find_cluster(problems, cluster);
	REPORT_EACH (input, problems->status, "inputs") {
		find_failure(problems, input);
		find_unreadable(problems, input);
		find_counts(problems, input);
	}
}
