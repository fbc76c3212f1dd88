/* Large columns under zstd, each as a frame of its own. A column that comes out of decoding and
 * encoding as it went in keeps its frame, so a line is compressed once on its way through any
 * number of spools and links. The plain bytes alone decide that, so neither a processor nor a
 * peer can make a frame stand for anything but what it replaces. */
#pragma once

#include "core/base/buf.h"
#include "core/base/err.h"

#include <zstd.h>

#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"

/* Fewer plain bytes are better off in one frame. */
#define FRAMES_THRESHOLD (64 * KIB)

enum column { COLUMN_RUNS, COLUMN_NUMBERS, COLUMN_FIELDS, COLUMN_MESSAGES, COLUMN_COUNT };

/* The levels that are tuned for logs. Each takes about seven times as long as the one before. */
enum { FAST_LEVEL = 1, THOROUGH_LEVEL = 8, DENSE_LEVEL = 15 };

/* A frame holds a column with its size; the first also holds any head before the columns. An empty
 * one is yet to be made. A zeroed struct is ready. */
struct frames {
	struct buf of[COLUMN_COUNT];
};

/* The columns that some events were decoded from. */
struct original {
	size_t count; /* of events */
	struct original_column {
		struct str frame;    /* empty if it must not be used again */
		size_t plain_size;   /* of the frame */
		struct str contents; /* those bytes, less the column's size */
	} columns[COLUMN_COUNT];
};

static inline bool frames_are_whole(const struct frames *frames)
{
	return frames && frames->of[COLUMN_RUNS].len > 0; /* that one is never inherited */
}

void frames_clear(struct frames *frames);
void frames_free(struct frames *frames);

/* Makes the context if there is none yet, and resets its parameters to those of the level. */
ZSTD_CCtx *compressor_at(ZSTD_CCtx **context, int level);

/* Adds one frame to `out`. */
void compress_frame(struct buf *out, ZSTD_CCtx *context, struct str plain);

/* In the next two, the columns in `plain` come after `head_size` bytes. */

/* Fills in the columns of a zeroed original, which borrow from both. */
void frames_describe(struct original *original, const struct frames *frames, struct str plain,
		     size_t head_size);

/* Makes the frames that are missing, and adds all to `out`. */
void frames_compress(struct buf *out, struct frames *frames, ZSTD_CCtx *context, struct str plain,
		     size_t head_size);

/* Adds what one frame, or one for each column, holds to `plain`. In the second case they are
 * copied to `frames`, unless that is NULL. -EMSGSIZE past the limit, else -EBADMSG; the message
 * lacks a subject. */
int frames_decompress(struct buf *plain, struct frames *frames, ZSTD_DCtx *context,
		      struct str bytes, size_t limit, struct err *err);
