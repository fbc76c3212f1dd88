/* What `holdfast emit` and the emit input say to each other. Both are of one build, so only the
 * greeting's version need stay as it is.
 *
 *	GREETING <-
 *	ASK -> GO or NO_ROOM		so that nothing is left in the socket of a full spool
 *	EVENT... COMMIT -> STORED	once they are on disk; then ASK again
 *
 * REFUSED may answer anything and ends the connection. It counts the events before it as STORED
 * does. */
#pragma once

#include "core/base/bytes.h"

#include <errno.h>

#define EMIT_SOCKET_NAME "emit.sock"

enum { EMIT_VERSION = 1 };

enum emit_kind {
	EMIT_GREETING, /* number: the version; text: the longest event, as a varint */
	EMIT_ASK,      /* number: 1 for JSON; text: the sized tag, then the sized class */
	EMIT_GO,
	EMIT_NO_ROOM,
	EMIT_EVENT, /* text: the event */
	EMIT_COMMIT,
	EMIT_STORED,  /* number: how many events since GO were not kept */
	EMIT_REFUSED, /* number: the same; text: how many were taken, as a varint, then why */
};

/* | kind:1 | number:4 | length:4 | text | */
struct emit_frame {
	enum emit_kind kind;
	uint32_t number;
	struct str text;
};

static inline void emit_add_frame(struct buf *out, enum emit_kind kind, uint32_t number,
				  struct str text)
{
	buf_add_le(out, kind, 1);
	buf_add_le(out, number, 4);
	buf_add_le(out, text.len, 4);
	buf_add_str(out, text);
}

/* Moves one frame out of *bytes. -EAGAIN if it is not all there; -EMSGSIZE. */
static inline int emit_take_frame(struct str *bytes, size_t longest, struct emit_frame *frame)
{
	struct byte_reader in = {.rest = *bytes};

	frame->kind = (enum emit_kind)bytes_le(&in, 1);
	frame->number = (uint32_t)bytes_le(&in, 4);

	uint64_t length = bytes_le(&in, 4);
	if (length > longest)
		return -EMSGSIZE;
	frame->text = bytes_take(&in, length);
	if (in.failed)
		return -EAGAIN;
	*bytes = in.rest;
	return 0;
}
