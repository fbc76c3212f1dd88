#include "spool/read/corrections.h"

#include "spool/format/missing_ranges.h"

enum { MAX_CORRECTIONS = 1024 }; /* for each class */

static bool is_same_clock(const struct correction *a, const struct correction *b)
{
	return a->boot_id == b->boot_id && a->offset_ns == b->offset_ns &&
	       llabs(time_add(a->booted_ns, -b->booted_ns)) < NS_PER_SECOND;
}

/* `set` is the clock as it is now. Read times are whole milliseconds, and stay so. */
static bool resolve(struct correction *correction, const struct correction *set)
{
	if (correction->offset_ns || correction->boot_id != set->boot_id)
		return false;
	correction->offset_ns =
		time_add(set->booted_ns, -correction->booted_ns) / NS_PER_MS * NS_PER_MS;
	correction->set_ns = set->set_ns;
	return true;
}

/* What the outputs have read ahead has the old times. */
static void outdate_readers(struct spool_class *cls)
{
	ARRAY_EACH (account, &cls->accounts)
		account->revision += account->waiting > 0;
	ARRAY_EACH (replay, &cls->replays) {
		struct account *account = class_account(cls, replay->output);

		if (account)
			account->revision++;
	}
}

bool corrections_follow(struct spool_view *view, const struct machine_time *now)
{
	struct correction seen = {.boot_id = now->boot_id,
				  .booted_ns = now->wall_ns - (int64_t)now->uptime_ms * NS_PER_MS};
	bool has_changed = false;

	if (!clock_is_set(now->wall_ns)) {
		if (!is_same_clock(&view->unset_clock, &seen))
			view->unset_clock = seen;
		return false;
	}
	seen.set_ns = now->wall_ns;
	resolve(&view->unset_clock, &seen);
	ARRAY_EACH (cls, &view->ledger.classes) {
		size_t left = cls->corrections.count;

		while (left > 0 && resolve(&cls->corrections.items[left - 1], &seen))
			left--;
		if (left < cls->corrections.count) {
			outdate_readers(cls);
			has_changed = true;
		}
	}
	return has_changed;
}

/* A dead letter outlives its segment. */
static bool is_first_unneeded(const struct spool_class *cls)
{
	uint64_t oldest = ranges_skip(&cls->missing_seqs, 1);

	ARRAY_EACH (set, &cls->letter_sets)
		if (set->seqs.count)
			oldest = MIN(oldest, set->seqs.items[0]);
	return cls->corrections.count >= MAX_CORRECTIONS ||
	       (cls->corrections.count > 1 && cls->corrections.items[1].first_seq <= oldest);
}

/* How many begin at or before this event. */
static size_t count_up_to(const struct spool_class *cls, uint64_t seq)
{
	size_t low = 0;

	for (size_t high = cls->corrections.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (cls->corrections.items[middle].first_seq <= seq)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool corrections_add(struct spool_view *view, struct spool_class *cls, uint64_t seq)
{
	struct correction *items = cls->corrections.items;
	struct correction added = view->unset_clock;
	size_t count = count_up_to(cls, seq); /* a crash has taken the events of any others */

	if (count && count == cls->corrections.count && is_same_clock(&items[count - 1], &added))
		return false;
	/* One from a boot whose clock was never set only ends the one before it. */
	if (count && !items[count - 1].offset_ns && items[count - 1].boot_id != added.boot_id &&
	    (count == 1 || !items[count - 2].offset_ns))
		count--;
	cls->corrections.count = count;
	added.first_seq = seq;
	*array_add(&cls->corrections) = added;
	while (is_first_unneeded(cls))
		array_remove(&cls->corrections, 0, 1);
	return true;
}

int64_t corrected_arrival(const struct spool_class *cls, uint64_t seq, int64_t arrival_ns)
{
	size_t count = clock_is_set(arrival_ns) ? 0 : count_up_to(cls, seq);

	return count ? time_add(arrival_ns, cls->corrections.items[count - 1].offset_ns)
		     : arrival_ns;
}

void corrections_apply(const struct spool_class *cls, struct event *event, struct arena *arena)
{
	int64_t time_ns = event_is_undated(event)
				  ? corrected_arrival(cls, event->seq, event->time_ns)
				  : event->time_ns;

	if (time_ns == event->time_ns)
		return;
	event_set_time(event, time_ns);
	event_add_flag(event, arena, "clock_corrected");
}

struct time_range corrected_range(const struct spool_class *cls, uint64_t first_seq,
				  uint64_t end_seq, struct time_range stored)
{
	struct time_range range = stored;

	for (size_t i = clock_is_set(stored.first_ns) ? 0 : count_up_to(cls, end_seq - 1);
	     i-- > 0;) {
		const struct correction *correction = &cls->corrections.items[i];

		/* No time comes out earlier, or after the clock was set. */
		if (correction->offset_ns)
			range.last_ns = MAX(range.last_ns,
					    MIN(time_add(stored.last_ns, correction->offset_ns),
						time_add(correction->set_ns, NS_PER_SECOND)));
		if (correction->first_seq <= first_seq)
			break;
	}
	return range;
}
