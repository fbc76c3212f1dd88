/* An operator's command whose work takes many turns of the loop. One runs at a time, in slices
 * on the loop, unlike a blocking_job. */
#pragma once

#include "spool/format/ledger.h"
#include "spool/spool.h"

struct job;

/* Does a bounded piece of the work, between two commits. -EINPROGRESS while there is more. */
typedef int (*job_step_fn)(struct spool *spool, struct job *job);

struct job {
	const char *name; /* NULL if none runs */
	job_step_fn step; /* NULL for a purge, which goes on as commits complete */
	char *user;
	char *output;
	char *target;	  /* of a move */
	uint64_t classes; /* a bit for each that it has yet to deal with */
	bool has_all_classes;
	uint64_t next; /* how far it has come, in a unit of its own */
	uint64_t end;
	struct account planned; /* of a cursor command; its id is NULL otherwise */

	/* The outcome, which stays until the next job starts. */
	uint64_t count;
	int rc;
	struct err err;
};

/* Copies the texts, which may be NULL. -EBUSY if another job runs. */
int job_start(struct job *job, const char *name, job_step_fn step, const char *output,
	      const char *user, struct err *err);

/* For a class that a user typed, or all if that is NULL. */
int job_find_classes(struct ledger *ledger, const char *class_name, uint64_t *classes,
		     struct err *err);

/* The one to deal with next, while any is left. `default` comes last. */
struct spool_class *job_class(const struct job *job, struct ledger *ledger);

/* Frees all but the outcome. */
void job_end(struct job *job);
