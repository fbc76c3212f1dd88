#include "tools/cli/allocator.h"

#include "core/base/macros.h"
#include "core/base/mem.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <pthread.h>
#include <uv.h>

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

void allocator_take_over(void)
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
