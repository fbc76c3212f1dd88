/* Libraries that not every configuration needs are loaded when one does, so that the others pay no
 * memory for them. Their headers still check each call:
 *
 *	#define LIBFOO_FUNCTIONS(X) X(foo_open) X(foo_close)
 *	SHARED_LIBRARY_DECLARE(libfoo, LIBFOO_FUNCTIONS);                          in a header
 *	SHARED_LIBRARY_DEFINE(libfoo, LIBFOO_FUNCTIONS, "libfoo.so.1", "libfoo1"); in one file
 *
 * Once shared_library_load(&libfoo.library, err) has succeeded, call libfoo.foo_open(). */
#pragma once

#include "core/base/err.h"

#include <stdbool.h>
#include <stddef.h>

struct shared_library {
	const char *file;
	const char *package;			 /* Debian's */
	const struct shared_function *functions; /* the last has no name */
	bool is_loaded;
};

struct shared_function {
	const char *name;
	size_t offset; /* of its pointer, from the start of the struct shared_library */
};

#define SHARED_MEMBER(function) __typeof__(function) *(function);
#define SHARED_LIBRARY_DECLARE(name, each)     \
	extern struct name {                   \
		struct shared_library library; \
		each(SHARED_MEMBER)            \
	} name

#define SHARED_ENTRY(function) {#function, offsetof(shared_owner, function)},
#define SHARED_LIBRARY_DEFINE(name, each, file, package)                                  \
	typedef struct name shared_owner;                                                 \
	static const struct shared_function name##_functions[] = {each(SHARED_ENTRY){0}}; \
	struct name name = {.library = {file, package, name##_functions, false}}

/* From any thread. The library stays for good. A failure names the package to install, and the
 * next call tries again. */
int shared_library_load(struct shared_library *library, struct err *err);
