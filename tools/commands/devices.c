#include "core/base/clock.h"
#include "inputs/holdfast/device_summary.h"
#include "tools/cli/known_devices.h"
#include "tools/cli/phrases.h"
#include "tools/cli/print.h"
#include "tools/cli/request.h"
#include "tools/cli/table.h"

#include <stdio.h>

struct flags {
	struct spool_choice where;
	uint64_t silent_ms;
	bool json;
	bool forget;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("silent", as_duration, struct flags, silent_ms, NULL,
		"List only the devices that were last seen at least this long ago."),
	SETTING("json", as_bool, struct flags, json, NULL,
		"Print one JSON object a line. That of one device serves as its `verify --head`."),
	SETTING("forget", as_bool, struct flags, forget, NULL,
		"Stop listing and watching a retired device, until it is heard again."),
	SETTINGS_END,
};

/* A device that is known to be silent is so whatever the clock has done since. */
static bool is_listed(const struct device *device, uint64_t silent_ms, int64_t now_ns)
{
	int64_t age_ms = now_ns / NS_PER_MS - device->last_seen_ns / NS_PER_MS;

	return age_ms < 0 ? silent_ms == 0 || device->is_silent : (uint64_t)age_ms >= silent_ms;
}

/* The list is in the order of the names. */
static bool is_at_several_inputs(const known_devices *devices, const struct known_device *known)
{
	struct str name = known->device->name;

	return (known > devices->items && str_equal(known[-1].device->name, name)) ||
	       (known + 1 < devices->items + devices->count &&
		str_equal(known[1].device->name, name));
}

static const char *describe_state(struct arena *arena, const cJSON *device, const char *input)
{
	const char *via = report_get_text(device, "via");
	const char *state = "complete";

	if (report_get_count(device, "gaps"))
		state = "has gaps";
	else if (report_get_count(device, "relay_gaps"))
		state = "relay has gaps";
	else if (!report_get_flag(device, "complete"))
		state = "no report";
	else if (report_get_count(device, "waiting") || report_get_count(device, "relay_waiting"))
		state = "complete so far";
	return arena_printf(
		arena, "%s%s%s%s%s%s%s", state, report_get_flag(device, "silent") ? ", silent" : "",
		report_get_flag(device, "shared_name") ? ", shared name" : "", via ? ", via " : "",
		via ? via : "", input ? ", at input " : "", input ? input : "");
}

static void add_row(struct table *table, const cJSON *device, const char *input)
{
	TABLE_ROW(table, report_get_text(device, "id"), phrase_time(device, "last_seen").text,
		  phrase_count(device, "events").text, phrase_count(device, "waiting").text,
		  phrase_count(device, "gaps").text,
		  phrase_time(report_get(device, "head"), "time").text,
		  report_get_text(device, "version"), describe_state(&table->arena, device, input));
}

static enum exit_status forget(const struct flags *given, const known_devices *devices,
			       struct arena *arena)
{
	ARRAY_EACH (known, devices) {
		struct request request = request_new(arena, "forget");

		report_text(request.body, "input", known->intake->id);
		report_text(request.body, "device", known->device->name.ptr);

		enum exit_status status = request_send(&request, &given->where);
		if (status != EXIT_DONE)
			return status;
	}
	puts("The device is forgotten, until it is heard again.");
	return EXIT_DONE;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	const char *name = invocation->operands.count ? invocation->operands.items[0] : NULL;
	struct table table = {.alignment = "llrrrlll"};
	int64_t now_ns = clock_wall_ns();
	known_devices *devices;

	if (given->forget && (!name || given->json || given->silent_ms))
		return usage_error("usage: holdfast devices DEVICE --forget");

	enum exit_status status =
		known_devices_read(&given->where, name, invocation->arena, &devices);
	if (status != EXIT_DONE)
		return status;
	if (given->forget)
		return forget(given, devices, invocation->arena);
	ARRAY_EACH (known, devices) {
		if (!is_listed(known->device, given->silent_ms, now_ns))
			continue;

		cJSON *device = cJSON_CreateObject();
		device_describe(known->device, device);
		report_text(device, "input", known->intake->id);
		if (!given->json && table.count == 0)
			TABLE_ROW(&table, "DEVICE", "LAST SEEN", "EVENTS", "WAITING", "GAPS",
				  "HEAD", "VERSION", "STATE");
		if (given->json)
			document_print(device);
		else
			add_row(&table, device,
				is_at_several_inputs(devices, known) ? known->intake->id : NULL);
		cJSON_Delete(device);
	}
	if (table.count > 0)
		table_print(&table);
	else if (!given->json)
		puts(devices->count ? "No device has been silent for so long."
				    : "No device has sent anything yet.");
	return EXIT_DONE;
}

const struct command devices_command = {
	.name = "devices",
	.usage = "[DEVICE] [--silent PERIOD] [--json] | DEVICE --forget",
	.summary =
		"List the devices that send to this agent, and whether their events are complete.",
	.flags = flags,
	.size = sizeof(struct flags),
	.max_operands = 1,
	.run = run,
};
