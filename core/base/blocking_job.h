/* A call that may block for as long as something outside likes: a look-up, a sync, a write. Or one
 * that computes for long. Each gets a thread of its own, so none waits behind another. A thread
 * cannot be interrupted, but the loop can stop waiting for it. */
#pragma once

#include "core/base/err.h"

#include <stdbool.h>
#include <uv.h>

/* How long something that is being closed waits for its job. */
enum { CLOSE_PATIENCE_MS = 250 };

struct blocking_job;

struct blocking_job_ops {
	/* Off the loop. If the job can be abandoned, this may use only what `data` owns. */
	void (*run)(void *data);

	/* On the loop, exactly once, never from inside a call below. The job is then gone. `rc` is
	 * 0 after `run`, -ETIMEDOUT if abandoned, or why no thread could be started. */
	void (*done)(void *data, int rc);

	/* Only after -ETIMEDOUT: on either thread, once `run` and `done` have both returned. */
	void (*discard)(void *data);
	/* In place of `discard`: the job passes `data` to free() last, however it ends. */
	bool frees_data;
};

struct blocking_job *blocking_job_start(uv_loop_t *loop, const struct blocking_job_ops *ops,
					void *data);

/* If not, `run` is never called. */
bool blocking_job_has_thread(const struct blocking_job *job);

/* Abandons the job unless it has ended by then. */
void blocking_job_abandon_after(struct blocking_job *job, uint64_t patience_ms);

/* Abandons the job now, and `done` never runs. Accepts NULL. */
void blocking_job_cancel(struct blocking_job *job);

/* Says why a job got no thread. Returns -ENOMEM. */
int blocking_job_failure(struct err *err);

/* If so, the process must end without its libraries' exit handlers, which free what jobs use. */
bool blocking_job_any_abandoned(void);
