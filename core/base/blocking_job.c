#include "core/base/blocking_job.h"

#include "core/base/instance.h"
#include "core/base/mem.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { RUNNING, RETURNED, ABANDONED };

struct blocking_job {
	const struct blocking_job_ops *ops;
	void *data;
	struct instance *instance;
	int rc;	      /* of starting the thread */
	int fatal_rc; /* `run` ended in instance_fail, which the loop then repeats */
	struct err fatal;
	bool is_cancelled;
	pthread_t thread;
	uv_async_t returned;
	uv_timer_t deadline;
	/* Whichever thread first moves it on from RUNNING decides how the job ends. */
	atomic_int state;
	atomic_int users; /* the two handles and the thread */
};

static bool end_as(struct blocking_job *job, int state)
{
	int running = RUNNING;

	return atomic_compare_exchange_strong(&job->state, &running, state);
}

static void release(struct blocking_job *job)
{
	if (--job->users > 0)
		return;
	if (job->ops->frees_data)
		free(job->data);
	else if (job->state == ABANDONED && job->fatal_rc == 0)
		job->ops->discard(job->data);
	job->instance->abandoned_jobs -= job->state == ABANDONED;
	free(job);
}

static int run_job(void *self, struct err *err)
{
	struct blocking_job *job = self;

	job->ops->run(job->data);
	return 0;
}

static int release_abandoned(void *job, struct err *err)
{
	release(job);
	return 0;
}

static void *run_off_loop(void *self)
{
	struct blocking_job *job = self;
	struct instance *instance = job->instance;
	struct err ignored;

	job->fatal_rc = instance_run(instance, run_job, job, &job->fatal);
	if (end_as(job, RETURNED)) {
		job->users--;
		uv_async_send(&job->returned);
	} else {
		instance_run(instance, release_abandoned, job, &ignored);
	}
	instance_release(instance);
	return NULL;
}

static void on_closed(uv_handle_t *handle)
{
	release(handle->data);
}

static void finish(struct blocking_job *job, int rc)
{
	uv_close((uv_handle_t *)&job->returned, on_closed);
	uv_close((uv_handle_t *)&job->deadline, on_closed);
	if (!job->is_cancelled)
		job->ops->done(job->data, rc);
}

static void on_returned(uv_async_t *returned)
{
	struct blocking_job *job = returned->data;

	if (job->rc == 0)
		pthread_join(job->thread, NULL);
	if (job->fatal_rc != 0)
		instance_fail(job->fatal_rc, job->fatal.text);
	finish(job, job->rc);
}

static void on_deadline(uv_timer_t *deadline)
{
	struct blocking_job *job = deadline->data;

	if (!end_as(job, ABANDONED))
		return;
	job->instance->abandoned_jobs++;
	pthread_detach(job->thread);
	finish(job, -ETIMEDOUT);
}

struct blocking_job *blocking_job_start(uv_loop_t *loop, const struct blocking_job_ops *ops,
					void *data)
{
	struct blocking_job *job = mem_alloc(sizeof(*job));

	*job = (struct blocking_job){.ops = ops,
				     .data = data,
				     .instance = instance_retain(instance_current()),
				     .users = 3};
	/* Neither can fail: a loop has its wake-up descriptor from the start. */
	uv_async_init(loop, &job->returned, on_returned);
	uv_timer_init(loop, &job->deadline);
	job->returned.data = job->deadline.data = job;
	job->rc = -pthread_create(&job->thread, NULL, run_off_loop, job);
	if (job->rc != 0) {
		instance_release(job->instance);
		job->state = RETURNED;
		job->users--;
		uv_async_send(&job->returned);
	}
	return job;
}

bool blocking_job_has_thread(const struct blocking_job *job)
{
	return job->rc == 0;
}

void blocking_job_abandon_after(struct blocking_job *job, uint64_t patience_ms)
{
	uv_update_time(job->deadline.loop);
	uv_timer_start(&job->deadline, on_deadline, patience_ms, 0);
}

void blocking_job_cancel(struct blocking_job *job)
{
	if (!job)
		return;
	job->is_cancelled = true;
	blocking_job_abandon_after(job, 0);
}

int blocking_job_failure(struct err *err)
{
	return err_set(err, -ENOMEM,
		       "cannot start a thread: the limit on memory or on tasks is reached");
}

bool blocking_job_any_abandoned(void)
{
	return instance_current()->abandoned_jobs > 0;
}
