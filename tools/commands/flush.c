/* The agent commits and ends its waits. This command then watches the status until every cursor has
 * passed that commit. */
#include "agent/control/control_client.h"
#include "core/base/clock.h"
#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"

#include <stdio.h>

enum { FIRST_POLL_MS = 10, LONGEST_POLL_MS = 250, ANSWER_WITHIN_SECONDS = 10 };

struct flags {
	struct spool_choice where;
	const char *class_name;
	uint64_t timeout_ms;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("class", as_text, struct flags, class_name, NULL, "Wait only for this class."),
	SETTING("timeout", as_duration, struct flags, timeout_ms, "1m",
		"Give up after this long, with exit status 75.", .min = 1),
	SETTINGS_END,
};

struct flush {
	struct spool_config spool;
	const char *output_id; /* NULL for all, as is the next */
	const char *class_name;
	cJSON *first;	  /* the status at the start */
	cJSON *committed; /* that once all that was read then is on disk; NULL before */
	cJSON *latest;
};

static bool has_text(const cJSON *object, const char *name, const char *wanted)
{
	const char *text = report_get_text(object, name);

	return text && strcmp(text, wanted) == 0;
}

static const cJSON *find(const cJSON *object, const char *list, const char *key, const char *name)
{
	REPORT_EACH (item, object, list)
		if (has_text(item, key, name))
			return item;
	return NULL;
}

static bool is_wanted(const struct flush *flush, const cJSON *output)
{
	return flush->output_id ? has_text(output, "id", flush->output_id)
				: report_get_flag(output, "configured");
}

/* Sums a figure over the wanted classes of an output; with `ends`, of those that are behind it. */
static uint64_t sum(const struct flush *flush, const cJSON *output, const char *figure,
		    const cJSON *ends)
{
	uint64_t total = 0;

	REPORT_EACH (class, output, "classes") {
		const char *name = report_get_text(class, "name");
		const cJSON *end = find(report_get(ends, "spool"), "classes", "name", name);

		if ((!flush->class_name || has_text(class, "name", flush->class_name)) &&
		    (!ends || report_get_count(class, "cursor") < report_get_count(end, "end_seq")))
			total += report_get_count(class, figure);
	}
	return total;
}

static uint64_t waiting_for(const struct flush *flush, const cJSON *output)
{
	return is_wanted(flush, output) ? sum(flush, output, "waiting", flush->committed) : 0;
}

/* Why more time would not help, or NULL. */
static const char *obstacle(const struct flush *flush, const cJSON *output)
{
	if (!cJSON_IsObject(report_get(flush->latest, "agent")))
		return "no agent is running; `holdfast run --drain` delivers without one";
	if (!report_get_flag(output, "configured"))
		return "it is no longer configured";
	if (has_text(output, "state", "paused"))
		return "it is paused";
	return has_text(output, "state", "budget_spent") ? "its budget is spent" : NULL;
}

static bool is_worth_waiting(const struct flush *flush)
{
	REPORT_EACH (output, flush->latest, "outputs")
		if (waiting_for(flush, output) && !obstacle(flush, output))
			return true;
	return !flush->committed;
}

static int ask(struct flush *flush, struct err *err)
{
	cJSON *request = cJSON_CreateObject();

	report_text(request, "command", flush->committed ? "status" : "flush");
	report_text(request, "output", flush->output_id);
	report_count(request, "ticket", report_get_count(flush->first, "ticket"));
	cJSON_Delete(flush->latest);
	flush->latest = NULL;
	int rc =
		control_ask(flush->spool.path, request, ANSWER_WITHIN_SECONDS, &flush->latest, err);
	bool is_stopped = rc == -ESRCH;

	cJSON_Delete(request);
	if (is_stopped)
		rc = status_fetch(&flush->spool, &flush->latest, err);
	if (rc == 0 && !flush->first)
		flush->first = cJSON_Duplicate(flush->latest, true);
	if (rc == 0 && !flush->committed &&
	    (is_stopped || report_get_flag(flush->latest, "committed")))
		flush->committed = cJSON_Duplicate(flush->latest, true);
	return rc;
}

static int check_names(const struct flush *flush, struct err *err)
{
	if (flush->output_id && !find(flush->first, "outputs", "id", flush->output_id))
		return err_set(err, -ENOENT, "there is no output \"%.100s\"; see `holdfast status`",
			       flush->output_id);
	if (flush->class_name &&
	    !find(report_get(flush->first, "spool"), "classes", "name", flush->class_name))
		return err_set(err, -ENOENT, "there is no class \"%.100s\"; see `holdfast status`",
			       flush->class_name);
	return 0;
}

static uint64_t undelivered(const struct flush *flush, const cJSON *output)
{
	return sum(flush, output, "dead", NULL) + sum(flush, output, "gap", NULL);
}

static enum exit_status conclude(const struct flush *flush)
{
	bool has_failed = false;
	bool is_waiting = !flush->committed;

	if (!flush->committed)
		log_error("what was read is not all on disk yet; the spool may be full");
	REPORT_EACH (output, flush->latest, "outputs") {
		const char *id = report_get_text(output, "id");
		const char *why = obstacle(flush, output);
		uint64_t before = undelivered(flush, find(flush->first, "outputs", "id", id));
		uint64_t after = is_wanted(flush, output) ? undelivered(flush, output) : 0;
		uint64_t waiting = waiting_for(flush, output);

		if (!why && report_get_text(output, "failing_since"))
			why = report_get_text(output, "last_error");
		if (waiting)
			log_error("output %s is still owed %s: %s", id,
				  counted(waiting, "event").text, why ? why : "the time is up");
		if (after > before)
			log_error("output %s: %s went to dead letters or a gap; see `holdfast "
				  "status`",
				  id, counted(after - before, "event").text);
		is_waiting = is_waiting || waiting;
		has_failed = has_failed || after > before;
	}
	if (has_failed || is_waiting)
		return has_failed ? EXIT_FAILED : EXIT_WAITING;
	puts("All that was read is delivered.");
	return EXIT_DONE;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	struct flush flush = {
		.output_id = invocation->operands.count ? invocation->operands.items[0] : NULL,
		.class_name = given->class_name};
	uint64_t began_ms = clock_monotonic_ms();
	struct err err;

	if (command_choose_spool(&given->where, invocation->arena, &flush.spool, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	int rc = ask(&flush, &err);
	if (rc == 0)
		rc = check_names(&flush, &err);
	for (unsigned poll_ms = FIRST_POLL_MS; rc == 0 && is_worth_waiting(&flush) &&
					       clock_monotonic_ms() - began_ms < given->timeout_ms;
	     poll_ms = MIN(2 * poll_ms, LONGEST_POLL_MS)) {
		uv_sleep(poll_ms);
		rc = ask(&flush, &err);
	}
	enum exit_status status = rc == 0 ? conclude(&flush) : command_fail(EXIT_FAILED, &err);
	cJSON_Delete(flush.first);
	cJSON_Delete(flush.committed);
	cJSON_Delete(flush.latest);
	return status;
}

const struct command flush_command = {
	.name = "flush",
	.usage = "[OUTPUT] [--class CLASS] [--timeout DURATION]",
	.summary = "Send what has been read now, and wait until it is delivered.",
	.flags = flags,
	.size = sizeof(struct flags),
	.max_operands = 1,
	.run = run,
};
