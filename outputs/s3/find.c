#include "outputs/s3/find.h"

/* Finding the end of a chain */

static void on_manifest_listing(struct uploader *uploader, const struct s3_reply *reply)
{
	struct upload *upload = &uploader->upload;
	struct arena arena = {0};

	if (!step_read_page(uploader, reply))
		return;
	ARRAY_EACH (entry, &upload->listing.entries) {
		struct key_parts parts = key_parse(&arena, entry->key);

		if (parts.kind == KEY_MANIFEST && parts.id.number <= MOST_OBJECTS_OF_WRITER)
			upload->chain->newest_number =
				MAX(upload->chain->newest_number, parts.id.number);
	}
	arena_free(&arena);
	upload->chain->is_listed = upload->listing.is_complete;
	if (upload->listing.is_complete)
		s3_listing_free(&upload->listing);
	step_done(uploader);
}

void find_manifests(struct uploader *uploader)
{
	struct upload *upload = &uploader->upload;
	const struct object_id *end = &upload->chain->end.link.id;

	if (!upload->listing.folder) {
		upload->listing.folder =
			manifest_folder(step_arena(uploader), upload->folder, end->writer);
		upload->listing.start_after =
			end->number ? step_manifest_key(uploader, end->number) : NULL;
	}
	step_ask_for_page(uploader, on_manifest_listing);
}

/* What is no manifest is chained to all the same: it must not stop the output, and `verify` will
 * name it. */
static struct manifest read_manifest(struct uploader *uploader, struct arena *arena,
				     struct str bytes, uint64_t number)
{
	struct chain *chain = uploader->upload.chain;
	struct manifest manifest;
	struct err ignored;

	if (manifest_decode(&manifest, arena, bytes, &ignored) != 0)
		manifest = (struct manifest){.hash = manifest.hash};
	manifest.id = chain->end.link.id;
	manifest.id.number = number;
	chain_add_object(chain, &manifest);
	return manifest;
}

static void on_newest_manifest(struct uploader *uploader, const struct s3_reply *reply)
{
	struct position *position = &uploader->upload.position;
	struct chain *chain = uploader->upload.chain;
	struct arena arena = {0};

	if (reply->result != S3_DONE) {
		if (reply->result == S3_NO_SUCH_KEY)
			chain->newest_number = 0;
		step_fail(uploader, "read a manifest", reply->reason);
		return;
	}
	struct manifest manifest =
		read_manifest(uploader, &arena, reply->body, chain->newest_number);
	chain_extend(chain, &manifest);
	arena_free(&arena);
	if (is_same_writer(position->last.link.id.writer, manifest.id.writer))
		position->last = chain->end;
	step_save_position(uploader);
	step_done(uploader);
}

void find_chain_end(struct uploader *uploader)
{
	const char *key = step_manifest_key(uploader, uploader->upload.chain->newest_number);

	step_ask(uploader, &(struct s3_request){.key = key}, on_newest_manifest);
}

/* Searching the objects of a chain */

/* Off the loop. The events of an object that was changed are stored again. */
static void search_object(struct uploader *uploader)
{
	struct upload *upload = &uploader->upload;
	const struct stored_object *stored = chain_object(upload->chain, upload->search.next--);
	struct hash hash = hash_of(buf_str(&upload->object));
	struct object_summary summary = {0};
	struct err ignored;

	if (hash_equal(&hash, &stored->hash))
		unstored_remove_found(&upload->unstored, buf_str(&upload->object), &summary,
				      &ignored);
}

static void on_searched_object(struct uploader *uploader, const struct s3_reply *reply)
{
	if (reply->result == S3_DONE || reply->result == S3_NO_SUCH_KEY)
		step_off_loop(uploader, search_object, step_done);
	else
		step_fail(uploader, "read an object, to store no event twice", reply->reason);
}

/* The oldest expire first, so a manifest that is gone ends the search. */
static void on_searched_manifest(struct uploader *uploader, const struct s3_reply *reply)
{
	struct search *search = &uploader->upload.search;
	struct arena arena = {0};

	if (reply->result == S3_DONE) {
		read_manifest(uploader, &arena, reply->body, search->next);
		arena_free(&arena);
	} else if (reply->result == S3_NO_SUCH_KEY) {
		search->next = search->done_to;
	} else {
		step_fail(uploader, "read a manifest", reply->reason);
		return;
	}
	step_done(uploader);
}

bool find_stored_events(struct uploader *uploader)
{
	struct upload *upload = &uploader->upload;
	struct search *search = &upload->search;
	const struct chain_end *end = &upload->chain->end;
	struct object_summary wanted = unstored_summary(&upload->unstored, end->link.id.writer);

	if (!is_same_writer(search->writer, end->link.id.writer)) {
		*search = (struct search){0};
		memcpy(search->writer, end->link.id.writer, WRITER_ID_SIZE);
	}
	if (search->end_number != end->link.id.number)
		search->next = search->end_number = end->link.id.number;
	for (; search->next > search->done_to && wanted.first_seq < end->end_seq; search->next--) {
		const struct stored_object *stored = chain_object(upload->chain, search->next);

		if (!stored) {
			step_ask(uploader,
				 &(struct s3_request){
					 .key = step_manifest_key(uploader, search->next)},
				 on_searched_manifest);
			return true;
		}
		if (stored->end_seq && stored->end_seq <= wanted.first_seq)
			break;
		if (stored->first_seq <= wanted.last_seq && stored->last_seq >= wanted.first_seq) {
			step_download(uploader, &stored->id, stored->key_time_ns,
				      on_searched_object);
			return true;
		}
	}
	search->done_to = search->next = search->end_number;
	return false;
}
