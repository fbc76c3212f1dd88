#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"
#include "tools/cli/print.h"
#include "tools/cli/request.h"
#include "tools/cli/table.h"

#include <stdio.h>

#define USAGE                                                                                     \
	"add [--since TIME] [--until TIME] [--class CLASS] [--tag PATTERN] --reason TEXT | list " \
	"[--json] | release ID"

struct flags {
	struct spool_choice where;
	const char *since;
	const char *until;
	const char *class_name;
	const char *tag;
	const char *reason;
	bool json;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("since", as_text, struct flags, since, NULL,
		"With add, keep events from this time on; without it, from the oldest."),
	SETTING("until", as_text, struct flags, until, NULL,
		"With add, keep events before this time; without it, all that are yet to come "
		"too."),
	SETTING("class", as_text, struct flags, class_name, NULL,
		"With add, keep only events of this class."),
	SETTING("tag", as_text, struct flags, tag, NULL,
		"With add, keep only events whose tag matches this pattern."),
	SETTING("reason", as_text, struct flags, reason, NULL,
		"With add, why the events are kept. It is recorded, and not encrypted."),
	SETTING("json", as_bool, struct flags, json, NULL, "With list, print JSON lines."),
	SETTINGS_END,
};

static struct phrase bound(const cJSON *range, const char *name, struct phrase open)
{
	return report_get_text(range, name) ? phrase_time(range, name) : open;
}

static enum exit_status add(const struct flags *given, struct arena *arena)
{
	const struct selection_words words = {.since = given->since,
					      .until = given->until,
					      .class_name = given->class_name,
					      .tag = given->tag};
	struct request request = request_new(arena, "hold_add");
	struct matcher *matcher;

	if (!given->reason || str_trim(str_from(given->reason)).len == 0)
		return usage_error("a hold needs a --reason");
	enum exit_status status = inspect_select(&words, arena, &matcher);
	if (status != EXIT_DONE)
		return status;

	cJSON *range = selection_to_json(&matcher->selection);
	cJSON_AddItemToObject(request.body, "selection", range);
	report_text(request.body, "reason", given->reason);
	status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		printf("Hold %s keeps events%s%s%s%s from %s until %s.\n",
		       phrase_number(request.result, "id").text,
		       given->class_name ? " of class " : "",
		       given->class_name ? given->class_name : "", given->tag ? " tagged " : "",
		       given->tag ? given->tag : "",
		       bound(range, "since", (struct phrase){"the oldest"}).text,
		       bound(range, "until", (struct phrase){"it is released"}).text);
	return status;
}

static const char *limit_of(const cJSON *hold, const char *name)
{
	return report_get_text(hold, name) ? report_get_text(hold, name) : "-";
}

static void print_table(const cJSON *spool)
{
	struct table table = {.alignment = "rllllll"};

	TABLE_ROW(&table, "ID", "SINCE", "UNTIL", "CLASS", "TAG", "BY", "REASON");
	REPORT_EACH (hold, spool, "holds")
		TABLE_ROW(&table, phrase_number(hold, "id").text, phrase_time(hold, "since").text,
			  phrase_time(hold, "until").text, limit_of(hold, "class"),
			  limit_of(hold, "tag"), report_get_text(hold, "user"),
			  report_get_text(hold, "reason"));
	table_print(&table);
}

static enum exit_status list(const struct flags *given, struct arena *arena)
{
	cJSON *document;
	enum exit_status status = inspect_status(&given->where, arena, &document);

	if (status != EXIT_DONE)
		return status;

	const cJSON *spool = report_get(document, "spool");
	if (given->json)
		REPORT_EACH (hold, spool, "holds")
			document_print(hold);
	else if (report_get_first(spool, "holds"))
		print_table(spool);
	else
		puts("There are no holds.");
	return EXIT_DONE;
}

static enum exit_status release(const struct flags *given, struct arena *arena, const char *typed)
{
	struct request request = request_new(arena, "hold_release");
	uint64_t id;

	if (!str_to_u64(str_from(typed), &id))
		return usage_error("\"%s\" is not the number of a hold; see `holdfast hold list`",
				   typed);
	report_count(request.body, "id", id);
	enum exit_status status = request_send(&request, &given->where);
	if (status == EXIT_DONE)
		printf("Released hold %s.\n", typed);
	return status;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;

	if (has_action(invocation, "add", 0))
		return add(given, invocation->arena);
	/* `release 1 --until X` must not pass for a release of only a part. */
	if (given->since || given->until || given->class_name || given->tag || given->reason)
		return usage_error("--since, --until, --class, --tag and --reason go with "
				   "`holdfast hold add`");
	if (has_action(invocation, "list", 0))
		return list(given, invocation->arena);
	if (has_action(invocation, "release", 1))
		return release(given, invocation->arena, invocation->operands.items[1]);
	return usage_error("usage: holdfast hold " USAGE);
}

const struct command hold_command = {
	.name = "hold",
	.usage = USAGE,
	.summary = "Keep the events of a time range, class or tag beyond the retention period.",
	.flags = flags,
	.size = sizeof(struct flags),
	.max_operands = 2,
	.run = run,
};
