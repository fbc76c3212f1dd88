#include "core/base/clock.h"
#include "core/base/escape.h"
#include "core/base/file.h"
#include "core/base/utf8.h"
#include "core/event/json.h"
#include "tools/cli/inspect.h"
#include "tools/cli/progress.h"
#include "tools/cli/terminal.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

struct flags {
	struct spool_choice where;
	struct selection_words select;
	const char *pending;
	bool dead;
	bool raw;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING_GROUP("", struct flags, select, selection_flags),
	SETTING("pending", as_text, struct flags, pending, NULL,
		"Select the events that this output is still owed."),
	SETTING("dead", as_bool, struct flags, dead, NULL,
		"Show dead letters, each with its output, reason and time in `dead_letter`."),
	SETTING("raw", as_bool, struct flags, raw, NULL,
		"Show only each event's message, byte for byte; on a terminal, controls are "
		"escaped. An event without a message is shown as JSON."),
	SETTINGS_END,
};

struct listing {
	bool is_raw;
	bool is_terminal;
	bool shows_progress;
	bool met_damage;
	struct buf out;
	struct progress progress;
	struct err *err;
};

/* Newlines and tabs shape a stack trace, and cannot command a terminal. */
static void add_harmless(struct buf *out, struct str message)
{
	size_t start = 0;

	for (size_t i = 0; i < message.len; i++) {
		if (message.ptr[i] != '\n' && message.ptr[i] != '\t')
			continue;
		utf8_add_printable(out, str_of(message.ptr + start, i - start));
		buf_add_char(out, message.ptr[i]);
		start = i + 1;
	}
	utf8_add_printable(out, str_skip(message, start));
}

static void add_raw(struct listing *listing, const struct event *event)
{
	if (!event->message.ptr) {
		json_add_lines(&listing->out, event, 1);
		return;
	}
	if (listing->is_terminal)
		add_harmless(&listing->out, event->message);
	else
		buf_add_str(&listing->out, event->message);
	buf_add_char(&listing->out, '\n');
}

static int flush(struct listing *listing)
{
	if (listing->is_terminal && listing->out.len) {
		struct buf safe = {0};

		terminal_add_json(&safe, buf_str(&listing->out));
		buf_free(&listing->out);
		listing->out = safe;
		progress_clear(&listing->progress);
	}
	int rc = file_write_all(STDOUT_FILENO, buf_str(&listing->out));
	listing->out.len = 0;
	return rc == 0 ? 0 : err_errno(listing->err, "write to standard output");
}

static int show_events(void *context, const struct spool_page *page, uint64_t done, uint64_t total)
{
	struct listing *listing = context;

	if (listing->is_raw)
		for (size_t i = 0; i < page->batch.count; i++)
			add_raw(listing, &page->batch.events[i]);
	else
		json_add_lines(&listing->out, page->batch.events, page->batch.count);
	if (listing->shows_progress)
		progress_show(&listing->progress, done, total, "reading");
	return flush(listing);
}

static void note_loss(void *context, uint64_t first_seq, uint64_t last_seq, bool is_recorded)
{
	struct listing *listing = context;

	log_warn("events %" PRIu64 " to %" PRIu64 " %s", first_seq, last_seq,
		 is_recorded ? "were lost to damage, which is on record as a gap"
			     : "are damaged and left out; see `holdfast verify`");
	listing->met_damage = listing->met_damage || !is_recorded;
}

static int show_dead_letter(void *context, const struct dead_letter *letter)
{
	struct listing *listing = context;
	struct buf *out = &listing->out;

	if (listing->is_raw) {
		add_raw(listing, letter->event);
		return flush(listing);
	}
	json_add_lines(out, letter->event, 1);
	out->len -= strlen("}\n");
	buf_add_str(out, STR(",\"dead_letter\":{\"output\":"));
	json_add_string(out, str_from(letter->output_id));
	buf_add_str(out, STR(",\"reason\":"));
	json_add_string(out, str_from(letter->reason));
	buf_add_str(out, STR(",\"time\":\""));
	time_add_rfc3339(out, letter->time_ns / NS_PER_MS * NS_PER_MS);
	buf_add_str(out, STR("\"}}\n"));
	return flush(listing);
}

/* At the end of a pipe there may be a pager, which then owns the terminal. */
static bool is_pipe(int fd)
{
	struct stat info;

	return fstat(fd, &info) == 0 && S_ISFIFO(info.st_mode);
}

static enum exit_status list(const struct flags *given, const struct spool_config *config,
			     struct spool_view *view, struct matcher *matcher)
{
	struct err err;
	struct listing listing = {.is_raw = given->raw,
				  .is_terminal = isatty(STDOUT_FILENO),
				  .shows_progress = !is_pipe(STDOUT_FILENO),
				  .err = &err};
	const struct spool_scan scan = {.matcher = matcher,
					.pending_for = given->pending,
					.context = &listing,
					.events = show_events,
					.lost = note_loss};
	int rc = given->dead ? spool_view_each_dead_letter(view, matcher, show_dead_letter,
							   &listing, &err)
			     : spool_view_scan(view, &scan, &err);

	progress_clear(&listing.progress);
	buf_free(&listing.out);
	if (rc == -EPIPE) /* as in `cat | head`: the reader has all it wants */
		return EXIT_DONE;
	if (rc == -ENOKEY)
		err_prefix(&err, rc, "read %s", config->path);
	if (rc != 0)
		return spool_fail(rc, config, &err);
	return listing.met_damage ? EXIT_FAILED : EXIT_DONE;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	struct spool_config config;
	struct matcher *matcher;
	struct spool_view *view;

	if (given->dead && given->pending)
		return usage_error("--dead and --pending exclude each other: a dead letter is no "
				   "longer owed");
	enum exit_status status = inspect_select(&given->select, invocation->arena, &matcher);
	if (status == EXIT_DONE)
		status = inspect_open(&given->where, invocation->arena, &config, &view);
	return status == EXIT_DONE ? list(given, &config, view, matcher) : status;
}

const struct command cat_command = {
	.name = "cat",
	.usage = "[SELECT] [--pending ID | --dead] [--raw]",
	.summary = "Print stored events as JSON lines.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
