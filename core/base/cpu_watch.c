#include "core/base/cpu_watch.h"

#include "core/base/clock.h"
#include "core/base/macros.h"

/* Neither a quiet nor a busy spell is remembered for more than a second. */
enum { ALLOWED_NS_PER_MS = 50 * 1000, MOST_NS = 1000 * ALLOWED_NS_PER_MS };

bool cpu_is_spare(struct cpu_watch *watch)
{
	uint64_t now_ms = clock_monotonic_ms();
	int64_t used_ns = clock_process_cpu_ns();
	int64_t spare_ns = watch->spare_ns - (used_ns - watch->used_ns) +
			   (int64_t)(now_ms - watch->asked_ms) * ALLOWED_NS_PER_MS;

	*watch = (struct cpu_watch){MAX(MIN(spare_ns, MOST_NS), -MOST_NS), used_ns, now_ms};
	return spare_ns > 0;
}
