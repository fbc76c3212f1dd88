#include "core/base/mem.h"

#include "core/base/macros.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

void mem_exhausted(void)
{
	/* Nobody may be reading. */
	if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 1000) > 0)
		fputs("holdfast: out of memory; stopping. A restart resumes from the last commit\n",
		      stderr);
	_exit(EXIT_FAILURE);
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

static void *allocate_array(size_t count, size_t size)
{
	return mem_check(calloc(MAX(count, 1), MAX(size, 1)));
}

static void *reallocate(void *memory, size_t size)
{
	return mem_resize(memory, size, 1);
}

static void *allocate(size_t size)
{
	return reallocate(NULL, size);
}

static void *openssl_reallocate(void *memory, size_t size, const char *file, int line)
{
	return reallocate(memory, size);
}

static void *openssl_allocate(size_t size, const char *file, int line)
{
	return allocate(size);
}

static void openssl_free(void *memory, const char *file, int line)
{
	free(memory);
}

/* The usual 8 MiB for each thread count against a limit on address space. */
static void shrink_thread_stacks(void)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, MIB);
	pthread_setattr_default_np(&attributes);
	pthread_attr_destroy(&attributes);
}

void mem_govern_libraries(void)
{
	shrink_thread_stacks();
#ifdef M_MMAP_THRESHOLD
	/* Memory of a block's size is reused without a system call, and larger pieces go back to
	 * the system. Left alone, glibc raises the threshold and then keeps megabytes that LMDB
	 * asks for and never uses. */
	mallopt(M_MMAP_THRESHOLD, 512 * KIB);
	mallopt(M_TRIM_THRESHOLD, 2 * MIB);
	mallopt(M_ARENA_MAX, 2); /* other threads are few and short-lived */
#endif
	uv_replace_allocator(allocate, reallocate, allocate_array, free);
	CRYPTO_set_mem_functions(openssl_allocate, openssl_reallocate, openssl_free);
}
