#include "archive/bucket/object.h"

#include <zstd.h>

#define PIECE_SIZE (128 * KIB)

enum { EVENTS_AT_ONCE = 128 };

void object_summary_add(struct object_summary *summary, const struct event *event)
{
	if (summary->events++ == 0) {
		summary->first_seq = event->seq;
		summary->times = NO_TIME_RANGE;
	}
	summary->first_seq = MIN(summary->first_seq, event->seq);
	summary->last_seq = MAX(summary->last_seq, event->seq);
	time_range_widen(&summary->times, (struct time_range){event->time_ns, event->time_ns});
}

static void compress_piece(ZSTD_CCtx *compressor, struct buf *out, struct str piece,
			   ZSTD_EndDirective directive)
{
	ZSTD_inBuffer in = {piece.ptr, piece.len, 0};
	size_t unflushed;

	do {
		ZSTD_outBuffer room = {buf_reserve(out, PIECE_SIZE), PIECE_SIZE, 0};

		unflushed = ZSTD_compressStream2(compressor, &room, &in, directive);
		if (ZSTD_isError(unflushed))
			mem_exhausted();
		out->len += room.pos;
	} while (directive == ZSTD_e_end ? unflushed > 0 : in.pos < in.size);
}

void object_encode(struct buf *out, const struct event *const *events, size_t count)
{
	ZSTD_CCtx *compressor = mem_check(ZSTD_createCCtx());
	struct event some[EVENTS_AT_ONCE];
	struct buf lines = {0};

	for (size_t done = 0; done < count; lines.len = 0) {
		size_t taken = 0;

		while (taken < EVENTS_AT_ONCE && done < count)
			some[taken++] = *events[done++];
		lines_add(&lines, some, taken);
		compress_piece(compressor, out, buf_str(&lines), ZSTD_e_continue);
	}
	compress_piece(compressor, out, STR(""), ZSTD_e_end);
	ZSTD_freeCCtx(compressor);
	buf_free(&lines);
}

int object_reader_feed(struct object_reader *reader, struct str bytes, struct err *err)
{
	ZSTD_inBuffer in = {bytes.ptr, bytes.len, 0};
	ZSTD_outBuffer out = {mem_resize(NULL, PIECE_SIZE, 1), PIECE_SIZE, 0};
	int rc = 0;

	if (!reader->decompressor)
		reader->decompressor = mem_check(ZSTD_createDCtx());
	while (rc == 0 && (in.pos < in.size || (out.pos == out.size && !reader->is_whole))) {
		out.pos = 0;
		size_t hint = ZSTD_decompressStream(reader->decompressor, &out, &in);

		reader->is_whole = hint == 0;
		rc = ZSTD_isError(hint)
			     ? err_set(err, -EBADMSG, "it is damaged: %s", ZSTD_getErrorName(hint))
			     : line_reader_feed(&reader->lines, str_of(out.dst, out.pos), err);
	}
	free(out.dst);
	return rc;
}

int object_reader_end(struct object_reader *reader, int rc, struct err *err)
{
	if (rc == 0)
		rc = reader->is_whole ? line_reader_end(&reader->lines, err)
				      : err_set(err, -EBADMSG, "it is cut short");
	ZSTD_freeDCtx(reader->decompressor);
	line_reader_free(&reader->lines);
	return rc;
}

static void add_statement(struct buf *out, const char *name, const struct hash *hash)
{
	buf_printf(out, "holdfast object %s ", name);
	buf_add_hex(out, str_of(hash->bytes, HASH_SIZE));
}

const char *object_sign(struct arena *arena, const struct signing_key *key, const char *name,
			const struct hash *hash)
{
	uint8_t signature[SIGNATURE_SIZE];
	struct buf text = {0};

	add_statement(&text, name, hash);
	signing_key_sign(key, buf_str(&text), signature);
	text.len = 0;
	buf_add_base64(&text, str_of(signature, sizeof(signature)));

	const char *kept = arena_copy(arena, buf_str(&text)).ptr;
	buf_free(&text);
	return kept;
}

bool object_is_signed_by(const struct public_key *key, const char *name, const struct hash *hash,
			 const char *signature)
{
	struct buf statement = {0};
	struct buf bytes = {0};

	add_statement(&statement, name, hash);
	bool is_signed = signature && buf_add_from_base64(&bytes, str_from(signature)) &&
			 bytes.len == SIGNATURE_SIZE &&
			 public_key_verify(key, buf_str(&statement), (const uint8_t *)bytes.data);
	buf_free(&statement);
	buf_free(&bytes);
	return is_signed;
}
