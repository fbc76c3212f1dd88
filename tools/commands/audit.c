#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"
#include "tools/cli/print.h"

struct flags {
	struct spool_choice where;
	const char *since;
	const char *until;
	bool all;
	bool json;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("since", as_text, struct flags, since, NULL, "List records from this time on."),
	SETTING("until", as_text, struct flags, until, NULL, "List records before this time."),
	SETTING("all", as_bool, struct flags, all, NULL,
		"List signatures and the removal of delivered events too, and show hashes."),
	SETTING("json", as_bool, struct flags, json, NULL,
		"Print every record in full, as JSON lines."),
	SETTINGS_END,
};

struct listing {
	const struct selection *range;
	bool shows_all;
	bool is_json;
};

static const char *const routine[] = {"sign", "reclaim", NULL};
static const char *const shown_apart[] = {"number",    "time",	   "action", "user",
					  "first_seq", "last_seq", NULL};
static const char *const times[] = {"since", "until", "first_head", "last_head", NULL};
static const char *const of_the_chain[] = {"first_link", "last_link", "end_hash", "head", NULL};

static bool is_among(const char *name, const char *const *names)
{
	while (name && *names && strcmp(name, *names) != 0)
		names++;
	return name && *names;
}

/* "retain_ms":86400000 reads `retain: 1d`. */
static void add_detail(struct buf *text, const cJSON *object, const cJSON *member)
{
	size_t length = strlen(member->string);
	bool is_period = length > 3 && strcmp(member->string + length - 3, "_ms") == 0;

	if (text->len)
		buf_add_str(text, STR(", "));
	for (size_t i = 0; i < length - (is_period ? 3 : 0); i++)
		buf_add(text, member->string[i] == '_' ? " " : &member->string[i], 1);
	if (cJSON_IsTrue(member))
		return;
	if (is_period) {
		uint64_t ms = report_get_count(object, member->string);

		buf_printf(text, ": %s", ms ? phrase_period(ms).text : "none");
	} else if (is_among(member->string, times)) {
		buf_printf(text, ": %s", phrase_time(object, member->string).text);
	} else {
		char *value = cJSON_PrintUnformatted(member);

		buf_printf(text, ": %s", value);
		free(value);
	}
}

static bool says_nothing(const cJSON *member)
{
	return cJSON_IsNull(member) || cJSON_IsFalse(member) ||
	       (cJSON_IsArray(member) && !member->child);
}

/* A selection's members stand among the record's own, and in place of any of the same name. */
static void add_details(struct buf *text, const cJSON *object, bool shows_all)
{
	const cJSON *selection = report_get(object, "selection");

	for (const cJSON *member = object->child; member; member = member->next) {
		if (says_nothing(member) || report_get_text(selection, member->string) ||
		    is_among(member->string, shown_apart) ||
		    (!shows_all && is_among(member->string, of_the_chain)))
			continue;
		if (cJSON_IsObject(member) && strcmp(member->string, "selection") == 0)
			add_details(text, member, shows_all);
		else
			add_detail(text, object, member);
	}
}

static void print_line(const cJSON *record, bool shows_all)
{
	const char *action = report_get_text(record, "action");
	const char *user = report_get_text(record, "user");
	struct buf details = {0};
	struct buf text = {0};

	if (report_get_count(record, "first_seq"))
		buf_printf(&details, "events %s to %s", phrase_number(record, "first_seq").text,
			   phrase_number(record, "last_seq").text);
	if (cJSON_IsObject(record))
		add_details(&details, record, shows_all);
	buf_printf(&text, "%s  %-13s  %-8s  %s", phrase_time(record, "time").text,
		   action ? action : "-", user ? user : "(agent)", buf_cstr(&details));
	line_print(buf_cstr(&text));
	buf_free(&details);
	buf_free(&text);
}

/* A segment without events expires too, and leaves only hashes to show. */
static bool is_routine(const cJSON *record)
{
	const char *action = report_get_text(record, "action");

	return is_among(action, routine) ||
	       (action && strcmp(action, "expire") == 0 && !report_get_count(record, "first_seq"));
}

static int show_record(void *context, const cJSON *record)
{
	const struct listing *listing = context;
	int64_t time_ns = report_get_time(record, "time");

	if (time_ns < listing->range->since_ns || time_ns >= listing->range->until_ns)
		return 0;
	if (listing->is_json)
		document_print(record);
	else if (listing->shows_all || !is_routine(record))
		print_line(record, listing->shows_all);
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

	struct listing listing = {&matcher->selection, given->all, given->json};
	if (spool_view_each_record(view, show_record, &listing, &err) != 0)
		return command_fail(EXIT_FAILED, &err);
	return EXIT_DONE;
}

const struct command audit_command = {
	.name = "audit",
	.usage = "[--since TIME] [--until TIME] [--all] [--json]",
	.summary = "List what was done to a spool, when, and who asked for it.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
