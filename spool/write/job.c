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

int job_find_classes(struct ledger *ledger, const char *class_name, uint64_t *classes,
		     struct err *err)
{
	struct spool_class *cls;

	*classes = UINT64_MAX >> (MAX_CLASSES - ledger->classes.count);
	if (!class_name)
		return 0;
	if (ledger_find_class(ledger, class_name, &cls, err) != 0)
		return -ENOENT;
	*classes = UINT64_C(1) << cls->id;
	return 0;
}

struct spool_class *job_class(const struct job *job, struct ledger *ledger)
{
	return ledger_class(ledger, (uint8_t)(63 - __builtin_clzll(job->classes)));
}

void job_end(struct job *job)
{
	free(job->user);
	free(job->output);
	free(job->target);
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
