#include "spool/upkeep/reclaim.h"

#include "core/base/clock.h"
#include "core/base/report.h"
#include "spool/disk/block_file.h"
#include "spool/format/on_request.h"
#include "spool/read/clock.h"
#include "spool/read/corrections.h"
#include "spool/read/events.h"
#include "spool/state.h"
#include "spool/upkeep/confirm.h"
#include "spool/write/accounts.h"
#include "spool/write/records.h"

#include <inttypes.h>

enum { SPARED_SEGMENTS = 8, MOST_DELETIONS = 64, PATIENCE_MS = 2000 };

#define MOST_BYTES_READ (8 * MIB) /* in one pass, but for the rest of a segment */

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

static bool is_open(const struct spool_class *cls, const struct segment *segment)
{
	return segment->file.id == cls->active_id;
}

static enum need need_for(const struct spool *spool, const struct spool_class *cls,
			  const struct segment *segment)
{
	enum need strongest = cls->config.when_full == SPOOL_DROP_OLDEST ? NEED_YIELDS : NEED_FIRM;
	bool is_on_request = segment_has_events(segment) &&
			     segment->file.first < on_request_end(&spool->view.ledger, cls);
	enum need need = is_on_request ? NEED_YIELDS : NEED_NONE;

	if (cls->id == CLASS_AUDIT || clock_retains(&spool->view.ledger, cls, segment) ||
	    holds_keep(spool, cls, segment))
		return class_is_built_in(cls) ? NEED_YIELDS : NEED_FIRM;
	ARRAY_EACH (account, &cls->accounts)
		if (waits_for(account, segment))
			need = MAX(need, account->is_required ? strongest : NEED_YIELDS);
	/* A fetch over a dead link must not stop the inputs of a class that never blocks. */
	if (is_on_request)
		return need;
	ARRAY_EACH (replay, &cls->replays) {
		const struct account *account = class_account(cls, replay->output);

		if (replay_waits_for(replay, segment))
			need = MAX(need, account && account->is_required ? strongest : NEED_YIELDS);
	}
	return need;
}

bool reclaim_is_needed(const struct spool *spool, const struct spool_class *cls,
		       const struct segment *segment)
{
	return need_for(spool, cls, segment) != NEED_NONE;
}

/* How many of the oldest segments may have served their period, so that no pass looks at years of
 * others. */
static size_t count_candidates(const struct spool *spool, const struct spool_class *cls)
{
	size_t count = 0;

	while (count < cls->segments.count &&
	       (class_is_built_in(cls) ||
		!clock_retains(&spool->view.ledger, cls, &cls->segments.items[count])))
		count++;
	return count;
}

/* The index of the next segment that might go: a candidate, or one of the newest few, which have no
 * period if they have no links. */
static size_t next_to_look_at(const struct spool_class *cls, size_t candidates, size_t index)
{
	return index < candidates ? index
				  : MAX(index, (size_t)sub_or_zero(cls->segments.count,
								   4 * (uint64_t)SPARED_SEGMENTS));
}

static void record_deletion(struct spool *spool, const struct spool_class *cls,
			    const struct segment *segment)
{
	cJSON *details = cJSON_CreateObject();

	if (cls->id != CLASS_DEFAULT)
		report_text(details, "class", cls->name);
	if (segment->file.first < segment->end_seq) {
		report_count(details, "first_seq", segment->file.first);
		report_count(details, "last_seq", segment->end_seq - 1);
	}
	report_count(details, "first_link", segment->start.link);
	report_count(details, "last_link", segment->end.link - 1);
	report_hash(details, "end_hash", &segment->end.hash);
	spool_record(spool, cls->config.retain_ms ? "expire" : "reclaim", NULL, details);
}

/* The record and the missing ranges keep the range and the hashes, by which verify tells this from
 * tampering. */
static void delete_segment(struct spool *spool, struct spool_class *cls, struct segment *segment)
{
	int64_t kept_ns = clock_age_ns(&spool->view.ledger, segment);

	ranges_add(&cls->missing_seqs,
		   (struct missing_range){
			   segment->file.first, segment->end_seq, .has_times = true,
			   .times = corrected_range(cls, segment->file.first, segment->end_seq,
						    segment->times),
			   .arrivals = corrected_range(cls, segment->file.first, segment->end_seq,
						       segment->arrivals),
			   .kept_ms = (uint64_t)(kept_ns / NS_PER_MS)});
	ranges_add(&cls->missing_links,
		   (struct missing_range){segment->start.link, segment->end.link,
					  .before = segment->start.hash,
					  .after = segment->end.hash});
	if (segment_has_links(segment))
		record_deletion(spool, cls, segment);
	*array_add(&spool->view.undeleted) = (struct listed_file){segment->file, segment->size};
	segment_forget_index(segment);
	*array_add(&spool->view.leaving) = *segment;
	array_remove(&cls->segments, array_index(&cls->segments, segment), 1);
	class_recount(cls);
	staging_note_change(&spool->staged);
}

static bool is_unneeded(const struct spool *spool, const struct spool_class *cls,
			const struct segment *segment)
{
	return !is_open(cls, segment) && need_for(spool, cls, segment) == NEED_NONE;
}

/* Each start opens a segment. Deleting a few small ones is not worth a commit, and they are what
 * recovery falls back on if the newest is lost. */
static bool is_worth_deleting(const struct spool *spool, const struct spool_class *cls,
			      size_t candidates, bool needs_room)
{
	uint64_t size = 0;
	size_t count = 0;

	for (size_t i = 0; (i = next_to_look_at(cls, candidates, i)) < cls->segments.count; i++) {
		const struct segment *segment = &cls->segments.items[i];

		if (!is_unneeded(spool, cls, segment))
			continue;
		bool is_due = segment_has_events(segment) &&
			      (cls->config.retain_ms ||
			       clock_age_ns(&spool->view.ledger, segment) > NS_PER_DAY);
		bool needs_old_key = key_is_set(&segment->key) &&
				     !key_equal(&segment->key, &spool->view.ledger.encryption_key);
		size += segment->size;
		if (is_due || needs_old_key || ++count > SPARED_SEGMENTS ||
		    size >= MIN(space_segment_target(&spool->space, cls) / 2, MIB) ||
		    (needs_room &&
		     (segment_has_events(segment) || segment->file.id != spool->view.newest_id)))
			return true;
	}
	return false;
}

static void delete_unneeded(struct spool *spool, struct spool_class *cls, bool needs_room)
{
	size_t candidates = count_candidates(spool, cls);
	size_t deleted = 0;
	uint64_t bytes_read = 0;

	if (!is_worth_deleting(spool, cls, candidates, needs_room))
		return;
	for (size_t i = 0; deleted < MOST_DELETIONS && bytes_read < MOST_BYTES_READ &&
			   (i = next_to_look_at(cls, candidates, i)) < cls->segments.count;
	     i++) {
		if (is_unneeded(spool, cls, &cls->segments.items[i]) &&
		    confirm_segment(spool, &cls->segments.items[i], &bytes_read)) {
			delete_segment(spool, cls, &cls->segments.items[i--]);
			deleted++;
		}
	}
}

static void drop_waiting_events(struct spool *spool, struct account *account,
				const struct segment *segment)
{
	struct gap gap = {MAX(account->cursor, segment->file.first), segment->end_seq,
			  .cause = account->is_required ? GAP_DROP_OLDEST : GAP_NOT_REQUIRED,
			  .class_id = account->cls->id};
	uint64_t count = gap.end_seq - gap.first_seq;
	uint64_t counted;
	struct err ignored;

	if (view_count(&spool->view, account, gap.first_seq, gap.end_seq, &counted, &ignored) == 0)
		count = counted;
	/* The cursor stays behind if it is in an older segment that a hold keeps. */
	if (ranges_skip(&account->cls->missing_seqs, account->cursor) >= segment->file.first) {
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

/* It is no gap: whatever of these events the output was owed is counted as one already. */
static void record_replay_loss(struct spool *spool, const struct spool_class *cls,
			       const struct replay *replay, const struct segment *segment)
{
	uint64_t last_seq = MIN(replay->end, segment->end_seq) - 1;
	cJSON *details = cJSON_CreateObject();

	log_warn("spool: replay %" PRIu64 " loses events%s up to %" PRIu64
		 ", which are dropped for room",
		 replay->id, of_class(cls->name).text, last_seq);
	report_count(details, "id", replay->id);
	if (cls->id != CLASS_DEFAULT)
		report_text(details, "class", cls->name);
	report_count(details, "first_seq", MAX(replay->next, segment->file.first));
	report_count(details, "last_seq", last_seq);
	spool_record(spool, "replay_loss", NULL, details);
}

static void drop_segment(struct spool *spool, struct spool_class *cls, struct segment *segment)
{
	ARRAY_EACH (account, &cls->accounts)
		if (waits_for(account, segment))
			drop_waiting_events(spool, account, segment);
	ARRAY_EACH (replay, &cls->replays)
		if (replay_waits_for(replay, segment))
			record_replay_loss(spool, cls, replay, segment);
	delete_segment(spool, cls, segment);
}

/* Reading a large file fills the spool faster than even a healthy output delivers. So nothing is
 * dropped while each output that waits for the segment finishes one every few seconds. */
static bool is_worth_waiting(struct spool *spool, const struct spool_class *cls,
			     const struct segment *segment)
{
	uint64_t *drop_at_ms = &spool->space.drop_at_ms[cls->id];

	if (!*drop_at_ms)
		*drop_at_ms = uv_now(spool->loop) + PATIENCE_MS;
	ARRAY_EACH (account, &cls->accounts)
		if (waits_for(account, segment) && account->is_configured && !account->is_lagging)
			return uv_now(spool->loop) < *drop_at_ms;
	return false;
}

/* The oldest segment that `giver` can do without for the sake of `cls`, or NULL. */
static struct segment *find_spare(const struct spool *spool, struct spool_class *giver,
				  const struct spool_class *cls)
{
	const struct spool_view *view = &spool->view;
	size_t candidates = count_candidates(spool, giver);
	bool may_drop = giver == cls || (!class_is_built_in(giver) &&
					 giver->config.priority >= cls->config.priority &&
					 class_size(giver) > view_class_reserve(view, giver, cls));

	if (giver != cls && view_class_left(view, cls) == 0)
		return NULL;
	for (struct segment *segment = giver->segments.items;
	     segment && segment < giver->segments.items + candidates; segment++) {
		enum need need = need_for(spool, giver, segment);
		/* Ending a segment after each few events that were delivered would wear the disk.
		 */
		bool is_small = giver != cls && is_open(giver, segment) &&
				segment->size < space_segment_target(&spool->space, giver) / 4;

		if ((segment_has_events(segment) || giver->id == CLASS_AUDIT) &&
		    (need == NEED_NONE ? !is_small : need == NEED_YIELDS && may_drop))
			return segment;
	}
	return NULL;
}

/* What nobody needs goes first; then what the lowest class does. */
static uint64_t cost_of(const struct spool *spool, const struct spool_class *giver,
			const struct segment *segment)
{
	return need_for(spool, giver, segment) == NEED_NONE ? 0
							    : UINT64_MAX - giver->config.priority;
}

static void make_room(struct spool *spool, struct spool_class *cls)
{
	struct spool_class *giver = cls;
	struct segment *spare = find_spare(spool, cls, cls);

	ARRAY_EACH (other, &spool->view.ledger.classes) {
		struct segment *segment = other == cls ? NULL : find_spare(spool, other, cls);

		if (segment &&
		    (!spare || cost_of(spool, other, segment) < cost_of(spool, giver, spare))) {
			giver = other;
			spare = segment;
		}
	}
	if (!spare || (giver == cls && is_worth_waiting(spool, cls, spare)))
		return;
	if (!is_open(giver, spare) && confirm_segment(spool, spare, &(uint64_t){0}))
		drop_segment(spool, giver, spare);
	else if (is_open(giver, spare) && !spool->staged.classes[giver->id].wants_roll)
		staging_request_roll(&spool->staged, giver->id);
}

static bool needs_room(const struct spool *spool, const struct spool_class *cls)
{
	const struct space *space = &spool->space;

	if (class_is_built_in(cls))
		return view_class_left(&spool->view, cls) == 0;
	return space->full_classes >> cls->id & 1 ||
	       (space->intake_room < space->wanted && staging_size(&spool->staged, cls->id));
}

/* Only one needed segment is dropped at a time: the waiting events may fit after that. */
void reclaim_segments(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	bool is_short = false;

	if (spool->config.is_offline || spool->job.planned.id)
		return;
	retention_check_clock(spool);
	holds_search(spool);
	ARRAY_EACH (cls, &view->ledger.classes)
		is_short |= needs_room(spool, cls);
	ARRAY_EACH (cls, &view->ledger.classes)
		delete_unneeded(spool, cls, is_short);
	ARRAY_EACH (cls, &view->ledger.classes)
		if (view->undeleted.count == 0 && needs_room(spool, cls))
			make_room(spool, cls);
	ARRAY_EACH (cls, &view->ledger.classes)
		if (view->undeleted.count || !needs_room(spool, cls))
			spool->space.drop_at_ms[cls->id] = 0;
	if (is_short && view->undeleted.count && spool->space.state != SPACE_ALL_WAIT)
		staging_due_within(&spool->staged, 0);
}
