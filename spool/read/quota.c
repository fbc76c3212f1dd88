#include "spool/read/quota.h"

#include "spool/disk/folder.h"
#include "spool/read/letters.h"

/* The folder itself and the marker; and for each segment, its entry and the filesystem's map. */
#define FOLDER_OVERHEAD (32 * KIB)
#define FILE_OVERHEAD (4 * KIB)
#define HOUR_NS (3600 * INT64_C(1000000000))

enum { CATALOG_ENTRY_SIZE = 160 };

uint64_t view_used(const struct spool_view *view)
{
	uint64_t used = FOLDER_OVERHEAD + letters_size(view) +
			folder_file_size(&view->folder, RESERVE_NAME);

	ARRAY_EACH (segment, &view->segments)
		used += segment->size + FILE_OVERHEAD;
	ARRAY_EACH (undeleted_file, &view->undeleted)
		used += undeleted_file->size + FILE_OVERHEAD;
	return used;
}

static uint64_t snapshot_size(const struct spool_view *view)
{
	return view->positions.size + (uint64_t)view->segments.count * CATALOG_ENTRY_SIZE;
}

/* Enough to open a segment with the tail and a snapshot, and to go on moving cursors in it. */
uint64_t view_reserve_target(const struct spool_view *view)
{
	uint64_t target = 2 * BLOCK_TARGET + snapshot_size(view) / (64 * KIB) * (64 * KIB);

	return MIN(target, view->ledger.max_size / 4);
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
	return BLOCK_TARGET + 64 * KIB + MIN(snapshot_size(view), view->ledger.max_size / 8);
}

int64_t view_full_at(const struct spool_view *view, int64_t now_ns)
{
	const double year_ns = 365.0 * 24 * 3600 * 1e9;
	double retain_ns = (double)view->ledger.retain_ms * 1e6;
	struct time_range arrivals = NO_TIME_RANGE;
	double stored = 0;
	bool has_future_hold = false;

	ARRAY_EACH (hold, &view->ledger.holds)
		has_future_hold |= hold->until_ns > now_ns;
	/* What only a hold keeps says nothing of the rate. */
	ARRAY_EACH (segment, &view->segments) {
		if (segment_has_events(segment) && segment->arrivals.first_ns >= CLOCK_IS_SET_NS &&
		    (has_future_hold ||
		     (double)now_ns - (double)segment->kept_from_ns <= retain_ns)) {
			time_range_widen(&arrivals, segment->arrivals);
			stored += (double)segment->size;
		}
	}
	/* A shorter time is one burst, and a smaller size is mostly the segments' own overhead. */
	if (stored < (double)view->ledger.max_size / 64 || arrivals.first_ns > now_ns - HOUR_NS)
		return 0;

	double span_ns = (double)(now_ns - arrivals.first_ns);
	double left = (double)sub_or_zero(view_intake_room(view), view_intake_margin(view));
	double wait_ns = left / stored * span_ns;
	if ((!has_future_hold && span_ns + wait_ns > retain_ns) || wait_ns > 100 * year_ns)
		return 0;
	return now_ns + (int64_t)wait_ns;
}
