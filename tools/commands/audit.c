#include "core/base/utf8.h"
#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"
#include "tools/cli/print.h"

struct flags {
	struct spool_choice where;
	const char *since;
	const char *until;
	bool json;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("since", as_text, struct flags, since, NULL, "List records from this time on."),
	SETTING("until", as_text, struct flags, until, NULL, "List records before this time."),
	SETTING("json", as_bool, struct flags, json, NULL, "Print JSON lines."),
	SETTINGS_END,
};

struct listing {
	const struct selection *range;
	bool is_json;
};

/* The last two are of use only to a program, which asks for JSON. */
static bool is_detail(const cJSON *member)
{
	static const char *const others[] = {"number", "time",	"action",
					     "user",   "holes", "signature"};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (strcmp(member->string, others[i]) == 0)
			return false;
	return !cJSON_IsNull(member);
}

static void print_line(const cJSON *record)
{
	const char *action = report_get_text(record, "action");
	const char *user = report_get_text(record, "user");
	struct buf text = {0};
	struct buf line = {0};

	buf_printf(&text, "%s  %-13s  %-8s ", phrase_time(record, "time").text,
		   action ? action : "-", user ? user : "(agent)");
	for (const cJSON *member = record->child; member; member = member->next) {
		if (!is_detail(member))
			continue;
		char *value = cJSON_PrintUnformatted(member);
		buf_printf(&text, " %s=%s", member->string, value);
		free(value);
	}
	utf8_add_printable(&line, str_trim(buf_str(&text)));
	buf_add_char(&line, '\n');
	text_print(&line);
	buf_free(&text);
}

static int show_record(void *context, const cJSON *record)
{
	const struct listing *listing = context;
	int64_t time_ns = report_get_time(record, "time");

	if (time_ns < listing->range->since_ns || time_ns >= listing->range->until_ns)
		return 0;
	if (listing->is_json)
		document_print(record);
	else
		print_line(record);
	return 0;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	const struct selection_words words = {.since = given->since, .until = given->until};
	struct matcher *matcher;
	struct spool_view *view;
	struct err err;
	enum exit_status status = inspect_select(&words, invocation->arena, &matcher);

	if (status == EXIT_DONE)
		status = inspect_open_keyless(&given->where, invocation->arena, &view);
	if (status != EXIT_DONE)
		return status;

	struct listing listing = {&matcher->selection, given->json};
	if (spool_view_each_record(view, show_record, &listing, &err) != 0)
		return command_fail(EXIT_FAILED, &err);
	return EXIT_DONE;
}

const struct command audit_command = {
	.name = "audit",
	.usage = "[--since TIME] [--until TIME] [--json]",
	.summary = "List what was done to a spool, when, and who asked for it.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
