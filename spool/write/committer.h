/* The loop's side of a commit: it hands what is staged to commit_run, and applies the results to
 * the view. It also decides when a segment ends and the next begins, which is called a roll. */
#pragma once

#include "spool/write/commit.h"

/* What the loop must remember of the commit that is running. */
struct pending_commit {
	uint64_t ticket;
	uint64_t changes;
	uint64_t segment_used;	 /* bytes of the LMDB segment, before the commit */
	uint64_t ending_classes; /* a bit for each whose segment is to take no more */
};

struct committer {
	enum { COMMITTER_IDLE, COMMITTER_RUNNING, COMMITTER_FAILED } phase;
	struct writer writer;
	struct commit commit;
	struct pending_commit pending;
	uint64_t last_growth;		  /* of the LMDB segment, by the last commit */
	uint64_t roll_at_ms[MAX_CLASSES]; /* by age; 0 while the segment has no events */
};

/* A bit for each class whose open segment is old enough to end. */
uint64_t committer_old_segments(const struct committer *committer, uint64_t now_ms);

/* Fills in committer.commit. Without intake, staged events and positions stay behind. */
void committer_prepare(struct spool *spool, bool with_intake, bool is_last);

/* After commit_run has succeeded, or has failed for a transient reason. */
void committer_apply(struct spool *spool);
