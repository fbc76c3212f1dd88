#include "tools/cli/coverage_text.h"

#include "core/base/report.h"
#include "spool/spool.h"
#include "tools/cli/phrases.h"
#include "tools/cli/print.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_LINES = 20 }; /* of each list */

static struct class_phrase class_of(const cJSON *entry)
{
	const char *name = report_get_text(entry, "class");

	return of_class(name ? name : DEFAULT_CLASS_NAME);
}

static void add_period(struct buf *line, const cJSON *period)
{
	const char *since = report_get_text(period, "since");
	const char *until = report_get_text(period, "until");

	buf_printf(line, "events%s from %s until %s", class_of(period).text,
		   since ? since : "the start", until ? until : "the end");
}

static void add_absent(struct buf *line, const cJSON *range)
{
	const char *earliest = report_get_text(range, "earliest");
	const char *latest = report_get_text(range, "latest");

	buf_printf(line, "events %" PRIu64 " to %" PRIu64 "%s, ",
		   report_get_count(range, "first_seq"), report_get_count(range, "last_seq"),
		   class_of(range).text);
	if (earliest && latest)
		buf_printf(line, "from %s to %s", earliest, latest);
	else
		buf_add_str(line, STR("of unknown times"));
}

static void print_list(const cJSON *manifest, const char *name, const char *label,
		       void (*add)(struct buf *line, const cJSON *entry))
{
	size_t count = 0;

	REPORT_EACH (entry, manifest, name) {
		struct buf line = {0};

		if (count++ == MOST_LINES) {
			printf("%s: more, under `%s` in the manifest.\n", label, name);
			return;
		}
		buf_printf(&line, "%s: ", label);
		add(&line, entry);
		buf_add_char(&line, '.');
		line_print(buf_cstr(&line));
		buf_free(&line);
	}
}

static void print_filters(const cJSON *manifest)
{
	struct buf line = {0};

	REPORT_EACH (filter, manifest, "filtered_by")
		if (cJSON_IsString(filter))
			buf_printf(&line, "%s`%s`",
				   line.len ? ", " : "Filtered out: events that do not meet its ",
				   filter->valuestring);
	if (line.len == 0)
		return;
	buf_add_char(&line, '.');
	line_print(buf_cstr(&line));
	buf_free(&line);
}

void coverage_print(const cJSON *manifest)
{
	int gaps = cJSON_GetArraySize(report_get(manifest, "gaps"));

	if (!report_get(manifest, "complete"))
		puts("Its format does not say for which times it is complete.");
	else if (!report_get_first(manifest, "complete"))
		puts("It is complete for no time.");
	print_list(manifest, "complete",
		   report_get_first(manifest, "filtered_by") ? "Complete but for the filters"
							     : "Complete",
		   add_period);
	print_list(manifest, "deleted", "Deleted", add_absent);
	print_list(manifest, "lost", "Lost", add_absent);
	print_filters(manifest);
	if (gaps)
		printf("On record: %s; see `gaps` in the manifest.\n",
		       counted((uint64_t)gaps, "gap").text);
}
