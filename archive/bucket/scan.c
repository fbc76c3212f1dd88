/* An object goes to a temporary file first, so that its hash is known before any event is visited.
 * All keys of the selected classes are listed, and a class's objects come before its manifests. A
 * manifest is read if its object is of a selected day, or if that or the one before is not listed.
 * So is one that may tell of a loss on those days: a writer's first, and its first after them. */
#include "archive/bucket/scan.h"

#include "archive/bucket/client.h"
#include "core/base/map.h"
#include "core/base/report.h"
#include "core/base/units.h"

#include <inttypes.h>

enum mark {
	MARK_SEEN, /* it was listed, or found missing */
	MARK_READ, /* its manifest was */
	MARK_LATE, /* it is of a day after the selected ones */
	MARK_COUNT
};

struct reading {
	const struct archive_scan *scan;
	struct selection selection;
	struct bucket *bucket;
	FILE *copy;
	int64_t now_ns;
	uint64_t objects;
	bool has_found_any;
	bool has_found_class;
	uint64_t faults;
	struct map marks; /* for 64 ids each, a word of bits for each mark */
	struct arena arena;
};

static uint64_t *marks_of(struct reading *reading, struct arena *scratch, const char *class_folder,
			  struct object_id id)
{
	id.number /= 64;

	struct str name = str_from(manifest_key(scratch, class_folder, &id));
	uint64_t *words = map_get(&reading->marks, name);
	if (!words) {
		words = arena_array(&reading->arena, MARK_COUNT, sizeof(*words));
		map_put(&reading->marks, name, words);
	}
	return words;
}

static bool has_mark(struct reading *reading, struct arena *scratch, const char *class_folder,
		     struct object_id id, enum mark mark)
{
	return marks_of(reading, scratch, class_folder, id)[mark] >> id.number % 64 & 1;
}

static void set_mark(struct reading *reading, struct arena *scratch, const char *class_folder,
		     struct object_id id, enum mark mark)
{
	marks_of(reading, scratch, class_folder, id)[mark] |= UINT64_C(1) << id.number % 64;
}

static int add_fault(struct reading *reading, const char *key, const char *finding)
{
	reading->faults++;
	reading->scan->left_out(reading->scan->context, key, finding);
	return 0;
}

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

/* The times of lost events are unknown, so only their numbers can rule them out. */
static void check_gaps(struct reading *reading, struct arena *arena, const char *class_folder,
		       const struct manifest *manifest)
{
	const cJSON *gap;

	cJSON_ArrayForEach (gap, manifest->gaps) {
		uint64_t first =
			MAX(report_get_count(gap, "first_seq"), reading->selection.from_seq);
		uint64_t last = MIN(report_get_count(gap, "last_seq"), reading->selection.to_seq);

		if (first <= last)
			add_fault(reading, manifest_key(arena, class_folder, &manifest->id),
				  arena_printf(arena,
					       "it records a gap in events %" PRIu64 " to %" PRIu64,
					       first, last));
	}
}

/* Finds an object that went together with its manifest. Nothing tells what it held. */
static int check_links(struct reading *reading, struct arena *arena, const char *class_folder,
		       const struct manifest *manifest, struct err *err)
{
	for (size_t i = 0; i < MOST_LINKS; i++) {
		const struct manifest_link *link = &manifest->previous[i];
		struct download earlier = {.key = manifest_key(arena, class_folder, &link->id)};

		if (link->id.number == 0 ||
		    lock_has_ended(link->needed_until_ns, reading->now_ns) ||
		    has_mark(reading, arena, class_folder, link->id, MARK_SEEN))
			continue;
		int rc = bucket_download(reading->bucket, arena, &earlier, err);
		if (rc == -ENOENT) {
			set_mark(reading, arena, class_folder, link->id, MARK_SEEN);
			add_fault(reading, earlier.key,
				  "it is missing, and so may be those before it");
		} else if (rc != 0) {
			return rc;
		}
	}
	return 0;
}

static int read_object(struct reading *reading, struct arena *arena, const char *class_folder,
		       const struct manifest *manifest, struct err *err)
{
	struct download object = {
		.key = object_key(arena, class_folder, &manifest->id, manifest->key_time_ns),
		.copy = reading->copy};

	check_gaps(reading, arena, class_folder, manifest);
	if (!may_hold_selected(reading->scan->matcher, &manifest->object))
		return 0;
	int rc = bucket_download(reading->bucket, arena, &object, err);
	if (rc == -ENOENT && lock_has_ended(manifest->retain_until_ns, reading->now_ns))
		return 0;
	if (rc != 0)
		return rc == -ENOENT ? add_fault(reading, object.key, "it is missing") : rc;
	if (!hash_equal(&object.hash, &manifest->object.hash))
		return add_fault(reading, object.key, "it was changed");
	if (reading->scan->origin)
		*reading->scan->origin =
			(struct archive_origin){manifest->host, manifest->output, NULL};
	reading->objects++;
	return read_copy(reading, err);
}

/* A life cycle rule may remove a manifest before its object. */
static int check_unclaimed(struct reading *reading, struct arena *arena, const char *key,
			   struct err *err)
{
	struct download object = {.key = key};
	int rc = bucket_download(reading->bucket, arena, &object, err);

	if (rc != 0 || lock_has_ended(object.retain_until_ns, reading->now_ns))
		return rc == -ENOENT ? 0 : rc;
	return add_fault(reading, key, "it has no manifest");
}

static bool is_of_selected_day(const struct reading *reading, const struct key_parts *parts)
{
	int64_t day_ns = day_of(parts->time_ns) * NS_PER_DAY;

	return archive_may_match(reading->scan->matcher,
				 (struct time_range){day_ns, day_ns + NS_PER_DAY - 1});
}

/* A writer's last objects may be hidden with their manifests, and then nothing else names them.
 * A life cycle rule hides what has outlived its lock. */
static int visit_old_version(struct reading *reading, struct arena *arena,
			     const struct s3_entry *entry, const struct key_parts *parts,
			     struct err *err)
{
	struct download manifest = {.key = manifest_key(arena, parts->class_folder, &parts->id)};
	struct download old = {.key = entry->key, .version = entry->version};

	if (parts->kind != KEY_OBJECT || !is_of_selected_day(reading, parts) ||
	    has_mark(reading, arena, parts->class_folder, parts->id, MARK_SEEN))
		return 0;
	int rc = bucket_download(reading->bucket, arena, &manifest, err);
	if (rc != -ENOENT)
		return rc;
	rc = bucket_download(reading->bucket, arena, &old, err);
	if (rc != 0 || lock_has_ended(old.retain_until_ns, reading->now_ns))
		return rc == -ENOENT ? 0 : rc;
	set_mark(reading, arena, parts->class_folder, parts->id, MARK_SEEN);
	return add_fault(reading, entry->key, "it is missing: a delete marker hides it");
}

static int visit_object(struct reading *reading, struct arena *arena, const char *key,
			const struct key_parts *parts, struct err *err)
{
	struct manifest manifest;

	set_mark(reading, arena, parts->class_folder, parts->id, MARK_SEEN);
	if (!is_of_selected_day(reading, parts)) {
		if (archive_may_match(reading->scan->matcher,
				      (struct time_range){INT64_MIN, parts->time_ns}))
			set_mark(reading, arena, parts->class_folder, parts->id, MARK_LATE);
		return 0;
	}
	set_mark(reading, arena, parts->class_folder, parts->id, MARK_READ);

	int rc = bucket_find_manifest(reading->bucket, arena, parts, reading->scan->signers,
				      &manifest, err);
	if (rc == -ENOENT)
		return check_unclaimed(reading, arena, key, err);
	if (rc == -EBADMSG)
		return add_fault(reading, key, arena_printf(arena, "its manifest: %s", err->text));
	if (rc == 0)
		rc = check_links(reading, arena, parts->class_folder, &manifest, err);
	return rc == 0 ? read_object(reading, arena, parts->class_folder, &manifest, err) : rc;
}

/* For the manifest of an object that was listed. */
static bool may_tell_of_loss(struct reading *reading, struct arena *arena,
			     const struct key_parts *parts)
{
	const char *folder = parts->class_folder;
	struct object_id before = parts->id;

	before.number--;
	return !has_mark(reading, arena, folder, parts->id, MARK_READ) &&
	       (!has_mark(reading, arena, folder, before, MARK_SEEN) ||
		(has_mark(reading, arena, folder, parts->id, MARK_LATE) &&
		 !has_mark(reading, arena, folder, before, MARK_LATE)));
}

/* An object that was not listed is gone, or was stored since. */
static int visit_manifest(struct reading *reading, struct arena *arena, const char *key,
			  const struct key_parts *parts, struct err *err)
{
	bool is_listed = has_mark(reading, arena, parts->class_folder, parts->id, MARK_SEEN);
	struct manifest manifest;

	if (is_listed && !may_tell_of_loss(reading, arena, parts))
		return 0;
	set_mark(reading, arena, parts->class_folder, parts->id, MARK_SEEN);

	int rc = bucket_read_manifest(reading->bucket, arena, parts, reading->scan->signers,
				      &manifest, err);
	if (rc == -EBADMSG)
		return add_fault(reading, key, err->text);
	if (rc != 0)
		return rc == -ENOENT ? 0 : rc;
	rc = check_links(reading, arena, parts->class_folder, &manifest, err);
	if (rc != 0)
		return rc;
	if (!is_listed)
		return read_object(reading, arena, parts->class_folder, &manifest, err);
	if (has_mark(reading, arena, parts->class_folder, parts->id, MARK_LATE))
		check_gaps(reading, arena, parts->class_folder, &manifest);
	return 0;
}

static int visit(void *context, struct arena *arena, const struct s3_entry *entry,
		 const struct key_parts *parts, struct err *err)
{
	struct reading *reading = context;

	if (parts->kind == KEY_FOREIGN)
		return 0;
	reading->has_found_any = true;
	if (!selection_has_class(&reading->selection, parts->class_name))
		return WALK_SKIP;
	reading->has_found_class = true;
	if (entry->kind == S3_OLD_VERSION)
		return visit_old_version(reading, arena, entry, parts, err);
	if (parts->kind == KEY_OBJECT)
		return visit_object(reading, arena, entry->key, parts, err);
	if (parts->kind == KEY_MANIFEST)
		return visit_manifest(reading, arena, entry->key, parts, err);
	return 0;
}

static int walk_objects(struct reading *reading, const char *url, struct err *err)
{
	struct bucket_walk walk = {.has_versions = true, .context = reading, .visit = visit};
	int rc = bucket_walk(reading->bucket, &walk, err);

	if (rc == -EIO && !reading->has_found_any) {
		const struct err refusal = *err;

		walk.has_versions = false;
		rc = bucket_walk(reading->bucket, &walk, err);
		if (rc == 0)
			add_fault(reading, "hidden objects could not be looked for", refusal.text);
	}
	if (rc == 0 && reading->faults)
		return err_set(err, -ENODATA,
			       "%s is incomplete: %s of its parts had to be left out; see "
			       "`holdfast verify`",
			       url, units_count(reading->faults).text);
	if (rc == 0 && !reading->has_found_any)
		return err_set(err, -ENOENT, "%s holds no archive", url);
	if (rc == 0 && !reading->has_found_class)
		return archive_check_absent_class(reading->selection.class_name, err);
	return rc;
}

int bucket_scan(const char *url, const struct archive_scan *scan, struct err *err)
{
	struct reading reading = {.scan = scan,
				  .selection =
					  scan->matcher ? scan->matcher->selection : SELECT_ALL,
				  .copy = tmpfile(),
				  .now_ns = clock_wall_ns()};

	if (!reading.copy)
		return err_errno(err, "make a temporary file");
	int rc = bucket_open(&reading.bucket, url, err);
	if (rc == 0) {
		rc = walk_objects(&reading, url, err);
		bucket_close(reading.bucket);
	}
	map_free(&reading.marks, NULL);
	arena_free(&reading.arena);
	fclose(reading.copy);
	return rc;
}
