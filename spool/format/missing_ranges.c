#include "spool/format/missing_ranges.h"

static struct missing_range part_before(struct missing_range range, uint64_t end)
{
	if (end < range.end) {
		range.end = end;
		range.after = (struct hash){0};
	}
	return range;
}

static struct missing_range part_from(struct missing_range range, uint64_t first)
{
	if (first > range.first) {
		range.first = first;
		range.before = (struct hash){0};
	}
	return range;
}

static void append(range_list *ranges, struct missing_range range)
{
	struct missing_range *last = ranges->count ? array_last(ranges) : NULL;

	if (range.first >= range.end)
		return;
	if (last && last->end == range.first && last->is_lost == range.is_lost &&
	    last->has_times == range.has_times) {
		last->end = range.end;
		last->after = range.after;
		time_range_widen(&last->times, range.times);
		time_range_widen(&last->arrivals, range.arrivals);
		last->kept_ms = MIN(last->kept_ms, range.kept_ms);
	} else {
		*array_add(ranges) = range;
	}
}

void ranges_add(range_list *ranges, struct missing_range range)
{
	range_list result = {0};

	if (range.first >= range.end)
		return;
	ARRAY_EACH (old, ranges)
		append(&result, part_before(*old, range.first));
	append(&result, range);
	ARRAY_EACH (old, ranges)
		append(&result, part_from(*old, range.end));
	free(ranges->items);
	*ranges = result;
}

const struct missing_range *ranges_find(const range_list *ranges, uint64_t number)
{
	ARRAY_EACH (range, ranges)
		if (number < range->end)
			return number >= range->first ? range : NULL;
	return NULL;
}

uint64_t ranges_skip(const range_list *ranges, uint64_t number)
{
	ARRAY_EACH (range, ranges)
		if (number >= range->first && number < range->end)
			number = range->end;
	return number;
}

bool ranges_were_deleted(const range_list *ranges, uint64_t first, uint64_t end)
{
	ARRAY_EACH (range, ranges)
		if (!range->is_lost && first >= range->first && first < range->end)
			first = range->end;
	return first >= end;
}

void ranges_subtract(range_list *parts, struct missing_range range, const range_list *known)
{
	ARRAY_EACH (other, known) {
		append(parts, part_before(range, other->first));
		range = part_from(range, other->end);
	}
	append(parts, range);
}
