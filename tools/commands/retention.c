#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"
#include "tools/cli/request.h"

#include <stdio.h>

struct flags {
	struct spool_choice where;
	const char *confirm;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("confirm", as_text, struct flags, confirm, NULL,
		"Put in force this shorter period, which must be the spool.retain that the agent "
		"last ran with. Delivered events that are older, and under no hold, are deleted."),
	SETTINGS_END,
};

static void print_period(uint64_t retain_ms)
{
	if (retain_ms)
		printf("Delivered events are kept for %s.\n", phrase_period(retain_ms).text);
	else
		puts("Delivered events are not kept.");
}

static enum exit_status show(const struct flags *given, struct arena *arena)
{
	cJSON *document;
	enum exit_status status = inspect_status(&given->where, arena, &document);

	if (status != EXIT_DONE)
		return status;

	const cJSON *spool = report_get(document, "spool");
	uint64_t configured_ms = report_get_count(spool, "configured_retain_ms");
	struct phrase configured = phrase_period(configured_ms);
	print_period(report_get_count(spool, "retain_ms"));
	if (configured_ms < report_get_count(spool, "retain_ms"))
		printf("The configuration says %s. To delete what is older, run "
		       "`holdfast retention --confirm %s`.\n",
		       configured.text, configured.text);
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
	enum exit_status status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		print_period(retain_ms);
	return status;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;

	return given->confirm ? confirm(given, invocation->arena) : show(given, invocation->arena);
}

const struct command retention_command = {
	.name = "retention",
	.usage = "[--confirm PERIOD]",
	.summary = "Show the retention period in force, or confirm a shorter one.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
