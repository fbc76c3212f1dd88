#include "agent/config/config.h"
#include "core/config/suggest.h"
#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"
#include "tools/cli/print.h"
#include "tools/cli/request.h"
#include "tools/cli/table.h"

#include <stdio.h>

#define USAGE "list [--json] | set OUTPUT SEQ|start|end | move OUTPUT TO | drop OUTPUT"

struct flags {
	struct spool_choice where;
	bool json;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("json", as_bool, struct flags, json, NULL,
		"With list, print each output's entry of the status document on a line."),
	SETTINGS_END,
};

static void print_table(const cJSON *status)
{
	struct table table = {.alignment = "lrrrl"};

	TABLE_ROW(&table, "OUTPUT", "CURSOR", "WAITING", "OLDEST", "");
	REPORT_EACH (output, status, "outputs")
		TABLE_ROW(&table, report_get_text(output, "id"),
			  phrase_number(output, "cursor").text,
			  phrase_count(output, "waiting").text,
			  phrase_age(output, "oldest_waiting_at").text,
			  report_get_flag(output, "configured") ? "" : "not configured");
	table_print(&table);
}

static enum exit_status list(const struct flags *given, struct arena *arena)
{
	cJSON *document;
	enum exit_status status = inspect_status(&given->where, arena, &document);

	if (status != EXIT_DONE)
		return status;
	if (given->json)
		REPORT_EACH (output, document, "outputs")
			document_print(output);
	else
		print_table(document);
	return status_verdict(document);
}

static enum exit_status set(const struct flags *given, struct arena *arena, const char *output,
			    const char *place)
{
	struct request request = request_new(arena, "cursor_set");
	uint64_t seq = 0;

	report_text(request.body, "output", output);
	if (strcmp(place, "end") == 0)
		cJSON_AddTrueToObject(request.body, "to_end");
	else if (strcmp(place, "start") == 0 || str_to_u64(str_from(place), &seq))
		report_count(request.body, "seq", seq);
	else
		return usage_error("\"%s\" is not a sequence number, start or end", place);

	enum exit_status status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		printf("The cursor of %s is at %s, with %s waiting.\n", output,
		       phrase_number(request.result, "cursor").text,
		       counted(report_get_count(request.result, "waiting"), "event").text);
	return status;
}

static bool consider(struct suggestion *suggestion, const char *id)
{
	suggest_consider(suggestion, id);
	return strcmp(id, suggestion->typed) == 0;
}

static int find_in_config(const char *path, struct suggestion *suggestion, struct err *err)
{
	struct config *config;
	bool is_found = false;
	int rc = config_read(&config, path, err);

	for (size_t i = 0; rc == 0 && !is_found && i < config->output_count; i++)
		is_found = consider(suggestion, config->outputs[i].component.id);
	if (rc == 0 && !is_found)
		rc = suggest_error(suggestion, NULL, "output", err);
	config_release(config);
	return rc;
}

/* The spool takes any id, since an output may be renamed while no agent runs. */
static enum exit_status check_heir(const struct spool_choice *where, struct arena *arena,
				   const char *id)
{
	struct suggestion suggestion = {.typed = id};
	struct err err;
	cJSON *document;
	enum exit_status status = inspect_status(where, arena, &document);
	int rc = 0;

	if (status != EXIT_DONE)
		return status;
	REPORT_EACH (output, document, "outputs")
		if (consider(&suggestion, report_get_text(output, "id")))
			return EXIT_DONE;
	if (cJSON_IsObject(report_get(document, "agent")))
		rc = suggest_error(&suggestion, NULL, "output", &err);
	else if (where->config || !where->spool)
		rc = find_in_config(where->config ? where->config : CONFIG_INSTALLED_PATH,
				    &suggestion, &err);
	else
		log_warn("no output has had the id \"%s\" yet; the events wait until one has", id);
	return rc == 0 ? EXIT_DONE : command_fail(EXIT_FAILED, &err);
}

static enum exit_status move(const struct flags *given, struct arena *arena, const char *output,
			     const char *to)
{
	struct request request = request_new(arena, "cursor_move");
	enum exit_status status = check_heir(&given->where, arena, to);

	if (status != EXIT_DONE)
		return status;
	report_text(request.body, "output", output);
	report_text(request.body, "to", to);
	status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		printf("Moved %s from %s to %s.\n",
		       counted(report_get_count(request.result, "events"), "event").text, output,
		       to);
	return status;
}

static enum exit_status drop(const struct flags *given, struct arena *arena, const char *output)
{
	struct request request = request_new(arena, "cursor_drop");

	report_text(request.body, "output", output);
	enum exit_status status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		printf("Gave up %s owed to %s.\n",
		       counted(report_get_count(request.result, "events"), "event").text, output);
	return status;
}

static enum exit_status run(const struct invocation *invocation)
{
	const char **words = invocation->operands.items;

	if (has_action(invocation, "list", 0))
		return list(invocation->flags, invocation->arena);
	if (has_action(invocation, "set", 2))
		return set(invocation->flags, invocation->arena, words[1], words[2]);
	if (has_action(invocation, "move", 2))
		return move(invocation->flags, invocation->arena, words[1], words[2]);
	if (has_action(invocation, "drop", 1))
		return drop(invocation->flags, invocation->arena, words[1]);
	return usage_error("usage: holdfast cursor " USAGE);
}

const struct command cursor_command = {
	.name = "cursor",
	.usage = USAGE,
	.summary = "Show where each output is, set that, or hand on or give up what one is owed.",
	.flags = flags,
	.size = sizeof(struct flags),
	.max_operands = 3,
	.run = run,
};
