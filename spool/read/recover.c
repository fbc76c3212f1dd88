/* Works out what a folder holds, after a clean stop, a crash or damage alike, without writing.
 *
 * The LMDB segment with the latest intact snapshot, and any newer ones, are read commit by commit.
 * That gives the ledger and each class's end; inventory.c then finds the other segments. */
#include "spool/disk/block_file.h"
#include "spool/disk/lmdb_meta.h"
#include "spool/disk/marker.h"
#include "spool/format/state.h"
#include "spool/keys.h"
#include "spool/read/contents.h"
#include "spool/read/integrity.h"
#include "spool/read/inventory.h"
#include "spool/read/letters.h"

#include <inttypes.h>
#include <unistd.h>

struct recovery {
	struct spool_view *view;
	bool wants_positions;
	struct marker marker;
	file_list files; /* the LMDB segments */
	struct inventory inventory;
	struct buf bytes;
	struct buf clear;
	struct buf plain;
	struct err *err;
};

/* One segment as it is being read. */
struct reading {
	struct segment segment;
	location_list locations;
	uint32_t last_commit;  /* that counts */
	uint32_t state_commit; /* the latest whose state was intact */
	bool knows_last_commit;
};

int view_init(struct spool_view *view, const struct spool_config *config, struct err *err)
{
	struct keyring *keyring;

	*view = (struct spool_view){.folder.fd = -1, .reader_lock = -1, .format = SPOOL_FORMAT};
	ledger_init(&view->ledger);
	view->folder.path = arena_copy(&view->arena, str_from(config->path)).ptr;
	int rc = keyring_load(&keyring, &view->arena, config->encryption_keys, err);
	if (rc == 0)
		view->block_context.keyring = keyring;
	return rc;
}

void view_free(struct spool_view *view)
{
	block_cache_free(&view->cache);
	free(view->letter_files.items);
	free(view->undeleted.items);
	free(view->position_keys.items);
	free(view->leaving.items);
	damage_free(&view->damage);
	positions_free(&view->positions);
	ledger_release(&view->ledger);
	block_context_free(&view->block_context);
	buf_free(&view->scratch);
	if (view->reader_lock >= 0)
		close(view->reader_lock);
	folder_close(&view->folder);
	arena_free(&view->arena);
}

struct block_file_id view_next_appended_file(const struct spool_view *view,
					     const struct spool_class *cls, uint64_t first_seq)
{
	struct block_file_id file = {block_file_next_id(view->last_appended_id), first_seq,
				     .class_id = cls->id};

	memcpy(file.class_name, cls->name, sizeof(file.class_name));
	return file;
}

static int fetch(struct recovery *recovery, const struct block_file_id *file,
		 const struct block_location *location)
{
	return block_file_read(&recovery->view->folder, file, location, &recovery->bytes,
			       recovery->err);
}

/* A commit ends with a provisional block of state, and is whole if every part before that is. */
static int check_whole(struct recovery *recovery, const struct reading *reading, uint32_t commit)
{
	uint32_t next_part = 0;

	ARRAY_EACH (location, &reading->locations) {
		const struct block_header *header = &location->header;

		if (header->commit != commit || header->part != next_part)
			continue;
		int rc = fetch(recovery, &reading->segment.file, location);
		if (rc == -EBADMSG)
			continue;
		if (rc != 0 || (header->kind == BLOCK_STATE && header->flags & BLOCK_PROVISIONAL))
			return rc;
		next_part++;
	}
	return -EBADMSG;
}

/* What LMDB completed was acknowledged, so every intact block of it counts. A commit beyond
 * that counts only if it is whole: it was cut short, or LMDB's own record of it is damaged. */
static int scan_commits(struct recovery *recovery, struct reading *reading)
{
	const struct folder *folder = &recovery->view->folder;
	struct segment *segment = &reading->segment;
	struct lmdb_meta before;
	struct lmdb_meta after;
	int rc = lmdb_meta_read(folder, &segment->file, &before, recovery->err);

	if (rc == 0)
		rc = block_file_scan(folder, &segment->file, &reading->locations, NULL,
				     recovery->err);
	if (rc == 0)
		rc = lmdb_meta_read(folder, &segment->file, &after, recovery->err);
	if (rc != 0)
		return rc;

	uint64_t used = before.commits ? before.used : segment->size;
	ARRAY_EACH (location, &reading->locations)
		used = MAX(used,
			   roundup(location->offset + block_size(&location->header), 4 * KIB));
	segment->size = MIN(segment->size, used);

	uint32_t seen =
		reading->locations.count ? array_last(&reading->locations)->header.commit : 0;
	bool is_being_written = before.commits && after.commits != before.commits;
	reading->last_commit = before.commits;
	reading->knows_last_commit = before.commits > 0;
	if (seen <= before.commits || is_being_written)
		return 0;
	rc = check_whole(recovery, reading, seen);
	reading->last_commit = rc == 0 ? seen : seen - 1;
	reading->knows_last_commit |= rc == 0 && seen == before.commits_at_most;
	return rc == -EBADMSG ? 0 : rc;
}

static int apply_positions(struct recovery *recovery, const struct block_header *header)
{
	struct spool_view *view = recovery->view;

	if (!recovery->wants_positions)
		return 0;
	int rc = block_open(&view->block_context, header, buf_str(&recovery->bytes),
			    &recovery->plain, NULL, recovery->err);
	if (rc == -ENOKEY)
		key_list_add_missing(&view->position_keys, NULL, header->key);
	if (rc != 0)
		return rc == -ENOKEY ? 0 : rc;
	return positions_decode(&view->positions, buf_str(&recovery->plain)) ? 0 : -EBADMSG;
}

static void apply_ends(struct ledger *ledger, const struct state *state, uint64_t default_seq)
{
	struct spool_class *cls = ledger_default(ledger);

	cls->counted_end = default_seq;
	cls->end.seq = MAX(cls->end.seq, default_seq);
	ARRAY_EACH (end, &state->ends) {
		cls = ledger_class(ledger, (uint8_t)(array_index(&state->ends, end) + 1));
		uint64_t seq = MAX(cls->end.seq, end->seq);

		cls->counted_end = end->seq;
		cls->end = *end;
		cls->end.seq = seq;
	}
}

static int apply_state(struct recovery *recovery, struct reading *reading,
		       const struct block_header *header)
{
	struct spool_view *view = recovery->view;
	struct segment *segment = &reading->segment;
	unsigned format = header->format;
	struct state state = {0};

	recovery->clear.len = 0;
	bool is_sound = block_decompress(&view->block_context, &recovery->clear, NULL,
					 block_clear(header, buf_str(&recovery->bytes))) &&
			state_decode(&state, format, buf_str(&recovery->clear)) &&
			ledger_decode_current(&view->ledger, format, state.current) &&
			(!state.history.len ||
			 ledger_decode_history(&view->ledger, format, state.history)) &&
			catalog_decode(&recovery->inventory.entries, format, state.catalog);
	if (is_sound)
		apply_ends(&view->ledger, &state, header->first_seq);
	free(state.ends.items);
	if (!is_sound)
		return -EBADMSG;
	view->format = format;
	view->current_hash = hash_of(state.current);
	view->state_mac = state.mac;
	segment->start = state.start;
	segment->end = (struct chain_position){header->link, header->previous};
	segment->end_seq = MAX(segment->end_seq, state.final_end);
	segment->kept_from_ns = state.kept_from_ns;
	reading->state_commit = header->commit;
	return apply_positions(recovery, header);
}

static int add_to_tail(struct recovery *recovery, struct spool_class *cls,
		       const struct block_header *header)
{
	struct spool_view *view = recovery->view;
	struct block *block = mem_alloc(sizeof(*block));
	struct str bytes = buf_str(&recovery->bytes);
	int rc =
		block_open(&view->block_context, header, bytes, &block->plain, NULL, recovery->err);

	if (rc != 0 && rc != -ENOKEY) {
		block_free(block);
		return rc;
	}
	block->header = *header;
	block->header.flags = rc == -ENOKEY ? BLOCK_SEALED : 0;
	buf_add_str(&block->clear, block_clear(header, bytes));
	*array_add(&cls->tail) = block;
	cls->end.seq = MAX(cls->end.seq, block_end_seq(header));
	return 0;
}

/* Follows the chain by itself, for the case that no state says where it starts and ends. */
static void apply_final_block(struct recovery *recovery, struct reading *reading,
			      const struct block_header *header)
{
	struct segment *segment = &reading->segment;
	struct ledger *ledger = &recovery->view->ledger;
	struct str bytes = buf_str(&recovery->bytes);

	if (header->link < segment->start.link)
		segment->start = (struct chain_position){header->link, header->previous};
	segment->end = (struct chain_position){header->link + 1, block_stated_hash(bytes)};
	segment->kept_from_ns = MAX(segment->kept_from_ns, header->arrivals.last_ns);
	if (header->kind == BLOCK_EVENTS)
		segment->end_seq = MAX(segment->end_seq, block_end_seq(header));
	if (header->kind == BLOCK_SIGNATURE) {
		struct str head = block_clear(header, bytes);

		free(ledger->head);
		ledger->head = mem_check(strndup(head.ptr, head.len));
	}
}

static int apply_block(struct recovery *recovery, struct reading *reading,
		       const struct block_location *location)
{
	const struct block_header *header = &location->header;
	int rc = fetch(recovery, &reading->segment.file, location);

	if (rc != 0)
		return rc;
	segment_note(&reading->segment, header);
	if (header->kind == BLOCK_STATE)
		return apply_state(recovery, reading, header);
	if (block_is_chained(header))
		apply_final_block(recovery, reading, header);
	return 0;
}

static int read_tails(struct recovery *recovery, const struct reading *reading)
{
	struct ledger *ledger = &recovery->view->ledger;

	ARRAY_EACH (cls, &ledger->classes)
		class_trim_tail(cls);
	ARRAY_EACH (location, &reading->locations) {
		const struct block_header *header = &location->header;

		if (header->kind != BLOCK_EVENTS || block_is_chained(header) ||
		    header->commit > reading->last_commit)
			continue;

		struct spool_class *cls = ledger_class(ledger, header->class_id);
		if (header->first_seq < (cls->tail.count
						 ? block_end_seq(&(*array_last(&cls->tail))->header)
						 : cls->end.final_end))
			continue;
		int rc = fetch(recovery, &reading->segment.file, location);
		if (rc == 0)
			rc = add_to_tail(recovery, cls, header);
		if (rc != 0 && rc != -EBADMSG)
			return rc;
	}
	return 0;
}

static int apply_commits(struct recovery *recovery, struct reading *reading)
{
	const struct block_header *applied = NULL;

	ARRAY_EACH (location, &reading->locations) {
		const struct block_header *header = &location->header;
		bool is_copy = applied && applied->commit == header->commit &&
			       applied->part == header->part;

		if (is_copy || header->commit > reading->last_commit ||
		    (header->kind == BLOCK_EVENTS && !block_is_chained(header)))
			continue;
		int rc = apply_block(recovery, reading, location);
		if (rc == 0)
			applied = header;
		else if (rc != -EBADMSG)
			return rc;
	}
	return 0;
}

static void check_newest(struct recovery *recovery, struct reading *reading)
{
	const struct marker *marker = &recovery->marker;
	struct spool_view *view = recovery->view;
	struct segment *segment = &reading->segment;
	struct class_end *end = &ledger_default(&view->ledger)->end;
	bool was_stopped = marker->newest.id == segment->file.id && marker->end_seq;

	if (was_stopped) {
		end->seq = MAX(end->seq, marker->end_seq);
		segment->size = marker->size;
		segment->checksum = marker->checksum;
	}
	if (reading->knows_last_commit && reading->state_commit == reading->last_commit) {
		recovery->inventory.knows_ends = true;
		return;
	}
	const char *fault = reading->last_commit && reading->state_commit == reading->last_commit
				    ? "the count of commits is damaged, so the last may be missing"
				    : "the last commit is damaged or missing";

	view->damage.is_end_lost = !was_stopped;
	if (was_stopped)
		damage_add(&view->damage, "%s: %s", block_file_name(&segment->file).text, fault);
	else
		damage_add(&view->damage, "%s: %s, and with it any events from %" PRIu64 " on",
			   block_file_name(&segment->file).text, fault, end->seq);
}

static int read_segment(struct recovery *recovery, const struct listed_file *listed)
{
	struct class_end *end = &ledger_default(&recovery->view->ledger)->end;
	struct reading reading = {.segment = segment_empty(listed->file, end->chain)};
	struct segment *segment = &reading.segment;

	segment->size = listed->size;
	int rc = scan_commits(recovery, &reading);

	if (rc == 0)
		rc = apply_commits(recovery, &reading);
	end->chain = segment->end;
	end->final_end = MAX(end->final_end, segment->end_seq);
	end->seq = MAX(end->seq, end->final_end);
	end->kept_from_ns = MAX(end->kept_from_ns, segment->kept_from_ns);
	if (rc == 0)
		rc = read_tails(recovery, &reading);
	if (rc == 0 && listed == array_last(&recovery->files)) {
		check_newest(recovery, &reading);
		segment_set_index(segment, &reading.locations);
	}
	*array_add(&recovery->inventory.recovered) = *segment;
	free(reading.locations.items);
	return rc;
}

static int find_snapshot(struct recovery *recovery, const struct block_file_id *file)
{
	location_list locations = {0};
	int rc = block_file_scan(&recovery->view->folder, file, &locations, NULL, recovery->err);
	int found = -EBADMSG;

	ARRAY_EACH (location, &locations)
		if (rc == 0 && found == -EBADMSG && location->header.flags & BLOCK_SNAPSHOT)
			found = fetch(recovery, file, location);
	free(locations.items);
	return rc != 0 ? rc : found;
}

static int read_segments(struct recovery *recovery)
{
	size_t base = recovery->files.count;
	int rc = -EBADMSG;

	while (base > 0 && rc == -EBADMSG)
		rc = find_snapshot(recovery, &recovery->files.items[--base].file);
	if (rc != 0 && rc != -EBADMSG)
		return rc;
	if (recovery->files.count && (rc != 0 || base + 1 < recovery->files.count))
		damage_add(&recovery->view->damage,
			   "%s: the snapshot is damaged or missing; sources may be read again",
			   block_file_name(&array_last(&recovery->files)->file).text);
	rc = 0;
	for (size_t i = base; rc == 0 && i < recovery->files.count; i++)
		rc = read_segment(recovery, &recovery->files.items[i]);
	return rc;
}

/* The marker is read first: beside a running agent it may then be behind, but never ahead. */
static int list_files(struct recovery *recovery)
{
	struct spool_view *view = recovery->view;
	file_list *all = &recovery->inventory.files;
	int marker_rc = marker_read(&view->folder, &recovery->marker, recovery->err);

	if (marker_rc != 0 && marker_rc != -ENOENT && marker_rc != -EBADMSG)
		return marker_rc;
	int rc = folder_list(&view->folder, all, recovery->err);
	ARRAY_EACH (listed, all) {
		if (listed->file.has_letters)
			*array_add(&view->letter_files) =
				(struct letter_file){.file = listed->file, .size = listed->size};
		else if (file_is_appended(&listed->file))
			view->last_appended_id = listed->file.id;
		else
			*array_add(&recovery->files) = *listed;
	}
	if (recovery->files.count)
		view->newest_id = array_last(&recovery->files)->file.id;
	if (rc == 0 && marker_rc != 0 && all->count == 0)
		return err_set(recovery->err, -ENOENT, "there is no spool at %s",
			       view->folder.path);
	if (marker_rc != 0)
		damage_add(&view->damage, "the file `" MARKER_NAME "` is damaged or missing");
	if (recovery->marker.newest.id > view->newest_id) {
		view->newest_id = recovery->marker.newest.id;
		array_add(&recovery->files)->file = recovery->marker.newest;
	}
	return rc;
}

int view_recover(struct spool_view *view, bool wants_positions, struct err *err)
{
	struct recovery recovery = {view, wants_positions, .err = err};
	int rc = list_files(&recovery);

	if (rc == 0)
		rc = read_segments(&recovery);
	if (rc == 0)
		rc = inventory_take(&recovery.inventory, view, err);
	if (rc == 0)
		rc = letters_count(view, &view->damage, err);
	inventory_free(&recovery.inventory);
	free(recovery.files.items);
	buf_free(&recovery.bytes);
	buf_free(&recovery.clear);
	buf_free(&recovery.plain);
	return rc;
}
