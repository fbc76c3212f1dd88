/* Memory that is released all at once. A zeroed arena is empty and ready. */
#pragma once

#include "core/base/buf.h"
#include "core/base/macros.h"
#include "core/base/mem.h"
#include "core/base/str.h"

struct arena {
	struct arena_chunk *chunks;
	struct arena_cleanup *cleanups;
	char *next;
	size_t remaining;
	size_t size; /* bytes held from the system */
};

void *arena_alloc(struct arena *arena, size_t size) NEVER_NULL;		      /* not zeroed */
void *arena_array(struct arena *arena, size_t count, size_t size) NEVER_NULL; /* zeroed */

#define ARENA_NEW(arena, type) ((type *)arena_array(arena, 1, sizeof(type)))

/* The copy is followed by a NUL, so its ptr is also a C string. */
struct str arena_copy(struct arena *arena, struct str text);
struct str arena_take(struct arena *arena, struct buf *text); /* such a copy; frees the buffer */
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

/* Ties a resource to the arena: release(resource) runs at reset or free, newest first. */
void arena_defer(struct arena *arena, void (*release)(void *resource), void *resource);

/* The same for memory from malloc, which counts toward the arena's size. */
void arena_adopt(struct arena *arena, void *memory, size_t size);

void arena_reset(struct arena *arena); /* keeps one chunk for reuse */
void arena_free(struct arena *arena);
