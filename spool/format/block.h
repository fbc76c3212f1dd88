/* A block is the unit of all that the spool stores. It frames and checks itself, so it can be found
 * and trusted whatever has become of the file around it. docs/spool-format.md draws it.
 *
 *	| header | clear part | body: zstd, then perhaps sealed | SHA-256 of all before | */
#pragma once

#include "core/base/array.h"
#include "core/event/columns.h"
#include "spool/format/keys.h"

#include <sys/queue.h>

enum { SPOOL_FORMAT = 2, BLOCK_HEADER_SIZE = 148, HASH_SIZE = 32 };

/* A spool numbers its classes as it first meets them, and never uses a number again. The third has
 * no events: its chain holds the records that are kept for good. */
enum { CLASS_AUDIT = CLASS_HOLDFAST + 1, MAX_CLASSES = 64 };

#define BLOCK_MAGIC "\xb7HFB"
#define BLOCK_TARGET COLUMNS_TARGET
#define BLOCK_PART_LIMIT (512 * MIB) /* of the clear part, and of the body in either form */

enum block_kind {
	BLOCK_EVENTS = 1,
	BLOCK_RECORD,
	BLOCK_SIGNATURE,
	BLOCK_STATE,
	BLOCK_DEAD_LETTER,
	BLOCK_CATALOG,
	BLOCK_MERGED, /* the next blocks were written for the file whose id is its `link` */
};

enum block_flag {
	BLOCK_PROVISIONAL = 1, /* a later commit replaces it */
	BLOCK_SEALED = 2,
	BLOCK_SNAPSHOT = 4, /* state that needs none before it */
};

struct hash {
	uint8_t bytes[HASH_SIZE];
};

struct block_header {
	uint8_t kind;
	uint8_t flags;
	uint8_t class_id;
	uint32_t count;	 /* of events */
	uint64_t file;	 /* the id of the file that it was written for */
	uint32_t commit; /* within the file, from 1 */
	uint32_t part;	 /* within the commit, from 0 */
	uint64_t link;	 /* its place in the chain, or a dead letter's number */
	uint64_t first_seq;
	struct time_range times;
	struct time_range arrivals;
	uint8_t writer[WRITER_ID_SIZE];
	struct key_id key;
	struct hash previous;

	/* Set by block_encode. */
	uint8_t format;
	uint32_t clear_size;
	uint32_t stored_size;
	uint32_t plain_size;
	uint32_t clear_check;
};

/* A block in memory, which owns its buffers. */
struct block {
	struct block_header header;
	struct buf clear;
	struct buf plain;
	struct frames frames;	  /* of `plain`; the commit that makes it final completes them */
	size_t reads;		  /* while it is in the cache */
	size_t sharers;		  /* beside its first owner; see block_share */
	LIST_ENTRY(block) in_use; /* see block_cache.h; the last owner takes it out */
};

typedef ARRAY(struct block *) block_list;

/* What encoding and decoding keep between blocks. Serves one thread. A zeroed one is ready. */
struct block_context {
	const struct keyring *keyring;
	bool is_dense; /* compresses at DENSE_LEVEL, and not at FAST_LEVEL */
	ZSTD_CCtx *compressor;
	ZSTD_DCtx *decompressor;
	struct buf compressed;
};

static inline uint64_t sub_or_zero(uint64_t amount, uint64_t taken)
{
	return amount > taken ? amount - taken : 0;
}

static inline uint64_t block_end_seq(const struct block_header *header)
{
	return header->first_seq + header->count;
}

static inline size_t block_size(const struct block_header *header)
{
	return (size_t)BLOCK_HEADER_SIZE + header->clear_size + header->stored_size + HASH_SIZE;
}

static inline bool block_is_chained(const struct block_header *header)
{
	return header->kind != BLOCK_STATE && header->kind != BLOCK_MERGED &&
	       !(header->flags & BLOCK_PROVISIONAL);
}

struct hash hash_of(struct str bytes);
bool hash_equal(const struct hash *a, const struct hash *b);

/* A hash of zeroes is unknown. */
static inline bool hash_is_unknown(const struct hash *hash)
{
	return hash_equal(hash, &(struct hash){0});
}

static inline bool hash_may_equal(const struct hash *a, const struct hash *b)
{
	return hash_is_unknown(a) || hash_is_unknown(b) || hash_equal(a, b);
}

/* Adds the stored form to `out`, completes the header, and returns the block's hash. A body
 * that is columns may come with their frames, which are used and completed if it is large. */
struct hash block_encode_columns(struct block_context *context, struct buf *out,
				 struct block_header *header, struct str clear, struct str plain,
				 struct frames *frames);

static inline struct hash block_encode(struct block_context *context, struct buf *out,
				       struct block_header *header, struct str clear,
				       struct str plain)
{
	return block_encode_columns(context, out, header, clear, plain, NULL);
}

/* -EBADMSG if the bytes do not start with a header; -EPROTONOSUPPORT for one of a newer format. */
int block_parse_header(struct block_header *header, struct str bytes);

/* The functions below take all of a block's bytes, and the header that was parsed from them. */

bool block_is_intact(struct str bytes);
struct hash block_stated_hash(struct str bytes);

/* The clear part has a check of its own, so that it can be used without reading the body. */
struct str block_clear(const struct block_header *header, struct str bytes);
bool block_clear_is_intact(const struct block_header *header, struct str clear);

/* Replaces `plain` with the body, and `frames`, if given, with any that it has for its columns.
 * -ENOKEY without the key, else -EBADMSG. */
int block_open(struct block_context *context, const struct block_header *header, struct str bytes,
	       struct buf *plain, struct frames *frames, struct err *err);

/* Compresses a block of events ahead of its commit, which then uses the frames. */
void block_make_frames(struct block_context *context, struct block *block);

/* Adds an owner, on the same thread, which must not change the block. */
static inline struct block *block_share(struct block *block)
{
	block->sharers++;
	return block;
}

void block_free(struct block *block);		      /* each owner's call; the last frees it */
void block_list_drop(block_list *list, size_t count); /* frees the first ones */
void block_list_free(block_list *list);

/* Both add to `out`. */
void block_compress(struct block_context *context, struct buf *out, struct str plain);
bool block_decompress(struct block_context *context, struct buf *out, struct frames *frames,
		      struct str compressed);

void block_context_free(struct block_context *context);
