#include "spool/upkeep/reclaim.h"

#include "core/base/clock.h"
#include "core/base/report.h"
#include "spool/disk/block_file.h"
#include "spool/read/events.h"
#include "spool/state.h"
#include "spool/write/accounts.h"
#include "spool/write/records.h"

#include <inttypes.h>

enum { SPARED_SEGMENTS = 8, PATIENCE_MS = 2000 };

#define DAY_NS (86400 * NS_PER_SECOND)

enum need {
	NEED_NONE,
	NEED_YIELDS, /* it is waited for, but may be dropped for room */
	NEED_FIRM,
};

static bool waits_for(const struct account *account, const struct segment *segment)
{
	return MAX(account->cursor, segment->file.first) <
	       MIN(account->owed_until, segment->end_seq);
}

static bool replay_waits_for(const struct replay *replay, const struct segment *segment)
{
	return !replay->of_letters &&
	       MAX(replay->next, segment->file.first) < MIN(replay->end, segment->end_seq);
}

static enum need need_for(const struct spool *spool, const struct segment *segment)
{
	enum need strongest =
		spool->config.when_full == SPOOL_DROP_OLDEST ? NEED_YIELDS : NEED_FIRM;
	enum need need = NEED_NONE;

	if (retention_keeps(spool, segment))
		return NEED_FIRM;
	ARRAY_EACH (account, &spool->view.ledger.accounts)
		if (waits_for(account, segment))
			need = MAX(need, account->is_required ? strongest : NEED_YIELDS);
	ARRAY_EACH (replay, &spool->view.ledger.replays) {
		const struct account *account = ledger_account(&spool->view.ledger, replay->output);

		if (replay_waits_for(replay, segment))
			need = MAX(need, account && account->is_required ? strongest : NEED_YIELDS);
	}
	return need;
}

/* The record and the missing ranges keep the range and the hashes, by which verify tells this from
 * tampering. */
static void delete_segment(struct spool *spool, struct segment *segment)
{
	struct spool_view *view = &spool->view;

	ranges_add(&view->ledger.missing_seqs,
		   (struct missing_range){.first = segment->file.first, .end = segment->end_seq});
	ranges_add(&view->ledger.missing_links,
		   (struct missing_range){segment->start.link, segment->end.link, false,
					  segment->start.hash, segment->end.hash});
	if (segment_has_links(segment)) {
		cJSON *details = cJSON_CreateObject();

		if (segment->file.first < segment->end_seq) {
			report_count(details, "first_seq", segment->file.first);
			report_count(details, "last_seq", segment->end_seq - 1);
		}
		report_count(details, "first_link", segment->start.link);
		report_count(details, "last_link", segment->end.link - 1);
		report_hash(details, "end_hash", &segment->end.hash);
		spool_record(spool, view->ledger.retain_ms ? "expire" : "reclaim", NULL, details);
	}
	*array_add(&view->undeleted) = (struct listed_file){segment->file, segment->size};
	segment_forget_index(segment);
	array_remove(&view->segments, array_index(&view->segments, segment), 1);
	staging_note_change(&spool->staged);
}

static bool is_closed(const struct spool *spool, const struct segment *segment)
{
	return segment->file.id != spool->view.active_id;
}

/* Each start opens a segment. Deleting a few small ones is not worth a commit, and they are what
 * recovery falls back on if the newest is lost. */
static bool is_worth_deleting(const struct spool *spool, bool needs_room)
{
	uint64_t size = 0;
	size_t count = 0;

	ARRAY_EACH (segment, &spool->view.segments) {
		if (!is_closed(spool, segment) || need_for(spool, segment) != NEED_NONE)
			continue;
		bool is_due = segment_has_events(segment) &&
			      (spool->view.ledger.retain_ms ||
			       spool->clock.wall_ns - DAY_NS > segment->kept_from_ns);
		bool needs_old_key = key_is_set(&segment->key) &&
				     !key_equal(&segment->key, &spool->view.ledger.encryption_key);
		size += segment->size;
		if (is_due || needs_old_key || ++count > SPARED_SEGMENTS ||
		    size >= MIN(space_segment_target(&spool->space) / 2, MIB) ||
		    (needs_room &&
		     (segment_has_events(segment) || segment->file.id != spool->view.newest_id)))
			return true;
	}
	return false;
}

static void drop_waiting_events(struct spool *spool, struct account *account,
				const struct segment *segment)
{
	struct gap gap = {MAX(account->cursor, segment->file.first), segment->end_seq,
			  .cause = account->is_required ? GAP_DROP_OLDEST : GAP_NOT_REQUIRED};
	uint64_t count = gap.end_seq - gap.first_seq;
	uint64_t counted;
	struct err ignored;

	if (view_count(&spool->view, account, gap.first_seq, gap.end_seq, &counted, &ignored) == 0)
		count = counted;
	/* The cursor stays behind if it is in an older segment that a hold keeps. */
	if (ranges_skip(&spool->view.ledger.missing_seqs, account->cursor) >= segment->file.first) {
		gap.count =
			account_pass(&spool->staged, account, gap.end_seq, count, &account->lost);
	} else {
		gap.count = MIN(count, account->waiting);
		account->waiting -= gap.count;
		account->lost += gap.count;
	}
	account->is_lagging = true;
	if (gap.count)
		records_add_gap(spool, gap, account->id, NULL);
}

/* Reading a large file fills the spool faster than even a healthy output delivers. So nothing is
 * dropped while each output that waits for the segment finishes one every few seconds. */
static bool is_worth_waiting(struct spool *spool, const struct segment *segment)
{
	if (!spool->space.drop_at_ms)
		spool->space.drop_at_ms = uv_now(spool->loop) + PATIENCE_MS;
	ARRAY_EACH (account, &spool->view.ledger.accounts)
		if (waits_for(account, segment) && account->is_configured && !account->is_lagging)
			return uv_now(spool->loop) < spool->space.drop_at_ms;
	return false;
}

static void make_room(struct spool *spool)
{
	ARRAY_EACH (segment, &spool->view.segments) {
		if (!segment_has_events(segment) || need_for(spool, segment) == NEED_FIRM)
			continue;
		if (is_worth_waiting(spool, segment))
			return;
		if (!is_closed(spool, segment)) {
			if (!spool->staged.wants_roll)
				staging_request_roll(&spool->staged);
			return;
		}
		ARRAY_EACH (account, &spool->view.ledger.accounts)
			if (waits_for(account, segment))
				drop_waiting_events(spool, account, segment);
		ARRAY_EACH (replay, &spool->view.ledger.replays)
			if (replay_waits_for(replay, segment))
				log_warn("spool: replay %" PRIu64 " loses events up to %" PRIu64
					 ", which are dropped for room",
					 replay->id, segment->end_seq - 1);
		delete_segment(spool, segment);
		return;
	}
}

/* Only one needed segment is dropped at a time: the waiting events may fit after that. */
void reclaim_segments(struct spool *spool)
{
	segment_list *segments = &spool->view.segments;
	bool needs_room = space_is_short(&spool->space);

	if (spool->config.is_offline || spool->job.planned.id)
		return;
	retention_check_clock(spool);
	if (is_worth_deleting(spool, needs_room)) {
		for (size_t i = 0; i < segments->count; i++)
			if (is_closed(spool, &segments->items[i]) &&
			    need_for(spool, &segments->items[i]) == NEED_NONE)
				delete_segment(spool, &segments->items[i--]);
	} else if (needs_room && spool->view.undeleted.count == 0) {
		make_room(spool);
	}
	if (!needs_room || spool->view.undeleted.count)
		spool->space.drop_at_ms = 0;
	if (needs_room && spool->view.undeleted.count && spool->space.state != SPACE_ALL_WAIT)
		staging_due_within(&spool->staged, 0);
}
