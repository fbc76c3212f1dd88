/* The spool as the holder of its lock has it: its contents, and what is staged for them.
 * All of this belongs to the loop thread, except `writer` and `commit` while is_committing. */
#pragma once

#include "core/base/log.h"
#include "spool/manage.h"
#include "spool/write/commit.h"

/* A command whose work takes many turns of the loop. One runs at a time. */
struct job {
	enum { JOB_NONE, JOB_PURGE } kind;
	char *output;  /* NULL for all */
	uint64_t next; /* numbers of dead letters */
	uint64_t end;
	uint64_t planned_to;

	/* The outcome of the latest. */
	uint64_t count;
	int rc;
	struct err err;
};

/* What the loop must remember of the commit that is under way. */
struct pending_commit {
	uint64_t ticket;
	uint64_t changes;
	bool has_intake;
	bool is_part;
	bool rolls;
	bool is_overdue; /* the next one is due already */
	uint64_t used;	 /* of the segment, before */
};

struct spool {
	struct spool_view view;
	struct spool_config config;
	struct spool_listener *listener;
	uv_loop_t *loop;
	uv_timer_t commit_timer;
	uv_timer_t tick_timer;
	uv_work_t work;
	struct writer writer;
	struct commit commit;
	struct pending_commit pending;
	uint8_t writer_id[WRITER_ID_SIZE];
	ARRAY(char *) outputs; /* the configured ones, by bit */
	bool has_outputs;

	/* Staged. Lists keep what is being committed, at their start, until that is on disk. */
	struct columns columns;
	block_list blocks;
	uint64_t blocks_size;
	uint64_t writing_size; /* the part of blocks_size that is being committed */
	uint64_t next_seq;     /* after `blocks` */
	block_list letters;
	uint64_t letters_size;
	ARRAY(char *) records;
	struct rewrite rewrite;
	bool is_rewrite_planned;
	struct job job;
	uint64_t unsaved_acks; /* events that were acknowledged since the last commit began */
	uint64_t changes;      /* to the ledger */
	uint64_t saved_changes;
	bool has_new_history;
	uint64_t ticket;
	uint64_t honoured_ticket;

	/* What the next commit should do. */
	bool wants_roll;
	bool wants_closing; /* the newest segment is old */
	bool wants_signature;
	uint64_t sign_at_ms;  /* 0 if nothing waits for a signature */
	uint64_t close_at_ms; /* 0 if the newest segment has no events */
	uint64_t reclaim_at_ms;
	uint64_t last_growth;
	struct head head; /* the latest; zeroes for none */

	/* Room. */
	uint64_t capacity; /* the quota, or what the disk allows of it */
	uint64_t intake_room;
	uint64_t intake_margin;
	size_t max_event_size;
	bool is_refused; /* the staged events did not fit */
	bool lacks_room; /* and that was for want of space */
	bool is_stuck;	 /* not even the cursors did */
	uint64_t wanted; /* bytes that it would take */
	uint64_t retry_at_ms;
	uint64_t patient_until_ms; /* with the outputs, before dropping; 0 while there is room */
	bool letters_need_room;
	struct log_fault full_fault;
	struct log_fault forecast_fault;

	/* The wall clock at the last tick, and how far it has jumped ahead. */
	int64_t wall_ns;
	int64_t uptime_ns;
	int64_t jumped_ns;

	bool is_committing;
	bool has_failed;
	bool is_closing;
	unsigned closing_step;
	unsigned open_handles;
};

static inline uint64_t spool_segment_target(const struct spool *spool)
{
	return MIN(spool->capacity / 8, 8 * MIB);
}

static inline bool spool_is_full(const struct spool *spool)
{
	return spool->is_refused || spool->intake_room < spool->intake_margin;
}

/* spool.c */

/* Stages an event of the spool's own for every output. Takes `details`. */
void spool_announce(struct spool *spool, const char *kind, const char *message, cJSON *details);

void spool_await_signature(struct spool *spool);
void spool_free(struct spool *spool);

/* Ends the block that is being filled. */
void spool_cut_block(struct spool *spool);

/* schedule.c */

void spool_schedule_start(struct spool *spool);
void spool_schedule_commit(struct spool *spool, uint64_t within_ms);
void spool_schedule_change(struct spool *spool); /* of the ledger, within the flush interval */
void spool_schedule_roll(struct spool *spool);	 /* a new segment, and so a new snapshot, at once */
void spool_schedule_acks(struct spool *spool, uint64_t events); /* a change by acknowledgement */
bool spool_has_room_to_retry(const struct spool *spool);

/* flight.c */

void flight_measure_room(struct spool *spool);
void flight_measure_capacity(struct spool *spool);

/* The room for a write; for one that brings no new events, it includes the reserve. */
struct allocator flight_room(const struct spool *spool, bool has_new_events);

/* Whether so much is staged that it may never fit at once. */
bool flight_is_outsized(const struct spool *spool);
bool flight_is_unsigned(struct spool *spool);

void pending_commit_prepare(struct spool *spool, bool with_intake, bool is_last);
void pending_commit_apply(struct spool *spool);

/* records.c */

void spool_add_gap(struct spool *spool, struct gap gap, const char *output_id, const char *user);
void spool_announce_pending(struct spool *spool);

/* damage.c */

/* Turns findings into holes and gaps, and corrects the accounts. */
void spool_record_damage(struct spool *spool, const struct damage *damage, const char *user);

/* Records the damage behind a -EBADMSG from view_find or view_load. */
int spool_salvage(struct spool *spool, const struct block_ref *ref, struct err *err);

/* cursors.c */

/* spool_read, of the events before `to` that the selector, which may be NULL, wants. */
int spool_read_selected(struct spool *spool, const char *output_id, struct matcher *matcher,
			uint64_t from, uint64_t to, struct spool_page *page, struct err *err);

/* Moves the cursor forward, over `passed` events that it was owed. Those without a dead letter are
 * added to `*outcome`, one of the account's counts, and their number is returned. */
uint64_t account_pass(struct spool *spool, struct account *account, uint64_t next_seq,
		      uint64_t passed, uint64_t *outcome);

/* reclaim.c */

/* Decides which segments go, for the next commit to record and delete. */
void spool_reclaim(struct spool *spool);

/* retention.c */

bool spool_keeps(const struct spool *spool, const struct segment *segment); /* by period or hold */
void spool_check_clock(struct spool *spool);
void spool_set_retention(struct spool *spool, uint64_t retain_ms, const char *user);

/* dead.c */

uint64_t letter_size_bound(const struct block *letter);
struct str staged_letter_output(const struct block *letter);
uint64_t spool_letters_end(const struct spool *spool); /* the number after the last on disk */
int spool_count_letters(struct spool *spool, struct damage *damage, struct err *err);

/* purge.c */

/* Between commits: chooses the file that the next one rewrites. */
void spool_plan_rewrite(struct spool *spool);

/* After the commit that was to make it. `failure` may be NULL. */
void spool_finish_rewrite(struct spool *spool, const struct err *failure);

/* replay.c */

/* Ends the replays that have sent all, and whose dead letters are removed. */
void spool_finish_replays(struct spool *spool);
