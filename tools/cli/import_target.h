/* The agent that `import` hands its events to, over the control socket. If none runs, a child
 * process stands in for it, which listens on no port and delivers nothing.
 *
 * What an agent has taken is only staged until import_target_commit, so all of it must go to one
 * run of one agent. */
#pragma once

#include "core/base/buf.h"
#include "core/base/cjson.h"
#include "core/base/err.h"

#include <sys/types.h>

/* Set the first four members and zero the rest. */
struct import_target {
	const char *config_path;
	const char *spool_path;
	const char *input_id; /* NULL for the only input that can import */
	uint64_t patience_ms; /* with a spool that has no room; then -ENOSPC */

	size_t piece_limit;
	char *run;   /* of the agent; NULL until it is open */
	pid_t child; /* or 0 */
};

int import_target_open(struct import_target *target, struct err *err);

/* Waits until some of the piece's events are taken. The request names their sender, and gains what
 * the agent needs besides. The caller deletes the result, that of input_type.import. */
int import_target_offer(struct import_target *target, cJSON *request, struct str piece,
			cJSON **result, struct err *err);

/* Returns once all that was taken is on disk. */
int import_target_commit(struct import_target *target, struct err *err);

/* Adds an `import` record with these details, which it takes, and waits until that is on disk. */
int import_target_record(struct import_target *target, cJSON *details, struct err *err);

/* False if the child failed, which it has logged. */
bool import_target_close(struct import_target *target);
