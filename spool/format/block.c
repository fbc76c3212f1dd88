/* The newer interface to SHA-256 loads OpenSSL's providers, which take 2 MB. */
#define OPENSSL_API_COMPAT 10101

#include "spool/format/block.h"

#include "core/base/bytes.h"

#include <openssl/sha.h>
#include <xxhash.h>

/* The magic, the format and the check of what follows them keep their places in every format. */
enum { CHECK_AT = 6, CHECKED_FROM = 10 };
enum { KNOWN_FLAGS = BLOCK_PROVISIONAL | BLOCK_SEALED | BLOCK_SNAPSHOT };

struct hash hash_of(struct str bytes)
{
	struct hash hash;
	SHA256_CTX state;

	SHA256_Init(&state);
	SHA256_Update(&state, bytes.ptr, bytes.len);
	SHA256_Final(hash.bytes, &state);
	return hash;
}

bool hash_equal(const struct hash *a, const struct hash *b)
{
	return memcmp(a->bytes, b->bytes, HASH_SIZE) == 0;
}

static uint32_t check_of(struct str bytes, uint64_t seed)
{
	return (uint32_t)XXH3_64bits_withSeed(bytes.ptr, bytes.len, seed);
}

static ZSTD_CCtx *compressor_of(struct block_context *context)
{
	return compressor_at(&context->compressor, context->is_dense ? DENSE_LEVEL : FAST_LEVEL);
}

void block_compress(struct block_context *context, struct buf *out, struct str plain)
{
	compress_frame(out, compressor_of(context), plain);
}

bool block_decompress(struct block_context *context, struct buf *out, struct frames *frames,
		      struct str compressed)
{
	struct err ignored;

	if (!context->decompressor)
		context->decompressor = mem_check(ZSTD_createDCtx());
	return frames_decompress(out, frames, context->decompressor, compressed, BLOCK_PART_LIMIT,
				 &ignored) == 0;
}

void block_context_free(struct block_context *context)
{
	ZSTD_freeCCtx(context->compressor);
	ZSTD_freeDCtx(context->decompressor);
	buf_free(&context->compressed);
}

static void add_header(struct buf *out, const struct block_header *header)
{
	size_t start = out->len;

	buf_add_str(out, STR(BLOCK_MAGIC));
	buf_add_le(out, SPOOL_FORMAT, 2);
	buf_add_le(out, 0, 4);
	buf_add_le(out, header->kind, 1);
	buf_add_le(out, header->flags, 1);
	buf_add_le(out, header->count, 4);
	buf_add_le(out, header->file, 8);
	buf_add_le(out, header->commit, 4);
	buf_add_le(out, header->part, 4);
	buf_add_le(out, header->link, 8);
	buf_add_le(out, header->first_seq, 8);
	buf_add_le(out, (uint64_t)header->times.first_ns, 8);
	buf_add_le(out, (uint64_t)header->times.last_ns, 8);
	buf_add_le(out, (uint64_t)header->arrivals.first_ns, 8);
	buf_add_le(out, (uint64_t)header->arrivals.last_ns, 8);
	buf_add_le(out, header->clear_size, 4);
	buf_add_le(out, header->stored_size, 4);
	buf_add_le(out, header->plain_size, 4);
	buf_add_le(out, header->clear_check, 4);
	buf_add(out, header->previous.bytes, HASH_SIZE);
	buf_add(out, header->key.bytes, KEY_ID_SIZE);
	buf_add(out, header->writer, WRITER_ID_SIZE);
	buf_add_le(out, header->class_id, 1);
	buf_add_le(out, 0, 1);

	uint32_t check = check_of(str_skip(buf_str(out), start + CHECKED_FROM), SPOOL_FORMAT);
	out->len = start + CHECK_AT;
	buf_add_le(out, check, 4);
	out->len = start + BLOCK_HEADER_SIZE;
}

static void take_fields(struct block_header *header, struct byte_reader *in)
{
	header->kind = (uint8_t)bytes_le(in, 1);
	header->flags = (uint8_t)bytes_le(in, 1);
	header->count = (uint32_t)bytes_le(in, 4);
	header->file = bytes_le(in, 8);
	header->commit = (uint32_t)bytes_le(in, 4);
	header->part = (uint32_t)bytes_le(in, 4);
	header->link = bytes_le(in, 8);
	header->first_seq = bytes_le(in, 8);
	header->times.first_ns = (int64_t)bytes_le(in, 8);
	header->times.last_ns = (int64_t)bytes_le(in, 8);
	header->arrivals.first_ns = (int64_t)bytes_le(in, 8);
	header->arrivals.last_ns = (int64_t)bytes_le(in, 8);
	header->clear_size = (uint32_t)bytes_le(in, 4);
	header->stored_size = (uint32_t)bytes_le(in, 4);
	header->plain_size = (uint32_t)bytes_le(in, 4);
	header->clear_check = (uint32_t)bytes_le(in, 4);
	bytes_copy(in, header->previous.bytes, HASH_SIZE);
	bytes_copy(in, header->key.bytes, KEY_ID_SIZE);
	bytes_copy(in, header->writer, WRITER_ID_SIZE);
	header->class_id = (uint8_t)bytes_le(in, 1);
}

int block_parse_header(struct block_header *header, struct str bytes)
{
	struct byte_reader in = {.rest = str_head(bytes, BLOCK_HEADER_SIZE)};

	if (bytes.len < BLOCK_HEADER_SIZE || !str_equal(bytes_take(&in, 4), STR(BLOCK_MAGIC)))
		return -EBADMSG;
	uint64_t format = bytes_le(&in, 2);
	uint64_t check = bytes_le(&in, 4);
	if (check != check_of(in.rest, format))
		return -EBADMSG;
	take_fields(header, &in);
	if (format > SPOOL_FORMAT || header->flags & ~KNOWN_FLAGS)
		return -EPROTONOSUPPORT;
	header->format = (uint8_t)format;

	bool has_events = header->kind == BLOCK_EVENTS || header->kind == BLOCK_DEAD_LETTER;
	bool is_sound = header->kind >= BLOCK_EVENTS && header->kind <= BLOCK_MERGED &&
			header->class_id < MAX_CLASSES && has_events == (header->count > 0) &&
			header->first_seq <= INT64_MAX && header->link <= INT64_MAX &&
			header->clear_size <= BLOCK_PART_LIMIT &&
			header->stored_size <= BLOCK_PART_LIMIT;
	return is_sound ? 0 : -EBADMSG;
}

void block_make_frames(struct block_context *context, struct block *block)
{
	frames_compress(&context->compressed, &block->frames, compressor_of(context),
			buf_str(&block->plain), 0);
	scratch_reset(&context->compressed);
}

struct hash block_encode_columns(struct block_context *context, struct buf *out,
				 struct block_header *header, struct str clear, struct str plain,
				 struct frames *frames)
{
	size_t start = out->len;
	bool is_sealed = context->keyring && plain.len;

	if (frames && plain.len >= FRAMES_THRESHOLD)
		frames_compress(&context->compressed, frames, compressor_of(context), plain, 0);
	else if (plain.len)
		block_compress(context, &context->compressed, plain);
	header->flags = (uint8_t)((header->flags & ~BLOCK_SEALED) | (is_sealed ? BLOCK_SEALED : 0));
	header->key = is_sealed ? keyring_current(context->keyring) : (struct key_id){0};
	header->format = SPOOL_FORMAT;
	header->clear_size = (uint32_t)clear.len;
	header->stored_size = (uint32_t)context->compressed.len + (is_sealed ? SEAL_OVERHEAD : 0U);
	header->plain_size = (uint32_t)plain.len;
	header->clear_check = check_of(clear, 0);
	add_header(out, header);
	buf_add_str(out, clear);
	if (is_sealed) {
		struct hash associated = hash_of(str_skip(buf_str(out), start));

		keyring_seal(context->keyring, out, str_of(associated.bytes, HASH_SIZE),
			     buf_str(&context->compressed));
	} else {
		buf_add_str(out, buf_str(&context->compressed));
	}
	scratch_reset(&context->compressed);

	struct hash hash = hash_of(str_skip(buf_str(out), start));
	buf_add(out, hash.bytes, HASH_SIZE);
	return hash;
}

struct hash block_stated_hash(struct str bytes)
{
	struct hash hash;

	memcpy(hash.bytes, bytes.ptr + bytes.len - HASH_SIZE, HASH_SIZE);
	return hash;
}

bool block_is_intact(struct str bytes)
{
	struct hash stated = block_stated_hash(bytes);
	struct hash actual = hash_of(str_head(bytes, bytes.len - HASH_SIZE));

	return hash_equal(&stated, &actual);
}

struct str block_clear(const struct block_header *header, struct str bytes)
{
	return str_head(str_skip(bytes, BLOCK_HEADER_SIZE), header->clear_size);
}

bool block_clear_is_intact(const struct block_header *header, struct str clear)
{
	return check_of(clear, 0) == header->clear_check;
}

int block_open(struct block_context *context, const struct block_header *header, struct str bytes,
	       struct buf *plain, struct frames *frames, struct err *err)
{
	size_t body_at = (size_t)BLOCK_HEADER_SIZE + header->clear_size;
	struct str body = str_head(str_skip(bytes, body_at), header->stored_size);
	int rc = 0;

	plain->len = 0;
	if (header->flags & BLOCK_SEALED) {
		struct hash associated = hash_of(str_head(bytes, body_at));

		rc = keyring_open(context->keyring, &context->compressed,
				  str_of(associated.bytes, HASH_SIZE), body, err);
		body = buf_str(&context->compressed);
	}
	if (rc == 0 && ((body.len && !block_decompress(context, plain, frames, body)) ||
			plain->len != header->plain_size))
		rc = err_set(err, -EBADMSG, "a block does not decompress");
	scratch_reset(&context->compressed);
	return rc;
}

void block_free(struct block *block)
{
	if (block->sharers > 0) {
		block->sharers--;
		return;
	}
	if (block->in_use.le_prev)
		LIST_REMOVE(block, in_use);
	buf_free(&block->clear);
	buf_free(&block->plain);
	frames_free(&block->frames);
	free(block);
}

void block_list_drop(block_list *list, size_t count)
{
	for (size_t i = 0; i < count; i++)
		block_free(list->items[i]);
	array_remove(list, 0, count);
}

void block_list_free(block_list *list)
{
	block_list_drop(list, list->count);
	free(list->items);
}
