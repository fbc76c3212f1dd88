#include "spool/write/job.h"

#include "spool/state.h"

int job_start(struct job *job, const char *name, job_step_fn step, const char *output,
	      const char *user, struct err *err)
{
	if (job->name)
		return err_set(err, -EBUSY, "a `%s` is under way: try again when it is done",
			       job->name);
	*job = (struct job){name, step, .user = user ? mem_strdup(user) : NULL,
			    .output = output ? mem_strdup(output) : NULL};
	return 0;
}

void job_end(struct job *job)
{
	free(job->user);
	free(job->output);
	account_free(&job->planned);
	*job = (struct job){.count = job->count, .rc = job->rc, .err = job->err};
}

int spool_job_result(const struct spool *spool, uint64_t *count, struct err *err)
{
	if (spool->job.name)
		return -EINPROGRESS;
	*count = spool->job.count;
	*err = spool->job.err;
	return spool->job.rc;
}
