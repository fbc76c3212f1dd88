/* Tells whether the process has CPU time to spare, for work that is worth doing only then. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Serves one thread. A zeroed one is ready. */
struct cpu_watch {
	int64_t spare_ns;
	int64_t used_ns; /* by the process, at the latest call */
	uint64_t asked_ms;
};

/* True while all threads together have lately taken under a twentieth of a core. The optional work
 * counts too, so it limits itself. */
bool cpu_is_spare(struct cpu_watch *watch);
