/* What an operator may change in an open spool. Each change is recorded in the chain with the user
 * who asked, and is staged: it is on disk with the ticket of the next spool_commit_soon. Consumers
 * need waking afterwards. A refusal changes nothing.
 *
 * A class_name of NULL means every class or, beside a sequence number or a period, `default`. */
#pragma once

#include "core/query/fetch_outcome.h"
#include "core/query/selection.h"
#include "spool/spool.h"

/* The next six start a job, which takes as many turns of the loop as it needs. One runs at a time:
 * -EBUSY. `committed` follows its end, and then this gives its outcome instead of -EINPROGRESS.
 * The count is of the events, dead letters or faults that it dealt with. */
int spool_job_result(const struct spool *spool, uint64_t *count, struct err *err);

/* Makes `seq` the next event that the output gets. What it skips becomes a gap. A number before
 * the oldest stored event means that event; one past spool_end is refused. */
int spool_cursor_set(struct spool *spool, const char *output_id, const char *class_name,
		     uint64_t seq, const char *user, struct err *err);

/* Hands what an output is owed to another. The first is forgotten, and its dead letters go along,
 * unless it is configured. If the spool does not know `to_id` yet, this is a renaming. */
int spool_cursor_move(struct spool *spool, const char *from_id, const char *to_id,
		      const char *class_name, const char *user, struct err *err);

/* Gives up what the output is owed, as a gap, and its replays. An output that is no longer
 * configured is forgotten. */
int spool_cursor_drop(struct spool *spool, const char *output_id, const char *class_name,
		      const char *user, struct err *err);

/* Removes an output's committed dead letters, or all outputs' if output_id is NULL. */
int spool_purge_dead(struct spool *spool, const char *output_id, const char *class_name,
		     const char *user, struct err *err);

/* Reads every block, and records what is damaged as gaps. This acknowledges all faults so far. */
int spool_repair(struct spool *spool, const char *user, struct err *err);

/* Counts the leaps of the clock that lay across stops. The job's count is their milliseconds. */
int spool_confirm_clock(struct spool *spool, const char *user, struct err *err);

/* Fails unless the spool was opened with lost_keys, which starts a job that counts the events. */
int spool_check_given_up(const struct spool *spool, struct err *err);

/* Sends the output the selected events that are stored now, whichever outputs they were routed to,
 * or else its selected dead letters. Their segments are kept until the replay has passed them. */
int spool_replay_add(struct spool *spool, const char *output_id, const struct selection *selection,
		     bool of_dead_letters, const char *user, uint64_t *id, struct err *err);

/* A replay for the output's receiver, of selected events that were routed to that output. The
 * selection is JSON. The first call with an id begins it, and later ones only ask: -EINPROGRESS
 * until it has ended. */
int spool_fetch(struct spool *spool, const char *output_id, uint64_t id, const char *selection,
		struct fetch_outcome *outcome, struct err *err);

int spool_replay_cancel(struct spool *spool, uint64_t id, const char *user, struct err *err);

/* Keeps every event of the selection's class and tag whose own time or arrival is in its range. */
int spool_hold_add(struct spool *spool, const struct selection *selection, const char *reason,
		   const char *user, uint64_t *id, struct err *err);
int spool_hold_release(struct spool *spool, uint64_t id, const char *user, struct err *err);

/* Puts a period in force that is shorter than the stored one. It must be the one that the agent was
 * last configured with, which status shows as "configured_retain_ms". */
int spool_confirm_retention(struct spool *spool, const char *class_name, uint64_t retain_ms,
			    const char *user, struct err *err);

/* Adds a record to the chain. Takes `details`, an object or NULL, whose members join the record's.
 * Records are not encrypted. */
void spool_record(struct spool *spool, const char *action, const char *user, cJSON *details);

/* Whether every change so far is on disk. While events wait for room no ticket is honoured, but
 * these changes still commit, and `committed` still runs. */
bool spool_ledger_is_saved(const struct spool *spool);
