#include "spool/write/committer.h"

#include "core/base/clock.h"
#include "spool/format/letter.h"
#include "spool/read/events.h"
#include "spool/read/letters.h"
#include "spool/read/quota.h"
#include "spool/state.h"

#define LARGEST_LETTER_FILE (256 * KIB)

enum { DAY_MS = 24 * 3600 * 1000 };

/* The ledger in this commit must already count these events as waiting. */
static void count_arriving(struct spool_view *view, const struct block *block)
{
	struct block_ref ref = block_ref_in_tail(block);
	struct err ignored;

	ARRAY_EACH (account, &view->ledger.accounts) {
		uint64_t before = account->arriving;

		view_count_block(view, &ref, account, 0, UINT64_MAX, &account->arriving, &ignored);
		if (account->arriving > before)
			account->owed_until = MAX(account->owed_until, ref.end_seq);
	}
}

static void take_intake(struct spool *spool)
{
	struct staged_events *events = &spool->staged.events;
	struct commit *commit = &spool->committer.commit;

	staging_cut_block(&spool->staged);
	ARRAY_EACH (block, &events->blocks) {
		*array_add(&commit->blocks) = *block;
		events->committing_size += (*block)->plain.len;
		commit->end_seq = block_end_seq(&(*block)->header);
		count_arriving(&spool->view, *block);
	}
	positions_merge_down(&spool->view.positions, LAYER_STAGED);
	spool->committer.pending.ticket = spool->staged.ticket;
}

static bool should_roll(const struct spool *spool)
{
	const struct committer *committer = &spool->committer;
	const struct lmdb_writer *lmdb = committer->writer.lmdb;
	uint64_t target = MAX(space_segment_target(&spool->space), spool->view.positions.size);
	uint64_t new_size = spool->staged.events.committing_size;

	if (!lmdb || spool->staged.wants_roll || !lmdb_writer_is_sound(lmdb))
		return true;

	/* Logs compress to about an eighth. */
	uint64_t growth = new_size ? MAX(committer->last_growth, new_size / 8) : 0;
	return !committer->commit.is_last && lmdb_writer_used(lmdb) + growth > target;
}

static void prepare_roll(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	struct commit *commit = &spool->committer.commit;
	struct writer *writer = &spool->committer.writer;

	if (writer->lmdb)
		array_last(&view->segments)->size = lmdb_writer_used(writer->lmdb);
	lmdb_writer_close(writer->lmdb);
	writer->lmdb = NULL;
	view->active_id = 0;
	ARRAY_EACH (segment, &view->segments) {
		if (segment == array_last(&view->segments))
			commit->previous = *segment;
		else
			catalog_encode(segment, &commit->catalog);
	}
	commit->segment = segment_empty(
		(struct block_file_id){block_file_next_id(view->newest_id), view->final_end, false},
		view->chain);
	commit->segment.kept_from_ns = commit->now_ns;
	space_measure_capacity(&spool->space);
}

static void take_ledger(struct staging *staged, struct commit *commit)
{
	struct ledger *ledger = &staged->view->ledger;

	ARRAY_EACH (record, &staged->records)
		*array_add(&commit->records) = *record;
	ARRAY_EACH (letter, &staged->letters)
		*array_add(&commit->letters) = *letter;
	ARRAY_EACH (file, &staged->view->undeleted)
		*array_add(&commit->removals) = *file;
	ledger->letter_count = letters_total(staged->view) + staged->letters.count;
	ledger_encode_current(ledger, &commit->current);
	if (staged->has_new_history || commit->rolls)
		ledger_encode_history(ledger, &commit->history);
	staged->has_new_history = staged->wants_roll = false;
	staged->unsaved_acks = 0;
	staged->due_ms = NOT_DUE;
}

/* Provisional blocks are written a second time, joined, which pays only for a trickle of events.
 * Their pages are mostly wasted when the segment ends, so they get a small part of it. */
static bool may_stay_provisional(const struct spool *spool)
{
	uint64_t limit = MIN(space_segment_target(&spool->space) / 8, 2 * BLOCK_TARGET);

	return spool->committer.writer.provisional_size <= limit &&
	       spool->staged.events.committing_size <= limit / 4;
}

/* At a stop, a few events that could not be read again are worth some of the reserve. */
static struct allocator choose_allocator(const struct spool *spool, bool is_last)
{
	uint64_t few = is_last ? folder_file_size(&spool->view.folder, RESERVE_NAME) / 2 : 0;

	return spool->staged.events.committing_size > few
		       ? space_for_events(&spool->space, spool->staged.letters_size)
		       : space_for_upkeep(&spool->space);
}

void committer_prepare(struct spool *spool, bool with_intake, bool is_last)
{
	struct spool_view *view = &spool->view;
	struct committer *committer = &spool->committer;
	struct commit *commit = &committer->commit;
	uint64_t now_ms = uv_now(spool->loop);

	committer->pending = (struct pending_commit){
		spool->staged.saved_ticket, spool->staged.changes,
		.ends_old_segment = committer_segment_is_old(committer, now_ms)};
	*commit = (struct commit){.writer = &committer->writer,
				  .reserve_target = view_reserve_target(view),
				  .growth = space_segment_target(&spool->space) / 32,
				  .letter_file_limit =
					  MIN(view_letter_share(view) / 8, LARGEST_LETTER_FILE),
				  .now_ns = clock_wall_ns(),
				  .tail_count = view->tail.count,
				  .positions = &view->positions,
				  .end_seq = view->end_seq,
				  .has_intake = with_intake,
				  .is_last = is_last,
				  .rewrite = &spool->purge.rewrite,
				  .newest_id = view->newest_id};
	ARRAY_EACH (block, &view->tail)
		*array_add(&commit->blocks) = *block;
	if (with_intake)
		take_intake(spool);
	commit->allocator = choose_allocator(spool, is_last);
	commit->rolls = should_roll(spool);
	if (commit->rolls) {
		prepare_roll(spool);
	} else {
		commit->segment = *array_last(&view->segments);
		commit->segment.index = (location_list){0};
		committer->pending.segment_used = lmdb_writer_used(committer->writer.lmdb);
	}
	take_ledger(&spool->staged, commit);
	signer_prepare(&spool->signer, view, commit, now_ms);
	if (commit->blocks.count > commit->tail_count || commit->records.count)
		commit->segment.kept_from_ns = MAX(commit->segment.kept_from_ns, commit->now_ns);
	commit->finalises = commit->rolls || commit->signing_key || is_last ||
			    committer->pending.ends_old_segment || !may_stay_provisional(spool);
}

static void apply_letters(struct staging *staged, const struct commit *commit)
{
	struct spool_view *view = staged->view;

	ARRAY_EACH (written, &commit->letter_files) {
		struct letter_file *file = letters_file(view, written->file.first);

		if (!file || file->file.id != written->file.id)
			file = array_add(&view->letter_files);
		*file = (struct letter_file){written->file, written->size,
					     file->count + written->count, written->key};
	}
	for (size_t i = 0; i < commit->letters_written; i++)
		staged->letters_size -= letter_size_bound(staged->letters.items[i]);
	block_list_drop(&staged->letters, commit->letters_written);
}

static void apply_segment(struct spool_view *view, const struct commit *commit)
{
	struct segment *active =
		commit->rolls ? array_add(&view->segments) : array_last(&view->segments);
	location_list index = active->index;

	ARRAY_EACH (location, &commit->segment.index)
		*array_add(&index) = *location;
	*active = commit->segment;
	active->index = index;
	active->is_indexed = true;
	view->newest_id = view->active_id = active->file.id;
	view->chain = active->end;
	view->final_end = active->end_seq;
	view->end_seq = commit->end_seq;
}

static void apply_staged(struct staging *staged, const struct commit *commit)
{
	struct spool_view *view = staged->view;
	size_t count = commit->blocks.count - commit->tail_count;

	for (size_t i = 0; i < count; i++)
		*array_add(&view->tail) = staged->events.blocks.items[i];
	array_remove(&staged->events.blocks, 0, count);
	staged->events.size -= staged->events.committing_size;
	block_cache_add(&view->cache, &view->tail, commit->final_count);
	positions_merge_down(&view->positions, LAYER_WRITING);
	if (commit->has_final_state)
		positions_merge_down(&view->positions, LAYER_PROVISIONAL);
	for (size_t i = 0; i < commit->records.count; i++)
		free(staged->records.items[i]);
	array_remove(&staged->records, 0, commit->records.count);
}

/* An old segment ends in two commits. The first makes its tail final, since a tail that moved on to
 * the next segment would be retained from that one's time. The second rolls. */
static void plan_next_roll(struct spool *spool)
{
	struct committer *committer = &spool->committer;
	uint64_t retain_ms = spool->view.ledger.retain_ms;
	uint64_t used = lmdb_writer_used(committer->writer.lmdb);

	committer->last_growth = sub_or_zero(used, committer->pending.segment_used);
	if (committer->commit.rolls)
		committer->roll_at_ms = committer->last_growth = 0;
	else if (committer->pending.ends_old_segment)
		staging_request_roll(&spool->staged);
	if (!committer->roll_at_ms && committer->commit.blocks.count)
		committer->roll_at_ms =
			uv_now(spool->loop) + (retain_ms ? MIN(retain_ms / 8, DAY_MS) : DAY_MS);
}

void committer_apply(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	struct staging *staged = &spool->staged;
	struct committer *committer = &spool->committer;
	struct commit *commit = &committer->commit;

	if (commit->previous.file.id) {
		array_last(&view->segments)->size = commit->previous.size;
		array_last(&view->segments)->checksum = commit->previous.checksum;
	}
	array_remove(&view->undeleted, 0, commit->removed_count);
	apply_letters(staged, commit);
	ARRAY_EACH (account, &view->ledger.accounts) {
		account->waiting += commit->rc == 0 ? account->arriving : 0;
		account->arriving = 0;
	}
	if (commit->rc == 0) {
		apply_segment(view, commit);
		apply_staged(staged, commit);
		staged->saved_changes = committer->pending.changes;
		staged->saved_ticket = committer->pending.ticket;
		plan_next_roll(spool);
	} else {
		positions_restage(&view->positions);
		staged->has_new_history |= commit->history.len > 0;
		if (committer->writer.lmdb)
			array_last(&view->segments)->size =
				lmdb_writer_allocated(committer->writer.lmdb);
	}
	staged->events.committing_size = 0;
	signer_apply(&spool->signer, view, commit, uv_now(spool->loop));
	space_note_commit(&spool->space, commit, uv_now(spool->loop));
}
