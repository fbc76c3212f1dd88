/* One process may run several agents, each for a program that links the library. Whatever code deep
 * in a call needs of its own agent is in the instance that its thread works for. What only an
 * agent's loop uses is thread-local instead, as each loop has a thread of its own. */
#pragma once

#include "core/base/err.h"
#include "core/base/log.h"

#include <stdatomic.h>

struct instance {
	/* The process is another program's: no exit, signals, limits or standard error. */
	bool is_guest;

	_Atomic enum log_level log_threshold;
	struct secret *_Atomic secrets;
	struct bound_socket *bound_sockets; /* of a guest; see address_close_bound */
	atomic_int abandoned_jobs;
	atomic_int references;

	/* Of a guest. Both are called on any thread; `release` once the last reference has gone. */
	void (*log)(struct instance *instance, enum log_level level, const char *message);
	void (*release)(struct instance *instance);
};

/* Outside instance_run it is that of the command, which owns the process. */
struct instance *instance_current(void);

struct instance *instance_retain(struct instance *instance);
void instance_release(struct instance *instance);

/* Calls `work` on this thread for the instance, in the C locale. Returns what that returns, or what
 * instance_fail was given. Calls may nest. */
typedef int (*instance_work_fn)(void *data, struct err *err);
int instance_run(struct instance *instance, instance_work_fn work, void *data, struct err *err);

/* For what no caller could go on from. A command exits with 1. A guest leaves the innermost
 * instance_run at once, and whatever the work had half done must not be used again. */
_Noreturn void instance_fail(int code, const char *reason);
