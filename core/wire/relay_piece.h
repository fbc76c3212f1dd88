/* A piece is events of one class and writer, as columns under zstd. Each is a zstd frame of its own
 * that may refer to the connection's earlier pieces. So one line compresses as in a long stream,
 * while a receiver needs only that history for each connection, and one context for all. */
#pragma once

#include "core/event/columns.h"
#include "core/wire/relay.h"

#include <zstd.h>

#define RELAY_SHORT_HISTORY (16 * KIB)
#define RELAY_LONG_HISTORY (256 * KIB)

enum { RELAY_MOST_EVENTS = 65536, RELAY_MOST_MEMBERS = 1024 * 1024 }; /* in one piece */

struct relay_piece {
	struct str device; /* empty, or the sender's name when it stored these events */
	struct str class_name;
	uint8_t writer[WRITER_ID_SIZE];
	bool follows; /* a piece of its class is unanswered, and this one must not overtake it */
	size_t shared_size; /* once read: the bytes of its tags and shared fields */
};

/* Replaces `plain` with a piece of the first events, and returns how many: one at least, and no
 * more than fit `limit` if that one does. `columns` is empty before and after. */
size_t relay_write_piece(struct buf *plain, struct columns *columns,
			 const struct relay_piece *piece, const struct event *events, size_t count,
			 size_t limit);

/* Fills an empty batch. Each event has the sender's `seq`, `skipped` and `is_unrouted`. */
int relay_read_piece(struct relay_piece *piece, struct batch *batch, struct str plain,
		     struct err *err);

/* The last plain bytes of a connection's pieces. Set `limit` and zero the rest. */
struct relay_history {
	size_t limit;
	struct buf bytes;
};

struct relay_effort {
	int level;
	size_t history; /* how much of it to search, which costs as if it were compressed too */
	bool has_checksum;
};

/* Both add the plain bytes to the history, and make their context when it is first needed. The
 * first adds a whole frame to `out`; the second replaces `plain` with what a frame's body holds. */
void relay_add_piece(struct buf *out, ZSTD_CCtx **context, struct relay_history *history,
		     struct relay_effort effort, struct str plain);
int relay_inflate_piece(struct buf *plain, ZSTD_DCtx **context, struct relay_history *history,
			struct str body, size_t limit, struct err *err);
