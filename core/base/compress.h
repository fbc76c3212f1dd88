/* Whole buffers to and from gzip, zlib and zstd, as they travel on the wire. */
#pragma once

#include "core/base/buf.h"
#include "core/base/err.h"

enum compression { COMPRESSION_NONE, COMPRESSION_GZIP, COMPRESSION_ZSTD, COMPRESSION_ZLIB };

/* On logs, ISA-L makes less than zlib does up to this level, several times as fast. */
enum { HIGHEST_FAST_LEVEL = 3 };

/* Adds one member, stream or frame. Levels go from 1, the fastest, to 9. */
void compress_add(struct buf *out, enum compression format, int level, struct str bytes);

/* Adds what the bytes inflate to; they may hold several members or frames. Fails with -EFBIG as
 * soon as that is more than `limit`, and with -EBADMSG if they are damaged or cut short.
 * After a failure `out` has its old length. */
int decompress_add(struct buf *out, enum compression format, struct str bytes, size_t limit,
		   struct err *err);
