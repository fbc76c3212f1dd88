#include "spool/write/committer.h"

#include "core/base/clock.h"
#include "spool/format/letter.h"
#include "spool/format/state.h"
#include "spool/read/events.h"
#include "spool/read/letters.h"
#include "spool/read/quota.h"
#include "spool/state.h"

#define LARGEST_LETTER_FILE (256 * KIB)

enum { SPARE_CATALOG_ENTRIES = 64 };

uint64_t committer_old_segments(const struct committer *committer, uint64_t now_ms)
{
	uint64_t classes = 0;

	for (size_t id = 0; id < MAX_CLASSES; id++)
		if (committer->roll_at_ms[id] && now_ms >= committer->roll_at_ms[id])
			classes |= UINT64_C(1) << id;
	return classes;
}

/* The ledger in this commit must already count these events as waiting. */
static void count_arriving(struct spool_view *view, struct spool_class *cls, struct block *block)
{
	struct block_ref ref = block_ref_in_tail(cls, block);
	struct err ignored;

	ARRAY_EACH (account, &cls->accounts) {
		uint64_t before = account->arriving;

		view_count_block(view, &ref, account, 0, UINT64_MAX, &account->arriving, &ignored);
		if (account->arriving > before)
			account->owed_until = MAX(account->owed_until, ref.end_seq);
	}
}

static void take_class(struct spool *spool, struct spool_class *cls)
{
	struct staged_class *staged = &spool->staged.classes[cls->id];
	struct commit *commit = &spool->committer.commit;
	struct class_commit *part = array_add(&commit->classes);

	*part = (struct class_commit){
		.tail_count = cls->tail.count, .name = cls->name, .end = cls->end};
	ARRAY_EACH (block, &cls->tail)
		*array_add(&part->blocks) = *block;
	ARRAY_EACH (record, &staged->records)
		*array_add(&part->records) = *record;
	for (size_t i = 0; commit->has_intake && i < staged->blocks.count; i++) {
		struct block *block = staged->blocks.items[i];

		*array_add(&part->blocks) = block;
		staged->committing_size += block->plain.len;
		part->end.seq = block_end_seq(&block->header);
		count_arriving(&spool->view, cls, block);
		commit->has_events = true;
	}
	if (part->blocks.count > part->tail_count || part->records.count)
		part->end.kept_from_ns = spool->view.ledger.clock.time_ns;
}

static bool should_roll(const struct spool *spool, const struct spool_class *cls)
{
	const struct committer *committer = &spool->committer;
	const struct lmdb_writer *lmdb = committer->writer.lmdb;
	const struct staged_class *staged = &spool->staged.classes[cls->id];
	uint64_t target = space_segment_target(&spool->space, cls);

	if (!cls->active_id || staged->wants_roll)
		return true;
	if (cls->id != CLASS_DEFAULT) {
		const struct segment *open = array_last(&cls->segments);

		/* If the file is not as it was left, blocks that are added might not be found. */
		return open->size >= target ||
		       (committer->commit.classes.items[cls->id].blocks.count +
				staged->records.count &&
			folder_file_size(&spool->view.folder, block_file_name(&open->file).text) !=
				open->size);
	}
	if (!lmdb_writer_is_sound(lmdb))
		return true;

	/* Logs compress to about an eighth. */
	uint64_t growth = staged->committing_size
				  ? MAX(committer->last_growth, staged->committing_size / 8)
				  : 0;
	return !committer->commit.is_last &&
	       lmdb_writer_used(lmdb) + growth > MAX(target, spool->view.positions.size);
}

static void end_segment(struct spool *spool, struct spool_class *cls)
{
	struct writer *writer = &spool->committer.writer;

	spool->staged.classes[cls->id].wants_roll = false;
	if (!cls->active_id)
		return;
	cls->active_id = 0;
	view_recatalog(&spool->view, array_last(&cls->segments));
	spool->committer.roll_at_ms[cls->id] = 0;
	if (cls->id == CLASS_DEFAULT) {
		array_last(&cls->segments)->size = lmdb_writer_used(writer->lmdb);
		lmdb_writer_close(writer->lmdb);
		writer->lmdb = NULL;
	}
}

/* An appended segment gets its file only with its first final block. */
static void choose_segment(struct spool *spool, struct spool_class *cls)
{
	struct spool_view *view = &spool->view;
	struct commit *commit = &spool->committer.commit;
	struct class_commit *part = &commit->classes.items[cls->id];
	struct block_file_id file = {.first = cls->end.final_end, .class_id = cls->id};

	part->is_new = should_roll(spool, cls);
	if (part->is_new) {
		end_segment(spool, cls);
		if (cls->id == CLASS_DEFAULT) {
			file.id = block_file_next_id(view->newest_id);
			part->end.kept_from_ns = view->ledger.clock.time_ns;
		} else if (part->blocks.count || part->records.count) {
			file = view_next_appended_file(view, cls, file.first);
		}
		part->segment = segment_empty(file, cls->end.chain);
		part->segment.is_described = true;
	} else {
		part->segment = *array_last(&cls->segments);
		part->segment.index = (location_list){0};
	}
	part->segment.kept_from_ns = part->end.kept_from_ns;
}

/* The catalog is written anew once most of its entries no longer count. */
static void take_closed_segments(struct spool_view *view, struct commit *commit)
{
	size_t count = 0;

	ARRAY_EACH (cls, &view->ledger.classes)
		count += cls->segments.count;
	view->catalog.needs_rewrite |= view->catalog.entries > 2 * count + SPARE_CATALOG_ENTRIES;
	commit->catalog = view->catalog;
	if (!view->has_uncataloged && !view->catalog.needs_rewrite)
		return;
	ARRAY_EACH (cls, &view->ledger.classes) {
		ARRAY_EACH (segment, &cls->segments) {
			if (segment->file.id == cls->active_id ||
			    (segment->is_cataloged && !view->catalog.needs_rewrite))
				continue;
			*array_add(&commit->closed) = *segment;
			segment->is_cataloged = true;
		}
	}
	/* It is written before the transaction, and a crash in between brings these back. */
	for (size_t i = 0; view->catalog.needs_rewrite && i < view->leaving.count; i++)
		*array_add(&commit->closed) = view->leaving.items[i];
	view->has_uncataloged = false;
}

static void take_ledger(struct staging *staged, struct commit *commit)
{
	struct ledger *ledger = &staged->view->ledger;

	ARRAY_EACH (letter, &staged->letters)
		*array_add(&commit->letters) = *letter;
	ARRAY_EACH (file, &staged->view->undeleted)
		*array_add(&commit->removals) = *file;
	ledger->letter_count = letters_total(staged->view) + staged->letters.count;
	ledger_encode_current(ledger, &commit->current);
	if (staged->has_new_history || commit_default(commit)->is_new)
		ledger_encode_history(ledger, &commit->history);
	staged->view->saved_time_ns = ledger->clock.time_ns;
	staged->has_new_history = false;
	staging_note_commit(staged);
}

/* Provisional blocks are written a second time, joined, which pays only for a trickle of events.
 * Their pages are mostly wasted when the LMDB segment ends, so they get a small part of it. */
static void choose_final(struct spool *spool)
{
	struct committer *committer = &spool->committer;
	struct commit *commit = &committer->commit;
	uint64_t target = space_segment_target(&spool->space, ledger_default(&spool->view.ledger));
	uint64_t limit = MIN(target / 8, 2 * BLOCK_TARGET);
	bool finalises_all = commit_default(commit)->is_new || commit->signs || commit->is_last ||
			     committer->writer.provisional_size > limit;

	for (size_t id = 0; id < commit->classes.count; id++)
		commit->classes.items[id].finalises =
			finalises_all || committer->pending.ending_classes >> id & 1 ||
			spool->staged.classes[id].committing_size > limit / 4;
}

/* The spool's own events must never wait. At a stop, a few others that could not be read again are
 * worth some of the reserve too. */
static struct allocator choose_allocator(const struct spool *spool, bool is_last)
{
	uint64_t few = is_last ? folder_file_size(&spool->view.folder, RESERVE_NAME) / 2 : 0;
	uint64_t size = 0;

	ARRAY_EACH (cls, &spool->view.ledger.classes)
		if (!class_is_built_in(cls))
			size += spool->staged.classes[cls->id].committing_size;
	return size > few ? space_for_events(&spool->space, spool->staged.letters_size)
			  : space_for_upkeep(&spool->space);
}

void committer_prepare(struct spool *spool, bool with_intake, bool is_last)
{
	struct spool_view *view = &spool->view;
	struct committer *committer = &spool->committer;
	struct commit *commit = &committer->commit;
	uint64_t now_ms = uv_now(spool->loop);

	committer->pending = (struct pending_commit){
		with_intake ? spool->staged.ticket : spool->staged.saved_ticket,
		spool->staged.changes, .ending_classes = committer_old_segments(committer, now_ms)};
	*commit = (struct commit){
		.writer = &committer->writer,
		.reserve_target = view_reserve_target(view),
		.growth = space_segment_target(&spool->space, ledger_default(&view->ledger)) / 32,
		.letter_file_limit = MIN(view_letter_share(view) / 8, LARGEST_LETTER_FILE),
		.now_ns = clock_wall_ns(),
		.positions = &view->positions,
		.has_intake = with_intake,
		.is_last = is_last,
		.rewrite = &spool->purge.rewrite,
		.merge = &spool->merge,
		.newest_id = view->newest_id};
	if (with_intake) {
		staging_cut_blocks(&spool->staged);
		positions_merge_down(&view->positions, LAYER_STAGED);
	}
	ARRAY_EACH (cls, &view->ledger.classes)
		take_class(spool, cls);
	commit->allocator = choose_allocator(spool, is_last);
	ARRAY_EACH (cls, &view->ledger.classes)
		choose_segment(spool, cls);
	if (committer->writer.lmdb)
		committer->pending.segment_used = lmdb_writer_used(committer->writer.lmdb);
	take_closed_segments(view, commit);
	take_ledger(&spool->staged, commit);
	signer_prepare(&spool->signer, view, commit, now_ms);
	choose_final(spool);
}

static void apply_letters(struct staging *staged, const struct commit *commit)
{
	struct spool_view *view = staged->view;

	ARRAY_EACH (written, &commit->letter_files) {
		struct letter_file *file = letters_file(view, written->file.first);

		if (!file || file->file.id != written->file.id)
			file = array_add(&view->letter_files);
		*file = (struct letter_file){written->file, written->size,
					     file->count + written->count, written->key,
					     written->classes};
	}
	for (size_t i = 0; i < commit->letters_written; i++)
		staged->letters_size -= letter_size_bound(staged->letters.items[i]);
	block_list_drop(&staged->letters, commit->letters_written);
}

static void apply_catalog(struct spool_view *view, const struct commit *commit)
{
	const struct segment *closed = commit->closed.items;
	size_t next = 0;

	view->catalog = commit->catalog;
	if (commit->closed.count == 0)
		return;
	ARRAY_EACH (cls, &view->ledger.classes) {
		ARRAY_EACH (segment, &cls->segments) {
			if (next == commit->closed.count ||
			    segment->file.id != closed[next].file.id)
				continue;
			segment->code = closed[next].code;
			if (!segment->checksum) {
				segment->size = closed[next].size;
				segment->checksum = closed[next].checksum;
			}
			if (!commit->has_cataloged)
				view_recatalog(view, segment);
			next++;
		}
		class_recount(cls);
	}
}

static void apply_segment(struct spool_view *view, struct spool_class *cls,
			  const struct class_commit *part)
{
	struct segment *active =
		part->is_new ? array_add(&cls->segments) : array_last(&cls->segments);
	location_list index = active->index;

	ARRAY_EACH (location, &part->segment.index)
		*array_add(&index) = *location;
	*active = part->segment;
	active->index = index;
	active->is_indexed = true;
	cls->active_id = active->file.id;
	if (!part->is_new)
		return;
	class_recount(cls);
	if (cls->id == CLASS_DEFAULT)
		view->newest_id = active->file.id;
	else
		view->last_appended_id = MAX(view->last_appended_id, active->file.id);
}

static void apply_class(struct staging *staging, struct spool_class *cls,
			const struct class_commit *part)
{
	struct staged_class *staged = &staging->classes[cls->id];
	size_t count = part->blocks.count - part->tail_count;

	if (cls->id == CLASS_DEFAULT || part->has_appended)
		apply_segment(staging->view, cls, part);
	cls->end = part->end;
	for (size_t i = 0; i < count; i++)
		*array_add(&cls->tail) = staged->blocks.items[i];
	array_remove(&staged->blocks, 0, count);
	staged->size -= staged->committing_size;
	block_cache_add(&staging->view->cache, &cls->tail, part->final_count);
	for (size_t i = 0; i < part->records.count; i++)
		free(staged->records.items[i]);
	array_remove(&staged->records, 0, part->records.count);
	ARRAY_EACH (account, &cls->accounts)
		account->waiting += account->arriving;
}

/* An old segment ends in two commits. The first makes its tail final, since a tail that moved on to
 * the next segment would be retained from that one's time. The second rolls. */
static void plan_next_roll(struct spool *spool, const struct spool_class *cls,
			   const struct class_commit *part)
{
	struct committer *committer = &spool->committer;
	uint64_t *roll_at_ms = &committer->roll_at_ms[cls->id];

	if (committer->pending.ending_classes >> cls->id & 1 && *roll_at_ms && cls->active_id)
		staging_request_roll(&spool->staged, cls->id);
	if (!*roll_at_ms && part->blocks.count)
		*roll_at_ms = uv_now(spool->loop) + class_segment_span_ms(cls);
}

static void apply_success(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	struct committer *committer = &spool->committer;
	struct commit *commit = &committer->commit;

	for (size_t id = 0; id < commit->classes.count; id++) {
		struct spool_class *cls = &view->ledger.classes.items[id];

		apply_class(&spool->staged, cls, &commit->classes.items[id]);
		plan_next_roll(spool, cls, &commit->classes.items[id]);
	}
	view->leaving.count = 0;
	positions_merge_down(&view->positions, LAYER_WRITING);
	if (commit->has_final_state)
		positions_merge_down(&view->positions, LAYER_PROVISIONAL);
	spool->staged.saved_changes = committer->pending.changes;
	spool->staged.saved_ticket = committer->pending.ticket;
	committer->last_growth = commit_default(commit)->is_new
					 ? 0
					 : sub_or_zero(lmdb_writer_used(committer->writer.lmdb),
						       committer->pending.segment_used);
}

void committer_apply(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	struct staging *staged = &spool->staged;
	struct committer *committer = &spool->committer;
	struct commit *commit = &committer->commit;

	apply_catalog(view, commit);
	array_remove(&view->undeleted, 0, commit->removed_count);
	apply_letters(staged, commit);
	if (commit->rc == 0) {
		apply_success(spool);
	} else {
		positions_restage(&view->positions);
		staged->has_new_history |= commit->history.len > 0;
		if (committer->writer.lmdb)
			array_last(&ledger_default(&view->ledger)->segments)->size =
				lmdb_writer_allocated(committer->writer.lmdb);
	}
	ARRAY_EACH (cls, &view->ledger.classes) {
		staged->classes[cls->id].committing_size = 0;
		ARRAY_EACH (account, &cls->accounts)
			account->arriving = 0;
	}
	signer_apply(&spool->signer, view, commit, uv_now(spool->loop));
	space_note_commit(&spool->space, commit, uv_now(spool->loop));
}
