#include "tools/cli/verify_archive.h"

#include "archive/archive.h"
#include "archive/bucket/verify.h"
#include "core/base/clock.h"
#include "tools/cli/coverage_text.h"
#include "tools/cli/phrases.h"
#include "tools/cli/print.h"
#include "tools/cli/progress.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct reading {
	struct progress progress;
	uint64_t size;
};

static void show_progress(void *context, uint64_t bytes_read)
{
	struct reading *reading = context;

	progress_show(&reading->progress, bytes_read, reading->size, "verifying");
}

static int check_file(struct archive_check *check, struct arena *arena, const char *path,
		      struct err *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct reading reading = {0};
	struct stat info;

	if (fd < 0)
		return err_errno(err, "open %s", path);
	reading.size = fstat(fd, &info) == 0 ? (uint64_t)info.st_size : 0;
	check->progress = show_progress;
	check->context = &reading;
	int rc = archive_check(check, arena, fd, err);
	check->context = NULL;
	if (rc == 0)
		rc = archive_check_source(check->manifest, err);
	progress_clear(&reading.progress);
	close(fd);
	return rc == 0 ? 0 : err_prefix(err, rc, "%s", path);
}

static void add_times(struct buf *text, struct time_range times)
{
	time_add_rfc3339(text, times.first_ns);
	buf_add_str(text, STR(" to "));
	time_add_rfc3339(text, times.last_ns);
}

static void print_findings(const struct archive_check *check)
{
	const cJSON *manifest = check->manifest;

	printf("The archive is intact: %s.\nSelection: ",
	       counted(report_get_count(manifest, "events"), "event").text);
	document_print(report_get(manifest, "selection"));
	coverage_print(manifest);
	if (!check->is_signed)
		puts("It is not signed, so anyone could have made it.");
	else if (check->signers.count == 0)
		printf("It is signed by key %s. Give --public-key to check whose that is.\n",
		       key_id_name(&check->signer).text);
	else
		printf("It is signed by the given key %s.\n", key_id_name(&check->signer).text);
}

static enum exit_status judge_losses(bool is_strict, bool has_losses)
{
	if (!is_strict || !has_losses)
		return EXIT_DONE;
	puts("FAILED: it has lost events on record.");
	return EXIT_FAILED;
}

static enum exit_status verify_export(const char *path, struct signers signers, bool is_strict)
{
	struct archive_check check = {.signers = signers};
	enum exit_status status;
	struct arena arena = {0};
	struct err err;
	int rc = check_file(&check, &arena, path, &err);

	if (rc == -EISDIR)
		err_set(&err, rc, "%s is a folder, not an archive; a spool is named with --spool",
			path);
	if (rc == 0) {
		print_findings(&check);
		status = judge_losses(is_strict, report_get_first(check.manifest, "gaps") ||
							 report_get_first(check.manifest, "lost"));
	} else {
		status = command_fail(EXIT_FAILED, &err);
	}
	arena_free(&arena);
	return status;
}

static void print_fault(void *progress, const char *key, const char *finding)
{
	struct buf text = {0};

	progress_clear(progress);
	buf_printf(&text, "%s: %s", key, finding);
	line_print(buf_cstr(&text));
	buf_free(&text);
}

static void show_objects(void *progress, uint64_t objects)
{
	char label[100];

	snprintf(label, sizeof(label), "verified %s", counted(objects, "object").text);
	progress_show(progress, 0, 0, label);
}

static void print_sender(const struct bucket_sender *sender)
{
	struct buf text = {0};

	buf_printf(&text, "%s from %s: %s, ", sender->class_folder, sender->host,
		   counted(sender->events, "event").text);
	add_times(&text, sender->times);
	buf_add_str(&text, STR("; last stored at "));
	time_add_rfc3339(&text, sender->last_stored_ns);
	if (sender->gaps)
		buf_printf(&text, "; %s lost in %s on record",
			   counted(sender->gap_events, "event").text,
			   counted(sender->gaps, "gap").text);
	line_print(buf_cstr(&text));
	buf_free(&text);
}

static void print_bucket(const struct bucket_verification *result)
{
	uint64_t objects = 0;
	uint64_t events = 0;

	ARRAY_EACH (sender, &result->senders) {
		objects += (*sender)->objects;
		events += (*sender)->events;
	}
	printf("The archive is intact: %s in %s.\n", counted(events, "event").text,
	       counted(objects, "object").text);
	ARRAY_EACH (sender, &result->senders)
		print_sender(*sender);
	if (result->expired)
		puts("Older objects are gone, after their locks had ended.");
	if (result->unsigned_manifests)
		printf("Anyone could have made %s without a signature.\n",
		       counted(result->unsigned_manifests, "manifest").text);
	else if (result->signers.count == 0)
		puts("The manifests are signed. Give --public-key to check by whom.");
	else
		puts("Every manifest is signed by a given key.");
}

static bool has_gaps(const struct bucket_verification *result)
{
	ARRAY_EACH (sender, &result->senders)
		if ((*sender)->gaps)
			return true;
	return false;
}

static enum exit_status verify_bucket(const char *url, struct signers signers, bool is_strict)
{
	struct progress progress = {0};
	struct bucket_verification result = {.signers = signers,
					     .context = &progress,
					     .fault = print_fault,
					     .progress = show_objects};
	enum exit_status status = EXIT_FAILED;
	struct arena arena = {0};
	struct err err;
	int rc = bucket_verify(url, &result, &arena, &err);

	progress_clear(&progress);
	if (rc != 0) {
		status = command_fail(rc == -EINVAL ? EXIT_USAGE : EXIT_FAILED, &err);
	} else if (result.faults) {
		printf("FAILED: %s.\n", counted(result.faults, "fault").text);
	} else if (result.senders.count == 0) {
		log_error("%s holds no archive", url);
	} else {
		print_bucket(&result);
		status = judge_losses(is_strict, has_gaps(&result));
	}
	free(result.senders.items);
	arena_free(&arena);
	return status;
}

enum exit_status archive_verify(const char *place, const struct public_key *keys, size_t key_count,
				bool is_strict)
{
	struct signers signers = {keys, key_count};

	return is_bucket_url(place) ? verify_bucket(place, signers, is_strict)
				    : verify_export(place, signers, is_strict);
}
