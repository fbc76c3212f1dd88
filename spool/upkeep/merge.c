#include "spool/upkeep/merge.h"

#include "core/base/clock.h"
#include "spool/format/mac.h"
#include "spool/read/clock.h"
#include "spool/state.h"
#include "spool/upkeep/reclaim.h"

/* Recovery reads the newest LMDB segment, and falls back on the one before. */
enum { SPARED_NEWEST = 2, FEWEST_SOURCES = 4, MOST_SOURCES = 32 };

/* Older ones may have been backed up, and a spool from before an upgrade may have years of them. */
enum { NEWEST_SPARSE = 8 };

#define TRICKLE_NS (600 * NS_PER_SECOND) /* a segment that took this long to fill */

static uint64_t small_size(const struct spool *spool, const struct spool_class *cls)
{
	return MIN(space_segment_target(&spool->space, cls) / 4, 256 * KIB);
}

static bool is_worth_copying(const struct spool *spool, const struct spool_class *cls,
			     const struct segment *segment)
{
	return segment->is_cataloged && segment->checksum && !segment->cannot_merge &&
	       ranges_skip(&cls->missing_seqs, segment->file.first) == segment->file.first &&
	       (!segment_has_links(segment) || reclaim_is_needed(spool, cls, segment));
}

static bool is_small(const struct spool *spool, const struct spool_class *cls,
		     const struct segment *segment)
{
	return segment->size < small_size(spool, cls) && is_worth_copying(spool, cls, segment);
}

/* A trickle leaves a seventh of an LMDB file to provisional blocks and the ends of pages, and the
 * disk has time for a copy. That must not take room that events would be dropped or wait for. */
static bool is_sparse(const struct spool *spool, const struct spool_class *cls,
		      const struct segment *segment)
{
	return !file_is_appended(&segment->file) && segment_has_events(segment) &&
	       segment->size >= small_size(spool, cls) &&
	       time_add(segment->arrivals.last_ns, -segment->arrivals.first_ns) >= TRICKLE_NS &&
	       space_class_room(&spool->space, cls, 0) >= 2 * segment->size &&
	       is_worth_copying(spool, cls, segment);
}

/* The merged segment expires with its last event, so it spans no more time than any other may. */
static bool continues(const struct ledger *ledger, const struct spool_class *cls,
		      const struct segment *first, const struct segment *next)
{
	return next->start.link == next[-1].end.link && next->file.first == next[-1].end_seq &&
	       (!segment_has_links(next) ||
		(key_equal(&next->key, &first->key) && !clock_doubts_between(ledger, first, next) &&
		 (cls->id == CLASS_AUDIT ||
		  llabs(next->kept_from_ns - first->kept_from_ns) / NS_PER_MS <=
			  (int64_t)class_segment_span_ms(cls))));
}

static void plan(struct spool *spool, const struct spool_class *cls, const struct segment *first,
		 const struct segment *end)
{
	struct merge *merge = &spool->merge;
	struct segment *merged = &merge->merged;
	bool has_codes = true;

	*merged = segment_empty(view_next_appended_file(&spool->view, cls, first->file.first),
				first->start);
	merged->key = first->key;
	merged->is_cataloged = true;
	merge->rc = -ECANCELED;
	for (const struct segment *source = first; source < end; source++) {
		*array_add(&merge->sources) = *source;
		array_last(&merge->sources)->index = (location_list){0};
		if (!segment_has_links(source))
			continue;
		has_codes &= segment_has_code(spool->signer.key, source) &&
			     hash_equal(&source->start.hash, &merged->end.hash);
		merged->end = source->end;
		merged->end_seq = source->end_seq;
		merged->kept_from_ns = MAX(merged->kept_from_ns, source->kept_from_ns);
		time_range_widen(&merged->times, source->times);
		time_range_widen(&merged->arrivals, source->arrivals);
	}
	if (has_codes)
		merged->code = mac_of_segment(spool->signer.key, merged);
}

/* A row that may still grow waits for a few more, so that no file is copied at every start. */
static bool plan_in_class(struct spool *spool, const struct spool_class *cls)
{
	size_t spared = cls->id == CLASS_DEFAULT ? SPARED_NEWEST : cls->active_id != 0;
	size_t count = (size_t)sub_or_zero(cls->segments.count, spared);
	const struct segment *segments = cls->segments.items;

	for (size_t first = 0, end = 1; first < count; first = end++) {
		uint64_t size = segments[first].size;

		if (count - first <= NEWEST_SPARSE && is_sparse(spool, cls, &segments[first])) {
			plan(spool, cls, &segments[first], &segments[end]);
			return true;
		}
		if (!is_small(spool, cls, &segments[first]) || !segment_has_links(&segments[first]))
			continue;
		for (; end < count && end - first < MOST_SOURCES &&
		       size < FEWEST_SOURCES * small_size(spool, cls) &&
		       is_small(spool, cls, &segments[end]) &&
		       continues(&spool->view.ledger, cls, &segments[first], &segments[end]);
		     end++)
			size += segments[end].size;

		bool saves_room = end - first > 1 || !file_is_appended(&segments[first].file);
		if (end < count ? saves_room : end - first >= FEWEST_SOURCES) {
			plan(spool, cls, &segments[first], &segments[end]);
			return true;
		}
	}
	return false;
}

void merge_prepare(struct spool *spool)
{
	struct spool_view *view = &spool->view;

	if (spool->config.is_offline || spool->job.name || spool->space.state != SPACE_OK ||
	    view->catalog.needs_rewrite || view->catalog.size == spool->merge.catalog_size)
		return;
	spool->merge.catalog_size = view->catalog.size;
	ARRAY_EACH (cls, &view->ledger.classes)
		if (plan_in_class(spool, cls))
			return;
}

void merge_apply(struct spool *spool)
{
	struct spool_view *view = &spool->view;
	struct merge *merge = &spool->merge;
	struct spool_class *cls = ledger_class(&view->ledger, merge->merged.file.class_id);

	ARRAY_EACH (source, &merge->sources) {
		if (merge->rc == 0)
			*array_add(&view->undeleted) =
				(struct listed_file){source->file, source->size};
		ARRAY_EACH (segment, &cls->segments) {
			if (segment->file.id != source->file.id)
				continue;
			segment->cannot_merge = source->cannot_merge;
			if (merge->rc == 0) {
				free(segment->index.items);
				array_remove(&cls->segments, array_index(&cls->segments, segment),
					     1);
			}
			break;
		}
	}
	if (merge->sources.count && merge->rc == 0) {
		class_put_segment(cls, &merge->merged);
		holds_note_change(&spool->holds, &merge->merged);
		class_recount(cls);
		view->last_appended_id = MAX(view->last_appended_id, merge->merged.file.id);
	}
	merge->sources.count = 0;
}
