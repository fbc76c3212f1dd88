#include "core/wire/relay_ranges.h"

#include "core/base/clock.h"

#include <xxhash.h>

enum { IS_KNOWN = 1, HAS_TIME = 2 }; /* bits of a fingerprint */

static uint32_t fingerprint_of(const struct event *event, bool has_time)
{
	uint32_t hash = (uint32_t)XXH3_64bits_withSeed(event->message.ptr, event->message.len,
						       has_time ? (uint64_t)event->time_ns : 0);

	return (hash & ~(uint32_t)HAS_TIME) | IS_KNOWN | (has_time ? HAS_TIME : 0);
}

uint32_t relay_fingerprint(const struct event *event)
{
	return fingerprint_of(event, clock_is_set(event->time_ns));
}

enum likeness relay_compare(uint32_t fingerprint, const struct event *event)
{
	bool has_time = fingerprint & HAS_TIME;

	if (!fingerprint || (has_time && !clock_is_set(event->time_ns)))
		return LIKENESS_UNKNOWN;
	return fingerprint == fingerprint_of(event, has_time) ? LIKENESS_SAME : LIKENESS_OTHER;
}

bool relay_ranges_hold(const struct relay_ranges *ranges, const uint8_t *writer, uint64_t seq,
		       bool allows_holes, uint64_t *until)
{
	ARRAY_EACH (range, ranges) {
		if (range->end <= seq || (range->has_holes && !allows_holes) ||
		    memcmp(range->writer, writer, WRITER_ID_SIZE) != 0)
			continue;
		*until = MIN(*until, range->first <= seq ? range->end : range->first);
		if (range->first <= seq)
			return true;
	}
	return false;
}

bool relay_ranges_add(struct relay_ranges *ranges, struct relay_range added)
{
	bool has_joined_last = false;
	size_t kept = 0;
	size_t before = ranges->count;

	ARRAY_EACH (range, ranges) {
		has_joined_last = range->end >= added.first && range->first <= added.end &&
				  memcmp(range->writer, added.writer, WRITER_ID_SIZE) == 0;
		if (has_joined_last) {
			struct relay_range joined = range->end >= added.end ? *range : added;

			joined.first = MIN(added.first, range->first);
			joined.has_holes = added.has_holes || range->has_holes;
			added = joined;
		} else {
			ranges->items[kept++] = *range;
		}
	}
	ranges->count = kept;
	if (kept == RELAY_MOST_RANGES)
		array_remove(ranges, 0, 1);
	*array_add(ranges) = added;
	return before > 0 && !(has_joined_last && ranges->count == before);
}

void relay_add_range(struct buf *out, const struct relay_range *range)
{
	buf_add(out, range->writer, WRITER_ID_SIZE);
	buf_add_varint(out, range->first);
	buf_add_varint(out, range->end - range->first);
	buf_add_varint(out, range->has_holes);
	buf_add_le(out, range->fingerprint, sizeof(range->fingerprint));
}

struct relay_range relay_take_range(struct byte_reader *in)
{
	struct relay_range range = {0};

	bytes_copy(in, range.writer, WRITER_ID_SIZE);
	range.first = bytes_varint(in);
	range.end = range.first + bytes_varint(in);
	range.has_holes = bytes_varint(in) != 0;
	range.fingerprint = (uint32_t)bytes_le(in, sizeof(range.fingerprint));
	in->failed = in->failed || range.end <= range.first;
	return range;
}
