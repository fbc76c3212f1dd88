/* Values as MessagePack.
 *
 * msgpack-c does the writing. Its reader is not used: it allocates for the item count that a
 * sender claims, stops at 32 levels, and builds a tree that would have to be copied again. */
#pragma once

#include "core/base/bytes.h"
#include "core/base/err.h"
#include "core/event/value.h"

#include <msgpack.h>

/* One byte on the wire can become a whole struct member, so the count needs its own limit. */
enum { MSGPACK_MAX_VALUES = 250000 };

enum token_kind {
	TOKEN_NIL,
	TOKEN_BOOL,
	TOKEN_UNSIGNED,
	TOKEN_NEGATIVE,
	TOKEN_FLOAT,
	TOKEN_BYTES, /* str and bin alike */
	TOKEN_EXTENSION,
	TOKEN_ARRAY,
	TOKEN_MAP,
	TOKEN_INVALID,
};

/* A scalar, or the head of a container. */
struct token {
	enum token_kind kind;
	union {
		uint64_t number; /* also a bool, a container's count, an extension's type */
		int64_t negative;
		double real;
	};
	struct str bytes;
};

/* Fails the reader if the token is cut short or invalid. */
struct token msgpack_take_token(struct byte_reader *in);

/* Reads Fluentd's EventTime and MessagePack's own timestamp. */
bool msgpack_token_time(const struct token *token, int64_t *time_ns);

/* How far the search for the end of a value has come. Start with a zeroed one. */
struct msgpack_scan {
	size_t len;
	uint64_t owed; /* values that the containers seen so far have yet to bring */
};

/* Moves one whole value out of *bytes, looking at each byte once however many calls it takes.
 * -EAGAIN asks for the same bytes and more; -EMSGSIZE comes as soon as the value is known to be
 * longer than `limit`. */
int msgpack_take_whole(struct str *bytes, struct msgpack_scan *scan, size_t limit,
		       struct str *whole, struct err *err);

/* The bytes of the next value. */
struct str msgpack_take_raw(struct byte_reader *in);

/* The next value, which borrows from the bytes. A scalar key becomes text, a time
 * becomes RFC 3339, and any other extension becomes Base64. */
int msgpack_take_value(struct byte_reader *in, struct arena *arena, struct value *value,
		       struct err *err);

/* Passes over the next value, and fails exactly where msgpack_take_value would. */
int msgpack_check_value(struct byte_reader *in, struct err *err);

/* A packer that adds to `out`, and so cannot fail. */
msgpack_packer msgpack_packer_into(struct buf *out);

void msgpack_add_text(msgpack_packer *packer, struct str text);

/* A number that neither a 64-bit integer nor a double can stand for is written as text. */
void msgpack_add_value(msgpack_packer *packer, const struct value *value);
