#include "core/wire/relay_piece.h"

#include <xxhash.h>

enum { PIECE_FOLLOWS = 1, PIECE_KNOWN_FLAGS = 1, CHECK_SIZE = 4 };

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

void relay_plain_free(struct relay_plain *plain)
{
	buf_free(&plain->bytes);
	frames_free(&plain->frames);
}

size_t relay_write_piece(struct relay_plain *plain, struct columns *columns,
			 const struct relay_piece *piece, const struct event *events, size_t count,
			 size_t limit)
{
	struct buf *bytes = &plain->bytes;

	columns->omits_outputs = true;
	for (count = MIN(count, RELAY_MOST_EVENTS);; count /= 2) {
		count = columns_add(columns, events, count, 0);
		scratch_reset(bytes);
		frames_clear(&plain->frames);
		buf_add_varint(bytes, piece->follows ? PIECE_FOLLOWS : 0U);
		buf_add_sized(bytes, piece->device);
		buf_add_sized(bytes, piece->class_name);
		buf_add(bytes, piece->writer, WRITER_ID_SIZE);
		add_spans(bytes, events, count);
		plain->head_size = bytes->len;
		columns_write(columns, bytes, &plain->frames);
		if (bytes->len <= limit || count == 1)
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
		     const struct frames *frames, struct err *err)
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
	take_spans(&in, NULL, (size_t)count);

	const struct columns_context context = {.count = (uint32_t)count,
						.frames = frames,
						.head_size = plain.len - in.rest.len,
						.most_members = MIN(plain.len, RELAY_MOST_MEMBERS),
						.is_foreign = true};
	if (in.failed || !columns_read(batch, plain, &context) || !has_sound_sources(batch))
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

static uint32_t check_of(struct str frames)
{
	return (uint32_t)XXH3_64bits(frames.ptr, frames.len);
}

/* The frames have no checksums, which a spool would have no use for. */
static void add_large(struct buf *out, ZSTD_CCtx *context, struct relay_plain *plain)
{
	struct buf body = {0};

	frames_compress(&body, &plain->frames, context, buf_str(&plain->bytes), plain->head_size);
	buf_add_le(&body, check_of(buf_str(&body)), CHECK_SIZE);
	relay_add_frame(out, RELAY_PIECE, buf_str(&body));
	buf_free(&body);
}

/* The magic is left out, since one line may be a piece. */
static void add_small(struct buf *out, ZSTD_CCtx *context, struct relay_history *history,
		      struct relay_effort effort, struct str plain)
{
	struct str prefix = tail_of(buf_str(&history->bytes), effort.history);
	struct buf body = {0};

	zstd_checked(ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, effort.has_checksum));
	zstd_checked(ZSTD_CCtx_refPrefix(context, prefix.ptr, prefix.len));
	compress_frame(&body, context, plain);
	relay_add_frame(out, RELAY_PIECE, str_skip(buf_str(&body), strlen(ZSTD_MAGIC)));
	buf_free(&body);
	remember(history, plain);
}

void relay_add_piece(struct buf *out, ZSTD_CCtx **context, struct relay_history *history,
		     struct relay_effort effort, struct relay_plain *plain)
{
	compressor_at(context, effort.level);
	/* The history saves more than the columns' own frames, up to a size that depends on how
	 * well it is searched. */
	if (plain->bytes.len >=
	    (effort.level == FAST_LEVEL ? FRAMES_THRESHOLD : COLUMNS_TARGET / 2))
		add_large(out, *context, plain);
	else
		add_small(out, *context, history, effort, buf_str(&plain->bytes));
}

static int inflate_large(struct buf *plain, struct frames *frames, ZSTD_DCtx *context,
			 struct str body, size_t limit, struct err *err)
{
	struct byte_reader in = {.rest = body};
	struct str checked = bytes_take(&in, body.len - CHECK_SIZE);

	if (bytes_le(&in, CHECK_SIZE) != check_of(checked))
		return err_set(err, -EBADMSG, "is damaged: its check does not match");
	/* Frames that refer to a prefix would be of no use elsewhere. */
	zstd_checked(ZSTD_DCtx_refPrefix(context, NULL, 0));
	return frames_decompress(plain, frames, context, checked, limit, err);
}

static int inflate_small(struct buf *plain, ZSTD_DCtx *context, struct relay_history *history,
			 struct str body, size_t limit, struct err *err)
{
	struct buf frame = {0};

	buf_add_str(&frame, STR(ZSTD_MAGIC));
	buf_add_str(&frame, body);
	zstd_checked(ZSTD_DCtx_refPrefix(context, history->bytes.data, history->bytes.len));

	int rc = frames_decompress(plain, NULL, context, buf_str(&frame), limit, err);
	if (rc == 0)
		remember(history, buf_str(plain));
	buf_free(&frame);
	return rc;
}

int relay_inflate_piece(struct buf *plain, struct frames *frames, ZSTD_DCtx **context,
			struct relay_history *history, struct str body, size_t limit,
			struct err *err)
{
	struct err cause;

	if (!*context)
		*context = mem_check(ZSTD_createDCtx());
	plain->len = 0;
	frames_clear(frames);

	/* No frame goes on with the first byte of the magic, which has a reserved bit set. */
	int rc = str_starts_with(body, STR(ZSTD_MAGIC))
			 ? inflate_large(plain, frames, *context, body, limit, &cause)
			 : inflate_small(plain, *context, history, body, limit, &cause);
	return rc == 0 ? 0 : err_set(err, rc, "a piece %s", cause.text);
}
