#include "spool/upkeep/confirm.h"

#include "spool/disk/block_file.h"
#include "spool/read/clock.h"
#include "spool/read/integrity.h"
#include "spool/state.h"
#include "spool/upkeep/damage.h"

struct reading {
	struct chain_position chain;
	bool is_broken;
	struct segment found; /* the entry, widened to hold the blocks */
};

/* Across a lost block there is nothing to compare. */
static void reach(struct reading *reading, struct chain_position chain)
{
	reading->is_broken |= chain.link < reading->chain.link ||
			      (chain.link == reading->chain.link &&
			       !hash_may_equal(&chain.hash, &reading->chain.hash));
}

static void follow_block(void *context, const struct block_header *header, struct str bytes)
{
	struct reading *reading = context;

	reach(reading, (struct chain_position){header->link, header->previous});
	reading->chain = (struct chain_position){header->link + 1, block_stated_hash(bytes)};
	segment_note(&reading->found, header);
}

/* The entry's own hashes might be false too, so they must fit those of deleted neighbours. Other
 * neighbours are held against this one when their turn comes. */
static void check_ends(struct reading *reading, const struct spool_class *cls,
		       const struct segment *segment)
{
	reach(reading, segment->end);
	ARRAY_EACH (missing, &cls->missing_links)
		reading->is_broken |= (missing->end == segment->start.link &&
				       !hash_may_equal(&missing->after, &segment->start.hash)) ||
				      (missing->first == segment->end.link &&
				       !hash_may_equal(&missing->before, &segment->end.hash));
}

static bool is_same(struct time_range a, struct time_range b)
{
	return a.first_ns == b.first_ns && a.last_ns == b.last_ns;
}

bool confirm_segment(struct spool *spool, struct segment *segment, uint64_t *bytes_read)
{
	struct spool_view *view = &spool->view;
	struct reading reading = {segment->start, .found = *segment};
	struct damage damage = {0};
	struct err err;

	if (!spool->signer.key || !ledger_retains(&view->ledger) || !segment_has_links(segment))
		return true;
	*bytes_read += segment->size;
	segment_forget_index(segment);
	if (integrity_check_file(view, segment, &damage, follow_block, &reading, &err) != 0) {
		log_warn("spool: %s; the segment is kept until it can be read", err.text);
		damage_free(&damage);
		return false;
	}
	check_ends(&reading, ledger_class(&view->ledger, segment->file.class_id), segment);

	const struct segment *found = &reading.found;
	bool has_true_times = is_same(found->times, segment->times) &&
			      is_same(found->arrivals, segment->arrivals);
	if (reading.is_broken || !has_true_times)
		damage_add(&damage, "%s, or its entry in the catalog, was changed",
			   block_file_name(&segment->file).text);
	damage_record(spool, &damage, NULL);
	damage_free(&damage);

	/* An arrival in the future is from a wrong clock, which retention has made up for. */
	const struct ledger_clock *clock = &view->ledger.clock;
	int64_t age_ns = time_add(clock->wall_ns, -MAX(found->arrivals.last_ns, 0));
	bool is_younger =
		age_ns >= 0 && age_ns < clock_age_ns(&view->ledger, segment) - NS_PER_SECOND;
	if (has_true_times && !is_younger)
		return true;
	segment->times = found->times;
	segment->arrivals = found->arrivals;
	if (is_younger)
		segment->kept_from_ns = clock->time_ns - age_ns;
	view_recatalog(view, segment);
	holds_note_change(&spool->holds, segment);
	return false;
}
