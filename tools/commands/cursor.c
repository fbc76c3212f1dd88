#include "agent/config/config.h"
#include "core/config/suggest.h"
#include "tools/cli/classes.h"
#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"
#include "tools/cli/print.h"
#include "tools/cli/request.h"
#include "tools/cli/table.h"

#include <stdio.h>

#define USAGE "list [--json] | set OUTPUT SEQ|start|end | move OUTPUT TO | drop OUTPUT"

struct flags {
	struct spool_choice where;
	const char *class_name;
	bool json;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("class", as_text, struct flags, class_name, NULL,
		"Only this class. Without it all are meant, but a sequence number is one of "
		"`default`."),
	SETTING("json", as_bool, struct flags, json, NULL,
		"With list, print each output's entry of the status document on a line."),
	SETTINGS_END,
};

/* `place` is the output, or one of its classes. */
static void add_row(struct table *table, const cJSON *output, const cJSON *place)
{
	const char *id = report_get_text(output, "id");

	if (place != output)
		id = arena_printf(&table->arena, "%s, class %s", id,
				  report_get_text(place, "name"));
	TABLE_ROW(table, id, phrase_number(place, "cursor").text,
		  phrase_count(place, "waiting").text, phrase_age(place, "oldest_waiting_at").text,
		  report_get_flag(output, "configured") ? "" : "not configured");
}

static void print_table(const cJSON *status, const char *class_name)
{
	struct table table = {.alignment = "lrrrl"};

	TABLE_ROW(&table, "OUTPUT", "CURSOR", "WAITING", "OLDEST", "");
	REPORT_EACH (output, status, "outputs") {
		if (class_name)
			add_row(&table, output, output_class(output, class_name));
		else if (!status_has_classes(status))
			add_row(&table, output, output);
		else
			REPORT_EACH (class, output, "classes")
				add_row(&table, output, class);
	}
	table_print(&table);
}

static void print_json(const cJSON *status, const char *class_name)
{
	REPORT_EACH (output, status, "outputs") {
		cJSON *entry = cJSON_Duplicate(
			class_name ? output_class(output, class_name) : output, true);

		if (class_name)
			report_text(entry, "id", report_get_text(output, "id"));
		document_print(entry);
		cJSON_Delete(entry);
	}
}

static enum exit_status list(const struct flags *given, struct arena *arena)
{
	const cJSON *class;
	cJSON *document;
	struct err err;
	enum exit_status status = inspect_status(&given->where, arena, &document);

	if (status != EXIT_DONE)
		return status;
	if (given->class_name && status_find_class(document, given->class_name, &class, &err) != 0)
		return command_fail(EXIT_FAILED, &err);
	(given->json ? print_json : print_table)(document, given->class_name);
	return status_verdict(document);
}

static struct request new_request(struct arena *arena, const char *command, const char *output,
				  const char *class_name)
{
	struct request request = request_new(arena, command);

	report_text(request.body, "output", output);
	if (class_name)
		report_text(request.body, "class", class_name);
	return request;
}

/* UINT64_MAX is the end. */
static enum exit_status set_in_class(const struct flags *given, struct arena *arena,
				     const char *output, const char *class_name, uint64_t seq)
{
	struct request request = new_request(arena, "cursor_set", output, class_name);

	if (seq == UINT64_MAX)
		cJSON_AddTrueToObject(request.body, "to_end");
	else
		report_count(request.body, "seq", seq);

	enum exit_status status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		printf("The cursor of %s is at %s, with %s%s waiting.\n", output,
		       phrase_number(request.result, "cursor").text,
		       counted(report_get_count(request.result, "waiting"), "event").text,
		       of_class(class_name).text);
	return status;
}

/* To the start or the end. `holdfast` comes first, since the gaps of the others go into it, and of
 * these the output should hear. */
static enum exit_status set_in_all(const struct flags *given, struct arena *arena,
				   const char *output, uint64_t seq)
{
	cJSON *document;
	enum exit_status status = inspect_status(&given->where, arena, &document);

	if (status != EXIT_DONE)
		return status;

	const cJSON *classes = report_get(report_get(document, "spool"), "classes");
	for (int i = CLASS_HOLDFAST; status == EXIT_DONE && i < cJSON_GetArraySize(classes); i++) {
		const cJSON *class = cJSON_GetArrayItem(classes, i);

		if (report_get_count(class, "first_seq") < report_get_count(class, "end_seq"))
			status = set_in_class(given, arena, output, report_get_text(class, "name"),
					      seq);
	}
	return status == EXIT_DONE ? set_in_class(given, arena, output, NULL, seq) : status;
}

static enum exit_status set(const struct flags *given, struct arena *arena, const char *output,
			    const char *place)
{
	bool is_end = strcmp(place, "end") == 0;
	bool is_number = !is_end && strcmp(place, "start") != 0;
	uint64_t seq = is_end ? UINT64_MAX : 0;

	if (is_number && (!str_to_u64(str_from(place), &seq) || seq == UINT64_MAX))
		return usage_error("\"%s\" is not a sequence number, start or end", place);
	return is_number || given->class_name
		       ? set_in_class(given, arena, output, given->class_name, seq)
		       : set_in_all(given, arena, output, seq);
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
	struct request request = new_request(arena, "cursor_move", output, given->class_name);
	enum exit_status status = check_heir(&given->where, arena, to);

	if (status != EXIT_DONE)
		return status;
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
	struct request request = new_request(arena, "cursor_drop", output, given->class_name);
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
