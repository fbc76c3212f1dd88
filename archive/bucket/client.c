#include "archive/bucket/client.h"

#include "archive/digest.h"
#include "core/base/random.h"
#include "core/net/s3_client.h"

#include <unistd.h>

enum {
	TIMEOUT_MS = 30 * 1000,
	MOST_TRIES = 7,
	FIRST_WAIT_MS = 100, /* doubling, so that the tries span some five seconds */
	LONGEST_WAIT_MS = 60 * 1000,
	MANIFEST_PATIENCE_MS = 3000,
};

#define LARGEST_MANIFEST MIB

struct bucket {
	struct arena arena;
	struct s3_config config;
	uv_loop_t loop;
	struct meter meter;
	struct s3_client *client;
	uint64_t listed_ms; /* when the latest page came */

	/* Of the request under way. */
	struct s3_reply reply;
	bool has_reply;
	struct digest digest;
	FILE *copy;
	struct buf start; /* the first bytes of a download: enough for a manifest */
};

static void on_reply(void *owner, const struct s3_reply *reply)
{
	struct bucket *bucket = owner;

	bucket->reply = *reply;
	bucket->has_reply = true;
}

/* A failed write sticks to the stream. */
static void on_bytes(void *owner, struct str bytes)
{
	struct bucket *bucket = owner;

	digest_add(&bucket->digest, bytes);
	if (bucket->copy)
		fwrite(bytes.ptr, 1, bytes.len, bucket->copy);
	buf_add_str(&bucket->start, str_head(bytes, LARGEST_MANIFEST - bucket->start.len));
}

int bucket_open(struct bucket **opened, const char *url, struct err *err)
{
	struct bucket *bucket = mem_alloc(sizeof(*bucket));
	const struct s3_client_options options = {.config = &bucket->config,
						  .loop = &bucket->loop,
						  .timeout_ms = TIMEOUT_MS,
						  .meter = &bucket->meter,
						  .done = on_reply,
						  .owner = bucket};
	int rc = uv_loop_init(&bucket->loop);

	if (rc != 0) {
		free(bucket);
		return err_set(err, rc, "make an event loop: %s", uv_strerror(rc));
	}
	rc = s3_config_from_url(&bucket->config, &bucket->arena, url, err);
	if (rc == 0)
		rc = s3_client_open(&bucket->client, &options, err);
	if (rc == 0)
		*opened = bucket;
	else
		bucket_close(bucket);
	return rc;
}

void bucket_close(struct bucket *bucket)
{
	if (bucket->client)
		s3_client_close(bucket->client);
	uv_run(&bucket->loop, UV_RUN_DEFAULT);
	uv_loop_close(&bucket->loop);
	digest_end(&bucket->digest);
	buf_free(&bucket->start);
	arena_free(&bucket->arena);
	free(bucket);
}

/* -EAGAIN if another try may succeed. */
static int try_once(struct bucket *bucket, const struct s3_request *request,
		    struct s3_listing *listing, struct err *err)
{
	const struct s3_reply *reply = &bucket->reply;

	digest_end(&bucket->digest);
	bucket->start.len = 0;
	if (bucket->copy &&
	    (fseek(bucket->copy, 0, SEEK_SET) != 0 || ftruncate(fileno(bucket->copy), 0) != 0))
		return err_errno(err, "write a temporary file");
	uv_update_time(&bucket->loop);
	bucket->has_reply = false;
	int rc = s3_client_start(bucket->client, request, err);
	if (rc != 0)
		return rc;
	while (!bucket->has_reply)
		uv_run(&bucket->loop, UV_RUN_ONCE);
	if (reply->result == S3_DONE)
		return listing && s3_listing_read(listing, reply->body, err) != 0 ? -EAGAIN : 0;
	if (reply->result == S3_BROKEN_OFF || reply->result == S3_UNAVAILABLE)
		return err_set(err, -EAGAIN, "%s", reply->reason);
	return err_set(err, reply->result == S3_NO_SUCH_KEY ? -ENOENT : -EIO, "%s", reply->reason);
}

/* The reply goes to the listing, unless that is NULL. */
static int ask(struct bucket *bucket, const struct s3_request *request, struct s3_listing *listing,
	       struct err *err)
{
	int rc = try_once(bucket, request, listing, err);

	for (unsigned tries = 1; rc == -EAGAIN && tries < MOST_TRIES; tries++) {
		uint64_t wait_ms = (uint64_t)FIRST_WAIT_MS << (tries - 1);

		wait_ms = MAX(wait_ms - random_below(wait_ms / 2), bucket->reply.retry_after_ms);
		uv_sleep((unsigned)MIN(wait_ms, LONGEST_WAIT_MS));
		rc = try_once(bucket, request, listing, err);
	}
	if (rc == 0)
		return 0;
	return listing ? err_prefix(err, rc, "list s3://%s/%s", bucket->config.bucket,
				    listing->folder)
		       : err_prefix(err, rc, "read %s", request->key);
}

static int walk_folder(struct bucket *bucket, const struct bucket_walk *walk, const char *folder,
		       struct err *err)
{
	struct s3_listing listing = {.folder = folder, .has_versions = walk->has_versions};
	struct arena arena = {0};
	int rc = 0;

	while (rc == 0 && !listing.is_complete) {
		rc = ask(bucket, &(struct s3_request){.query = s3_listing_query(&listing)},
			 &listing, err);
		bucket->listed_ms = clock_monotonic_ms();
		for (size_t i = 0; rc == 0 && i < listing.entries.count; i++) {
			const struct s3_entry *entry = &listing.entries.items[i];
			struct key_parts parts = key_parse(&arena, entry->key);

			rc = walk->visit(walk->context, &arena, entry, &parts, err);
			arena_reset(&arena);
			if (rc == 0 && entry->kind == S3_FOLDER)
				rc = walk_folder(bucket, walk, entry->key, err);
			if (rc == WALK_SKIP)
				rc = 0;
		}
	}
	s3_listing_free(&listing);
	arena_free(&arena);
	return rc;
}

int bucket_walk(struct bucket *bucket, const struct bucket_walk *walk, struct err *err)
{
	return walk_folder(bucket, walk, bucket->config.prefix, err);
}

int bucket_download(struct bucket *bucket, struct arena *arena, struct download *download,
		    struct err *err)
{
	struct s3_request request = {.key = download->key, .sink = on_bytes};
	struct buf query = {0};

	if (download->version) {
		buf_add_str(&query, STR("versionId="));
		s3_add_encoded(&query, str_from(download->version));
		request.query = buf_cstr(&query);
	}
	bucket->copy = download->copy;
	int rc = ask(bucket, &request, NULL, err);
	bucket->copy = NULL;
	buf_free(&query);
	if (rc != 0)
		return rc;
	if (download->copy && (fflush(download->copy) != 0 || ferror(download->copy)))
		return err_errno(err, "write a temporary file");

	const char *text = s3_client_header(bucket->client, "x-amz-object-lock-retain-until-date");
	if (!text || !time_parse_iso8601(str_from(text), &download->retain_until_ns))
		download->retain_until_ns = 0;
	text = s3_client_header(bucket->client, OBJECT_SIGNATURE_HEADER);
	download->signature = text ? arena_copy(arena, str_from(text)).ptr : NULL;
	download->hash = digest_end(&bucket->digest);
	return 0;
}

int bucket_read_manifest(struct bucket *bucket, struct arena *arena, const struct key_parts *parts,
			 struct signers signers, struct manifest *manifest, struct err *err)
{
	struct download download = {.key = manifest_key(arena, parts->class_folder, &parts->id)};
	int rc = bucket_download(bucket, arena, &download, err);

	if (rc == 0)
		rc = manifest_decode(manifest, arena, buf_str(&bucket->start), err);
	if (rc == 0)
		rc = signers_check(signers, manifest->is_signed ? &manifest->signer : NULL, err);
	if (rc == 0 && (!object_id_equal(&manifest->id, &parts->id) ||
			strcmp(manifest->class_name, parts->class_name) != 0))
		return err_set(err, -EBADMSG, "it was copied there from another key");
	return rc;
}

int bucket_find_manifest(struct bucket *bucket, struct arena *arena, const struct key_parts *object,
			 struct signers signers, struct manifest *manifest, struct err *err)
{
	uint64_t age_ms = clock_monotonic_ms() - bucket->listed_ms;
	int rc = bucket_read_manifest(bucket, arena, object, signers, manifest, err);

	if (rc == -ENOENT && age_ms < MANIFEST_PATIENCE_MS) {
		uv_sleep((unsigned)(MANIFEST_PATIENCE_MS - age_ms));
		rc = bucket_read_manifest(bucket, arena, object, signers, manifest, err);
	}
	return rc == 0 && manifest->key_time_ns != object->time_ns ? -ENOENT : rc;
}
