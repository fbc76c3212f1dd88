/* One commit, as it runs off the loop thread: compressing, chaining, signing, writing, syncing and
 * deleting. The loop prepares it, leaves it and all that it points to alone while it runs, and then
 * takes over its results. After a failure the spool on disk is as it was, but for the dead letters
 * written and the files removed, which the results tell. */
#pragma once

#include "spool/disk/lmdb_writer.h"
#include "spool/read/contents.h"

/* What lasts from one commit to the next. */
struct writer {
	struct block_context block_context;
	struct lmdb_writer *lmdb; /* NULL: the next commit opens a segment */
	uint32_t commits;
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

struct commit {
	struct writer *writer;
	struct allocator allocator;
	uint64_t reserve_target; /* the size that the reserve file should have */
	uint64_t growth;	 /* how much to allocate ahead when the segment must grow */
	uint64_t letter_file_limit;
	int64_t now_ns;

	/* What to write. The lists borrow their items. */
	block_list blocks; /* the tail (provisional blocks of earlier commits), then new events */
	size_t tail_count;
	block_list letters;
	ARRAY(char *) records;
	const struct positions *positions;
	struct buf current;	 /* the part of the ledger that every commit writes */
	struct buf history;	 /* its other part; empty if that has not changed */
	struct buf catalog;	 /* for a new segment: all that are older than `previous` */
	struct segment previous; /* to be closed first, unless its id is 0 */
	uint64_t end_seq;
	struct hash missing_hash;
	bool finalises;			       /* leaves no tail */
	const struct signing_key *signing_key; /* NULL: it does not sign */
	bool has_intake;		       /* includes the staged events and positions */
	bool rolls;			       /* starts a new segment */
	bool is_last;			       /* before a stop: closes the segment */
	file_list removals;
	const struct rewrite *rewrite; /* made once the commit, which counts on it, is on disk */
	uint64_t newest_id; /* the segment with the latest state, which must outlive a failure */

	/* Results. The segment is given too; its index gets the new blocks only. */
	struct segment segment;
	size_t final_count; /* of `blocks` */
	bool has_final_state;
	char *head;
	size_t letters_written;
	ARRAY(struct letter_file) letter_files; /* with the count of letters added */
	size_t removed_count;
	int rewrite_rc; /* with err */
	int rc;
	struct err err;
};

void commit_run(struct commit *commit);
void commit_free(struct commit *commit);
void writer_free(struct writer *writer);
