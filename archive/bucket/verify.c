/* The first walk follows the manifests, and only sums up the keys of the objects. If those that are
 * listed are not those that the manifests name, a second walk finds the others. */
#include "archive/bucket/verify.h"

#include "archive/bucket/client.h"
#include "core/base/map.h"
#include "core/base/random.h"
#include "core/base/report.h"

#include <xxhash.h>

struct walk {
	struct bucket_verification *result;
	struct arena *arena;
	struct bucket *bucket;
	int64_t now_ns;
	struct map senders;
	uint64_t latest_key; /* weighed, of the manifest that the next one most likely names */
	struct hash latest_hash;
	uint64_t objects;
	uint64_t seed; /* secret, so that nobody can choose keys that cancel out */
	uint64_t unclaimed_keys;
};

static int add_fault(struct walk *walk, const char *key, const char *finding)
{
	walk->result->faults++;
	walk->result->fault(walk->result->context, key, finding);
	return 0;
}

static uint64_t weigh_key(const struct walk *walk, const char *key)
{
	return XXH3_64bits_withSeed(key, strlen(key), walk->seed);
}

static struct bucket_sender *find_sender(struct walk *walk, struct arena *scratch,
					 const char *class_folder, const char *host)
{
	struct str name = str_from(arena_printf(scratch, "%s\n%s", class_folder, host));
	struct bucket_sender *sender = map_get(&walk->senders, name);

	if (sender)
		return sender;
	sender = ARENA_NEW(walk->arena, struct bucket_sender);
	sender->class_folder = arena_copy(walk->arena, str_from(class_folder)).ptr;
	sender->host = arena_copy(walk->arena, str_from(host)).ptr;
	sender->times = NO_TIME_RANGE;
	map_put(&walk->senders, name, sender);
	*array_add(&walk->result->senders) = sender;
	return sender;
}

static void count_object(struct bucket_sender *sender, const struct manifest *manifest)
{
	const cJSON *gap;

	sender->objects++;
	sender->events += manifest->object.events;
	time_range_widen(&sender->times, manifest->object.times);
	sender->last_stored_ns = MAX(sender->last_stored_ns, manifest->created_ns);
	cJSON_ArrayForEach (gap, manifest->gaps) {
		sender->gaps++;
		sender->gap_events += report_get_count(gap, "count");
	}
}

static int check_link(struct walk *walk, struct arena *arena, const char *class_folder,
		      const struct manifest_link *link, struct err *err)
{
	struct download earlier = {.key = manifest_key(arena, class_folder, &link->id)};

	if (link->id.number == 0 || (walk->latest_key == weigh_key(walk, earlier.key) &&
				     hash_equal(&link->hash, &walk->latest_hash)))
		return 0;
	int rc = bucket_download(walk->bucket, arena, &earlier, err);
	if (rc == 0 ? hash_equal(&earlier.hash, &link->hash) : rc != -ENOENT)
		return rc;
	if (lock_has_ended(link->needed_until_ns, walk->now_ns)) {
		walk->result->expired++;
		return 0;
	}
	return add_fault(walk, earlier.key,
			 rc == 0 ? "it is not the manifest that a later one names"
				 : "it is missing, and so may be those before it");
}

static int check_object(struct walk *walk, struct arena *arena, const char *class_folder,
			const struct manifest *manifest, struct err *err)
{
	struct download object = {
		.key = object_key(arena, class_folder, &manifest->id, manifest->key_time_ns)};
	int rc = bucket_download(walk->bucket, arena, &object, err);

	if (rc == -ENOENT && lock_has_ended(manifest->retain_until_ns, walk->now_ns)) {
		walk->result->expired++;
		return 0;
	}
	if (rc != 0)
		return rc == -ENOENT ? add_fault(walk, object.key, "it is missing") : rc;
	walk->unclaimed_keys -= weigh_key(walk, object.key);
	if (!hash_equal(&object.hash, &manifest->object.hash))
		return add_fault(walk, object.key, "it was changed");
	count_object(find_sender(walk, arena, class_folder, manifest->host), manifest);
	return 0;
}

static int check_manifest(struct walk *walk, struct arena *arena, const char *key,
			  const struct key_parts *parts, struct err *err)
{
	struct manifest manifest;
	int rc = bucket_read_manifest(walk->bucket, arena, parts, walk->result->signers, &manifest,
				      err);

	if (rc == -ENOENT) /* it went after the listing; a manifest that names it will tell why */
		return 0;
	if (rc != 0)
		return rc == -EBADMSG || rc == -EPROTONOSUPPORT ? add_fault(walk, key, err->text)
								: rc;
	walk->result->unsigned_manifests += !manifest.is_signed;
	for (size_t i = 0; rc == 0 && i < MOST_LINKS; i++)
		rc = check_link(walk, arena, parts->class_folder, &manifest.previous[i], err);
	walk->latest_key = weigh_key(walk, key);
	walk->latest_hash = manifest.hash;
	walk->result->progress(walk->result->context, ++walk->objects);
	return rc == 0 ? check_object(walk, arena, parts->class_folder, &manifest, err) : rc;
}

/* A life cycle rule removes an object by putting a delete marker over it. */
static int check_old_version(struct walk *walk, struct arena *arena, const struct s3_entry *entry,
			     struct err *err)
{
	struct download old = {.key = entry->key, .version = entry->version};
	int rc = bucket_download(walk->bucket, arena, &old, err);

	if (rc != 0 || lock_has_ended(old.retain_until_ns, walk->now_ns))
		return rc == -ENOENT ? 0 : rc;
	rc = bucket_download(walk->bucket, arena, &(struct download){.key = entry->key}, err);
	if (rc != 0 && rc != -ENOENT)
		return rc;
	return add_fault(walk, entry->key,
			 arena_printf(arena, "its version %s is hidden by a %s", entry->version,
				      rc == 0 ? "newer version" : "delete marker"));
}

static int visit_all(void *context, struct arena *arena, const struct s3_entry *entry,
		     const struct key_parts *parts, struct err *err)
{
	struct walk *walk = context;

	if (entry->kind == S3_OLD_VERSION)
		return check_old_version(walk, arena, entry, err);
	/* A console makes a folder by storing an object under its name. */
	if (entry->kind == S3_FOLDER ||
	    (entry->is_empty && str_ends_with(str_from(entry->key), STR("/"))))
		return 0;
	if (parts->kind == KEY_MANIFEST)
		return check_manifest(walk, arena, entry->key, parts, err);
	if (parts->kind != KEY_OBJECT)
		return add_fault(walk, entry->key, "it was added");
	walk->unclaimed_keys += weigh_key(walk, entry->key);
	return 0;
}

static bool is_from_signers(struct signers signers, const char *name, const struct download *object)
{
	for (size_t i = 0; i < signers.count; i++)
		if (object_is_signed_by(&signers.keys[i], name, &object->hash, object->signature))
			return true;
	return signers.count == 0;
}

static int visit_objects(void *context, struct arena *arena, const struct s3_entry *entry,
			 const struct key_parts *parts, struct err *err)
{
	struct walk *walk = context;
	struct download object = {.key = entry->key};
	struct manifest manifest;

	if (parts->kind == KEY_MANIFEST_FOLDER)
		return WALK_SKIP;
	if (parts->kind != KEY_OBJECT)
		return 0;
	int rc = bucket_find_manifest(walk->bucket, arena, parts, walk->result->signers, &manifest,
				      err);
	if (rc != -ENOENT) /* the first walk has reported a manifest that is at fault */
		return rc == -EBADMSG || rc == -EPROTONOSUPPORT ? 0 : rc;
	rc = bucket_download(walk->bucket, arena, &object, err);
	if (rc != 0)
		return rc == -ENOENT ? 0 : rc;
	if (!is_from_signers(walk->result->signers, entry->key + strlen(parts->class_folder),
			     &object))
		return add_fault(walk, entry->key, "it was added");
	if (lock_has_ended(object.retain_until_ns, walk->now_ns))
		return 0;
	return add_fault(walk, entry->key,
			 "it has no manifest: that was removed, or its agent was cut off and will "
			 "add it when it is back");
}

int bucket_verify(const char *url, struct bucket_verification *verification, struct arena *arena,
		  struct err *err)
{
	struct walk walk = {.result = verification, .arena = arena, .now_ns = clock_wall_ns()};
	int rc = bucket_open(&walk.bucket, url, err);

	if (rc != 0)
		return rc;
	random_fill(&walk.seed, sizeof(walk.seed));
	rc = bucket_walk(
		walk.bucket,
		&(struct bucket_walk){.has_versions = true, .context = &walk, .visit = visit_all},
		err);
	if (rc == 0 && walk.unclaimed_keys != 0)
		rc = bucket_walk(walk.bucket,
				 &(struct bucket_walk){.context = &walk, .visit = visit_objects},
				 err);
	map_free(&walk.senders, NULL);
	bucket_close(walk.bucket);
	return rc;
}
