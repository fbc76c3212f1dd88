#include "core/base/mem.h"

#include "core/base/instance.h"
#include "core/base/macros.h"

#include <string.h>

void mem_exhausted(void)
{
	instance_fail(-ENOMEM, "out of memory");
}

void *mem_alloc(size_t size)
{
	return mem_check(calloc(1, MAX(size, 1)));
}

void *mem_resize(void *memory, size_t count, size_t size)
{
	return mem_check(reallocarray(memory, MAX(count, 1), size));
}

char *mem_strdup(const char *text)
{
	return mem_check(strdup(text));
}

void *mem_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	if (items && needed <= *capacity)
		return items;
	*capacity = MAX(MAX(needed, 8), *capacity + *capacity / 2);
	return mem_resize(items, *capacity, item_size);
}
