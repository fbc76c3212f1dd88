#include "core/base/descriptors.h"

#include "core/base/macros.h"

#include <sys/resource.h>

enum { PLENTY = 65536, LEAST_SHARE = 4 };

static size_t share = PLENTY;

/* The usual soft limit of 1,024 is for the sake of select(), which nothing here calls. */
static size_t raise_limit(void)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	struct rlimit raised = {MAX(limit.rlim_cur, MIN(limit.rlim_max, PLENTY)), limit.rlim_max};
	return (size_t)(setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised : limit).rlim_cur;
}

int descriptors_reserve(size_t count, struct err *err)
{
	size_t limit = raise_limit();
	size_t needed = count + (size_t)2 * LEAST_SHARE;

	if (limit < needed)
		return err_set(err, -EMFILE,
			       "the limit on open files is %zu, and this configuration needs at "
			       "least %zu; raise `ulimit -n`, or LimitNOFILE in the unit",
			       limit, needed);
	/* A tenth of the rest is for what libraries open. */
	share = LEAST_SHARE + (limit - needed) / 20 * 9;
	return 0;
}

size_t descriptors_share(void)
{
	return share;
}
