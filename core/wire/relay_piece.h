/* A piece is events of one class and writer, as columns under zstd. Each is a zstd frame of its own
 * that may refer to the connection's earlier pieces. So one line compresses as in a long stream,
 * while a receiver needs only that history for each connection, and one context for all.
 * A large piece needs no history, and has a frame for each column instead; see frames.h. */
#pragma once

#include "core/event/columns.h"
#include "core/wire/relay.h"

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

/* A piece outside zstd. A zeroed one is ready. */
struct relay_plain {
	struct buf bytes;
	size_t head_size;     /* before the columns */
	struct frames frames; /* those that are at hand */
};

void relay_plain_free(struct relay_plain *plain);

/* Replaces `plain` with a piece of the first events, and returns how many: one at least, and no
 * more than fit `limit` if that one does. `columns` is empty before and after. */
size_t relay_write_piece(struct relay_plain *plain, struct columns *columns,
			 const struct relay_piece *piece, const struct event *events, size_t count,
			 size_t limit);

/* Fills an empty batch, which borrows `plain` and any frames that it came in. Each event has the
 * sender's `seq`, `skipped` and `is_unrouted`. */
int relay_read_piece(struct relay_piece *piece, struct batch *batch, struct str plain,
		     const struct frames *frames, struct err *err);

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

/* Both add a small piece to the history, and make their context when it is first needed. The
 * first adds a whole frame to `out`; the second replaces `plain` and `frames` with what a frame's
 * body holds. */
void relay_add_piece(struct buf *out, ZSTD_CCtx **context, struct relay_history *history,
		     struct relay_effort effort, struct relay_plain *plain);
int relay_inflate_piece(struct buf *plain, struct frames *frames, ZSTD_DCtx **context,
			struct relay_history *history, struct str body, size_t limit,
			struct err *err);
