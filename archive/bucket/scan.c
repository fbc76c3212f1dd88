/* An object goes to a temporary file first, so that its hash is known before any event is visited.
 * Only the listings of the selected days are read, so an object that is gone is not noticed here:
 * that takes the whole chain, as `verify` reads it. */
#include "archive/bucket/scan.h"

#include "archive/bucket/client.h"
#include "core/base/units.h"

struct reading {
	const struct archive_scan *scan;
	struct bucket *bucket;
	FILE *copy;
	uint64_t objects;
	bool has_found_any;
	struct err first_fault; /* of an object that was left out */
	uint64_t faults;
};

static int visit_events(void *context, const struct spool_page *page)
{
	const struct reading *reading = context;

	return reading->scan->events(reading->scan->context, page, reading->objects, 0);
}

static int read_copy(struct reading *reading, struct err *err)
{
	struct object_reader reader = {.lines = {.matcher = reading->scan->matcher,
						 .visit = visit_events,
						 .context = reading}};
	char piece[32 * KIB];
	int rc = fseek(reading->copy, 0, SEEK_SET);

	for (size_t len; rc == 0 && (len = fread(piece, 1, sizeof(piece), reading->copy));)
		rc = object_reader_feed(&reader, str_of(piece, len), err);
	if (ferror(reading->copy))
		rc = err_errno(err, "read a temporary file");
	return object_reader_end(&reader, rc, err);
}

static bool may_hold_selected(const struct matcher *matcher, const struct object_summary *object)
{
	return !matcher || matcher_may_match(matcher, &(struct event_bounds){
							      .first_seq = object->first_seq,
							      .last_seq = object->last_seq,
							      .earliest_ns = object->times.first_ns,
							      .latest_ns = object->times.last_ns});
}

/* -EBADMSG if the object cannot be vouched for, -ENODATA if nothing in it is selected. */
static int fetch(struct reading *reading, struct arena *arena, const char *key,
		 const struct key_parts *parts, struct err *err)
{
	struct download download = {.key = key, .copy = reading->copy};
	struct manifest manifest;
	int rc = bucket_find_manifest(reading->bucket, arena, parts, reading->scan->signers,
				      &manifest, err);

	if (rc == -ENOENT)
		return err_set(err, -EBADMSG, "it has no manifest");
	if (rc != 0)
		return rc == -EBADMSG ? err_prefix(err, rc, "its manifest") : rc;
	if (!may_hold_selected(reading->scan->matcher, &manifest.object))
		return -ENODATA;
	if (reading->scan->origin)
		*reading->scan->origin =
			(struct archive_origin){manifest.host, manifest.output, NULL};
	rc = bucket_download(reading->bucket, arena, &download, err);
	if (rc == 0 && !hash_equal(&download.hash, &manifest.object.hash))
		return err_set(err, -EBADMSG, "it was changed");
	return rc;
}

static bool is_day_selected(const struct matcher *matcher, const struct key_parts *day)
{
	return (!matcher || selection_has_class(&matcher->selection, day->class_name)) &&
	       archive_may_match(matcher,
				 (struct time_range){day->time_ns, day->time_ns + NS_PER_DAY - 1});
}

static int visit(void *context, struct arena *arena, const struct s3_entry *entry,
		 const struct key_parts *parts, struct err *err)
{
	struct reading *reading = context;

	reading->has_found_any |= parts->kind != KEY_FOREIGN;
	if (parts->kind == KEY_MANIFEST_FOLDER ||
	    (parts->kind == KEY_DAY_FOLDER && !is_day_selected(reading->scan->matcher, parts)))
		return WALK_SKIP;
	if (parts->kind != KEY_OBJECT)
		return 0;
	reading->objects++;

	int rc = fetch(reading, arena, entry->key, parts, err);
	if (rc == 0)
		return read_copy(reading, err);
	if (rc == -EBADMSG && reading->faults++ == 0)
		err_set(&reading->first_fault, rc, "%s: %s", entry->key, err->text);
	return rc == -EBADMSG || rc == -ENODATA ? 0 : rc;
}

static int walk_objects(struct reading *reading, const char *url, struct err *err)
{
	int rc = bucket_walk(reading->bucket,
			     &(struct bucket_walk){.context = reading, .visit = visit}, err);

	if (rc == 0 && reading->faults)
		return err_set(err, -EBADMSG,
			       "%s of the objects had to be left out; see `holdfast verify`. The "
			       "first is %s",
			       units_count(reading->faults).text, reading->first_fault.text);
	if (rc == 0 && !reading->has_found_any)
		return err_set(err, -ENOENT, "%s holds no archive", url);
	return rc;
}

int bucket_scan(const char *url, const struct archive_scan *scan, struct err *err)
{
	struct reading reading = {.scan = scan, .copy = tmpfile()};

	if (!reading.copy)
		return err_errno(err, "make a temporary file");
	int rc = bucket_open(&reading.bucket, url, err);
	if (rc == 0) {
		rc = walk_objects(&reading, url, err);
		bucket_close(reading.bucket);
	}
	fclose(reading.copy);
	return rc;
}
