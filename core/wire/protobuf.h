/* The wire format of Protocol Buffers, field by field. */
#pragma once

#include "core/base/bytes.h"

enum protobuf_type {
	PROTOBUF_VARINT = 0,
	PROTOBUF_FIXED64 = 1,
	PROTOBUF_SIZED = 2,
	PROTOBUF_FIXED32 = 5,
};

void protobuf_add_varint(struct buf *out, unsigned field, uint64_t number);
void protobuf_add_fixed64(struct buf *out, unsigned field, uint64_t bits);
void protobuf_add_bytes(struct buf *out, unsigned field, struct str bytes);

/* Invalid UTF-8, for which a reader would refuse the whole message, becomes U+FFFD. */
void protobuf_add_string(struct buf *out, unsigned field, struct str text);

/* What is added between these two becomes one field. */
size_t protobuf_begin(struct buf *out, unsigned field);
void protobuf_end(struct buf *out, size_t begun);

struct protobuf_field {
	uint64_t number;
	enum protobuf_type type;
	uint64_t integer;
	struct str bytes; /* of PROTOBUF_SIZED */
};

/* False at the end, and at bad bytes, which also fail the reader. */
bool protobuf_next(struct byte_reader *in, struct protobuf_field *field);
