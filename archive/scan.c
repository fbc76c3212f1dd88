/* An export is read twice: once to check it, since its hashes come last, and once for its events.
 */
#include "archive/scan.h"

#include "archive/archive.h"
#include "archive/bucket/scan.h"
#include "archive/line.h"
#include "archive/unpack.h"
#include "core/base/map.h"
#include "core/base/report.h"

#include <fcntl.h>
#include <unistd.h>

struct reading {
	const struct archive_scan *scan;
	struct unpacker *unpacker;
	uint64_t size;
	bool is_format_1;
	bool has_found_events;
	struct map wanted; /* the names of files that have not been read yet */
};

static int visit(void *context, const struct spool_page *page)
{
	struct reading *reading = context;

	reading->has_found_events |= page->batch.count > 0;
	return reading->scan->events(reading->scan->context, page,
				     unpacker_bytes_read(reading->unpacker), reading->size);
}

static int read_lines(struct reading *reading, struct err *err)
{
	struct line_reader lines = {.matcher = reading->scan->matcher,
				    .is_format_1 = reading->is_format_1,
				    .visit = visit,
				    .context = reading};
	struct str piece;
	int rc;

	while ((rc = unpacker_read(reading->unpacker, &piece, err)) == 0 && piece.len &&
	       (rc = line_reader_feed(&lines, piece, err)) == 0)
		continue;
	if (rc == 0)
		rc = line_reader_end(&lines, err);
	line_reader_free(&lines);
	return rc;
}

static int read_files(struct reading *reading, const cJSON *manifest, int fd, struct err *err)
{
	struct tar_entry entry;
	int rc = 0;

	REPORT_EACH (file, manifest, "files")
		if (report_get_text(file, "name") &&
		    archive_may_match(reading->scan->matcher, archive_get_times(file)))
			map_put(&reading->wanted, str_from(report_get_text(file, "name")), reading);
	reading->unpacker = unpacker_new(fd);
	while (rc == 0 && reading->wanted.count &&
	       (rc = unpacker_next(reading->unpacker, &entry, err)) == 0) {
		struct str name = str_from(entry.name);

		if (str_take(&name, STR(ARCHIVE_FOLDER)) && map_remove(&reading->wanted, name))
			rc = read_lines(reading, err);
	}
	unpacker_free(reading->unpacker);
	map_free(&reading->wanted, NULL);
	return rc;
}

static void report_losses(const struct archive_scan *scan, const cJSON *manifest)
{
	const struct selection selection = scan->matcher ? scan->matcher->selection : SELECT_ALL;

	REPORT_EACH (range, manifest, "lost") {
		const char *class_name = report_get_text(range, "class");
		uint64_t first = MAX(report_get_count(range, "first_seq"), selection.from_seq);
		uint64_t last = MIN(report_get_count(range, "last_seq"), selection.to_seq);

		if (!class_name)
			class_name = DEFAULT_CLASS_NAME;
		if (first <= last && selection_has_class(&selection, class_name))
			scan->lost(scan->context, class_name, first, last, true);
	}
}

/* Each class that had events in the spool is in one of these lists. */
static int check_class(const struct selection *selection, const cJSON *manifest, struct err *err)
{
	static const char *const lists[] = {"complete", "deleted", "lost", "unreadable"};

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		REPORT_EACH (item, manifest, lists[i])
			if (report_get_text(item, "class") &&
			    selection_has_class(selection, report_get_text(item, "class")))
				return 0;
	return archive_check_absent_class(selection->class_name, err);
}

static int scan_export(const struct archive_scan *scan, struct arena *arena, int fd,
		       struct err *err)
{
	struct archive_check check = {.signers = scan->signers};
	int rc = archive_check(&check, arena, fd, err);

	if (rc != 0)
		return rc;
	off_t size = lseek(fd, 0, SEEK_CUR);
	if (size < 0 || lseek(fd, 0, SEEK_SET) != 0)
		return err_errno(err, "it must be a file, since it is read twice");

	struct reading reading = {.scan = scan,
				  .size = (uint64_t)size,
				  .is_format_1 = report_get_count(check.manifest, "format") == 1};
	if (reading.is_format_1 && scan->matcher && scan->matcher->selection.tag)
		return err_set(err, -EINVAL, "--tag cannot be used: format 1 kept no tags");
	if (scan->origin)
		*scan->origin = (struct archive_origin){
			report_get_text(check.manifest, "host"),
			report_get_text(report_get(check.manifest, "selection"), "pending"),
			check.manifest};
	if (scan->lost)
		report_losses(scan, check.manifest);
	rc = read_files(&reading, check.manifest, fd, err);
	if (rc == 0)
		rc = archive_check_source(check.manifest, err);
	if (rc == 0 && scan->matcher && !reading.has_found_events)
		rc = check_class(&scan->matcher->selection, check.manifest, err);
	return rc;
}

int archive_scan(const char *place, const struct archive_scan *scan, struct err *err)
{
	if (scan->matcher && scan->matcher->selection.by_arrival)
		return err_set(err, -EINVAL,
			       "--arrival-time cannot be used: an archive keeps only the events' "
			       "own times");
	if (is_bucket_url(place))
		return bucket_scan(place, scan, err);

	struct arena arena = {0};
	int fd = open(place, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return err_errno(err, "open %s", place);
	int rc = scan_export(scan, &arena, fd, err);
	close(fd);
	arena_free(&arena);
	return rc == 0 ? 0 : err_prefix(err, rc, "%s", place);
}
