/* One commit, as it runs off the loop thread: compressing, chaining, signing, writing, syncing and
 * deleting. The loop prepares it, leaves it and all that it points to alone while it runs, and then
 * takes over its results. After a failure the spool on disk is as it was, but for the dead letters
 * written, the segments cataloged and the files removed, which the results tell.
 *
 * The one atomic step is the transaction in the LMDB segment of `default`. It has every class's
 * provisional blocks and end. Other classes' final blocks are appended and synced before it, and
 * count only once it says so. */
#pragma once

#include "core/base/cpu_watch.h"
#include "spool/disk/lmdb_writer.h"
#include "spool/read/contents.h"
#include "spool/write/merged_file.h"

/* What lasts from one commit to the next. */
struct writer {
	struct block_context block_context;
	struct cpu_watch cpu;
	struct lmdb_writer *lmdb; /* NULL: the next commit opens a segment */
	uint64_t provisional_size;
	struct letter_file letters; /* the file to append to; id 0 for a new one */
	uint64_t last_letter_file;
	struct block joined;
	struct buf final;
	struct buf provisional;
	struct buf scratch;
};

/* What is to stay of a file of dead letters. */
struct rewrite {
	struct block_file_id file; /* id 0 for none */
	struct buf bytes;	   /* empty: the file goes */
};

/* One class's part of a commit. The lists borrow their items. */
struct class_commit {
	block_list blocks; /* the tail (provisional blocks of earlier commits), then new events */
	size_t tail_count;
	record_list records;
	bool finalises; /* leaves no tail */
	bool is_new;	/* its segment has no file yet */
	const char *name;

	/* Given, and then results. The segment's index gets the new blocks only. */
	struct class_end end;
	struct segment segment;
	size_t final_count; /* of `blocks` */
	bool has_appended;
	uint64_t previous_size; /* of the segment */
};

struct commit {
	struct writer *writer;
	struct allocator allocator;
	uint64_t reserve_target; /* the size that the reserve file should have */
	uint64_t growth;	 /* how much to allocate ahead when the segment must grow */
	uint64_t letter_file_limit;
	int64_t now_ns;

	/* What to write. The lists borrow their items. */
	ARRAY(struct class_commit) classes; /* by their ids */
	block_list letters;
	const struct positions *positions;
	struct buf current;  /* the part of the ledger that every commit writes */
	struct buf history;  /* its other part; empty if that has not changed */
	segment_list closed; /* for the catalog; those without a checksum are closed first */
	struct hash ledger_hash;
	struct spool_id spool_id;
	const struct signing_key *signing_key; /* or NULL */
	bool signs;
	bool has_intake; /* includes the staged events and positions */
	bool has_events; /* new ones */
	bool is_last;	 /* before a stop: closes the segments */
	file_list removals;
	const struct rewrite *rewrite; /* made once the commit, which counts on it, is on disk */
	struct merge *merge;	       /* made after the commit too */
	uint64_t newest_id; /* the segment with the latest state, which must outlive a failure */

	/* Results. The catalog is given too. */
	struct catalog catalog;
	bool has_cataloged;
	bool has_final_state;
	char *head;
	size_t letters_written;
	ARRAY(struct letter_file) letter_files; /* with the count of letters added */
	size_t removed_count;
	int rewrite_rc; /* with err */
	int rc;
	struct err err;
};

#define commit_default(commit) (&(commit)->classes.items[CLASS_DEFAULT])

void commit_run(struct commit *commit);
void commit_free(struct commit *commit);
void writer_free(struct writer *writer);
