/* Walking a view's events and dead letters. */
#include "spool/read/events.h"
#include "spool/read/letters.h"

#include <inttypes.h>

enum absence { ABSENT_DELETED, ABSENT_RECORDED, ABSENT_UNRECORDED };

/* How far the scan has come in one class. */
struct class_scan {
	struct spool_class *cls;
	const struct account *account;
	uint64_t seq;
	uint64_t end;
	struct spool_page page;
	size_t shown; /* of the page's events */
};

struct walk {
	struct spool_view *view;
	const struct spool_scan *scan;
	ARRAY(struct class_scan) classes;
	uint64_t done;
	uint64_t total;
	struct err *err;
};

static void report_absent(const struct spool_scan *scan, const struct spool_class *cls,
			  uint64_t first, uint64_t end, enum absence absence)
{
	if (scan->matcher) {
		first = MAX(first, scan->matcher->selection.from_seq);
		end = MIN(end - 1, scan->matcher->selection.to_seq) + 1;
	}
	if (first < end && absence == ABSENT_DELETED && scan->deleted)
		scan->deleted(scan->context, cls->name, first, end - 1);
	if (first < end && absence != ABSENT_DELETED && scan->lost)
		scan->lost(scan->context, cls->name, first, end - 1, absence == ABSENT_RECORDED);
}

static int check_decided(const struct matcher *matcher, struct err *err)
{
	if (!matcher || !matcher->undecided_seq)
		return 0;
	return err_set(err, -E2BIG,
		       "the pattern backtracks too much to tell whether event %" PRIu64
		       " matches; avoid nested repeats such as (a+)+",
		       matcher->undecided_seq);
}

/* -ESTALE if the agent has deleted the block, and the scan has no use for that. */
static int pass_unreadable(struct walk *walk, struct class_scan *at, const struct block_ref *ref,
			   uint64_t from)
{
	bool is_deleted = view_segment_was_deleted(walk->view, ref->segment);

	if (is_deleted && !walk->scan->deleted)
		return err_set(walk->err, -ESTALE,
			       "the agent deleted the events%s from %" PRIu64
			       " on before they could be read; to keep them, set spool.retain or "
			       "add a hold",
			       of_class(at->cls->name).text, from);
	if (is_deleted)
		at->seq = ref->segment->end_seq;
	report_absent(walk->scan, at->cls, from, at->seq,
		      is_deleted ? ABSENT_DELETED : ABSENT_UNRECORDED);
	return 0;
}

/* Loads the next block's selected events, or steps over what is not there. */
static int load_next(struct walk *walk, struct class_scan *at)
{
	struct matcher *matcher = walk->scan->matcher;
	const struct missing_range *missing = ranges_find(&at->cls->missing_seqs, at->seq);
	uint64_t from = at->seq;
	uint64_t skipped = at->page.skipped;
	struct block_ref ref;

	spool_page_free(&at->page);
	at->shown = 0;
	if (missing) {
		report_absent(walk->scan, at->cls, from, missing->end,
			      missing->is_lost ? ABSENT_RECORDED : ABSENT_DELETED);
		at->seq = missing->end;
		return 0;
	}
	at->seq = class_skip_unselected(at->cls, matcher, from);
	if (at->seq > from)
		return 0;
	int rc = view_find(walk->view, at->cls, from, &ref, walk->err);
	at->seq = ref.end_seq;
	if (rc == 0 && block_ref_may_match(&ref, matcher))
		rc = view_load_for(walk->view, &ref, at->account, walk->scan->pending_for, from,
				   UINT64_MAX, &at->page, walk->err);
	if (rc == -EBADMSG)
		return pass_unreadable(walk, at, &ref, MAX(from, ref.first_seq));
	if (rc == 0 && at->account && at->page.next_seq == at->seq)
		spool_page_continue(&at->page, from, skipped);
	page_select(&at->page, matcher);
	return rc != 0 ? rc : check_decided(matcher, walk->err);
}

static int show(struct walk *walk, struct class_scan *at, size_t end)
{
	struct spool_page part = {.next_seq = at->seq};

	if (end > at->shown) {
		part.batch.events = at->page.batch.events + at->shown;
		part.batch.count = end - at->shown;
		part.arrivals_ns = at->page.arrivals_ns + at->shown;
	}
	at->shown = end;
	return walk->scan->events(walk->scan->context, &part, walk->done, walk->total);
}

/* Leaves the class with events to show, or at its end. */
static int refill(struct walk *walk, struct class_scan *at)
{
	int rc = 0;

	while (rc == 0 && at->shown == at->page.batch.count && at->seq < at->end) {
		uint64_t from = MAX(at->seq, class_first_seq(at->cls));

		rc = load_next(walk, at);
		walk->done += sub_or_zero(MIN(at->seq, at->end), from);
		if (rc == 0 && at->page.batch.count == 0)
			rc = show(walk, at, 0);
	}
	return rc;
}

/* Shows the events that arrived first, up to one that arrived after another class's next. */
static int show_earliest(struct walk *walk, bool *is_done)
{
	struct class_scan *first = NULL;
	int64_t until_ns = INT64_MAX;

	ARRAY_EACH (at, &walk->classes) {
		int rc = refill(walk, at);

		if (rc != 0)
			return rc;
		if (at->shown == at->page.batch.count)
			continue;

		int64_t arrival_ns = at->page.arrivals_ns[at->shown];
		int64_t first_ns = first ? first->page.arrivals_ns[first->shown] : INT64_MAX;
		until_ns = MIN(until_ns, MAX(arrival_ns, first_ns));
		if (!first || arrival_ns < first_ns)
			first = at;
	}
	*is_done = !first;
	if (!first)
		return 0;

	size_t end = first->shown + 1;
	while (end < first->page.batch.count && first->page.arrivals_ns[end] <= until_ns)
		end++;
	return show(walk, first, end);
}

static int choose_classes(struct walk *walk)
{
	const struct spool_scan *scan = walk->scan;
	const struct selection selection = scan->matcher ? scan->matcher->selection : SELECT_ALL;
	struct ledger *ledger = &walk->view->ledger;
	struct spool_class *named;
	struct account *account;

	if ((selection.class_name &&
	     ledger_find_class(ledger, selection.class_name, &named, walk->err) != 0) ||
	    (scan->pending_for &&
	     ledger_find_account(ledger, scan->pending_for, &account, walk->err) != 0))
		return -ENOENT;
	ARRAY_EACH (cls, &ledger->classes) {
		account = scan->pending_for ? class_account(cls, scan->pending_for) : NULL;
		if (!selection_has_class(&selection, cls->name) || (scan->pending_for && !account))
			continue;

		struct class_scan *at = array_add(&walk->classes);
		*at = (struct class_scan){cls, account,
					  MAX(selection.from_seq, account ? account->cursor : 1),
					  .end = MIN(cls->end.seq - 1, selection.to_seq) + 1};
		walk->total += sub_or_zero(at->end, MAX(at->seq, class_first_seq(cls)));
	}
	return 0;
}

int spool_view_scan(struct spool_view *view, const struct spool_scan *scan, struct err *err)
{
	struct walk walk = {view, scan, .err = err};
	int rc = choose_classes(&walk);

	for (bool is_done = false; rc == 0 && !is_done;)
		rc = show_earliest(&walk, &is_done);
	ARRAY_EACH (at, &walk.classes) {
		if (rc == 0 && view->damage.is_end_lost && !class_is_built_in(at->cls))
			report_absent(scan, at->cls, at->cls->end.seq, at->cls->end.seq + 1,
				      ABSENT_UNRECORDED);
		spool_page_free(&at->page);
	}
	free(walk.classes.items);
	return rc;
}

struct letter_walk {
	struct spool_view *view;
	struct matcher *matcher;
	dead_letter_fn visit;
	void *context;
	struct err *err;
};

static int visit_letter(void *context, const struct letter *letter)
{
	const struct letter_walk *walk = context;
	struct dead_letter shown;
	struct spool_page page;

	if (walk->matcher && !selection_has_class(&walk->matcher->selection, letter->cls->name))
		return 0;
	int rc = letter_open(walk->view, letter, walk->matcher, &page, &shown, walk->err);

	if (rc == 0)
		rc = check_decided(walk->matcher, walk->err);
	if (rc == 0 && page.batch.count)
		rc = walk->visit(walk->context, &shown);
	spool_page_free(&page);
	return rc;
}

int spool_view_each_dead_letter(struct spool_view *view, struct matcher *matcher,
				dead_letter_fn visit, void *context, struct err *err)
{
	const char *class_name = matcher ? matcher->selection.class_name : NULL;
	struct spool_class *named;

	if (class_name && ledger_find_class(&view->ledger, class_name, &named, err) != 0)
		return -ENOENT;
	int rc = letters_each(view, visit_letter,
			      &(struct letter_walk){view, matcher, visit, context, err}, err);

	if (rc == 0 && (view->letters_need_count || view->damage.lost_letters))
		return err_set(err, -EBADMSG,
			       "some dead letters are left out: the agent removed them before they "
			       "could be read, or they are damaged; see `holdfast verify`");
	return rc;
}
