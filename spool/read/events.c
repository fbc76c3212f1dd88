#include "spool/read/events.h"

#include "spool/disk/block_file.h"
#include "spool/read/corrections.h"

#include <inttypes.h>

enum { MAX_INDEXES = 8 };

struct segment *class_segment(const struct spool_class *cls, uint64_t seq)
{
	const segment_list *segments = &cls->segments;
	size_t low = 0;
	size_t high = segments->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (segments->items[middle].end_seq <= seq)
			low = middle + 1;
		else
			high = middle;
	}
	return low < segments->count && segments->items[low].file.first <= seq
		       ? &segments->items[low]
		       : NULL;
}

uint64_t class_first_seq(const struct spool_class *cls)
{
	return MIN(ranges_skip(&cls->missing_seqs, 1), cls->end.seq);
}

static void forget_oldest_index(struct spool_class *cls)
{
	struct segment *oldest = NULL;
	size_t count = 0;

	ARRAY_EACH (segment, &cls->segments) {
		if (!segment->is_indexed || segment->file.id == cls->active_id)
			continue;
		count++;
		if (!oldest || segment->used_at < oldest->used_at)
			oldest = segment;
	}
	if (oldest && count >= MAX_INDEXES + cls->accounts.count)
		segment_forget_index(oldest);
}

int view_index(struct spool_view *view, struct segment *segment, struct err *err)
{
	location_list locations = {0};

	segment->used_at = ++view->index_uses;
	if (segment->is_indexed)
		return 0;
	forget_oldest_index(ledger_class(&view->ledger, segment->file.class_id));
	int rc = block_file_scan(&view->folder, &segment->file, &locations, NULL, err);
	if (rc == 0)
		segment_set_index(segment, &locations);
	free(locations.items);
	return rc;
}

struct block_ref block_ref_in_tail(struct spool_class *cls, struct block *block)
{
	return (struct block_ref){.cls = cls,
				  .first_seq = block->header.first_seq,
				  .end_seq = block_end_seq(&block->header),
				  .location.header = block->header,
				  .in_tail = block};
}

/* These two find the block that holds stored->first_seq, or else narrow down what is missing. */

static bool find_in_segment(struct block_ref *ref)
{
	ref->end_seq = ref->segment->end_seq;
	ARRAY_EACH (location, &ref->segment->index) {
		const struct block_header *header = &location->header;

		if (header->kind != BLOCK_EVENTS || block_end_seq(header) <= ref->first_seq)
			continue;
		if (header->first_seq > ref->first_seq) {
			ref->end_seq = header->first_seq;
			return false;
		}
		ref->first_seq = header->first_seq;
		ref->end_seq = block_end_seq(header);
		ref->location = *location;
		return true;
	}
	return false;
}

static bool find_in_tail(struct block_ref *ref)
{
	ARRAY_EACH (block, &ref->cls->tail) {
		const struct block_header *header = &(*block)->header;

		if (header->first_seq > ref->first_seq) {
			ref->end_seq = header->first_seq;
			break;
		}
		if (block_end_seq(header) > ref->first_seq) {
			*ref = block_ref_in_tail(ref->cls, *block);
			return true;
		}
	}
	ARRAY_EACH (segment, &ref->cls->segments)
		if (segment->file.first > ref->first_seq)
			ref->end_seq = MIN(ref->end_seq, segment->file.first);
	return false;
}

int view_find(struct spool_view *view, struct spool_class *cls, uint64_t seq, struct block_ref *ref,
	      struct err *err)
{
	seq = MIN(ranges_skip(&cls->missing_seqs, MAX(seq, 1)), cls->end.seq);
	*ref = (struct block_ref){cls, seq, cls->end.seq, .segment = class_segment(cls, seq)};
	if (seq == cls->end.seq)
		return 0;

	int rc = ref->segment ? view_index(view, ref->segment, err) : 0;
	if (rc != 0 || (ref->segment ? find_in_segment(ref) : find_in_tail(ref)))
		return rc;
	return err_set(err, -EBADMSG, "events %" PRIu64 " to %" PRIu64 " are missing from %s", seq,
		       ref->end_seq - 1, view->folder.path);
}

int view_fetch_clear(struct spool_view *view, const struct block_ref *ref,
		     struct block_outputs *owed, struct err *err)
{
	const struct buf *clear = ref->in_tail ? &ref->in_tail->clear : &view->scratch;
	int rc = ref->in_tail ? 0
			      : block_file_read_clear(&view->folder, &ref->segment->file,
						      &ref->location, &view->scratch, err);

	if (rc == 0 && !block_outputs_parse(owed, buf_str(clear)))
		return err_set(err, -EBADMSG, "a block names its outputs wrongly");
	return rc;
}

/* Which of a block's events an account is owed: a term for each of its ranges that applies. */
struct wanted {
	struct term {
		uint64_t outputs; /* 0 for any */
		uint64_t from;
		uint64_t until;
		uint64_t events; /* in the whole block */
	} terms[MAX_OWED_RANGES];
	size_t count;
	uint64_t recipient_bit; /* 0 if none of the events was routed to the recipient */
};

static void add_term(struct wanted *wanted, const struct block_ref *ref, struct term term)
{
	if (term.events && MAX(term.from, ref->first_seq) < MIN(term.until, ref->end_seq) &&
	    wanted->count < MAX_OWED_RANGES)
		wanted->terms[wanted->count++] = term;
}

static int find_wanted(struct spool_view *view, const struct block_ref *ref,
		       const struct account *account, const char *recipient, uint64_t from,
		       uint64_t to, struct wanted *wanted, struct err *err)
{
	struct block_outputs owed = {0};
	int rc = account || recipient ? view_fetch_clear(view, ref, &owed, err) : 0;

	wanted->count = 0;
	wanted->recipient_bit = 0;
	if (rc != 0)
		return rc;
	for (size_t i = 0; recipient && i < owed.count; i++)
		if (owed.events[i] > 0 && str_equal(owed.names[i], str_from(recipient)))
			wanted->recipient_bit = UINT64_C(1) << i;
	if (!account) {
		add_term(wanted, ref, (struct term){0, from, to, ref->location.header.count});
		return 0;
	}
	ARRAY_EACH (range, &account->owed_ranges)
		for (size_t i = 0; i < owed.count; i++)
			if (str_equal(owed.names[i], str_from(range->name)))
				add_term(wanted, ref,
					 (struct term){UINT64_C(1) << i, MAX(from, range->from),
						       MIN(to, range->until), owed.events[i]});
	return 0;
}

/* Whether the clear part alone tells how many are wanted. */
static bool is_counted(const struct wanted *wanted, const struct block_ref *ref)
{
	return wanted->count == 1 && wanted->terms[0].from <= ref->first_seq &&
	       wanted->terms[0].until >= ref->end_seq;
}

static bool is_wanted(void *context, const struct event *event, int64_t arrival_ns)
{
	const struct wanted *wanted = context;

	for (const struct term *term = wanted->terms; term < wanted->terms + wanted->count; term++)
		if ((event->outputs & term->outputs) == term->outputs && event->seq >= term->from &&
		    event->seq < term->until)
			return true;
	return false;
}

static int read_block(struct spool_view *view, const struct block_ref *ref, struct block *block,
		      struct err *err)
{
	int rc = block_file_read(&view->folder, &ref->segment->file, &ref->location, &view->scratch,
				 err);

	block->header = ref->location.header;
	if (rc == 0)
		rc = block_open(&view->block_context, &block->header, buf_str(&view->scratch),
				&block->plain, &block->frames, err);
	if (rc == 0)
		block_cache_offer(&view->cache, block);
	scratch_reset(&view->scratch);
	return rc;
}

/* The caller frees the block, also after a failure. */
static int fetch_block(struct spool_view *view, const struct block_ref *ref, struct block **block,
		       struct err *err)
{
	const struct block_header *header = &ref->location.header;

	*block = ref->in_tail ? block_share(ref->in_tail)
			      : block_cache_fetch(&view->cache, header, ref->cls->accounts.count);
	if (ref->in_tail && header->flags & BLOCK_SEALED)
		return err_set(
			err, -ENOKEY,
			"the events are encrypted with key %s, which is not among encryption_keys",
			key_id_name(&header->key).text);
	if (*block)
		return 0;
	*block = mem_alloc(sizeof(**block));
	return read_block(view, ref, *block, err);
}

static void correct_times(const struct block_ref *ref, struct spool_page *page)
{
	const struct block_header *header = &ref->location.header;

	if (clock_is_set(MIN(header->times.first_ns, header->arrivals.first_ns)))
		return;
	for (size_t i = 0; i < page->batch.count; i++) {
		struct event *event = &page->batch.events[i];

		corrections_apply(ref->cls, event, &page->batch.arena);
		page->arrivals_ns[i] =
			corrected_arrival(ref->cls, event->seq, page->arrivals_ns[i]);
	}
}

static void release_block(void *block)
{
	block_free(block);
}

int view_load_for(struct spool_view *view, const struct block_ref *ref,
		  const struct account *account, const char *recipient, uint64_t from, uint64_t to,
		  struct spool_page *page, struct err *err)
{
	struct block *block;
	struct wanted wanted;
	int rc = find_wanted(view, ref, account, recipient, from, to, &wanted, err);

	*page = (struct spool_page){.next_seq = ref->end_seq};
	if (rc == 0 && recipient && wanted.recipient_bit == 0)
		page->skipped = ref->end_seq - ref->first_seq;
	if (rc != 0 || wanted.count == 0)
		return rc;

	rc = fetch_block(view, ref, &block, err);
	arena_defer(&page->batch.arena, release_block, block);
	/* A commit may be at work on the frames of the tail. */
	if (rc == 0 &&
	    !columns_decode(&ref->location.header, ref->cls->name, buf_str(&block->plain),
			    ref->in_tail ? NULL : &block->frames, page))
		rc = err_set(err, -EBADMSG, "a block's events do not decode");
	if (rc == 0)
		correct_times(ref, page);
	if (rc == 0 && recipient)
		page_note_routing(page, wanted.recipient_bit);
	if (rc != 0)
		spool_page_free(page);
	else if (!is_counted(&wanted, ref) || wanted.terms[0].events != page->batch.count)
		page_filter(page, is_wanted, &wanted);
	return rc;
}

int view_count_block(struct spool_view *view, const struct block_ref *ref,
		     const struct account *account, uint64_t from, uint64_t to, uint64_t *count,
		     struct err *err)
{
	struct spool_page page;
	struct wanted wanted;
	int rc = find_wanted(view, ref, account, NULL, from, to, &wanted, err);

	if (rc != 0 || wanted.count == 0)
		return rc;
	if (is_counted(&wanted, ref)) {
		*count += wanted.terms[0].events;
		return 0;
	}
	rc = view_load(view, ref, account, from, to, &page, err);
	*count += page.batch.count;
	spool_page_free(&page);
	return rc;
}

int view_count_next(struct spool_view *view, const struct account *account, uint64_t *from,
		    uint64_t to, uint64_t *count, struct err *err)
{
	struct block_ref ref;
	int rc = view_find(view, account->cls, *from, &ref, err);

	if (rc == 0 && ref.first_seq < MIN(to, account->cls->end.seq))
		rc = view_count_block(view, &ref, account, *from, to, count, err);
	*from = ref.end_seq;
	return rc == -EBADMSG ? 0 : rc;
}

int view_count(struct spool_view *view, const struct account *account, uint64_t from, uint64_t to,
	       uint64_t *count, struct err *err)
{
	int rc = 0;

	for (*count = 0; rc == 0 && from < MIN(to, account->cls->end.seq);)
		rc = view_count_next(view, account, &from, to, count, err);
	return rc;
}

static bool may_match(const struct matcher *matcher, const struct spool_class *cls,
		      uint64_t first_seq, uint64_t end_seq, struct time_range times,
		      struct time_range arrivals)
{
	times = corrected_range(cls, first_seq, end_seq, times);
	arrivals = corrected_range(cls, first_seq, end_seq, arrivals);
	return !matcher || matcher_may_match(matcher, &(struct event_bounds){
							      first_seq, end_seq - 1,
							      times.first_ns, times.last_ns,
							      arrivals.first_ns, arrivals.last_ns});
}

uint64_t class_skip_unselected(const struct spool_class *cls, const struct matcher *matcher,
			       uint64_t seq)
{
	const struct segment *segment = class_segment(cls, seq);

	if (!segment || !segment_has_events(segment) ||
	    may_match(matcher, cls, segment->file.first, segment->end_seq, segment->times,
		      segment->arrivals))
		return seq;
	return segment->end_seq;
}

bool block_ref_may_match(const struct block_ref *ref, const struct matcher *matcher)
{
	const struct block_header *header = &ref->location.header;

	return may_match(matcher, ref->cls, ref->first_seq, ref->end_seq, header->times,
			 header->arrivals);
}

static bool is_selected(void *matching, const struct event *event, int64_t arrival_ns)
{
	return matching_selects(matching, event, arrival_ns);
}

void page_select(struct spool_page *page, struct matcher *matcher)
{
	if (matcher && !selection_is_all(&matcher->selection))
		page_filter(page, is_selected, &(struct matching){.matcher = matcher});
}
