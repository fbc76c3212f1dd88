/* Values in their stored form, which docs/spool-format.md draws. */
#pragma once

#include "core/base/bytes.h"
#include "core/event/value.h"

enum packed_type {
	PACKED_NULL,
	PACKED_FALSE,
	PACKED_TRUE,
	PACKED_INT,
	PACKED_NUMBER,
	PACKED_STRING,
	PACKED_ARRAY,
	PACKED_OBJECT,
};

void value_pack(struct buf *out, const struct value *value);

/* Reads bytes that may be anything. A fault fails the byte_reader. */
struct unpacker {
	struct arena *arena;
	size_t members_left; /* of all objects and arrays together */
	bool is_foreign;     /* repeated keys go, and a number that is none becomes text */
};

/* Takes an object, which borrows the bytes. Any other value is taken for an empty one. */
void unpack_object(struct unpacker *unpacker, struct byte_reader *in, struct value *object);

/* An event's fields, left as they are stored. The bytes are a sound object, and no member of it
 * has a say in how the event is written: there is no @metadata, no `event`, and so on. */
struct packed_fields {
	struct str bytes;
	size_t weight; /* as value_weight would give */
};

/* Takes such fields. For anything else it returns NULL and takes nothing. */
const struct packed_fields *packed_fields_take(struct unpacker *unpacker, struct byte_reader *in);

/* An object of the members whose keys begin with the prefix. */
struct value *packed_fields_unpack(const struct packed_fields *fields, struct arena *arena,
				   struct str prefix);
