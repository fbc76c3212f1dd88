/* An operator's command whose work takes many turns of the loop. One runs at a time. */
#pragma once

#include "spool/format/ledger.h"
#include "spool/spool.h"

struct job {
	const char *name; /* NULL if none runs */
	/* Does a bounded piece, between two commits, and returns -EINPROGRESS while there is more.
	 * NULL for a job that goes on as commits complete. */
	int (*step)(struct spool *spool, struct job *job);
	char *user;
	char *output;
	uint64_t next; /* how far it has come, in a unit of its own */
	uint64_t end;

	/* The outcome, which stays until the next job starts. */
	uint64_t count;
	int rc;
	struct err err;
};

/* Copies the texts, which may be NULL. -EBUSY if another job runs. */
int job_start(struct job *job, const char *name, const char *output, const char *user,
	      struct err *err);
void job_free(struct job *job);
