#include "tools/cli/status_text.h"

#include "core/base/utf8.h"
#include "tools/cli/classes.h"
#include "tools/cli/phrases.h"
#include "tools/cli/table.h"
#include "tools/cli/terminal.h"

#include <stdarg.h>
#include <stdio.h>

enum { BAR_COLUMNS = 24, MOST_FILES = 10, MOST_GAPS = 5 };

struct page {
	struct buf *out;
	size_t columns;
	bool is_in_notes;
};

static const char *text_of(const cJSON *object, const char *name)
{
	const char *text = report_get_text(object, name);

	return text ? text : "-";
}

/* A sentence below the tables: something to know, or to do. */
PRINTF_LIKE(2) static void note(struct page *page, const char *format, ...)
{
	char sentence[2 * KIB];
	struct buf safe = {0};
	va_list args;

	va_start(args, format);
	vsnprintf(sentence, sizeof(sentence), format, args);
	va_end(args);
	if (!page->is_in_notes)
		buf_add_char(page->out, '\n');
	page->is_in_notes = true;
	utf8_add_printable(&safe, str_from(sentence));
	terminal_add_wrapped(page->out, buf_str(&safe), page->columns);
	buf_free(&safe);
}

static void add_table(struct page *page, struct table *table)
{
	buf_add_char(page->out, '\n');
	table_finish(table, page->out);
	page->is_in_notes = false;
}

static void add_agent(struct buf *out, const cJSON *status)
{
	const cJSON *agent = report_get(status, "agent");
	const char *silence = report_get_text(status, "agent_error");

	buf_add_str(out, STR("Agent  "));
	if (cJSON_IsObject(agent)) {
		buf_printf(out, "running for %s, pid %s, version ",
			   phrase_seconds(agent, "uptime_seconds").text,
			   phrase_number(agent, "pid").text);
		utf8_add_printable(out, str_from(text_of(agent, "version")));
	} else {
		utf8_add_printable(out, str_from(silence ? silence : "not running"));
		buf_add_str(out, STR("; this is what the disk holds"));
	}
	buf_add_char(out, '\n');
}

static void add_events(struct buf *out, const cJSON *spool)
{
	uint64_t first_seq = report_get_count(spool, "first_seq");
	uint64_t end_seq = report_get_count(spool, "end_seq");
	uint64_t retain_ms = report_get_count(spool, "retain_ms");

	if (end_seq > first_seq)
		buf_printf(out, "events %s to %s", units_count(first_seq).text,
			   units_count(end_seq - 1).text);
	else
		buf_add_str(out, STR("no events"));
	if (retain_ms)
		buf_printf(out, ", kept for %s", phrase_period(retain_ms).text);
}

static void add_spool(struct buf *out, const cJSON *status)
{
	const cJSON *spool = report_get(status, "spool");
	uint64_t bytes = report_get_count(spool, "used_bytes");
	uint64_t quota = report_get_count(spool, "max_bytes");
	int holds = cJSON_GetArraySize(report_get(spool, "holds"));

	buf_add_str(out, STR("Spool  "));
	utf8_add_printable(out, str_from(text_of(spool, "path")));
	buf_add_str(out, STR("\n       "));
	/* A spool learns its quota with its first commit. */
	if (quota) {
		terminal_add_bar(out, bytes, quota, BAR_COLUMNS);
		buf_printf(out, " %u%%  %s of %s\n       ", terminal_percent(bytes, quota),
			   units_size(bytes).text, units_size(quota).text);
	}
	if (status_has_classes(status))
		buf_printf(out, "%d classes", cJSON_GetArraySize(report_get(spool, "classes")));
	else
		add_events(out, spool);
	if (holds)
		buf_printf(out, ", %s", counted((uint64_t)holds, "hold").text);
	if (report_get_flag(spool, "encrypted"))
		buf_add_str(out, STR(", encrypted"));
	buf_add_char(out, '\n');
}

static int compare_priorities(const void *a, const void *b)
{
	const cJSON *const *classes[] = {a, b};
	uint64_t first = report_get_count(*classes[0], "priority");
	uint64_t second = report_get_count(*classes[1], "priority");

	return first != second ? (first > second) - (first < second)
			       : strcmp(text_of(*classes[0], "name"), text_of(*classes[1], "name"));
}

static void add_classes(struct page *page, const cJSON *spool)
{
	struct table table = {.alignment = "lrrrrrll"};
	size_t count = 0;
	const cJSON **classes =
		arena_array(&table.arena, (size_t)cJSON_GetArraySize(report_get(spool, "classes")),
			    sizeof(const cJSON *));

	REPORT_EACH (class, spool, "classes")
		classes[count++] = class;
	qsort(classes, count, sizeof(const cJSON *), compare_priorities);
	TABLE_ROW(&table, "CLASS", "PRIORITY", "USED", "RESERVE", "AT MOST", "KEPT FOR",
		  "WHEN FULL", "");
	for (size_t i = 0; i < count; i++) {
		const cJSON *class = classes[i];
		uint64_t retain_ms = report_get_count(class, "retain_ms");
		bool is_on_request = strcmp(text_of(class, "send"), "on_request") == 0;

		TABLE_ROW(&table, text_of(class, "name"), phrase_number(class, "priority").text,
			  phrase_size(class, "used_bytes").text,
			  phrase_size(class, "reserve_bytes").text,
			  phrase_size(class, "max_bytes").text,
			  retain_ms ? phrase_period(retain_ms).text : NULL,
			  is_on_request ? "drop_oldest (sent on request)"
					: text_of(class, "when_full"),
			  report_get_flag(class, "configured") ? "" : "removed");
	}
	add_table(page, &table);
}

static const char *state_of(const cJSON *output)
{
	return report_get_flag(output, "configured") ? report_get_text(output, "state") : "removed";
}

static struct phrase drain_time(const cJSON *output)
{
	return phrase_seconds(report_get_count(output, "waiting") ? output : NULL, "drain_seconds");
}

static void add_class_totals(struct table *table, const cJSON *class)
{
	if (report_get_count(class, "waiting") || report_get_count(class, "delivered") ||
	    report_get_count(class, "dead") || report_get_count(class, "gap"))
		TABLE_ROW(table, arena_printf(&table->arena, "  %s", text_of(class, "name")), "",
			  phrase_count(class, "waiting").text,
			  phrase_age(class, "oldest_waiting_at").text, "",
			  phrase_count(class, "delivered").text, phrase_count(class, "dead").text,
			  phrase_count(class, "gap").text);
}

static void add_totals(struct page *page, const cJSON *status)
{
	struct table table = {.alignment = "llrrrrrr"};

	TABLE_ROW(&table, "OUTPUT", "STATE", "WAITING", "OLDEST", "DRAINS IN", "DELIVERED", "DEAD",
		  "GAP");
	REPORT_EACH (output, status, "outputs") {
		TABLE_ROW(&table, text_of(output, "id"), state_of(output),
			  phrase_count(output, "waiting").text,
			  phrase_age(output, "oldest_waiting_at").text, drain_time(output).text,
			  phrase_count(output, "delivered").text, phrase_count(output, "dead").text,
			  phrase_count(output, "gap").text);
		if (status_has_classes(status))
			REPORT_EACH (class, output, "classes")
				add_class_totals(&table, class);
	}
	add_table(page, &table);
}

/* The lowest bar is kept for nothing at all, so that a stall stands out from a trickle. */
static void add_sparkline(struct buf *out, const struct trend *trend)
{
	static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	uint64_t peak = 1;

	for (size_t i = 0; i < trend->count; i++)
		peak = MAX(peak, trend->rates[i]);
	for (size_t i = 0; i < trend->count; i++) {
		uint64_t height = (trend->rates[i] * (ARRAY_SIZE(bars) - 1) + peak - 1) / peak;

		buf_add_str(out, str_from(bars[height]));
	}
}

static void add_rates(struct page *page, const cJSON *status, const struct map *trends)
{
	struct table table = {.alignment = "llrrrl"};
	struct buf sparkline = {0};

	TABLE_ROW(&table, "OUTPUT", "STATE", "WAITING", "DRAINS IN", "EVENTS/S", "");
	REPORT_EACH (output, status, "outputs") {
		const struct trend *trend = map_get(trends, str_from(text_of(output, "id")));
		struct phrase rate = {"-"};

		sparkline.len = 0;
		if (trend && trend->count) {
			add_sparkline(&sparkline, trend);
			rate = units_count(trend->rates[trend->count - 1]);
		}
		TABLE_ROW(&table, text_of(output, "id"), state_of(output),
			  phrase_count(output, "waiting").text, drain_time(output).text, rate.text,
			  buf_cstr(&sparkline));
	}
	add_table(page, &table);
	buf_free(&sparkline);
}

/* A paragraph of its own. */
static void note_problem(struct page *page, const cJSON *problem)
{
	note(page, "%s", text_of(problem, "message"));
	if (report_get_text(problem, "since"))
		note(page, "Since: %s, %s ago", phrase_time(problem, "since").text,
		     phrase_age(problem, "since").text);
	if (report_get_text(problem, "error"))
		note(page, "Error: %s", text_of(problem, "error"));
	if (report_get_text(problem, "remedy"))
		note(page, "To do: %s", text_of(problem, "remedy"));
	page->is_in_notes = false;
}

static void note_budget(struct page *page, const char *kind, const cJSON *owner)
{
	const cJSON *budget = report_get(owner, "budget");

	if (cJSON_IsObject(budget))
		note(page, "%s%s: %s of the %s's budget of %s used; it renews %s%s.", kind,
		     text_of(owner, "id"), phrase_size(budget, "used_bytes").text,
		     text_of(budget, "period"), phrase_size(budget, "max_bytes").text,
		     report_get_text(budget, "renews_at") ? "at "
							  : "by uptime, as the clock is not set",
		     report_get_text(budget, "renews_at") ? phrase_time(budget, "renews_at").text
							  : "");
	REPORT_EACH (reserve, budget, "reserves")
		note(page, "%s%s: the last %s are for the class %s and higher ones.", kind,
		     text_of(owner, "id"), phrase_size(reserve, "bytes").text,
		     text_of(reserve, "class"));
}

static void note_output(struct page *page, const cJSON *output)
{
	const char *id = text_of(output, "id");
	const char *error = report_get_text(output, "last_error");

	if (error && !report_get_text(output, "failing_since"))
		note(page, "%s: last error, %s ago: %s", id,
		     phrase_age(output, "last_error_at").text, error);
	REPORT_EACH (reason, output, "dead_letter_reasons")
		note(page, "%s: %s: %s.", id,
		     counted(report_get_count(reason, "count"), "dead letter").text,
		     text_of(reason, "reason"));
	if (!report_get_text(output, "uplink"))
		note_budget(page, "", output);
	REPORT_EACH (replay, output, "replays")
		note(page, "%s: replay %s%s has sent %s, and is at %s of %s.", id,
		     phrase_number(replay, "id").text,
		     of_class(report_get_text(replay, "class")).text,
		     counted(report_get_count(replay, "delivered"),
			     report_get_flag(replay, "of_dead_letters") ? "dead letter" : "event")
			     .text,
		     phrase_count(replay, "next").text, phrase_count(replay, "end").text);
}

static void add_inputs(struct page *page, const cJSON *status)
{
	struct table table = {.alignment = "llrrrr"};

	TABLE_ROW(&table, "INPUT", "TYPE", "READ", "FILTERED", "STORED", "FAILED");
	REPORT_EACH (input, status, "inputs")
		TABLE_ROW(&table, text_of(input, "id"), text_of(input, "type"),
			  phrase_count(input, "read").text, phrase_count(input, "filtered").text,
			  phrase_count(input, "stored").text, phrase_count(input, "failed").text);
	add_table(page, &table);
}

static uint64_t unread_bytes(const cJSON *file)
{
	uint64_t size = report_get_count(file, "size");

	return size - MIN(size, report_get_count(file, "offset"));
}

static void add_file(struct table *table, const cJSON *file)
{
	uint64_t size = report_get_count(file, "size");
	struct phrase percent;

	snprintf(percent.text, sizeof(percent.text), "%u%%",
		 size ? terminal_percent(size - unread_bytes(file), size) : 100);
	TABLE_ROW(table, percent.text, units_size(size).text, text_of(file, "path"));
}

/* Every file that is behind, and then a few of the others. */
static void add_files(struct page *page, const cJSON *status)
{
	struct table table = {.alignment = "rrl"};
	size_t shown = 0;
	size_t left_out = 0;

	REPORT_EACH (input, status, "inputs") {
		REPORT_EACH (file, input, "files") {
			if (table.count == 0)
				TABLE_ROW(&table, "READ", "SIZE", "FILE");
			if (unread_bytes(file) || shown++ < MOST_FILES)
				add_file(&table, file);
			else
				left_out++;
		}
	}
	if (table.count)
		add_table(page, &table);
	if (left_out)
		buf_printf(page->out, "and %s read to the end\n",
			   counted(left_out, "more file").text);
}

static void note_files(struct page *page, const cJSON *status)
{
	REPORT_EACH (input, status, "inputs")
		REPORT_EACH (file, input, "files")
			if (report_get_text(file, "error"))
				note(page, "%s: %s", text_of(file, "path"), text_of(file, "error"));
}

static void add_gaps(struct page *page, const cJSON *status)
{
	struct table table = {.alignment = "lrrrll"};
	uint64_t total = report_get_count(report_get(status, "spool"), "gap_count");
	int to_skip = cJSON_GetArraySize(report_get(status, "gaps")) - MOST_GAPS;

	TABLE_ROW(&table, "GAP", "FIRST", "LAST", "EVENTS", "CAUSE", "OUTPUT OR FILE");
	REPORT_EACH (gap, status, "gaps") {
		const char *path = report_get_text(gap, "path");
		const char *output = path ? path : report_get_text(gap, "output");
		struct class_phrase class = of_class(report_get_text(gap, "class"));

		if (to_skip-- <= 0)
			TABLE_ROW(&table, phrase_time(gap, "time").text,
				  phrase_count(gap, "first_seq").text,
				  phrase_count(gap, "last_seq").text,
				  phrase_count(gap, "count").text, text_of(gap, "cause"),
				  arena_printf(&table.arena, "%s%s%s", output ? output : "(all)",
					       *class.text ? "," : "", class.text));
	}
	add_table(page, &table);
	if (total > MOST_GAPS)
		buf_printf(page->out, "and %s; see `holdfast audit`\n",
			   counted(total - MOST_GAPS, "earlier gap").text);
}

void status_add_text(struct buf *out, const cJSON *status, size_t columns, const struct map *trends)
{
	struct page page = {.out = out, .columns = columns};

	buf_printf(out, "%s\n\n", text_of(report_get(status, "diagnosis"), "summary"));
	add_agent(out, status);
	add_spool(out, status);
	if (status_has_classes(status))
		add_classes(&page, report_get(status, "spool"));
	if (report_get_first(status, "outputs") && trends)
		add_rates(&page, status, trends);
	else if (report_get_first(status, "outputs"))
		add_totals(&page, status);
	REPORT_EACH (problem, report_get(status, "diagnosis"), "problems")
		note_problem(&page, problem);
	REPORT_EACH (output, status, "outputs")
		note_output(&page, output);
	REPORT_EACH (uplink, status, "uplinks")
		note_budget(&page, "Uplink ", uplink);
	if (report_get_first(status, "gaps"))
		add_gaps(&page, status);
	if (report_get_first(status, "inputs"))
		add_inputs(&page, status);
	note_files(&page, status);
	add_files(&page, status);
}
