#include "core/base/descriptors.h"

#include "core/base/instance.h"
#include "core/base/macros.h"

#include <sys/resource.h>

enum { PLENTY = 65536, LEAST_SHARE = 4, GUEST_FRACTION = 4 };

static _Thread_local size_t share = PLENTY;

/* The usual soft limit of 1,024 is for the sake of select(), which nothing here calls. */
static size_t usable_limit(bool is_guest)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	if (is_guest)
		return (size_t)limit.rlim_cur;
	struct rlimit raised = {MAX(limit.rlim_cur, MIN(limit.rlim_max, PLENTY)), limit.rlim_max};
	return (size_t)(setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised : limit).rlim_cur;
}

int descriptors_reserve(size_t count, struct err *err)
{
	bool is_guest = instance_current()->is_guest;
	size_t limit = usable_limit(is_guest);
	size_t needed = count + (size_t)2 * LEAST_SHARE;

	if (limit < needed)
		return err_set(err, -EMFILE,
			       "the limit on open files is %zu, and this configuration needs at "
			       "least %zu; raise `ulimit -n`, or LimitNOFILE in the unit",
			       limit, needed);
	/* A tenth of the rest is for what libraries open. */
	share = LEAST_SHARE + (limit - needed) / 20 * 9 / (is_guest ? GUEST_FRACTION : 1);
	return 0;
}

size_t descriptors_share(void)
{
	return share;
}
