/* Allocation either succeeds or stops the agent at once, by instance_fail.
 * Stopping is safe at any moment: nothing is acknowledged before it is committed, and a restart
 * resumes from the last commit. Going on with half a batch would not be. */
#pragma once

#include <stdlib.h>

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/* All of these are released with free(). */
void *mem_alloc(size_t size) NEVER_NULL; /* zeroed */
void *mem_resize(void *memory, size_t count, size_t size) NEVER_NULL;
char *mem_strdup(const char *text) NEVER_NULL;

/* Returns an array with room for at least `needed` items, growing it geometrically. */
void *mem_grow(void *items, size_t *capacity, size_t needed, size_t item_size) NEVER_NULL;

_Noreturn void mem_exhausted(void);

/* Holds a library's constructor to the same rule. */
static inline void *mem_check(void *allocated)
{
	if (!allocated)
		mem_exhausted();
	return allocated;
}
