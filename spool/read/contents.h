/* What a spool holds, as both a reading command and the agent know it.
 *
 * The segments' final blocks come first, then the tail: the blocks that are on disk only in
 * provisional form, and are therefore kept in memory. With the ledger's missing ranges they cover
 * every sequence number below end_seq. */
#pragma once

#include "spool/disk/folder.h"
#include "spool/format/columns.h"
#include "spool/format/head.h"
#include "spool/format/ledger.h"
#include "spool/format/positions.h"
#include "spool/read/block_cache.h"
#include "spool/view.h"

enum { MAX_OWED_RANGES = 16 };

/* 2025-01-01, before any holdfast was built: a clock that says less has not been set. */
#define CLOCK_IS_SET_NS INT64_C(1735689600000000000)

struct letter_file {
	struct block_file_id file;
	uint64_t size;
	uint64_t count;
	struct key_id key;
};

typedef ARRAY(uint64_t) seq_list;

/* The events that have a dead letter under one output's name, on disk or staged. */
struct letter_set {
	char *name;
	seq_list seqs; /* in order */
	seq_list removed;
};

/* Damage that is not yet recorded. A zeroed one is empty and ready. */
struct damage {
	ARRAY(char *) faults; /* a sentence for each */
	range_list seqs;
	range_list links;
	bool is_end_lost;
	uint64_t lost_letters;
};

struct spool_view {
	struct arena arena; /* the path and the keys */
	struct folder folder;
	struct block_context block_context;
	struct ledger ledger;
	struct positions positions; /* read for the agent only */
	segment_list segments;
	block_list tail;
	struct block_cache cache;
	ARRAY(struct letter_file) letter_files;
	ARRAY(struct letter_set) letter_sets;
	bool letters_need_count; /* a file does not hold what it was thought to */
	file_list undeleted;	 /* segments whose deletion is recorded but not done */
	uint64_t newest_id;	 /* of a segment */
	struct chain_position chain;
	uint64_t final_end;
	uint64_t end_seq;
	uint64_t counted_end; /* the accounts know nothing of events from here on */
	uint64_t active_id;   /* the segment that this process writes, whose index must stay */
	struct damage damage; /* from opening it */
	struct buf scratch;
	uint64_t index_uses;
};

/* Loads the keys. view_free follows even if this fails. */
int view_init(struct spool_view *view, const struct spool_config *config, struct err *err);

/* Reads what the folder holds, and writes nothing. -ENOENT if that is no spool. */
int view_recover(struct spool_view *view, bool wants_positions, struct err *err);
void view_free(struct spool_view *view);

/* Whether a running agent has deleted the segment, which may be NULL, since the view was opened. */
bool view_segment_was_deleted(const struct spool_view *view, const struct segment *segment);
