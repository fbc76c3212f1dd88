#include "core/base/clock.h"
#include "core/base/report.h"
#include "tools/cli/inspect.h"
#include "tools/cli/print.h"
#include "tools/cli/status_text.h"
#include "tools/cli/terminal.h"

#include <stdio.h>
#include <unistd.h>

enum { WATCH_EVERY_MS = 1000 };

struct flags {
	struct spool_choice where;
	bool json;
	bool watch;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("json", as_bool, struct flags, json, NULL,
		"Print the whole status document as one line of JSON."),
	SETTING("watch", as_bool, struct flags, watch, NULL,
		"Show the status afresh every second, with rates, until interrupted."),
	SETTINGS_END,
};

struct watch {
	struct map trends;
	uint64_t sampled_ms;
};

static size_t text_columns(void)
{
	return isatty(STDOUT_FILENO) ? terminal_size(STDOUT_FILENO).columns - 1 : SIZE_MAX;
}

static void add_sample(struct trend *trend, uint64_t delivered, uint64_t elapsed_ms)
{
	uint64_t events = delivered - MIN(delivered, trend->delivered);

	if (trend->count == TREND_SAMPLES)
		memmove(trend->rates, trend->rates + 1, --trend->count * sizeof(*trend->rates));
	trend->rates[trend->count++] = (events * 1000 + elapsed_ms / 2) / elapsed_ms;
}

static void sample(struct watch *watch, const cJSON *status)
{
	uint64_t now_ms = clock_monotonic_ms();

	REPORT_EACH (output, status, "outputs") {
		struct str id = str_from(report_get_text(output, "id"));
		uint64_t delivered = report_get_count(output, "delivered");
		struct trend *trend = map_get(&watch->trends, id);

		if (trend) {
			add_sample(trend, delivered, MAX(now_ms - watch->sampled_ms, 1));
		} else {
			trend = mem_alloc(sizeof(*trend));
			map_put(&watch->trends, id, trend);
		}
		trend->delivered = delivered;
	}
	watch->sampled_ms = now_ms;
}

/* Overwrites the screen in place. No mode of the terminal is changed, so there is nothing to
 * restore however the command ends. */
static void redraw(struct str text)
{
	struct terminal_size size = terminal_size(STDOUT_FILENO);
	struct buf frame = {0};

	buf_add_str(&frame, STR("\033[H"));
	for (size_t row = 1; row < size.rows && text.len; row++) {
		struct str line;

		str_cut(&text, '\n', &line);
		terminal_add_clipped(&frame, line, size.columns - 1);
		buf_add_str(&frame, STR("\033[K\n"));
	}
	buf_add_str(&frame, text.len ? STR("…\033[J") : STR("\033[J"));
	text_print(&frame);
}

static void show_frame(struct watch *watch, const cJSON *status)
{
	struct buf text = {0};

	sample(watch, status);
	status_add_text(&text, status, text_columns(), &watch->trends);
	if (isatty(STDOUT_FILENO))
		redraw(buf_str(&text));
	else
		puts(buf_cstr(&text));
	buf_free(&text);
}

static enum exit_status watch_spool(const struct flags *given, struct arena *arena)
{
	struct watch watch = {0};
	struct spool_config config;
	struct err err;
	cJSON *status;
	int rc;

	if (command_choose_spool(&given->where, arena, &config, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	while ((rc = status_fetch(&config, &status, &err)) == 0) {
		if (given->json)
			document_print(status);
		else
			show_frame(&watch, status);
		cJSON_Delete(status);
		if (fflush(stdout) != 0)
			break;
		uv_sleep(WATCH_EVERY_MS);
	}
	map_free(&watch.trends, free);
	return rc == 0 ? EXIT_DONE : command_fail(EXIT_FAILED, &err);
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	struct buf text = {0};
	cJSON *document;

	if (given->watch)
		return watch_spool(given, invocation->arena);

	enum exit_status status = inspect_status(&given->where, invocation->arena, &document);
	if (status != EXIT_DONE)
		return status;
	if (given->json) {
		document_print(document);
	} else {
		status_add_text(&text, document, text_columns(), NULL);
		text_print(&text);
	}
	return status_verdict(document);
}

const struct command status_command = {
	.name = "status",
	.usage = "[--json] [--watch]",
	.summary = "Show how full the spool is, what each output is owed, and what went wrong.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
