/* The archive appears under its name only once it is whole and on disk. A spool that fails its
 * check is exported all the same, as evidence, with the faults under the archive's signature. */
#include "archive/archive.h"
#include "archive/coverage.h"
#include "archive/line.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/map.h"
#include "core/base/version.h"
#include "outputs/holdfast/sent_state.h"
#include "spool/keys.h"
#include "tools/cli/archive_sender.h"
#include "tools/cli/coverage_text.h"
#include "tools/cli/inspect.h"
#include "tools/cli/phrases.h"
#include "tools/cli/spool_check.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* tar states a file's size before its contents, so each part is gathered in memory. */
#define PART_SIZE (16 * MIB)

enum { LISTED_FAULTS = 100 };

struct flags {
	struct spool_choice where;
	struct selection_words select;
	const char *pending;
	const char *out;
	const char *signing_key;
	struct proof_choice proof;
	bool decrypt;
};

static const struct setting flags[] = {
	SETTING_GROUP("", struct flags, where, spool_flags),
	SETTING("out", as_text, struct flags, out, NULL,
		"The archive to write, a tar.zst file that does not exist yet.", .required = true),
	SETTING("pending", as_text, struct flags, pending, NULL,
		"Select the events that this output is still owed, for `import` at its receiver."),
	SETTING("signing-key", as_text, struct flags, signing_key, NULL,
		"Sign with this key rather than with spool.signing_key."),
	SETTING_GROUP("", struct flags, proof, proof_flags),
	SETTING("decrypt", as_bool, struct flags, decrypt, NULL,
		"Allow an export from an encrypted spool. The archive is not encrypted."),
	SETTING_GROUP("", struct flags, select, selection_flags),
	SETTINGS_END,
};

struct job {
	struct arena *arena;
	struct spool_view *view;
	struct matcher *matcher;
	const struct flags *given;
	cJSON *status;
	struct sent_state sent;	 /* of the output that --pending names */
	struct signing_key *key; /* or NULL */
	struct archive *archive;
	struct spool_check check;
	struct err err;
	int64_t started_ns; /* before the view was opened */

	struct buf part;
	uint64_t part_events;
	struct time_range part_times;
	uint64_t part_first_seq; /* these two are of the class `default`; 0 if it has none there */
	uint64_t part_last_seq;
	uint64_t events;
	unsigned part_count;
	struct map classes; /* the names of those with events */

	cJSON *manifest;
	cJSON *files; /* these two are lists in the manifest */
	cJSON *faults;
	struct coverage coverage;
};

static void report_seq(cJSON *entry, const char *name, uint64_t seq)
{
	if (seq)
		report_count(entry, name, seq);
	else
		cJSON_AddNullToObject(entry, name);
}

static int finish_part(struct job *job)
{
	if (job->part_events == 0)
		return 0;

	const char *name = arena_printf(job->arena, "events-%06u.jsonl", ++job->part_count);
	cJSON *entry = report_item(job->files);
	report_text(entry, "name", name);
	report_count(entry, "events", job->part_events);
	report_seq(entry, "first_seq", job->part_first_seq);
	report_seq(entry, "last_seq", job->part_last_seq);
	archive_report_times(entry, job->part_times);
	int rc = archive_add(job->archive, name, buf_str(&job->part), &job->err);
	job->part.len = 0;
	job->part_events = job->part_first_seq = job->part_last_seq = 0;
	return rc;
}

/* A copy of a running machine has given its events new ids, which its receiver knows them by. */
static void add_lines_as_sent(struct job *job, const struct batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		struct event event = batch->events[i];
		struct origin origin = *event.origin;

		origin.writer = sent_state_writer(&job->sent, origin.writer);
		event.origin = &origin;
		lines_add(&job->part, &event, 1);
	}
}

static int add_events(void *context, const struct spool_page *page, uint64_t done, uint64_t total)
{
	const struct batch *batch = &page->batch;
	struct job *job = context;

	progress_show(&job->check.progress, done, total, "exporting");
	if (batch->count == 0)
		return 0;
	if (job->part_events == 0)
		job->part_times = NO_TIME_RANGE;
	for (const struct event *event = batch->events; event < batch->events + batch->count;
	     event++)
		time_range_widen(&job->part_times,
				 (struct time_range){event->time_ns, event->time_ns});
	if (strcmp(batch->events->origin->class_name, DEFAULT_CLASS_NAME) == 0) {
		if (job->part_first_seq == 0)
			job->part_first_seq = batch->events[0].seq;
		job->part_last_seq = batch->events[batch->count - 1].seq;
	}
	map_put(&job->classes, str_from(batch->events->origin->class_name), job);
	if (job->sent.aliases.count > 0)
		add_lines_as_sent(job, batch);
	else
		lines_add(&job->part, batch->events, batch->count);
	job->part_events += batch->count;
	job->events += batch->count;
	return job->part.len >= PART_SIZE ? finish_part(job) : 0;
}

static void note_loss(void *context, const char *class_name, uint64_t first_seq, uint64_t last_seq,
		      bool is_recorded)
{
	const struct job *job = context;

	coverage_add_absent(&job->coverage, is_recorded ? "lost" : "unreadable", class_name,
			    first_seq, last_seq);
}

static void note_deletion(void *context, const char *class_name, uint64_t first_seq,
			  uint64_t last_seq)
{
	const struct job *job = context;

	coverage_add_absent(&job->coverage, "deleted", class_name, first_seq, last_seq);
}

static void describe_spool(struct job *job, const cJSON *status)
{
	cJSON *spool = cJSON_AddObjectToObject(job->manifest, "spool");
	const cJSON *report = report_get(status, "spool");

	report_text(spool, "path", report_get_text(report, "path"));
	report_count(spool, "first_seq", report_get_count(report, "first_seq"));
	report_count(spool, "end_seq", report_get_count(report, "end_seq"));
	report_count(spool, "gap_count", report_get_count(report, "gap_count"));
	cJSON_AddItemToObject(spool, "head", spool_view_head(job->view));
}

static void begin_manifest(struct job *job)
{
	cJSON *manifest = document_keep(job->arena, cJSON_CreateObject());
	cJSON *status = document_keep(job->arena, cJSON_CreateObject());
	char host[256] = {0};

	spool_view_report(job->view, status);
	job->manifest = manifest;
	job->status = status;
	report_count(manifest, "format", ARCHIVE_FORMAT);
	report_text(manifest, "version", HOLDFAST_VERSION);
	report_time(manifest, "created_at", job->started_ns);
	report_text(manifest, "host", gethostname(host, sizeof(host) - 1) == 0 ? host : NULL);
	archive_sender_describe(manifest, job->view, status, job->given->pending);
	describe_spool(job, status);
	cJSON_AddItemToObject(manifest, "selection", selection_to_json(&job->matcher->selection));
	if (job->given->pending)
		report_text(report_get(manifest, "selection"), "pending", job->given->pending);
	job->files = cJSON_AddArrayToObject(manifest, "files");
	job->coverage = (struct coverage){job->view, job->matcher, manifest};
	coverage_begin(&job->coverage, status);
	job->faults = cJSON_AddArrayToObject(manifest, "faults");
}

static void show_verifying(struct verification *verification, uint64_t done, uint64_t total)
{
	progress_show(&CONTAINER_OF(verification, struct spool_check, verification)->progress, done,
		      total, "verifying");
}

static uint64_t count_stored(const struct spool_view *view)
{
	uint64_t count = 0;

	ARRAY_EACH (cls, &view->ledger.classes) {
		count += cls->end.seq - 1;
		ARRAY_EACH (missing, &cls->missing_seqs)
			count -= missing->end - missing->first;
	}
	return count;
}

/* This follows the scan, which must not wait while a running agent deletes events. */
static int verify_spool(struct job *job)
{
	struct verification *result = &job->check.verification;
	struct damage *damage = &result->damage;

	result->allows_earlier_keys = true;
	result->matcher = job->matcher;
	result->progress = show_verifying;
	int rc = spool_verify(job->view, result, &job->err);
	cJSON *spool = report_get(job->manifest, "spool");
	report_count(spool, "unsigned_events",
		     result->key_count ? result->unsigned_events : count_stored(job->view));
	report_count(spool, "heads_matched", result->heads_matched);
	for (size_t i = 0; i < MIN(damage->faults.count, LISTED_FAULTS); i++)
		cJSON_AddItemToArray(job->faults, cJSON_CreateString(damage->faults.items[i]));
	return rc;
}

static int add_manifest(struct job *job)
{
	coverage_end(&job->coverage, job->started_ns);
	report_count(job->manifest, "events", job->events);

	char *json = cJSON_Print(job->manifest);
	const char *text = arena_printf(job->arena, "%s\n", json);
	free(json);
	return archive_add(job->archive, ARCHIVE_MANIFEST, str_from(text), &job->err);
}

static int write_archive(struct job *job, int fd)
{
	const struct spool_scan scan = {.matcher = job->matcher,
					.pending_for = job->given->pending,
					.context = job,
					.events = add_events,
					.lost = note_loss,
					.deleted = note_deletion};

	if (scan.pending_for)
		sent_state_parse(
			&job->sent,
			spool_view_value(job->view, sent_state_key(job->arena, scan.pending_for)));
	job->archive = archive_begin(job->arena, fd);
	begin_manifest(job);
	int rc = spool_view_scan(job->view, &scan, &job->err);
	if (rc == 0)
		rc = finish_part(job);
	if (rc == 0)
		rc = verify_spool(job);
	if (rc == 0)
		rc = add_manifest(job);
	if (rc == 0)
		rc = archive_finish(job->archive, job->key, &job->err);
	progress_clear(&job->check.progress);
	buf_free(&job->part);
	sent_state_free(&job->sent);
	return rc;
}

static const int interruptions[] = {SIGHUP, SIGINT, SIGTERM};
static const char *volatile unfinished_path;

static void on_interrupted(int number)
{
	if (unfinished_path)
		unlink(unfinished_path);
	signal(number, SIG_DFL);
	raise(number);
}

/* A file without a name would need no cleaning up, but FAT and NFS have no such files. */
static void remove_if_interrupted(const char *path)
{
	unfinished_path = path;
	for (size_t i = 0; i < ARRAY_SIZE(interruptions); i++)
		if (signal(interruptions[i], on_interrupted) == SIG_IGN) /* as under nohup */
			signal(interruptions[i], SIG_IGN);
}

static int write_and_rename(struct job *job, char *partial, const char *path)
{
	int fd = mkostemp(partial, O_CLOEXEC);

	if (fd < 0)
		return err_errno(&job->err, "create");
	int rc = write_archive(job, fd);
	if (rc == 0 && (fsync(fd) != 0 || rename(partial, path) != 0))
		rc = err_errno(&job->err, "write");
	close(fd);
	if (rc != 0)
		unlink(partial);
	return rc;
}

static int write_file(struct job *job, const char *path)
{
	char *partial = arena_printf(job->arena, "%s.partial-XXXXXX", path);

	if (access(path, F_OK) == 0)
		return err_set(&job->err, -EEXIST, "it exists, and is never overwritten");
	remove_if_interrupted(partial);
	int rc = write_and_rename(job, partial, path);
	unfinished_path = NULL;
	return rc != 0 ? rc : file_sync_folder(dirname(partial), &job->err);
}

/* By number, since the agent may have stored more events meanwhile. */
static void print_how_to_free(const struct job *job)
{
	puts("They still wait for the output. If it will never connect, free their space once they "
	     "are imported, with the same -c or --spool:");
	REPORT_EACH (cls, report_get(job->status, "spool"), "classes") {
		const char *name = report_get_text(cls, "name");

		if (map_get(&job->classes, str_from(name)))
			printf("  holdfast cursor set %s %s --class %s\n", job->given->pending,
			       phrase_number(cls, "end_seq").text, name);
	}
}

static enum exit_status summarize(const struct job *job, const char *path)
{
	printf("Wrote %s to %s", counted(job->events, "event").text, path);
	if (job->key) {
		struct key_id id = public_key_id(signing_key_public(job->key));

		printf(", signed by key %s", key_id_name(&id).text);
	}
	puts(".");
	if (!job->given->pending)
		coverage_print(job->manifest);
	else if (job->events && archive_check_source(job->manifest, &(struct err){0}) == 0)
		print_how_to_free(job);
	if (!job->key)
		log_warn("the archive is not signed: set spool.signing_key, or give --signing-key");
	if (report_get_first(job->manifest, "unreadable"))
		log_error("some events are damaged and left out; the manifest lists them as "
			  "unreadable");
	if (job->faults->child)
		log_error("the spool does not pass `holdfast verify`, and the manifest says so: %s",
			  job->faults->child->valuestring);
	return archive_check_source(job->manifest, &(struct err){0}) == 0 ? EXIT_DONE : EXIT_FAILED;
}

/* The configured key must have signed the spool; another need not, unless the spool names it. */
static int load_key(struct job *job, const char *given, const char *configured)
{
	struct verification *verification = &job->check.verification;

	if (!given && !configured)
		return 0;
	int rc = signing_key_load(&job->key, job->arena, given ? given : configured, &job->err);
	if (rc != 0)
		return rc;

	struct key_id id = public_key_id(signing_key_public(job->key));
	if (given && !key_equal(&id, &job->view->ledger.signing_key))
		return 0;
	verification->own_key = job->key;
	if (verification->key_count == 0) {
		verification->keys = signing_key_public(job->key);
		verification->key_count = 1;
	}
	return 0;
}

static enum exit_status export_spool(struct job *job, const struct flags *given)
{
	struct spool_config config;
	enum exit_status status = inspect_select(&given->select, job->arena, &job->matcher);

	if (status == EXIT_DONE)
		status = inspect_open(&given->where, job->arena, &config, &job->view);
	if (status != EXIT_DONE)
		return status;
	if (spool_view_is_encrypted(job->view) && !given->decrypt)
		return usage_error("the spool is encrypted and the archive would not be; give "
				   "--decrypt to allow that");
	if (spool_check_load(&job->check, &given->proof, NULL, job->arena, &job->err) != 0 ||
	    load_key(job, given->signing_key, config.signing_key) != 0)
		return command_fail(EXIT_USAGE, &job->err);
	int rc = write_file(job, given->out);
	if (rc == 0)
		return summarize(job, given->out);
	err_prefix(&job->err, rc, "export to %s", given->out);
	return spool_fail(rc, &config, &job->err);
}

static bool has_filter(const struct selection_words *words)
{
	return words->since || words->until || words->from_seq || words->to_seq || words->tag ||
	       words->grep || words->where.count;
}

static enum exit_status run(const struct invocation *invocation)
{
	const struct flags *given = invocation->flags;

	if (given->pending && has_filter(&given->select))
		return usage_error("--pending takes all that is owed, and only --class narrows it");

	struct job job = {
		.arena = invocation->arena, .given = given, .started_ns = event_read_time()};
	enum exit_status status = export_spool(&job, invocation->flags);

	spool_check_free(&job.check);
	map_free(&job.classes, NULL);
	return status;
}

const struct command export_command = {
	.name = "export",
	.usage = "[SELECT | --pending OUTPUT] --out FILE [--head FILE] [--decrypt]",
	.summary = "Write stored events to one signed archive that can be checked anywhere.",
	.flags = flags,
	.size = sizeof(struct flags),
	.run = run,
};
