#include "agent/config/config.h"
#include "inputs/holdfast/fetch_list.h"
#include "tools/cli/inspect.h"
#include "tools/cli/known_devices.h"
#include "tools/cli/phrases.h"
#include "tools/cli/print.h"
#include "tools/cli/request.h"
#include "tools/cli/table.h"

#include <stdio.h>

#define USAGE "DEVICE SELECT | DEVICE --cancel NUMBER | [DEVICE] --list [--json]"

struct flags {
	struct spool_choice where;
	struct selection_words select;
	bool list;
	bool json;
	uint64_t cancel;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("list", as_bool, struct flags, list, NULL,
		"Show the latest fetches of one device or of all, and what came of them."),
	SETTING("json", as_bool, struct flags, json, NULL,
		"With --list, print one JSON object a line."),
	SETTING("cancel", as_count, struct flags, cancel, NULL,
		"Withdraw the fetch with this number. A device that has begun it goes on.",
		.min = 1),
	SETTING_GROUP("", struct flags, select, selection_flags),
	SETTINGS_END,
};

static const char *describe_outcome(struct arena *arena, const cJSON *fetch)
{
	static const char *const meanings[][2] = {
		{"waiting", "waiting for the device"},
		{"partial", "partial: the device had dropped some of that range"},
		{"dropped", "dropped: the device no longer has that range"}};
	const char *state = report_get_text(fetch, "state");
	const char *reason = report_get_text(fetch, "reason");

	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (strcmp(state, meanings[i][0]) == 0)
			return meanings[i][1];
	return reason ? arena_printf(arena, "%s: %s", state, reason) : state;
}

static void add_row(struct table *table, const cJSON *fetch)
{
	char *selection = cJSON_PrintUnformatted(report_get(fetch, "selection"));

	if (table->count == 0)
		TABLE_ROW(table, "DEVICE", "FETCH", "ASKED", "EVENTS", "STATE", "SELECTION");
	TABLE_ROW(table, report_get_text(fetch, "device"), phrase_number(fetch, "id").text,
		  phrase_time(fetch, "asked_at").text, phrase_count(fetch, "events").text,
		  describe_outcome(&table->arena, fetch), selection);
	cJSON_free(selection);
}

static cJSON *load_fetches(const struct known_device *known, struct arena *arena)
{
	struct buf key = fetch_list_key(known->device->name);
	cJSON *fetches = fetch_list_decode(intake_load(known->intake, buf_str(&key)));

	buf_free(&key);
	return document_keep(arena, fetches);
}

static enum exit_status list(const struct flags *given, const known_devices *devices,
			     struct arena *arena)
{
	struct table table = {.alignment = "lrlrll"};

	ARRAY_EACH (known, devices) {
		for (cJSON *fetch = load_fetches(known, arena)->child; fetch; fetch = fetch->next) {
			report_text(fetch, "device", known->device->name.ptr);
			if (given->json)
				document_print(fetch);
			else
				add_row(&table, fetch);
		}
	}
	if (table.count > 0)
		table_print(&table);
	else if (!given->json)
		puts("Nothing has been fetched.");
	return EXIT_DONE;
}

static bool has_input(const cJSON *document, struct config *config, const char *id)
{
	struct configured_input *input;
	struct err ignored;

	if (config)
		return config_find_input(config, id, &input, &ignored) == 0;
	REPORT_EACH (entry, document, "inputs")
		if (strcmp(report_get_text(entry, "id"), id) == 0)
			return true;
	return false;
}

/* The record of a renamed or removed input stays, but nothing would send a fetch from it. The
 * running agent tells which inputs there are, or else the configuration. */
static enum exit_status keep_reachable(const struct spool_choice *where, known_devices *devices,
				       struct arena *arena)
{
	const struct known_device first = devices->items[0];
	struct config *config = NULL;
	struct err err;
	cJSON *document;
	enum exit_status status = inspect_status(where, arena, &document);

	if (status != EXIT_DONE)
		return status;
	if (!cJSON_IsObject(report_get(document, "agent"))) {
		if (where->spool && !where->config)
			return EXIT_DONE;
		if (config_read(&config, where->config ? where->config : CONFIG_INSTALLED_PATH,
				&err) != 0)
			return command_fail(EXIT_FAILED, &err);
	}
	for (size_t i = devices->count; i-- > 0;)
		if (!has_input(document, config, devices->items[i].intake->id))
			array_remove(devices, i, 1);
	config_release(config);
	if (devices->count > 0)
		return EXIT_DONE;
	log_error(
		"%s has sent only to inputs that are no longer in use, such as %s; ask again once "
		"it has connected",
		first.device->name.ptr, first.intake->id);
	return EXIT_FAILED;
}

/* Several inputs may know the name: the one that has the fetch, or else that saw it last. */
static const struct known_device *choose(const known_devices *devices, uint64_t id,
					 struct arena *arena)
{
	const struct known_device *latest = devices->items;

	ARRAY_EACH (known, devices) {
		for (const cJSON *fetch = load_fetches(known, arena)->child; fetch;
		     fetch = fetch->next)
			if (report_get_count(fetch, "id") == id)
				return known;
		if (known->device->last_seen_ns > latest->device->last_seen_ns)
			latest = known;
	}
	return latest;
}

static enum exit_status ask(const struct flags *given, const struct known_device *known,
			    const struct selection *selection, struct arena *arena)
{
	struct request request = request_new(arena, given->cancel ? "fetch_cancel" : "fetch");
	const struct buf *via = &known->device->texts[DEVICE_VIA];

	if (via->len && !given->cancel) {
		log_error("%s sends through the relay %.*s: run `holdfast fetch` there",
			  known->device->name.ptr, STR_ARG(buf_str(via)));
		return EXIT_FAILED;
	}
	report_text(request.body, "input", known->intake->id);
	report_text(request.body, "device", known->device->name.ptr);
	if (given->cancel)
		report_count(request.body, "id", given->cancel);
	else
		cJSON_AddItemToObject(request.body, "selection", selection_to_json(selection));

	enum exit_status status = request_send(&request, &given->where);
	if (status == EXIT_DONE && given->cancel)
		printf("Withdrew fetch %s.\n", phrase_number(request.body, "id").text);
	else if (status == EXIT_DONE)
		printf("Fetch %s goes to the device %s; `holdfast fetch --list` shows what comes "
		       "of "
		       "it.\n",
		       phrase_number(request.result, "id").text,
		       request.reached_agent ? "now, or when it next connects"
					     : "when the agent next runs");
	return status;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	const char *name = invocation->operands.count ? invocation->operands.items[0] : NULL;
	struct arena *arena = invocation->arena;
	known_devices *devices;
	struct matcher *matcher;
	enum exit_status status = inspect_select(&given->select, arena, &matcher);

	if (status != EXIT_DONE)
		return status;
	if (given->list + (given->cancel > 0) + !selection_is_all(&matcher->selection) != 1 ||
	    (!given->list && (!name || given->json)))
		return usage_error("usage: holdfast fetch " USAGE
				   "; SELECT is, for one, --since 1h");
	status = known_devices_read(&given->where, name, arena, &devices);
	if (status == EXIT_DONE && !given->list && !given->cancel)
		status = keep_reachable(&given->where, devices, arena);
	if (status != EXIT_DONE)
		return status;
	return given->list ? list(given, devices, arena)
			   : ask(given, choose(devices, given->cancel, arena), &matcher->selection,
				 arena);
}

const struct command fetch_command = {
	.name = "fetch",
	.usage = USAGE,
	.summary = "Ask a device for stored events, now or when it next connects.",
	.flags = flags,
	.size = sizeof(struct flags),
	.max_operands = 1,
	.run = run,
};
