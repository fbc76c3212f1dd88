#include "spool/upkeep/holds.h"

#include "core/base/report.h"
#include "core/event/tag_pattern.h"
#include "spool/read/clock.h"
#include "spool/read/corrections.h"
#include "spool/read/events.h"
#include "spool/read/report.h"
#include "spool/state.h"

#include <inttypes.h>

enum { SLICE_MS = 10 };

static bool hold_has_time(const struct hold *hold, int64_t time_ns)
{
	return time_ns >= hold->since_ns && time_ns < hold->until_ns;
}

static bool hold_overlaps(const struct hold *hold, struct time_range period)
{
	return period.first_ns < hold->until_ns && period.last_ns >= hold->since_ns;
}

static bool may_cover(const struct hold *hold, const struct spool_class *cls, uint64_t first_seq,
		      uint64_t end_seq, struct time_range times, struct time_range arrivals)
{
	return hold_has_class(hold, cls) &&
	       (hold_overlaps(hold, corrected_range(cls, first_seq, end_seq, times)) ||
		hold_overlaps(hold, corrected_range(cls, first_seq, end_seq, arrivals)));
}

static struct hold *find_hold(const struct ledger *ledger, uint64_t id)
{
	ARRAY_EACH (hold, &ledger->holds)
		if (hold->id == id)
			return hold;
	return NULL;
}

/* Each end of a range is some event's time. */
static bool has_end_of(const struct hold *hold, struct time_range period)
{
	return hold_has_time(hold, period.first_ns) || hold_has_time(hold, period.last_ns);
}

/* What was found in an earlier round no longer counts. Both of its terms only grow. */
static uint64_t round_of(const struct spool *spool)
{
	return spool->holds.changes + spool->staged.corrections + 1;
}

enum verdict { NOT_HELD, HELD, UNREAD };

static enum verdict judge(const struct spool *spool, const struct spool_class *cls,
			  const struct segment *segment)
{
	const struct ledger *ledger = &spool->view.ledger;
	bool is_open_question = false;

	if (!segment_has_events(segment))
		return NOT_HELD;
	ARRAY_EACH (hold, &ledger->holds) {
		if (!may_cover(hold, cls, segment->file.first, segment->end_seq, segment->times,
			       segment->arrivals))
			continue;
		if (hold->id == segment->held_by ||
		    (!hold->tag && clock_is_set(segment->arrivals.first_ns) &&
		     (has_end_of(hold, segment->times) || has_end_of(hold, segment->arrivals))))
			return HELD;
		is_open_question = true;
	}
	if (!is_open_question)
		return NOT_HELD;
	if (segment->searched.round != round_of(spool))
		return UNREAD;
	if (segment->searched.has_failed)
		return HELD;
	return segment->searched.next_seq < segment->end_seq ? UNREAD : NOT_HELD;
}

bool holds_keep(const struct spool *spool, const struct spool_class *cls,
		const struct segment *segment)
{
	return judge(spool, cls, segment) != NOT_HELD;
}

/* Where the pattern fails or gives up, the event is covered. */
static bool covers_any(const struct hold *hold, const struct spool_page *page, struct arena *arena)
{
	const struct origin *unmatched = NULL;
	struct tag_pattern pattern;
	struct err ignored;

	if (hold->tag && tag_pattern_compile(&pattern, arena, str_from(hold->tag), &ignored) != 0)
		return true;
	for (size_t i = 0; i < page->batch.count; i++) {
		const struct event *event = &page->batch.events[i];

		if (event->origin == unmatched || (!hold_has_time(hold, event->time_ns) &&
						   !hold_has_time(hold, page->arrivals_ns[i])))
			continue;
		if (!hold->tag ||
		    truth_of_search(tag_pattern_match(&pattern, event->origin->tag)) != TRUTH_NO)
			return true;
		unmatched = event->origin;
	}
	return false;
}

static int search_block(struct spool *spool, const struct block_ref *ref, struct err *err)
{
	const struct block_header *header = &ref->location.header;
	struct spool_page page = {0};
	int rc = 0;

	ARRAY_EACH (hold, &spool->view.ledger.holds) {
		if (!may_cover(hold, ref->cls, ref->first_seq, ref->end_seq, header->times,
			       header->arrivals))
			continue;
		if (page.batch.count == 0)
			rc = view_load(&spool->view, ref, NULL, 0, UINT64_MAX, &page, err);
		if (rc != 0)
			break;
		if (covers_any(hold, &page, &page.batch.arena)) {
			/* Saved, or an agent that runs for moments would never get past it. */
			ref->segment->held_by = hold->id;
			view_recatalog(&spool->view, ref->segment);
			staging_note_change(&spool->staged);
			break;
		}
	}
	spool_page_free(&page);
	return rc;
}

static void search_next_block(struct spool *spool, struct spool_class *cls, struct segment *segment)
{
	struct segment_search *searched = &segment->searched;
	struct block_ref ref = {cls, .segment = segment};
	struct err err;

	if (searched->round != round_of(spool))
		*searched = (struct segment_search){.round = round_of(spool)};

	uint64_t seq = MAX(searched->next_seq, segment->file.first);
	int rc = ranges_find(&cls->missing_seqs, seq)
			 ? err_set(&err, -EBADMSG, "some are on record as lost")
			 : view_find(&spool->view, cls, seq, &ref, &err);
	if (rc == 0) {
		searched->next_seq = ref.end_seq;
		rc = search_block(spool, &ref, &err);
	}
	searched->has_failed = rc != 0;
	if (rc != 0)
		log_warn("spool: events %" PRIu64 " to %" PRIu64
			 "%s are kept, since a hold may cover them and they cannot be read: %s",
			 segment->file.first, segment->end_seq - 1, of_class(cls->name).text,
			 err.text);
}

/* False if the time ran out. */
static bool search_class(struct spool *spool, struct spool_class *cls, uint64_t until_ms)
{
	uint64_t *next_link = &spool->holds.next_link[cls->id];
	struct segment *segment = class_segment_from_link(cls, *next_link);

	for (; segment && segment <= array_last(&cls->segments); segment++) {
		if (!class_is_built_in(cls) && clock_retains(&spool->view.ledger, cls, segment))
			break;
		*next_link = segment->start.link;
		while (judge(spool, cls, segment) == UNREAD) {
			if (clock_monotonic_ms() >= until_ms)
				return false;
			search_next_block(spool, cls, segment);
		}
	}
	return true;
}

void holds_search(struct spool *spool)
{
	uint64_t until_ms = clock_monotonic_ms() + SLICE_MS;

	if (spool->holds.round != round_of(spool))
		spool->holds = (struct hold_search){spool->holds.changes, .round = round_of(spool)};
	spool->holds.has_more = false;
	ARRAY_EACH (cls, &spool->view.ledger.classes)
		if (ledger_holds(&spool->view.ledger, cls) && !search_class(spool, cls, until_ms))
			spool->holds.has_more = true;
}

void holds_note_change(struct hold_search *search, const struct segment *segment)
{
	uint64_t *next_link = &search->next_link[segment->file.class_id];

	*next_link = MIN(*next_link, segment->start.link);
}

static void record(struct spool *spool, const char *action, const struct hold *hold,
		   const char *user)
{
	cJSON *details = cJSON_CreateObject();

	hold_report(hold, details);
	spool_record(spool, action, user, details);
	spool->holds.changes++;
}

static int check_selection(struct ledger *ledger, const struct selection *selection,
			   struct err *err)
{
	struct arena arena = {0};
	struct spool_class *cls;
	struct matcher *matcher;

	if (selection->since_ns >= selection->until_ns)
		return err_set(err, -EINVAL, "a hold must end after it starts");
	if (selection->class_name && ledger_find_class(ledger, selection->class_name, &cls, err))
		return -ENOENT;

	int rc = matcher_compile(&matcher, &arena, selection, err);
	arena_free(&arena);
	return rc;
}

int spool_hold_add(struct spool *spool, const struct selection *selection, const char *reason,
		   const char *user, uint64_t *id, struct err *err)
{
	struct ledger *ledger = &spool->view.ledger;
	int rc = check_selection(ledger, selection, err);

	if (rc != 0)
		return rc;

	struct hold *hold = array_add(&ledger->holds);
	*id = ++ledger->last_hold;
	*hold = (struct hold){
		.id = *id,
		.since_ns = selection->since_ns,
		.until_ns = selection->until_ns,
		.time_ns = clock_wall_ns(),
		.reason = mem_strdup(reason),
		.user = mem_strdup(user ? user : ""),
		.class_name = selection->class_name ? mem_strdup(selection->class_name) : NULL,
		.tag = selection->tag ? mem_strdup(selection->tag) : NULL};
	record(spool, "hold_add", hold, user);
	return 0;
}

int spool_hold_release(struct spool *spool, uint64_t id, const char *user, struct err *err)
{
	struct hold *hold = find_hold(&spool->view.ledger, id);

	if (!hold)
		return err_set(err, -ENOENT, "there is no hold %" PRIu64, id);
	record(spool, "hold_release", hold, user);
	ledger_remove_hold(&spool->view.ledger, hold);
	return 0;
}
