#include "agent/status/diagnosis.h"
#include "tools/cli/classes.h"
#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"
#include "tools/cli/request.h"

#include <stdio.h>

struct flags {
	struct spool_choice where;
	const char *class_name;
	const char *confirm;
	bool confirm_clock;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("class", as_text, struct flags, class_name, NULL,
		"The class to show or confirm. Without it, all are shown and `default` is "
		"confirmed."),
	SETTING("confirm", as_text, struct flags, confirm, NULL,
		"Put in force this shorter period, which must be the `retain` that the agent "
		"last ran with. Delivered events that are older, and under no hold, are deleted."),
	SETTING("confirm-clock", as_bool, struct flags, confirm_clock, NULL,
		"Say that the clock is right, so that a stop of over 30 days counts toward expiry. "
		"Delivered events that are then past their period, and under no hold, are "
		"deleted."),
	SETTINGS_END,
};

/* `class_name` is NULL where the spool has no classes to tell apart. */
static void print_period(const char *class_name, uint64_t retain_ms)
{
	printf("Delivered events%s%s are ", class_name ? " of class " : "",
	       class_name ? class_name : "");
	if (retain_ms)
		printf("kept for %s.\n", phrase_period(retain_ms).text);
	else
		puts("not kept.");
}

/* `periods` is the status document's "spool", or one of its classes. */
static void print_periods(const cJSON *periods)
{
	const char *class_name = report_get_text(periods, "name");
	uint64_t retain_ms = report_get_count(periods, "retain_ms");
	uint64_t configured_ms = report_get_count(periods, "configured_retain_ms");
	struct phrase configured = phrase_period(configured_ms);

	print_period(class_name, retain_ms);
	if (configured_ms < retain_ms)
		printf("The configuration says %s. To delete what is older, run "
		       "`holdfast retention%s --confirm %s`.\n",
		       configured.text, class_flag(class_name).text, configured.text);
}

static enum exit_status show(const struct flags *given, struct arena *arena)
{
	cJSON *document;
	struct err err;
	enum exit_status status = inspect_status(&given->where, arena, &document);

	if (status != EXIT_DONE)
		return status;

	const cJSON *periods = report_get(document, "spool");
	if (given->class_name &&
	    status_find_class(document, given->class_name, &periods, &err) != 0)
		return command_fail(EXIT_FAILED, &err);
	if (given->class_name || !status_has_classes(document))
		print_periods(periods);
	else
		REPORT_EACH (class, periods, "classes")
			print_periods(class);

	uint64_t leap_ms =
		report_get_count(report_get(document, "spool"), "unconfirmed_leap_seconds") * 1000;
	if (leap_ms)
		printf(UNCONFIRMED_LEAP " " CONFIRM_LEAP "\n", units_duration(leap_ms).text);
	return EXIT_DONE;
}

static enum exit_status confirm(const struct flags *given, struct arena *arena)
{
	struct request request = request_new(arena, "retention");
	uint64_t retain_ms;

	if (!units_parse_duration(str_from(given->confirm), &retain_ms))
		return usage_error("--confirm: \"%s\" is not a period, such as 30d",
				   given->confirm);
	report_count(request.body, "retain_ms", retain_ms);
	if (given->class_name)
		report_text(request.body, "class", given->class_name);
	enum exit_status status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		print_period(given->class_name, retain_ms);
	return status;
}

static enum exit_status confirm_clock(const struct flags *given, struct arena *arena)
{
	struct request request = request_new(arena, "confirm_clock");

	if (given->confirm || given->class_name)
		return usage_error("--confirm-clock is for the whole spool, and goes alone");
	enum exit_status status = request_send(&request, &given->where);
	if (status != EXIT_DONE)
		return status;

	uint64_t leap_ms = report_get_count(request.result, "leap_ms");
	if (leap_ms)
		printf("The leap of %s now counts toward expiry.\n", units_duration(leap_ms).text);
	else
		puts("No leap of the clock was waiting to be confirmed.");
	return EXIT_DONE;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;

	if (given->confirm_clock)
		return confirm_clock(given, invocation->arena);
	return given->confirm ? confirm(given, invocation->arena) : show(given, invocation->arena);
}

const struct command retention_command = {
	.name = "retention",
	.usage = "[--class CLASS] [--confirm PERIOD] | --confirm-clock",
	.summary = "Show the retention period in force, or confirm a shorter one or the clock.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
