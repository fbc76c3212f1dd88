#include "inputs/filestream/saved.h"

#include "inputs/position.h"

/* | version:1 | flags:1 | device | inode | birth | end | head:8 | tail:8 | end - from, each stream
 * | | seal | followed since | missing since | path | alias | | known end - end | known hash:4,
 * unless that is 0 | count:1 | | for each checkpoint: its end - the last's | end - offset | hash:4
 * | Numbers without a width are varints, times in zigzag; texts have their length before them. The
 * last two rows may be absent. */
enum { SAVED_INSIDE_LINE = 1 << 0, SAVED_COMPLETE = 1 << 1, SAVED_DISPLACED = 1 << 2 };

_Static_assert(STDIO_COUNT == 3 && EXCERPT_SIZE == 1024, "saved positions depend on these");

static void encode_checkpoints(struct buf *out, const struct checkpoints *list)
{
	uint64_t last = 0;

	buf_add_le(out, list->count, 1);
	for (size_t i = 0; i < list->count; last = list->at[i++].end) {
		buf_add_varint(out, list->at[i].end - last);
		buf_add_varint(out, list->at[i].end - list->at[i].offset);
		buf_add_le(out, list->at[i].hash, 4);
	}
}

static void decode_checkpoints(struct byte_reader *in, struct checkpoints *list)
{
	uint64_t count = bytes_le(in, 1);
	uint64_t end = 0;

	in->failed = in->failed || count > MOST_CHECKPOINTS;
	while (list->count < count && !in->failed) {
		uint64_t step = bytes_varint(in);
		uint64_t held = bytes_varint(in);
		uint32_t hash = (uint32_t)bytes_le(in, 4);

		in->failed = in->failed || step > INT64_MAX - end || held > end + step;
		end += step;
		list->at[list->count++] =
			(struct checkpoint){.end = end, .offset = end - held, .hash = hash};
	}
}

void saved_encode(struct buf *out, const struct saved *saved)
{
	const struct mark *mark = &saved->mark;

	position_begin(out);
	buf_add_le(out,
		   (mark->position.is_inside_line ? SAVED_INSIDE_LINE : 0U) |
			   (saved->is_complete ? SAVED_COMPLETE : 0U) |
			   (saved->is_displaced ? SAVED_DISPLACED : 0U),
		   1);
	buf_add_varint(out, saved->id.device);
	buf_add_varint(out, saved->id.inode);
	buf_add_varint(out, zigzag_encode(saved->id.birth_ns));
	buf_add_varint(out, mark->end);
	buf_add_le(out, mark->head, 8);
	buf_add_le(out, mark->tail, 8);
	for (size_t stream = 0; stream < STDIO_COUNT; stream++)
		buf_add_varint(out, mark->end - mark->position.from[stream]);
	buf_add_varint(out, saved->seal);
	buf_add_varint(out, zigzag_encode(saved->followed_since_ns));
	buf_add_varint(out, zigzag_encode(saved->missing_since_ns));
	buf_add_sized(out, saved->path);
	buf_add_sized(out, saved->alias);
	buf_add_varint(out, saved->known_end - mark->end);
	if (saved->known_end > mark->end)
		buf_add_le(out, saved->known_hash, 4);
	encode_checkpoints(out, &saved->checkpoints);
}

bool saved_decode(struct saved *saved, struct str bytes)
{
	struct byte_reader in = position_open(bytes);
	struct mark *mark = &saved->mark;
	uint64_t flags = bytes_le(&in, 1);

	mark->position.is_inside_line = flags & SAVED_INSIDE_LINE;
	saved->is_complete = flags & SAVED_COMPLETE;
	saved->is_displaced = flags & SAVED_DISPLACED;
	saved->id.device = bytes_varint(&in);
	saved->id.inode = bytes_varint(&in);
	saved->id.birth_ns = zigzag_decode(bytes_varint(&in));
	mark->end = bytes_varint(&in);
	mark->head = bytes_le(&in, 8);
	mark->tail = bytes_le(&in, 8);
	for (size_t stream = 0; stream < STDIO_COUNT; stream++) {
		uint64_t held = bytes_varint(&in);

		in.failed = in.failed || held > mark->end;
		mark->position.from[stream] = mark->end - held;
	}
	saved->seal = bytes_varint(&in);
	saved->followed_since_ns = zigzag_decode(bytes_varint(&in));
	saved->missing_since_ns = zigzag_decode(bytes_varint(&in));
	saved->path = bytes_sized(&in);
	saved->alias = bytes_sized(&in);
	saved->known_end = mark->end;
	saved->checkpoints.count = 0;
	if (in.rest.len) {
		saved->known_end += bytes_varint(&in);
		if (saved->known_end != mark->end)
			saved->known_hash = (uint32_t)bytes_le(&in, 4);
		decode_checkpoints(&in, &saved->checkpoints);
	}
	return !in.failed && mark->end <= saved->known_end && saved->known_end <= INT64_MAX &&
	       str_starts_with(saved->path, STR("/"));
}

bool saved_has_unread(const struct saved *saved, uint64_t *bytes)
{
	*bytes = saved->known_end - reader_position_offset(&saved->mark.position);
	return *bytes > 0 || (saved->seal && !saved->is_complete);
}
