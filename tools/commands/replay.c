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

static int skip_events(void *context, const struct spool_page *page, uint64_t done, uint64_t total)
{
	return 0;
}

static int skip_dead_letter(void *context, const struct dead_letter *letter)
{
	return 0;
}

static void skip_deleted(void *context, const char *class_name, uint64_t first_seq,
			 uint64_t last_seq)
{
}

/* The agent selects after this command has exited, too late to fail it if the pattern gives up. */
static enum exit_status try_pattern(const struct flags *given, struct arena *arena,
				    struct matcher *matcher)
{
	const struct spool_scan scan = {
		.matcher = matcher, .events = skip_events, .deleted = skip_deleted};
	struct spool_config config;
	struct spool_view *view;
	struct err err;
	enum exit_status status = inspect_open(&given->where, arena, &config, &view);

	if (status != EXIT_DONE)
		return status;
	int rc = given->dead
			 ? spool_view_each_dead_letter(view, matcher, skip_dead_letter, NULL, &err)
			 : spool_view_scan(view, &scan, &err);
	if (rc == 0 || rc == -EBADMSG) /* damage is for the agent to record */
		return EXIT_DONE;
	err_prefix(&err, rc, "nothing is replayed");
	return spool_fail(rc, &config, &err);
}

static enum exit_status add(const struct flags *given, struct arena *arena)
{
	struct request request = request_new(arena, "replay");
	struct matcher *matcher;
	enum exit_status status = inspect_select(&given->select, arena, &matcher);

	if (status == EXIT_DONE && matcher->has_pattern)
		status = try_pattern(given, arena, matcher);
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
