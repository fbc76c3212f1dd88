#include "tools/cli/verify_archive.h"

#include "archive/archive.h"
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

static void print_findings(const struct archive_check *check)
{
	const cJSON *manifest = check->manifest;
	int gaps = cJSON_GetArraySize(report_get(manifest, "gaps")) +
		   cJSON_GetArraySize(report_get(manifest, "unreadable"));

	printf("The archive is intact: %s, and %s on record.\nSelection: ",
	       counted(report_get_count(manifest, "events"), "event").text,
	       counted((uint64_t)gaps, "gap").text);
	document_print(report_get(manifest, "selection"));
	if (!check->is_signed)
		puts("It is not signed, so anyone could have made it.");
	else if (check->key_count == 0)
		printf("It is signed by key %s. Give --public-key to check whose that is.\n",
		       key_id_name(&check->signer).text);
	else
		printf("It is signed by the given key %s.\n", key_id_name(&check->signer).text);
}

enum exit_status archive_verify(const char *path, const struct public_key *keys, size_t key_count)
{
	struct archive_check check = {.keys = keys, .key_count = key_count};
	struct arena arena = {0};
	struct err err;
	int rc = check_file(&check, &arena, path, &err);

	if (rc == -EISDIR)
		err_set(&err, rc, "%s is a folder, not an archive; a spool is named with --spool",
			path);
	if (rc == 0)
		print_findings(&check);
	arena_free(&arena);
	return rc == 0 ? EXIT_DONE : command_fail(EXIT_FAILED, &err);
}
