/* The loop's side of a commit: handing over what is staged, and taking over the results. */
#include "spool/write/state.h"

#include "core/base/clock.h"

#define SMALLEST_CAPACITY (4 * MIB)
#define LARGEST_LETTER_FILE (256 * KIB)

enum { DAY_MS = 24 * 3600 * 1000 };

void flight_measure_capacity(struct spool *spool)
{
	const struct spool_view *view = &spool->view;
	uint64_t on_disk = view_used(view) + folder_free_bytes(&view->folder);

	spool->capacity = MAX(MIN(view->ledger.max_size, on_disk), SMALLEST_CAPACITY);
}

void flight_measure_room(struct spool *spool)
{
	const struct lmdb_writer *lmdb = spool->writer.lmdb;

	spool->intake_margin = view_intake_margin(&spool->view);
	spool->intake_room = view_intake_room(&spool->view) +
			     (lmdb ? lmdb_writer_allocated(lmdb) - lmdb_writer_used(lmdb) : 0);
}

struct allocator flight_room(const struct spool *spool, bool has_new_events)
{
	const struct spool_view *view = &spool->view;
	uint64_t used = view_used(view);
	struct allocator room = {.folder = &view->folder,
				 .budget = sub_or_zero(view->ledger.max_size, used),
				 .reserve = folder_file_size(&view->folder, RESERVE_NAME),
				 .may_use_reserve = !has_new_events};

	if (has_new_events)
		room.budget = sub_or_zero(room.budget,
					  sub_or_zero(view_letter_share(view),
						      letters_size(view) + spool->letters_size));
	else if (used > view->ledger.max_size) /* it was lowered, and only writing gets under it */
		room.budget = INT64_MAX;
	return room;
}

bool flight_is_outsized(const struct spool *spool)
{
	return spool->blocks_size > spool->capacity / 2 && spool->blocks.count > 1;
}

static bool missing_is_signed(struct spool *spool)
{
	struct hash missing_hash = ledger_hash_missing(&spool->view.ledger);

	return hash_equal(&missing_hash, &spool->head.missing_hash);
}

bool flight_is_unsigned(struct spool *spool)
{
	return spool->view.chain.link != spool->head.chain.link + 1 || spool->view.tail.count ||
	       !missing_is_signed(spool);
}

/* Only an input that hands over far more than it should gets its events committed in parts, ahead
 * of their position: a crash then repeats them, where waiting for room would never end. */
static void take_blocks(struct spool *spool)
{
	struct commit *commit = &spool->commit;
	struct pending_commit *pending = &spool->pending;
	struct err ignored;

	spool_cut_block(spool);
	pending->is_part = spool->is_refused && flight_is_outsized(spool) && !commit->is_last;
	ARRAY_EACH (block, &spool->blocks) {
		struct block_ref ref = block_ref_in_tail(*block);

		if (pending->is_part && spool->writing_size >= BLOCK_TARGET)
			break;
		*array_add(&commit->blocks) = *block;
		spool->writing_size += (*block)->plain.len;
		commit->end_seq = ref.end_seq;
		ARRAY_EACH (account, &spool->view.ledger.accounts) {
			uint64_t before = account->arriving;

			view_count_block(&spool->view, &ref, account, 0, UINT64_MAX,
					 &account->arriving, &ignored);
			if (account->arriving > before)
				account->owed_until = MAX(account->owed_until, ref.end_seq);
		}
	}
	if (pending->is_part)
		return;
	positions_lower(&spool->view.positions, LAYER_STAGED);
	pending->ticket = spool->ticket;
}

static bool should_roll(const struct spool *spool)
{
	const struct lmdb_writer *lmdb = spool->writer.lmdb;
	uint64_t target = MAX(spool_segment_target(spool), spool->view.positions.size);

	if (!lmdb || spool->wants_roll || !lmdb_writer_is_sound(lmdb))
		return true;
	return !spool->commit.is_last &&
	       lmdb_writer_used(lmdb) + MAX(spool->last_growth, spool->writing_size / 8) > target &&
	       (spool->writing_size || lmdb_writer_used(lmdb) > target);
}

static void close_segment(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	struct lmdb_writer *lmdb = spool->writer.lmdb;

	if (!lmdb)
		return;
	array_last(&view->segments)->size = lmdb_writer_used(lmdb);
	lmdb_writer_close(lmdb);
	spool->writer.lmdb = NULL;
	view->active_id = 0;
}

static void prepare_roll(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	struct commit *commit = &spool->commit;

	close_segment(spool);
	ARRAY_EACH (segment, &view->segments) {
		if (segment == array_last(&view->segments))
			commit->previous = *segment;
		else
			catalog_encode(segment, &commit->catalog);
	}
	commit->segment = (struct segment){
		.file = {block_file_next_id(view->newest_id), view->final_end, false},
		.end_seq = view->final_end,
		.start = view->chain,
		.end = view->chain,
		.times = NO_TIME_RANGE,
		.arrivals = NO_TIME_RANGE,
		.kept_from_ns = commit->now_ns};
	flight_measure_capacity(spool);
}

static void take_ledger(struct spool *spool)
{
	struct ledger *ledger = &spool->view.ledger;
	struct commit *commit = &spool->commit;

	ARRAY_EACH (record, &spool->records)
		*array_add(&commit->records) = *record;
	ARRAY_EACH (letter, &spool->letters)
		*array_add(&commit->letters) = *letter;
	ARRAY_EACH (undeleted_file, &spool->view.undeleted)
		*array_add(&commit->removals) = *undeleted_file;
	commit->rewrite = &spool->rewrite;
	ledger->letter_count = letters_total(&spool->view) + spool->letters.count;
	ledger_encode_current(ledger, &commit->current);
	if (spool->has_new_history || spool->pending.rolls)
		ledger_encode_history(ledger, &commit->history);
	spool->has_new_history = false;
	spool->pending.changes = spool->changes;
	spool->unsaved_acks = 0;
}

static void plan_signature(struct spool *spool)
{
	struct commit *commit = &spool->commit;

	if (!spool->writer.signing_key)
		return;
	bool is_due = spool->wants_signature || spool->pending.rolls || commit->is_last ||
		      !missing_is_signed(spool);
	commit->signs = is_due && (commit->blocks.count || commit->records.count ||
				   flight_is_unsigned(spool));
	commit->missing_hash = ledger_hash_missing(&spool->view.ledger);
}

/* The pages of provisional blocks are mostly wasted when the segment closes; and when events come
 * fast, writing them twice costs more than joining them gains. */
static bool may_stay_provisional(const struct spool *spool)
{
	uint64_t limit = MIN(spool_segment_target(spool) / 8, 2 * BLOCK_TARGET);

	return spool->writer.provisional_size <= limit && spool->writing_size <= limit / 4;
}

void pending_commit_prepare(struct spool *spool, bool with_intake, bool is_last)
{
	struct spool_view *view = &spool->view;
	struct commit *commit = &spool->commit;
	uint64_t target = spool_segment_target(spool);

	spool->pending = (struct pending_commit){.ticket = spool->honoured_ticket,
						 .has_intake = with_intake};
	*commit = (struct commit){.writer = &spool->writer,
				  .reserve_target = view_reserve_target(view),
				  .growth = target / 32,
				  .letter_file_limit =
					  MIN(view_letter_share(view) / 8, LARGEST_LETTER_FILE),
				  .now_ns = clock_wall_ns(),
				  .tail_count = view->tail.count,
				  .positions = &view->positions,
				  .end_seq = view->end_seq,
				  .is_last = is_last,
				  .newest_id = view->newest_id};
	ARRAY_EACH (block, &view->tail)
		*array_add(&commit->blocks) = *block;
	if (with_intake)
		take_blocks(spool);
	/* At a stop, a few events that could not be read again are worth some of the reserve. */
	commit->allocator = flight_room(
		spool, spool->writing_size >
			       (is_last ? folder_file_size(&view->folder, RESERVE_NAME) / 2 : 0));
	spool->pending.rolls = should_roll(spool);
	if (spool->pending.rolls) {
		prepare_roll(spool);
	} else {
		commit->segment = *array_last(&view->segments);
		commit->segment.index = (location_list){0};
		spool->pending.used = lmdb_writer_used(spool->writer.lmdb);
	}
	spool->wants_roll = false;
	take_ledger(spool);
	plan_signature(spool);
	if (commit->blocks.count > commit->tail_count || commit->records.count)
		commit->segment.kept_from_ns = MAX(commit->segment.kept_from_ns, commit->now_ns);
	commit->finalises = spool->pending.rolls || commit->signs || is_last ||
			    spool->wants_closing || !may_stay_provisional(spool);
}

static void apply_letters(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	const struct commit *commit = &spool->commit;

	ARRAY_EACH (written, &commit->letter_files) {
		struct letter_file *file =
			view->letter_files.count ? array_last(&view->letter_files) : NULL;
		uint64_t earlier = file && file->file.id == written->file.id ? file->count : 0;

		if (!file || file->file.id != written->file.id)
			file = array_add(&view->letter_files);
		*file = *written;
		file->count += earlier;
	}
	for (size_t i = 0; i < commit->letters_written; i++)
		spool->letters_size -= letter_size_bound(spool->letters.items[i]);
	block_list_drop(&spool->letters, commit->letters_written);
}

static void apply_segment(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	const struct commit *commit = &spool->commit;
	struct segment *active =
		spool->pending.rolls ? array_add(&view->segments) : array_last(&view->segments);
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
	spool->last_growth =
		spool->pending.rolls
			? 0
			: sub_or_zero(lmdb_writer_used(spool->writer.lmdb), spool->pending.used);
}

static void apply_blocks(struct spool *spool)
{
	const struct commit *commit = &spool->commit;
	size_t count = commit->blocks.count - commit->tail_count;

	for (size_t i = 0; i < count; i++)
		*array_add(&spool->view.tail) = spool->blocks.items[i];
	array_remove(&spool->blocks, 0, count);
	spool->blocks_size -= spool->writing_size;
	block_cache_add(&spool->view.cache, &spool->view.tail, commit->final_count);
	positions_lower(&spool->view.positions, LAYER_WRITING);
	if (commit->has_final_state)
		positions_lower(&spool->view.positions, LAYER_PROVISIONAL);
}

static void apply_signature(struct spool *spool)
{
	struct commit *commit = &spool->commit;
	struct ledger *ledger = &spool->view.ledger;

	if (commit->signs || spool->wants_signature) {
		spool->wants_signature = false;
		spool->sign_at_ms = 0;
	}
	if (!commit->head)
		return;
	free(ledger->head);
	ledger->head = commit->head;
	commit->head = NULL;
	head_parse(&spool->head, str_from(ledger->head));
	if (!spool->is_closing)
		spool_announce_pending(spool);
}

/* A segment is closed by age in two commits, so that its tail does not move to the next one and
 * start its time anew. */
static void apply_segment_age(struct spool *spool)
{
	uint64_t retain_ms = spool->view.ledger.retain_ms;
	uint64_t age_ms = retain_ms ? MIN(retain_ms / 8, DAY_MS) : DAY_MS;

	if (spool->pending.rolls) {
		spool->close_at_ms = 0;
		spool->wants_closing = false;
	} else if (spool->wants_closing) {
		spool_schedule_roll(spool);
	}
	if (!spool->close_at_ms && spool->commit.blocks.count)
		spool->close_at_ms = uv_now(spool->loop) + age_ms;
}

static void apply_success(struct spool *spool)
{
	const struct commit *commit = &spool->commit;

	apply_segment(spool);
	apply_blocks(spool);
	for (size_t i = 0; i < commit->records.count; i++)
		free(spool->records.items[i]);
	array_remove(&spool->records, 0, commit->records.count);
	spool->saved_changes = spool->pending.changes;
	spool->honoured_ticket = spool->pending.ticket;
	apply_signature(spool);
	apply_segment_age(spool);
	spool_finish_rewrite(spool, commit->rewrite_rc != 0 ? &commit->err : NULL);
	spool->pending.is_overdue |= spool->pending.is_part;
}

void pending_commit_apply(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	struct commit *commit = &spool->commit;

	if (commit->previous.file.id) {
		array_last(&view->segments)->size = commit->previous.size;
		array_last(&view->segments)->checksum = commit->previous.checksum;
	}
	array_remove(&view->undeleted, 0, commit->removed_count);
	apply_letters(spool);
	ARRAY_EACH (account, &view->ledger.accounts) {
		account->waiting += commit->rc == 0 ? account->arriving : 0;
		account->arriving = 0;
	}
	if (commit->rc == 0) {
		apply_success(spool);
	} else {
		positions_restage(&view->positions);
		spool->has_new_history |= commit->history.len > 0;
		if (spool->writer.lmdb)
			array_last(&view->segments)->size =
				lmdb_writer_allocated(spool->writer.lmdb);
	}
	spool->writing_size = 0;
	commit_free(commit);
	flight_measure_room(spool);
}
