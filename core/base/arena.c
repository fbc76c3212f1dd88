#include "core/base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

enum { ALIGNMENT = 8, SMALLEST_CHUNK = 1024, LARGEST_CHUNK = 64 * 1024 };

struct arena_chunk {
	struct arena_chunk *older;
	size_t size;
	alignas(ALIGNMENT) char bytes[];
};

struct arena_cleanup {
	struct arena_cleanup *older;
	void (*release)(void *resource);
	void *resource;
};

static void use_chunk(struct arena *arena, struct arena_chunk *chunk)
{
	chunk->older = arena->chunks;
	arena->chunks = chunk;
	arena->next = chunk->bytes;
	arena->remaining = chunk->size;
	arena->size += chunk->size;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size > SIZE_MAX / 2)
		mem_exhausted();
	size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
	if (!arena->chunks || size > arena->remaining) {
		size_t usual = MIN(MAX(arena->size, SMALLEST_CHUNK), LARGEST_CHUNK);
		size_t chunk_size = MAX(size, usual);
		struct arena_chunk *chunk = mem_resize(NULL, 1, sizeof(*chunk) + chunk_size);

		chunk->size = chunk_size;
		use_chunk(arena, chunk);
	}
	void *memory = arena->next;
	arena->next += size;
	arena->remaining -= size;
	return memory;
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total))
		mem_exhausted();
	return memset(arena_alloc(arena, total), 0, total);
}

struct str arena_copy(struct arena *arena, struct str text)
{
	char *copy = arena_alloc(arena, text.len + 1);

	if (text.len)
		memcpy(copy, text.ptr, text.len);
	copy[text.len] = '\0';
	return str_of(copy, text.len);
}

struct str arena_take(struct arena *arena, struct buf *text)
{
	struct str copy = arena_copy(arena, buf_str(text));

	buf_free(text);
	return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0)
		mem_exhausted();
	arena_defer(arena, free, text);
	return text;
}

void arena_defer(struct arena *arena, void (*release)(void *resource), void *resource)
{
	struct arena_cleanup *cleanup = ARENA_NEW(arena, struct arena_cleanup);

	*cleanup = (struct arena_cleanup){arena->cleanups, release, resource};
	arena->cleanups = cleanup;
}

void arena_adopt(struct arena *arena, void *memory, size_t size)
{
	arena_defer(arena, free, memory);
	arena->size += size;
}

void arena_reset(struct arena *arena)
{
	struct arena_chunk *kept = NULL;
	struct arena_chunk *older;

	for (struct arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->older)
		cleanup->release(cleanup->resource);
	for (struct arena_chunk *chunk = arena->chunks; chunk; chunk = older) {
		older = chunk->older;
		if (!kept && chunk->size <= LARGEST_CHUNK)
			kept = chunk;
		else
			free(chunk);
	}
	*arena = (struct arena){0};
	if (kept)
		use_chunk(arena, kept);
}

void arena_free(struct arena *arena)
{
	arena_reset(arena);
	free(arena->chunks);
	*arena = (struct arena){0};
}
