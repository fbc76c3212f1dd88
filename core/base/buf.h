/* A growing byte buffer that owns its bytes. A zeroed one is empty and ready. */
#pragma once

#include "core/base/macros.h"
#include "core/base/str.h"

struct buf {
	char *data;
	size_t len;
	size_t capacity;
};

void buf_free(struct buf *buf); /* leaves it empty and ready */
void buf_grow(struct buf *buf, size_t extra);

/* Where `extra` more bytes may be written; the caller adds what it wrote to len. */
static inline char *buf_reserve(struct buf *buf, size_t extra)
{
	if (!buf->data || buf->capacity - buf->len < extra)
		buf_grow(buf, extra);
	return buf->data + buf->len;
}

static inline void buf_add(struct buf *buf, const void *bytes, size_t len)
{
	if (len == 0)
		return;
	memcpy(buf_reserve(buf, len), bytes, len);
	buf->len += len;
}

static inline void buf_add_str(struct buf *buf, struct str text)
{
	buf_add(buf, text.ptr, text.len);
}

static inline void buf_add_char(struct buf *buf, char byte)
{
	*buf_reserve(buf, 1) = byte;
	buf->len++;
}

/* Valid until the buffer changes. */
static inline struct str buf_str(const struct buf *buf)
{
	return (struct str){buf->data ? buf->data : "", buf->len};
}

/* The contents with a NUL after them, valid until the buffer changes. */
const char *buf_cstr(struct buf *buf);

void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2);
void buf_add_u64(struct buf *buf, uint64_t number); /* in decimal */
void buf_add_i64(struct buf *buf, int64_t number);
void buf_add_hex(struct buf *buf, struct str bytes);
void buf_add_base64(struct buf *buf, struct str bytes);
bool buf_add_from_base64(struct buf *buf, struct str text); /* false for other text */

/* Removes the first `count` bytes. */
void buf_consume(struct buf *buf, size_t count);

/* Empties a buffer, and gives back what one outsized use made it take. */
void scratch_reset(struct buf *scratch);
