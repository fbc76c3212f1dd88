#include "spool/read/quota.h"

#include "spool/disk/folder.h"
#include "spool/read/clock.h"
#include "spool/read/letters.h"

#define FOLDER_OVERHEAD (32 * KIB) /* the folder itself and the marker */
#define HOUR_NS (3600 * INT64_C(1000000000))
#define SHORTEST_OUTAGE_NS (HOUR_NS / 12)
#define CENTURY_NS (100 * 365.0 * 24 * 3600 * 1e9)

#define SMALLEST_CAPACITY (4 * MIB)
#define WORKING_ROOM (512 * KIB)

enum { CATALOG_ENTRY_SIZE = 192 };

uint64_t view_used(const struct spool_view *view)
{
	uint64_t used = FOLDER_OVERHEAD + view->catalog.size + letters_size(view) +
			folder_file_size(&view->folder, RESERVE_NAME);

	ARRAY_EACH (cls, &view->ledger.classes)
		used += class_size(cls);
	ARRAY_EACH (undeleted_file, &view->undeleted)
		used += undeleted_file->size + FILE_OVERHEAD;
	return used;
}

void view_measure_capacity(struct spool_view *view)
{
	uint64_t on_disk = view_used(view) + folder_free_bytes(&view->folder);

	view->capacity = MAX(MIN(view->ledger.max_size, on_disk), SMALLEST_CAPACITY);
}

/* Enough to write the catalog anew, to open a segment with the tail and a snapshot, and to go on
 * moving cursors in it. */
uint64_t view_reserve_target(const struct spool_view *view)
{
	uint64_t state = view->positions.size;

	ARRAY_EACH (cls, &view->ledger.classes)
		state += cls->segments.count * (uint64_t)CATALOG_ENTRY_SIZE;
	return MIN(2 * BLOCK_TARGET + state / (64 * KIB) * (64 * KIB), view->ledger.max_size / 4);
}

uint64_t view_letter_share(const struct spool_view *view)
{
	return view->ledger.max_size / 8;
}

/* The share of dead letters stays free, or an output that needs one could never empty a full
 * spool. */
uint64_t view_intake_room(const struct spool_view *view)
{
	uint64_t reserve = folder_file_size(&view->folder, RESERVE_NAME);
	uint64_t taken = view_used(view) + sub_or_zero(view_letter_share(view), letters_size(view));
	uint64_t room =
		MIN(sub_or_zero(view->ledger.max_size, taken), folder_free_bytes(&view->folder));

	return sub_or_zero(room, sub_or_zero(view_reserve_target(view), reserve));
}

uint64_t view_intake_margin(const struct spool_view *view)
{
	return BLOCK_TARGET + 64 * KIB + MIN(view->positions.size, view->ledger.max_size / 8);
}

uint64_t view_class_limit(const struct spool_view *view, const struct spool_class *cls)
{
	uint64_t quota = view->ledger.max_size;

	if (cls->id == CLASS_HOLDFAST)
		return MIN(view->capacity / 32, 16 * MIB);
	if (cls->id == CLASS_AUDIT)
		return ledger_retains(&view->ledger) ? quota : quota / 16;
	return cls->config.max_size ? MIN(cls->config.max_size, quota) : quota;
}

/* An input that is told that there is room brings a whole batch. */
uint64_t view_class_left(const struct spool_view *view, const struct spool_class *cls)
{
	return sub_or_zero(view_class_limit(view, cls),
			   class_size(cls) + (class_is_built_in(cls) ? 0 : BLOCK_TARGET));
}

static bool takes_input(const struct spool_class *cls)
{
	return cls->is_configured && !class_is_built_in(cls);
}

/* Reserves follow the capacity: on a disk that is smaller than the quota, they would otherwise
 * leave the lower classes nothing. */
static uint64_t configured_reserve(const struct spool_view *view, const struct spool_class *cls)
{
	uint64_t total = 0;

	ARRAY_EACH (other, &view->ledger.classes)
		if (takes_input(other) && other->config.reserve != CLASS_RESERVE_AUTO)
			total += other->config.reserve;
	if (total <= view->capacity / 2)
		return cls->config.reserve;
	return (uint64_t)((double)cls->config.reserve / (double)total * (double)view->capacity / 2);
}

static uint64_t automatic_reserve(const struct spool_view *view, const struct spool_class *cls)
{
	uint64_t count = 0;
	bool has_lower = false;

	ARRAY_EACH (other, &view->ledger.classes) {
		count += takes_input(other);
		has_lower |= takes_input(other) && other->config.priority > cls->config.priority;
	}
	return has_lower ? view->capacity / 4 / MAX(count, 1) : 0;
}

/* A class that drops its oldest events keeps a little even against higher ones. With none it would
 * block, and so hold up the higher events that follow in the same source. */
uint64_t view_class_reserve(const struct spool_view *view, const struct spool_class *other,
			    const struct spool_class *cls)
{
	const struct class_config *config = &other->config;
	uint64_t least = class_drops_oldest(other) ? MIN(WORKING_ROOM, view->capacity / 32) : 0;

	if (!takes_input(other))
		return 0;
	if (config->priority > cls->config.priority)
		return least;
	return MAX(least, config->reserve == CLASS_RESERVE_AUTO ? automatic_reserve(view, other)
								: configured_reserve(view, other));
}

static uint64_t room_for_others(const struct spool_view *view, const struct spool_class *cls)
{
	uint64_t room = 0;

	ARRAY_EACH (other, &view->ledger.classes)
		if (other != cls)
			room += sub_or_zero(view_class_reserve(view, other, cls),
					    class_size(other));
	return room;
}

uint64_t view_class_room(const struct spool_view *view, const struct spool_class *cls,
			 uint64_t room)
{
	uint64_t used = class_size(cls);
	uint64_t own = sub_or_zero(view_class_reserve(view, cls, cls), used);
	uint64_t left = view_class_left(view, cls);

	if (class_is_built_in(cls))
		return left;
	return MIN(left, MAX(MIN(own, room), sub_or_zero(room, room_for_others(view, cls))));
}

uint64_t view_full_classes(const struct spool_view *view, uint64_t room)
{
	uint64_t full = 0;

	ARRAY_EACH (cls, &view->ledger.classes)
		if (takes_input(cls) && view_class_room(view, cls, room) == 0)
			full |= UINT64_C(1) << cls->id;
	return full;
}

/* Whether a hold keeps events that are yet to come in the class. */
static bool holds_future(const struct ledger *ledger, const struct spool_class *cls, int64_t now_ns)
{
	ARRAY_EACH (hold, &ledger->holds)
		if (hold->until_ns > now_ns && hold_has_class(hold, cls))
			return true;
	return false;
}

/* When it will have taken `left` more bytes, if its retention does not free some before. */
static int64_t class_full_at(const struct ledger *ledger, const struct spool_class *cls,
			     double least, double left, int64_t now_ns)
{
	bool has_future_hold = holds_future(ledger, cls, now_ns);
	double retain_ns = (double)cls->config.retain_ms * 1e6;
	int64_t first_ns = INT64_MAX;
	double stored = 0;

	/* What only a hold keeps says nothing of the rate. */
	ARRAY_EACH (segment, &cls->segments) {
		if (segment_has_events(segment) && clock_is_set(segment->arrivals.first_ns) &&
		    (has_future_hold || clock_retains(ledger, cls, segment))) {
			first_ns = MIN(first_ns, segment->arrivals.first_ns);
			stored += (double)segment->size;
		}
	}
	/* A shorter time is one burst, and a smaller size is mostly the segments' own overhead. */
	if (stored < least || first_ns > now_ns - HOUR_NS)
		return 0;

	double span_ns = (double)(now_ns - first_ns);
	double wait_ns = left / stored * span_ns;
	if ((!has_future_hold && span_ns + wait_ns > retain_ns) || wait_ns > CENTURY_NS)
		return 0;
	return now_ns + (int64_t)wait_ns;
}

/* The same for what required outputs wait for, if they take no more of it. */
static int64_t class_backlog_full_at(const struct ledger *ledger, const struct spool_class *cls,
				     double least, double left, int64_t now_ns)
{
	uint64_t cursor = cls->end.seq;
	int64_t first_ns = INT64_MAX;
	double stored = 0;

	ARRAY_EACH (account, &cls->accounts)
		if (account->is_required && account->is_configured && account->waiting)
			cursor = MIN(cursor, account->cursor);
	ARRAY_EACH (segment, &cls->segments) {
		if (segment_has_events(segment) && segment->end_seq > cursor &&
		    clock_is_set(segment->arrivals.first_ns)) {
			first_ns = MIN(first_ns, segment->arrivals.first_ns);
			stored += (double)segment->size;
		}
	}
	if (cursor == cls->end.seq || stored < least || first_ns > now_ns - SHORTEST_OUTAGE_NS)
		return 0;

	double wait_ns = left / stored * (double)(now_ns - first_ns);
	return wait_ns > CENTURY_NS ? 0 : now_ns + (int64_t)wait_ns;
}

static int64_t first_full_at(const struct spool_view *view, int64_t now_ns,
			     int64_t (*full_at)(const struct ledger *ledger,
						const struct spool_class *cls, double least,
						double left, int64_t now_ns))
{
	uint64_t room = sub_or_zero(view_intake_room(view), view_intake_margin(view));
	int64_t first_ns = 0;

	ARRAY_EACH (cls, &view->ledger.classes) {
		int64_t at_ns = takes_input(cls)
					? full_at(&view->ledger, cls,
						  (double)view_class_limit(view, cls) / 64,
						  (double)view_class_room(view, cls, room), now_ns)
					: 0;

		if (at_ns && (!first_ns || at_ns < first_ns))
			first_ns = at_ns;
	}
	return first_ns;
}

int64_t view_full_at(const struct spool_view *view, int64_t now_ns)
{
	return first_full_at(view, now_ns, class_full_at);
}

int64_t view_backlog_full_at(const struct spool_view *view, int64_t now_ns)
{
	return first_full_at(view, now_ns, class_backlog_full_at);
}
