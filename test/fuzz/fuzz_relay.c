/* The bytes as frames of the relay protocol, and as the plain contents of a piece. A piece that is
 * accepted must be valid JSON, and come through the encoder and zstd unchanged. */
#include "core/event/json.h"
#include "core/wire/relay_piece.h"
#include "test/fuzz/fuzz.h"

#define LIMIT MIB

static void require_same(const struct event *a, const struct event *b)
{
	struct buf texts[2] = {{0}};
	struct arena arena = {0};
	struct value parsed;
	struct err err;

	json_add_lines(&texts[0], a, 1);
	json_add_lines(&texts[1], b, 1);
	require(str_equal(buf_str(&texts[0]), buf_str(&texts[1])));
	require(a->seq == b->seq && a->source_seq == b->source_seq);
	require(json_parse_stored(&parsed, &arena, buf_str(&texts[0]), &err) == 0);
	buf_free(&texts[0]);
	buf_free(&texts[1]);
	arena_free(&arena);
}

static void send_again(const struct relay_piece *piece, const struct batch *batch)
{
	static ZSTD_CCtx *compressor;
	static ZSTD_DCtx *inflater;
	struct relay_history histories[2] = {{.limit = 100}, {.limit = 200}};
	struct columns columns = {0};
	struct relay_plain sent = {0};
	struct frames frames = {0};
	struct buf plain = {0};
	struct buf wire = {0};
	struct batch copy = {0};
	struct err err;

	for (size_t done = 0; done < MIN(batch->count, 64); done += copy.count) {
		size_t count = relay_write_piece(&sent, &columns, piece, batch->events + done,
						 batch->count - done, 256);
		struct relay_piece again;
		struct relay_frame frame;

		wire.len = 0;
		batch_clear(&copy);
		relay_add_piece(&wire, &compressor, &histories[0],
				(struct relay_effort){1, 100, true}, &sent);
		require(relay_take_frame(&(struct str){wire.data, wire.len}, SIZE_MAX, &frame,
					 &err) == 0);
		require(relay_inflate_piece(&plain, &frames, &inflater, &histories[1], frame.body,
					    SIZE_MAX, &err) == 0);
		require(relay_read_piece(&again, &copy, buf_str(&plain), &frames, &err) == 0);
		require(copy.count == count);
		for (size_t i = 0; i < count; i++)
			require_same(&batch->events[done + i], &copy.events[i]);
	}
	batch_free(&copy);
	columns_free(&columns);
	buf_free(&histories[0].bytes);
	buf_free(&histories[1].bytes);
	buf_free(&plain);
	buf_free(&wire);
	frames_free(&frames);
	relay_plain_free(&sent);
}

/* Whatever frames a peer has sent, those that are kept must hold what is written. */
static void check_kept_frames(const struct relay_piece *piece, const struct batch *batch)
{
	static ZSTD_CCtx *compressor;
	static ZSTD_DCtx *inflater;
	struct columns columns = {0};
	struct relay_plain sent = {0};
	struct buf body = {0};
	struct buf plain = {0};
	struct err err;

	if (!inflater)
		inflater = ZSTD_createDCtx();
	relay_write_piece(&sent, &columns, piece, batch->events, batch->count, SIZE_MAX);
	frames_compress(&body, &sent.frames, compressor_at(&compressor, FAST_LEVEL),
			buf_str(&sent.bytes), sent.head_size);
	require(frames_decompress(&plain, NULL, inflater, buf_str(&body), SIZE_MAX, &err) == 0);
	require(str_equal(buf_str(&plain), buf_str(&sent.bytes)));
	columns_free(&columns);
	relay_plain_free(&sent);
	buf_free(&body);
	buf_free(&plain);
}

static void read_piece(struct str plain, const struct frames *frames)
{
	struct relay_piece piece;
	struct batch batch = {0};
	struct err err;

	if (relay_read_piece(&piece, &batch, plain, frames, &err) == 0) {
		send_again(&piece, &batch);
		check_kept_frames(&piece, &batch);
	}
	batch_free(&batch);
}

static void read_ranges(struct str bytes)
{
	struct relay_ranges ranges = {0};

	for (struct byte_reader in = {.rest = bytes}; in.rest.len > 0;) {
		bytes_sized(&in);
		struct relay_range range = relay_take_range(&in);
		uint64_t until = UINT64_MAX;

		relay_ranges_add(&ranges, range);
		require(relay_ranges_hold(&ranges, range.writer, range.first, true, &until));
		require(until > range.first && ranges.count <= RELAY_MOST_RANGES);
	}
	free(ranges.items);
}

static void read_welcome(const struct relay_welcome *welcome)
{
	read_ranges(welcome->ranges);
	read_ranges(welcome->other_ranges);
}

static void read_body(const struct relay_frame *frame, struct relay_history *history)
{
	static ZSTD_DCtx *inflater;
	struct relay_welcome welcome;
	struct frames frames = {0};
	struct buf plain = {0};
	struct err err;

	if (frame->type == RELAY_HELLO)
		relay_read_hello(&(struct relay_hello){0}, frame->body, &err);
	else if (frame->type == RELAY_LIFE)
		relay_read_life(&(struct relay_life){0}, frame->body, &err);
	else if (frame->type == RELAY_GAP)
		relay_read_gap(&(struct relay_gap){0}, frame->body, &err);
	else if (frame->type == RELAY_ANSWER)
		relay_read_answer(&(enum relay_answer){0}, frame->body, &err);
	else if (frame->type == RELAY_FETCH || frame->type == RELAY_FETCHED)
		relay_read_fetch(&(struct relay_fetch){0}, frame->body, &err);
	else if (frame->type == RELAY_WELCOME &&
		 relay_read_welcome(&welcome, frame->body, &err) == 0)
		read_welcome(&welcome);
	else if (frame->type == RELAY_PIECE &&
		 relay_inflate_piece(&plain, &frames, &inflater, history, frame->body, LIMIT,
				     &err) == 0)
		read_piece(buf_str(&plain), &frames);
	frames_free(&frames);
	buf_free(&plain);
}

/* Also as the frames of a large piece, whose check a fuzzer would not find. */
static void read_bare(struct str bytes)
{
	static ZSTD_DCtx *inflater;
	struct frames frames = {0};
	struct buf plain = {0};
	struct err err;

	if (!inflater)
		inflater = ZSTD_createDCtx();
	if (frames_decompress(&plain, &frames, inflater, bytes, LIMIT, &err) == 0)
		bytes = buf_str(&plain);
	read_piece(bytes, &frames);
	frames_free(&frames);
	buf_free(&plain);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct relay_history history = {.limit = RELAY_SHORT_HISTORY};
	struct str bytes = str_of(data, size);
	struct relay_frame frame;
	struct err err;

	if (relay_take_magic(&bytes, &err) != 0)
		read_bare(bytes);
	else
		while (relay_take_frame(&bytes, LIMIT, &frame, &err) == 0)
			read_body(&frame, &history);
	buf_free(&history.bytes);
	return 0;
}
