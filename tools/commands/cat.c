#include "archive/scan.h"
#include "tools/cli/event_printer.h"
#include "tools/cli/follow.h"
#include "tools/cli/inspect.h"
#include "tools/cli/progress.h"
#include "tools/cli/tally.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct flags {
	struct spool_choice where;
	struct selection_words select;
	const char *archive;
	const char *pending;
	bool dead;
	bool follow;
	bool raw;
	bool count;
	const char *count_by;
	bool json;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING_GROUP("", struct flags, select, selection_flags),
	SETTING("archive", as_text, struct flags, archive, NULL,
		"Read this export, or a bucket as s3://BUCKET/PREFIX, and not a spool."),
	SETTING("pending", as_text, struct flags, pending, NULL,
		"Select the events that this output is still owed."),
	SETTING("dead", as_bool, struct flags, dead, NULL,
		"Show dead letters, each with its output, reason and time in `dead_letter`."),
	SETTING("follow", as_bool, struct flags, follow, NULL,
		"Go on to show events as they are stored, until interrupted."),
	SETTING("raw", as_bool, struct flags, raw, NULL,
		"Show only each event's message, byte for byte; on a terminal, controls are "
		"escaped. An event without a message is shown as JSON."),
	SETTING("count", as_bool, struct flags, count, NULL, "Show only the number of events."),
	SETTING("count-by", as_text, struct flags, count_by, NULL,
		"Show how many events have each value of this field, the most frequent first."),
	SETTING("json", as_bool, struct flags, json, NULL,
		"Show counts as JSON lines, with `count` and `value`."),
	SETTINGS_END,
};

struct listing {
	const struct flags *given;
	struct event_printer printer;
	struct tally tally;
	uint64_t count;
	bool is_incomplete;
	bool shows_progress;
	struct progress progress;
	struct err err;
};

static bool counts(const struct flags *given)
{
	return given->count || given->count_by;
}

static int take_events(struct listing *listing, const struct event *events, size_t count)
{
	listing->count += count;
	if (listing->given->count_by)
		return tally_add(&listing->tally, events, count, &listing->err);
	if (listing->given->count || count == 0)
		return 0;
	if (listing->printer.is_terminal)
		progress_clear(&listing->progress);
	return print_events(&listing->printer, events, count, &listing->err);
}

static int take_page(void *context, const struct spool_page *page, uint64_t done, uint64_t total)
{
	struct listing *listing = context;

	if (follow_is_stopping())
		return -EINTR;
	if (listing->shows_progress)
		progress_show(&listing->progress, done, total, "reading");
	return take_events(listing, page->batch.events, page->batch.count);
}

static int take_dead_letter(void *context, const struct dead_letter *letter)
{
	struct listing *listing = context;

	if (counts(listing->given))
		return take_events(listing, letter->described, 1);
	return print_dead_letter(&listing->printer, letter->event, &letter->refusal, &listing->err);
}

static void note_absent(struct listing *listing, const char *class_name, uint64_t first_seq,
			uint64_t last_seq, const char *fate)
{
	progress_clear(&listing->progress);
	log_warn("events %" PRIu64 " to %" PRIu64 "%s %s", first_seq, last_seq,
		 of_class(class_name).text, fate);
	listing->is_incomplete = true;
}

static void note_lost(void *context, const char *class_name, uint64_t first_seq, uint64_t last_seq,
		      bool is_recorded)
{
	note_absent(context, class_name, first_seq, last_seq,
		    is_recorded ? "were lost, which is on record as a gap"
				: "are damaged and left out; see `holdfast verify`");
}

static void note_deleted(void *context, const char *class_name, uint64_t first_seq,
			 uint64_t last_seq)
{
	note_absent(
		context, class_name, first_seq, last_seq,
		"were deleted before they could be read; to keep them longer, set spool.retain");
}

static void note_left_out(void *context, const char *key, const char *finding)
{
	struct listing *listing = context;

	progress_clear(&listing->progress);
	log_warn("%s: %s", key, finding);
}

/* At the end of a pipe there may be a pager, which then owns the terminal. */
static bool is_pipe(int fd)
{
	struct stat info;

	return fstat(fd, &info) == 0 && S_ISFIFO(info.st_mode);
}

static void print_counts(const struct listing *listing)
{
	if (listing->given->count_by)
		tally_print(&listing->tally, listing->given->json);
	else if (listing->given->count)
		printf(listing->given->json ? "{\"count\":%" PRIu64 "}\n" : "%" PRIu64 "\n",
		       listing->count);
}

static int read_spool(struct listing *listing, const struct spool_config *config,
		      struct matcher *matcher)
{
	const struct flags *given = listing->given;
	const struct spool_scan scan = {.matcher = matcher,
					.pending_for = given->pending,
					.context = listing,
					.events = take_page,
					.lost = note_lost,
					.deleted = given->follow ? note_deleted : NULL};
	struct err *err = &listing->err;
	struct spool_view *view;

	if (given->follow)
		return follow_spool(&given->where, config, &scan, err);
	int rc = spool_view_open(&view, config, err);
	if (rc != 0)
		return rc;
	rc = given->dead
		     ? spool_view_each_dead_letter(view, matcher, take_dead_letter, listing, err)
		     : spool_view_scan(view, &scan, err);
	spool_view_close(view);
	return rc == -ENOKEY ? err_prefix(err, rc, "read %s", config->path) : rc;
}

static int read_archive(struct listing *listing, struct matcher *matcher)
{
	const struct archive_scan scan = {.matcher = matcher,
					  .context = listing,
					  .events = take_page,
					  .lost = note_lost,
					  .left_out = note_left_out};

	return archive_scan(listing->given->archive, &scan, &listing->err);
}

static enum exit_status list(struct listing *listing, const struct spool_config *config,
			     struct matcher *matcher)
{
	int rc = listing->given->archive ? read_archive(listing, matcher)
					 : read_spool(listing, config, matcher);

	progress_clear(&listing->progress);
	if (rc == 0 || (rc == -ENODATA && listing->given->archive))
		print_counts(listing);
	/* As in `cat | head`, or at an interruption, the reader has all that it wants. */
	if (rc != 0 && rc != -EPIPE && rc != -EINTR)
		return spool_fail(rc, config, &listing->err);
	return listing->is_incomplete ? EXIT_FAILED : EXIT_DONE;
}

static const char *find_conflict(const struct flags *given)
{
	if (given->dead + !!given->pending + given->follow + !!given->archive > 1)
		return "--dead, --pending, --follow and --archive exclude each other";
	if (given->archive && (given->where.spool || given->where.config))
		return "--archive reads no spool, so it takes neither --spool nor -c";
	if (given->raw + given->count + !!given->count_by > 1)
		return "--raw, --count and --count-by exclude each other";
	if (given->raw && given->json)
		return "--raw and --json exclude each other";
	if (given->follow && counts(given))
		return "--follow never ends, so it cannot give a count";
	if (given->follow && (given->select.until || given->select.to_seq))
		return "--follow never ends, so it takes neither --until nor --to-seq";
	return NULL;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;
	struct listing listing = {
		.given = given,
		.printer = {.is_raw = given->raw, .is_terminal = isatty(STDOUT_FILENO)},
		.shows_progress = !given->follow && !is_pipe(STDOUT_FILENO)};
	struct arena *arena = invocation->arena;
	const char *conflict = find_conflict(given);
	struct spool_config config = {0};
	struct matcher *matcher;

	if (conflict)
		return usage_error("%s", conflict);
	if (given->count_by &&
	    comparison_parse_fields(&listing.tally.fields, arena, str_from(given->count_by),
				    &listing.err) != 0)
		return usage_error("--count-by: %s", listing.err.text);
	enum exit_status status = inspect_select(&given->select, arena, &matcher);
	if (status != EXIT_DONE)
		return status;
	if (!given->archive &&
	    command_choose_spool(&given->where, arena, &config, &listing.err) != 0)
		return command_fail(EXIT_USAGE, &listing.err);
	status = list(&listing, &config, matcher);
	event_printer_free(&listing.printer);
	tally_free(&listing.tally);
	return status;
}

const struct command cat_command = {
	.name = "cat",
	.usage = "[SELECT] [--pending ID | --dead | --follow | --archive FILE|URL] "
		 "[--raw | --count | --count-by FIELD]",
	.summary = "Print stored events as JSON lines, or count them.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
