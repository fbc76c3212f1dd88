/* What waits for the next commit, and when that is due. Nothing here starts a commit: the scheduler
 * reads due_ms once in each turn of the loop. */
#pragma once

#include "spool/read/contents.h"

#define NOT_DUE UINT64_MAX

/* What waits to join one class. */
struct staged_class {
	struct columns columns;	  /* the block that is being filled */
	block_list blocks;	  /* full ones */
	uint64_t size;		  /* of `blocks`, uncompressed */
	uint64_t committing_size; /* the part of that in the running commit */
	uint64_t next_seq;	  /* after `blocks` */
	uint8_t writer_id[WRITER_ID_SIZE];
	record_list records;
	bool wants_roll;
};

/* The lists keep what is being committed, at their start, until it is on disk. */
struct staging {
	struct spool_view *view;
	uv_loop_t *loop;
	uint64_t flush_interval_ms;
	uint64_t due_ms;
	uint64_t gather_ms; /* how long new events wait for more; at most flush_interval_ms */
	uint64_t limit;	    /* see staging_limit */

	ARRAY(char *) outputs; /* the configured ones, by their bit in event->outputs */
	bool has_outputs;
	uint8_t class_ids[FIRST_CONFIGURED_CLASS + MAX_CONFIGURED_CLASSES]; /* by class_index */
	struct staged_class classes[MAX_CLASSES];
	block_list letters;
	uint64_t letters_size; /* on disk, at most */

	/* The ledger is changed in place, in the view; its changes are only counted here. */
	uint64_t changes;
	uint64_t saved_changes;
	uint64_t commit_began_ms;
	uint64_t unsaved_acks; /* events acknowledged since the last commit began */
	bool has_new_history;
	uint64_t corrections; /* how often the times of stored events have changed */
	uint64_t gaps;	      /* see spool_new_gaps */
	uint64_t ticket;      /* see spool_commit_soon */
	uint64_t saved_ticket;
};

void staging_init(struct staging *staged, struct spool_view *view, uv_loop_t *loop,
		  uint64_t flush_interval_ms);
void staging_free(struct staging *staged);

void staging_due_within(struct staging *staged, uint64_t delay_ms);

/* The ledger has changed, and a commit is due: within the flush interval; at once; or at once and
 * after it the class starts a new segment. One of `default` starts with a snapshot of all state. */
void staging_note_change(struct staging *staged);
void staging_note_urgent_change(struct staging *staged);
void staging_request_roll(struct staging *staged, uint8_t class_id);

/* The change is an output's acknowledgement of this many events. */
void staging_note_acks(struct staging *staged, uint64_t count);

/* Notices that the clock is unset, or has been set, for the times of events. */
void staging_follow_clock(struct staging *staged, const struct machine_time *now);

void staging_set_outputs(struct staging *staged, const struct spool_output *outputs, size_t count);
void staging_add_events(struct staging *staged, const struct event *events, size_t count);

/* A commit begins, and has taken `committing_size` of each class. */
void staging_note_commit(struct staging *staged);

/* Ends the blocks that are being filled, which gives their events their sequence numbers. */
void staging_cut_blocks(struct staging *staged);

/* On a class's events that wait for a commit. As much again may be in the one that runs. */
uint64_t staging_limit(const struct staging *staged);

uint64_t staging_size(const struct staging *staged, uint8_t class_id); /* uncompressed */

/* A block that the running commit has not taken, of a class whose inputs wait for that commit to
 * end; or NULL. The loop has time for it then, which the next commit saves. */
struct block *staging_block_to_compress(const struct staging *staged);

bool staging_has_events(const struct staging *staged);
bool staging_has_intake(const struct staging *staged); /* events or positions */

/* Takes the letter, and gives it its number. */
void staging_add_letter(struct staging *staged, struct block *letter);
uint64_t staging_letters_end(const struct staging *staged); /* the number after the last on disk */

/* letters_count, with the staged ones. Only between commits. */
int staging_count_letters(struct staging *staged, struct damage *damage, struct err *err);
