#include "core/wire/relay_piece.h"

#include "core/base/units.h"

#define ZSTD_MAGIC "\x28\xb5\x2f\xfd" /* left out on the wire, where one line is a frame */

enum { PIECE_FOLLOWS = 1, PIECE_KNOWN_FLAGS = 1 };

static bool continues_span(const struct event *event)
{
	return event->seq == event[-1].seq + 1 && event->is_unrouted == event[-1].is_unrouted;
}

static void add_spans(struct buf *plain, const struct event *events, size_t count)
{
	uint64_t previous_end = 0;

	buf_add_varint(plain, count);
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count && continues_span(&events[end]);)
			end++;
		buf_add_varint(plain, zigzag_encode((int64_t)(events[first].seq - previous_end)));
		buf_add_varint(plain, events[first].is_unrouted
					      ? 1
					      : (uint64_t)events[first].skipped << 1);
		buf_add_varint(plain, end - first);
		previous_end = events[end - 1].seq + 1;
	}
}

size_t relay_write_piece(struct buf *plain, struct columns *columns,
			 const struct relay_piece *piece, const struct event *events, size_t count,
			 size_t limit)
{
	columns->omits_outputs = true;
	for (count = MIN(count, RELAY_MOST_EVENTS);; count /= 2) {
		count = columns_add(columns, events, count, 0);
		scratch_reset(plain);
		buf_add_varint(plain, piece->follows ? PIECE_FOLLOWS : 0U);
		buf_add_sized(plain, piece->device);
		buf_add_sized(plain, piece->class_name);
		buf_add(plain, piece->writer, WRITER_ID_SIZE);
		add_spans(plain, events, count);
		columns_write(columns, plain);
		if (plain->len <= limit || count == 1)
			return count;
	}
}

/* Numbers the events; without any, it only checks the spans and passes over them. */
static void take_spans(struct byte_reader *in, struct event *events, size_t count)
{
	uint64_t previous_end = 0;

	for (size_t done = 0; done < count && !in->failed;) {
		uint64_t first = previous_end + (uint64_t)zigzag_decode(bytes_varint(in));
		uint64_t routing = bytes_varint(in);
		uint64_t skipped = routing >> 1;
		uint64_t len = bytes_varint(in);

		if (len == 0 || len > count - done || first > UINT64_MAX - len ||
		    skipped > MIN(first, UINT32_MAX)) {
			in->failed = true;
			return;
		}
		for (size_t i = 0; events && i < len; i++) {
			events[done + i].seq = first + i;
			events[done + i].skipped = i == 0 ? (uint32_t)skipped : 0;
			events[done + i].is_unrouted = routing & 1;
		}
		done += (size_t)len;
		previous_end = first + len;
	}
}

static bool has_sound_sources(const struct batch *batch)
{
	const struct event_source *checked = NULL;

	for (size_t i = 0; i < batch->count; i++) {
		const struct event_source *source = batch->events[i].origin->source;

		if (source && source != checked &&
		    !(relay_is_name(source->device) && relay_is_class_name(source->class_name) &&
		      (source->output.len == 0 || relay_is_name(source->output))))
			return false;
		checked = source;
	}
	return true;
}

int relay_read_piece(struct relay_piece *piece, struct batch *batch, struct str plain,
		     struct err *err)
{
	struct byte_reader in = {.rest = plain};
	uint64_t flags = bytes_varint(&in);

	piece->follows = flags & PIECE_FOLLOWS;
	piece->device = bytes_sized(&in);
	piece->class_name = bytes_sized(&in);
	bytes_copy(&in, piece->writer, WRITER_ID_SIZE);

	uint64_t count = bytes_varint(&in);
	if (in.failed || flags > PIECE_KNOWN_FLAGS || count == 0 || count > RELAY_MOST_EVENTS ||
	    (piece->device.len && !relay_is_name(piece->device)) ||
	    !relay_is_class_name(piece->class_name))
		return err_set(err, -EBADMSG, "the head of a piece is malformed");

	struct byte_reader spans = in;
	const struct columns_context context = {.count = (uint32_t)count,
						.most_members = MIN(plain.len, RELAY_MOST_MEMBERS),
						.is_foreign = true};
	take_spans(&in, NULL, context.count);
	if (in.failed || !columns_read(batch, in.rest, &context) || !has_sound_sources(batch))
		return err_set(err, -EBADMSG, "the events of a piece are malformed");
	piece->shared_size = bytes_sized(&in).len;
	take_spans(&spans, batch->events, batch->count);
	return 0;
}

static struct str tail_of(struct str bytes, size_t len)
{
	return str_skip(bytes, bytes.len - MIN(len, bytes.len));
}

static void remember(struct relay_history *history, struct str plain)
{
	struct buf *bytes = &history->bytes;

	plain = tail_of(plain, history->limit);
	if (bytes->len + plain.len > history->limit)
		buf_consume(bytes, bytes->len + plain.len - history->limit);
	buf_add_str(bytes, plain);
}

/* Only memory can be wanting. */
static size_t zstd_checked(size_t result)
{
	if (ZSTD_isError(result))
		mem_exhausted();
	return result;
}

void relay_add_piece(struct buf *out, ZSTD_CCtx **context, struct relay_history *history,
		     struct relay_effort effort, struct str plain)
{
	struct str prefix = tail_of(buf_str(&history->bytes), effort.history);
	size_t bound = ZSTD_compressBound(plain.len);
	char *body = mem_resize(NULL, bound, 1);

	if (!*context)
		*context = mem_check(ZSTD_createCCtx());
	zstd_checked(ZSTD_CCtx_setParameter(*context, ZSTD_c_compressionLevel, effort.level));
	zstd_checked(ZSTD_CCtx_setParameter(*context, ZSTD_c_checksumFlag, effort.has_checksum));
	zstd_checked(ZSTD_CCtx_refPrefix(*context, prefix.ptr, prefix.len));

	size_t len = zstd_checked(ZSTD_compress2(*context, body, bound, plain.ptr, plain.len));
	relay_add_frame(out, RELAY_PIECE, str_skip(str_of(body, len), strlen(ZSTD_MAGIC)));
	free(body);
	remember(history, plain);
}

static int inflate_frame(struct buf *plain, ZSTD_DCtx **context,
			 const struct relay_history *history, struct str body, size_t limit,
			 struct err *err)
{
	unsigned long long size = ZSTD_getFrameContentSize(body.ptr, body.len);

	if (size == ZSTD_CONTENTSIZE_ERROR || size == ZSTD_CONTENTSIZE_UNKNOWN)
		return err_set(err, -EBADMSG, "a piece is not a zstd frame that states its size");
	if (size > limit)
		return err_set(err, -EMSGSIZE, "a piece holds more than %s",
			       units_size(limit).text);
	if (!*context)
		*context = mem_check(ZSTD_createDCtx());
	zstd_checked(ZSTD_DCtx_refPrefix(*context, history->bytes.data, history->bytes.len));
	plain->len = 0;

	size_t len = ZSTD_decompressDCtx(*context, buf_reserve(plain, (size_t)size), (size_t)size,
					 body.ptr, body.len);
	if (ZSTD_isError(len))
		return err_set(err, -EBADMSG, "a piece is damaged: %s", ZSTD_getErrorName(len));
	plain->len = len;
	return 0;
}

int relay_inflate_piece(struct buf *plain, ZSTD_DCtx **context, struct relay_history *history,
			struct str body, size_t limit, struct err *err)
{
	struct buf frame = {0};

	buf_add_str(&frame, STR(ZSTD_MAGIC));
	buf_add_str(&frame, body);

	int rc = inflate_frame(plain, context, history, buf_str(&frame), limit, err);
	if (rc == 0)
		remember(history, buf_str(plain));
	buf_free(&frame);
	return rc;
}
