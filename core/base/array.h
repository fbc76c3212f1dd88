/* Growing arrays of any type. A zeroed one is empty and ready; free(items) releases it.
 * Adding and removing move the items, and the macros evaluate the array more than once. */
#pragma once

#include "core/base/mem.h"

#include <string.h>

#define ARRAY(type)              \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

static inline void *array_open_slot(void *items, size_t *count, size_t index, size_t size)
{
	char *slot = (char *)items + index * size;

	memmove(slot + size, slot, ((*count)++ - index) * size);
	return memset(slot, 0, size);
}

static inline void array_close_slots(void *items, size_t *count, size_t index, size_t removed,
				     size_t size)
{
	*count -= removed;
	if (removed)
		memmove((char *)items + index * size, (char *)items + (index + removed) * size,
			(*count - index) * size);
}

/* Both give the place of a new, zeroed item. */
#define array_insert(array, index)                                                           \
	((array)->items = mem_grow((array)->items, &(array)->capacity, (array)->count + 1,   \
				   sizeof(*(array)->items)),                                 \
	 (__typeof__((array)->items))array_open_slot((array)->items, &(array)->count, index, \
						     sizeof(*(array)->items)))
#define array_add(array) array_insert(array, (array)->count)

#define array_remove(array, index, removed) \
	array_close_slots((array)->items, &(array)->count, index, removed, sizeof(*(array)->items))

#define array_last(array) (&(array)->items[(array)->count - 1]) /* of one that is not empty */
#define array_index(array, item) ((size_t)((item) - (array)->items))

#define ARRAY_EACH(item, array)                                  \
	for (__typeof__(*(array)->items) *item = (array)->items; \
	     item && item < (array)->items + (array)->count; item++)
