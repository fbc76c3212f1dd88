#include "outputs/s3/store.h"

#include "core/base/log.h"

enum { COMMIT_POLL_MS = 2 };

/* Storing a manifest */

/* When a lock that begins at `from_ns` ends, in whole seconds; 0 for none. */
static int64_t lock_end_ns(const struct upload *upload, int64_t from_ns)
{
	int64_t seconds = from_ns / NS_PER_SECOND + (int64_t)(upload->retain_ms + 999) / 1000 + 1;

	return upload->retain_ms ? MIN(seconds, INT64_MAX / NS_PER_SECOND) * NS_PER_SECOND : 0;
}

/* Uploads `body`. A lock cannot be shortened, so none is set by a clock that is wrong. */
static void put(struct uploader *uploader, const char *key, const char *type, const char *signature,
		reply_fn replied)
{
	struct upload *upload = &uploader->upload;
	struct arena *arena = step_arena(uploader);
	const char *headers[4] = {arena_printf(arena, "Content-Type: %s", type)};
	size_t count = 1;
	struct err err;

	if (upload->retain_ms && s3_client_check_clock(uploader->client, &err) != 0) {
		step_fail(uploader, "no lock is set while the time is in doubt", err.text);
		return;
	}
	if (signature)
		headers[count++] = arena_printf(arena, OBJECT_SIGNATURE_HEADER ": %s", signature);
	if (upload->retain_ms) {
		struct buf until = {0};

		time_add_rfc3339(&until, lock_end_ns(upload, clock_wall_ns()));
		headers[count++] = arena_printf(arena, "x-amz-object-lock-retain-until-date: %s",
						buf_cstr(&until));
		headers[count++] = uploader->config->lock_mode == LOCK_COMPLIANCE
					   ? "x-amz-object-lock-mode: COMPLIANCE"
					   : "x-amz-object-lock-mode: GOVERNANCE";
		buf_free(&until);
	}
	step_ask(uploader,
		 &(struct s3_request){
			 .key = key, .upload = &upload->body, .headers = {headers, count}},
		 replied);
}

static void on_manifest_stored(struct uploader *uploader, const struct s3_reply *reply)
{
	struct upload *upload = &uploader->upload;
	const struct manifest *manifest = &upload->manifest;
	struct search *search = &upload->search;

	if (reply->result != S3_DONE) {
		if (reply->result == S3_KEY_EXISTS)
			upload->chain->newest_number = manifest->id.number;
		step_fail(uploader, "store a manifest", reply->reason);
		return;
	}
	if (is_same_writer(search->writer, manifest->id.writer) &&
	    search->done_to + 1 == manifest->id.number)
		search->done_to++;
	chain_extend(upload->chain, manifest);
	position_pass_pending(&upload->position, &upload->chain->end);
	upload->position.gap_count = upload->gap_count;
	step_save_position(uploader);
	step_done(uploader);
}

/* For the pending object, which is in the bucket. */
static void store_manifest(struct uploader *uploader)
{
	struct upload *upload = &uploader->upload;
	const struct position *position = &upload->position;
	const struct chain_end *end = &upload->chain->end;
	struct manifest *manifest = &upload->manifest;

	*manifest = (struct manifest){.id = position->pending.id,
				      .class_name = upload->class_name,
				      .host = uploader->context->name,
				      .output = uploader->context->output_id,
				      .created_ns = clock_wall_ns(),
				      .key_time_ns = position->pending.key_time_ns,
				      .retain_until_ns = upload->retain_until_ns,
				      .object = upload->summary,
				      .end_seq = MAX(end->end_seq, upload->summary.last_seq + 1),
				      .previous = {end->link}};
	manifest->gaps = position_new_gaps(position, uploader->context, &uploader->config->bucket,
					   manifest, &upload->gap_count);
	if (!is_same_writer(position->last.link.id.writer, manifest->id.writer))
		manifest->previous[1] = position->last.link;
	upload->manifest_bytes.len = 0;
	manifest_encode(&upload->manifest_bytes, manifest, uploader->key);
	cJSON_Delete(manifest->gaps);
	manifest->gaps = NULL;
	manifest->hash = hash_of(buf_str(&upload->manifest_bytes));
	upload->body = s3_body_of(buf_str(&upload->manifest_bytes));
	put(uploader, step_manifest_key(uploader, manifest->id.number), "application/jsonl", NULL,
	    on_manifest_stored);
}

/* Taking up an object that lacks its manifest */

static void drop_pending(struct uploader *uploader)
{
	uploader->upload.position.pending = (struct pending_object){0};
	step_save_position(uploader);
	step_done(uploader);
}

static const char *pending_key(struct uploader *uploader, const char *folder)
{
	const struct pending_object *pending = &uploader->upload.position.pending;

	return object_key(step_arena(uploader), folder, &pending->id, pending->key_time_ns);
}

/* Off the loop. A copy of this spool may have made the object from a batch of another size. */
static void read_pending(struct uploader *uploader)
{
	struct upload *upload = &uploader->upload;
	struct str object = buf_str(&upload->object);
	struct err ignored;

	upload->summary = (struct object_summary){.hash = hash_of(object), .size = object.len};
	upload->is_ours =
		!uploader->key ||
		hash_equal(&upload->summary.hash, &upload->position.pending.hash) ||
		object_is_signed_by(signing_key_public(uploader->key), pending_key(uploader, ""),
				    &upload->summary.hash, upload->signature);
	upload->is_ours = upload->is_ours &&
			  unstored_remove_found(&(struct unstored){0}, object, &upload->summary,
						&ignored) == 0 &&
			  upload->summary.events > 0;
	if (upload->is_ours)
		unstored_remove_found(&upload->unstored, object, &(struct object_summary){0},
				      &ignored);
}

static void on_pending_read(struct uploader *uploader)
{
	if (uploader->upload.is_ours) {
		store_manifest(uploader);
		return;
	}
	log_warn("output %s: somebody else has stored %s; the events go under another key",
		 uploader->context->output_id, pending_key(uploader, uploader->upload.folder));
	uploader->upload.key_shift_ns += NS_PER_MS;
	drop_pending(uploader);
}

static void on_pending_object(struct uploader *uploader, const struct s3_reply *reply)
{
	struct upload *upload = &uploader->upload;

	if (reply->result == S3_NO_SUCH_KEY && !upload->is_key_taken) {
		drop_pending(uploader);
	} else if (reply->result != S3_DONE) {
		step_fail(uploader, "read an object, to store no event twice", reply->reason);
	} else {
		int64_t stored_ns = s3_client_modified_ns(uploader->client);
		const char *signature = s3_client_header(uploader->client, OBJECT_SIGNATURE_HEADER);

		upload->retain_until_ns =
			lock_end_ns(upload, stored_ns ? stored_ns : clock_wall_ns());
		upload->signature =
			arena_printf(step_arena(uploader), "%s", signature ? signature : "");
		step_off_loop(uploader, read_pending, on_pending_read);
	}
}

void store_pending_manifest(struct uploader *uploader)
{
	const struct pending_object *pending = &uploader->upload.position.pending;

	step_download(uploader, &pending->id, pending->key_time_ns, on_pending_object);
}

/* Storing an object */

static void on_object_stored(struct uploader *uploader, const struct s3_reply *reply)
{
	struct upload *upload = &uploader->upload;
	enum verdict verdict = VERDICT_TRY_LATER;

	upload->is_key_taken = reply->result == S3_KEY_EXISTS;
	if (reply->result == S3_DONE) {
		unstored_remove_next(&upload->unstored);
		store_manifest(uploader);
		return;
	}
	if (reply->result == S3_KEY_EXISTS) {
		step_done(uploader);
		return;
	}
	/* A smaller object may pass a link that keeps breaking, but no event is to blame. */
	if (reply->result == S3_BROKEN_OFF && upload->shipment->count > 1)
		verdict = VERDICT_FAILED;
	else if (reply->result == S3_TOO_LARGE)
		verdict = VERDICT_TOO_LARGE;
	step_finish(uploader, verdict,
		    arena_printf(step_arena(uploader), "store an object: %s", reply->reason));
}

static void store_once_noted(struct uploader *uploader)
{
	struct upload *upload = &uploader->upload;

	if (uploader->context->spool->is_state_saved(uploader->context, upload->position_key)) {
		upload->retain_until_ns = lock_end_ns(upload, clock_wall_ns());
		put(uploader, pending_key(uploader, upload->folder), "application/zstd",
		    uploader->key ? object_sign(step_arena(uploader), uploader->key,
						pending_key(uploader, ""), &upload->summary.hash)
				  : NULL,
		    on_object_stored);
	} else if (clock_monotonic_ms() < upload->commit_deadline_ms) {
		step_after(uploader, store_once_noted, COMMIT_POLL_MS);
	} else {
		step_fail(uploader, "note the next object", "the spool does not commit");
	}
}

/* Off the loop. */
static void make_object(struct uploader *uploader)
{
	struct upload *upload = &uploader->upload;

	upload->object.len = 0;
	upload->summary = unstored_encode_next(&upload->unstored, &upload->object);
	upload->body = s3_body_of(buf_str(&upload->object));
	upload->summary.size = upload->object.len;
	memcpy(upload->summary.hash.bytes, upload->body.sha256, HASH_SIZE);
}

static void note_object(struct uploader *uploader)
{
	struct upload *upload = &uploader->upload;
	struct pending_object *pending = &upload->position.pending;
	int64_t time_ns = unstored_first(&upload->unstored)->time_ns;
	int64_t midnight_ns = day_of(time_ns) * NS_PER_DAY;

	*pending = (struct pending_object){
		.id = upload->chain->end.link.id,
		.key_time_ns = midnight_ns + (time_ns - midnight_ns + upload->key_shift_ns) %
						     NS_PER_DAY / NS_PER_MS * NS_PER_MS,
		.hash = upload->summary.hash};
	pending->id.number++;
	step_save_position(uploader);
	uploader->context->spool->commit_soon(uploader->context);
	upload->commit_deadline_ms = clock_monotonic_ms() + uploader->context->timeout_ms;
	store_once_noted(uploader);
}

void store_next_object(struct uploader *uploader)
{
	step_off_loop(uploader, make_object, note_object);
}
