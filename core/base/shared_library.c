#include "core/base/shared_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static bool find_functions(struct shared_library *library, void *handle)
{
	for (const struct shared_function *function = library->functions; function->name;
	     function++) {
		void *address = dlsym(handle, function->name);

		if (!address)
			return false;
		memcpy((char *)library + function->offset, &address, sizeof(address));
	}
	return true;
}

static int load(struct shared_library *library, struct err *err)
{
	void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL);

	library->is_loaded = handle && find_functions(library, handle);
	if (library->is_loaded)
		return 0;
	err_set(err, -ELIBACC, "needs the package %s; install it (%s)", library->package,
		dlerror());
	if (handle)
		dlclose(handle);
	return -ELIBACC;
}

int shared_library_load(struct shared_library *library, struct err *err)
{
	pthread_mutex_lock(&loading);
	int rc = library->is_loaded ? 0 : load(library, err);
	pthread_mutex_unlock(&loading);
	return rc;
}
