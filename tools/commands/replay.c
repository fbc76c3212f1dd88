#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"
#include "tools/cli/request.h"

#include <stdio.h>

#define USAGE "--output ID [SELECT] [--dead] | --cancel NUMBER"

struct flags {
	struct spool_choice where;
	struct selection_words select;
	const char *output;
	bool dead;
	uint64_t cancel;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("output", as_text, struct flags, output, NULL, "The output to send to."),
	SETTING("dead", as_bool, struct flags, dead, NULL,
		"Send the output's dead letters, not stored events. Those that it takes are "
		"removed."),
	SETTING("cancel", as_count, struct flags, cancel, NULL,
		"End the replay with this number, which `holdfast status` shows.", .min = 1),
	SETTING_GROUP("", struct flags, select, selection_flags),
	SETTINGS_END,
};

static enum exit_status add(const struct flags *given, struct arena *arena)
{
	struct request request = request_new(arena, "replay");
	struct matcher *matcher;
	enum exit_status status = inspect_select(&given->select, arena, &matcher);

	if (status != EXIT_DONE)
		return status;
	report_text(request.body, "output", given->output);
	cJSON_AddBoolToObject(request.body, "dead_letters", given->dead);
	cJSON_AddItemToObject(request.body, "selection", selection_to_json(&matcher->selection));
	status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		printf("Replay %s to %s %s; `holdfast status` shows its progress.\n",
		       phrase_number(request.result, "id").text, given->output,
		       request.reached_agent ? "has begun" : "begins when the agent next runs");
	return status;
}

static enum exit_status cancel(const struct flags *given, struct arena *arena)
{
	struct request request = request_new(arena, "replay_cancel");

	report_count(request.body, "id", given->cancel);
	enum exit_status status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		printf("Cancelled replay %s.\n", phrase_number(request.body, "id").text);
	return status;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;

	if (!given->output == !given->cancel)
		return usage_error("usage: holdfast replay " USAGE);
	return given->cancel ? cancel(given, invocation->arena) : add(given, invocation->arena);
}

const struct command replay_command = {
	.name = "replay",
	.usage = USAGE,
	.summary = "Send stored events or dead letters to an output again, beside live traffic.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
