/* Which segments go, and when. Retention and holds outrank drop_oldest and `required: false`, which
 * outrank waiting for an output. */
#include "spool/write/state.h"

#include "core/base/clock.h"
#include "core/base/report.h"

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

	if (spool_keeps(spool, segment))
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

/* The record and the holes keep the range and the hashes, by which verify tells this from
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
	spool_schedule_change(spool);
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
			       spool->wall_ns - DAY_NS > segment->kept_from_ns);
		bool needs_old_key = key_is_set(&segment->key) &&
				     !key_equal(&segment->key, &spool->view.ledger.encryption_key);
		size += segment->size;
		if (is_due || needs_old_key || ++count > SPARED_SEGMENTS ||
		    size >= MIN(spool_segment_target(spool) / 2, MIB) ||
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
		gap.count = account_pass(spool, account, gap.end_seq, count, &account->lost);
	} else {
		gap.count = MIN(count, account->waiting);
		account->waiting -= gap.count;
		account->lost += gap.count;
	}
	account->is_lagging = true;
	if (gap.count)
		spool_add_gap(spool, gap, account->id, NULL);
}

/* A file is read faster than any output delivers, which is no reason to drop it: an output that
 * keeps finishing segments is waited for. */
static bool is_worth_waiting(struct spool *spool, const struct segment *segment)
{
	if (!spool->patient_until_ms)
		spool->patient_until_ms = uv_now(spool->loop) + PATIENCE_MS;
	ARRAY_EACH (account, &spool->view.ledger.accounts)
		if (waits_for(account, segment) && account->is_configured && !account->is_lagging)
			return uv_now(spool->loop) < spool->patient_until_ms;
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
			if (!spool->wants_roll)
				spool_schedule_roll(spool);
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

/* After a deletion the events get another try before anything more is given up. */
void spool_reclaim(struct spool *spool)
{
	segment_list *segments = &spool->view.segments;
	bool needs_room = spool->intake_room < spool->intake_margin ||
			  (spool->lacks_room && !spool_has_room_to_retry(spool));

	if (spool->config.is_offline)
		return;
	spool_check_clock(spool);
	if (is_worth_deleting(spool, needs_room)) {
		for (size_t i = 0; i < segments->count; i++)
			if (is_closed(spool, &segments->items[i]) &&
			    need_for(spool, &segments->items[i]) == NEED_NONE)
				delete_segment(spool, &segments->items[i--]);
	} else if (needs_room && spool->view.undeleted.count == 0) {
		make_room(spool);
	}
	if (!needs_room || spool->view.undeleted.count)
		spool->patient_until_ms = 0;
	if (needs_room && spool->view.undeleted.count && !spool->is_stuck)
		spool_schedule_commit(spool, 0);
}
