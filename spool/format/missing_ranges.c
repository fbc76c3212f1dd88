#include "spool/format/missing_ranges.h"

static struct hole part_before(struct hole hole, uint64_t end)
{
	if (end < hole.end) {
		hole.end = end;
		hole.after = (struct hash){0};
	}
	return hole;
}

static struct hole part_from(struct hole hole, uint64_t first)
{
	if (first > hole.first) {
		hole.first = first;
		hole.before = (struct hash){0};
	}
	return hole;
}

static void append(hole_list *holes, struct hole hole)
{
	struct hole *last = holes->count ? array_last(holes) : NULL;

	if (hole.first >= hole.end)
		return;
	if (last && last->end == hole.first && last->is_lost == hole.is_lost) {
		last->end = hole.end;
		last->after = hole.after;
	} else {
		*array_add(holes) = hole;
	}
}

void holes_add(hole_list *holes, struct hole hole)
{
	hole_list result = {0};

	if (hole.first >= hole.end)
		return;
	ARRAY_EACH (old, holes)
		append(&result, part_before(*old, hole.first));
	append(&result, hole);
	ARRAY_EACH (old, holes)
		append(&result, part_from(*old, hole.end));
	free(holes->items);
	*holes = result;
}

const struct hole *holes_find(const hole_list *holes, uint64_t number)
{
	ARRAY_EACH (hole, holes)
		if (number < hole->end)
			return number >= hole->first ? hole : NULL;
	return NULL;
}

uint64_t holes_skip(const hole_list *holes, uint64_t number)
{
	ARRAY_EACH (hole, holes)
		if (number >= hole->first && number < hole->end)
			number = hole->end;
	return number;
}

bool holes_have_deleted(const hole_list *holes, uint64_t first, uint64_t end)
{
	const struct hole *hole = holes_find(holes, first);

	return hole && !hole->is_lost && hole->end >= end;
}

void holes_subtract(hole_list *parts, struct hole range, const hole_list *known)
{
	ARRAY_EACH (hole, known) {
		append(parts, part_before(range, hole->first));
		range = part_from(range, hole->end);
	}
	append(parts, range);
}
