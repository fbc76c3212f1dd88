/* What a spool holds, as both a view and the agent know it, and how events are found in it.
 *
 * The segments' final blocks come first, then the tail: the blocks that are on disk only in
 * provisional form, and are therefore kept in memory. Together with the ledger's holes they cover
 * every sequence number below end_seq. */
#pragma once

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
	struct file_id file;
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
	struct block_codec codec;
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

/* recover.c */

/* Loads the keys and opens the folder. view_free follows even if this fails. */
int view_init(struct spool_view *view, const struct spool_config *config, struct err *err);

/* Reads what the folder holds, and writes nothing. -ENOENT if that is no spool. */
int view_recover(struct spool_view *view, bool wants_positions, struct err *err);
void view_free(struct spool_view *view);

/* view.c */

/* Whether a running agent has deleted the segment, which may be NULL, since the view was opened. */
bool view_segment_was_deleted(const struct spool_view *view, const struct segment *segment);

/* read.c */

/* A block of events, in a segment or in the tail. Valid until the spool changes. */
struct block_ref {
	uint64_t first_seq;
	uint64_t end_seq;
	struct segment *segment;
	struct block_location location;
	const struct block *in_tail;
};

struct segment *view_segment(const struct spool_view *view, uint64_t seq); /* or NULL */
int view_index(struct spool_view *view, struct segment *segment, struct err *err);
uint64_t view_first_seq(const struct spool_view *view);

/* Finds the block that holds the first event at or after seq that is in no hole. Both numbers are
 * the spool's end if there is none. With -EBADMSG they tell which events are missing. */
int view_find(struct spool_view *view, uint64_t seq, struct block_ref *ref, struct err *err);

int view_fetch_clear(struct spool_view *view, const struct block_ref *ref,
		     struct block_outputs *owed, struct err *err); /* valid until the next fetch */

/* Fills an empty page with the block's events from `from` to just before `to`: those that are owed
 * to the account, or all if that is NULL. */
int view_load(struct spool_view *view, const struct block_ref *ref, const struct account *account,
	      uint64_t from, uint64_t to, struct spool_page *page, struct err *err);

int view_count_block(struct spool_view *view, const struct block_ref *ref,
		     const struct account *account, uint64_t from, uint64_t to, uint64_t *count,
		     struct err *err);

/* Counts the intact events in a range that are owed to the account. */
int view_count(struct spool_view *view, const struct account *account, uint64_t from, uint64_t to,
	       uint64_t *count, struct err *err);

struct block_ref block_ref_in_tail(const struct block *block);

/* Where to go on if the selection rules out the whole segment at seq; else seq. */
uint64_t view_skip_unselected(const struct spool_view *view, const struct matcher *matcher,
			      uint64_t seq);
bool block_ref_may_match(const struct block_ref *ref, const struct matcher *matcher);
void page_select(struct spool_page *page, struct matcher *matcher);

/* inspect.c */

void damage_add(struct damage *damage, const char *format, ...) PRINTF_LIKE(2);
void damage_free(struct damage *damage);

/* Is shown each intact chained block, in order. */
typedef void (*block_fn)(void *context, const struct block_header *header, struct str bytes);

/* Reads every block of a segment, and notes what should be there and is not. */
int integrity_check_segment(struct spool_view *view, struct segment *segment, struct damage *damage,
			    block_fn visit, void *context, struct err *err);

/* The same, and notes changes to the rest of a closed file too. */
int integrity_check_file(struct spool_view *view, struct segment *segment, struct damage *damage,
			 block_fn visit, void *context, struct err *err);

/* Notes what is missing between the segments and in the tail. */
void integrity_check_boundaries(const struct spool_view *view, struct damage *damage);

/* letters.c */

/* A dead letter as it is stored. */
struct letter {
	struct letter_file *file;
	const struct block_header *header;
	struct str bytes;
	struct str output;
};

/* A result other than 0 ends the walk and is returned. */
typedef int (*letter_fn)(void *context, const struct letter *letter);

/* The file that holds this number, or else the next one; NULL if there are no files. */
struct letter_file *letters_file(const struct spool_view *view, uint64_t number);

/* The first number of the file after it; UINT64_MAX for the last or NULL. */
uint64_t letters_file_end(const struct spool_view *view, const struct letter_file *file);

/* Both visit the intact letters in order. */
int letters_each_in_file(struct spool_view *view, struct letter_file *file, uint64_t from_number,
			 letter_fn visit, void *context, struct err *err);
int letters_each(struct spool_view *view, letter_fn visit, void *context, struct err *err);

/* Fills an empty page with the letter's event, if the selector, which may be NULL, wants it.
 * The reason lives in the page. */
int letter_open(struct spool_view *view, const struct letter *letter, struct matcher *matcher,
		struct spool_page *page, const char **reason, struct err *err);

/* Counts the letters on disk anew, for each file and each output. */
int letters_count(struct spool_view *view, struct damage *damage, struct err *err);
void letters_free(struct spool_view *view);

/* Whether the letters stored under a name are this output's. With NULL, all are. */
bool letters_belong(const struct spool_view *view, struct str name, const char *output_id);
uint64_t letters_of(const struct spool_view *view, const char *output_id);
bool letters_have(const struct spool_view *view, const char *output_id, uint64_t seq);

void letters_add(struct spool_view *view, struct str name, uint64_t seq);

/* Removals take effect together, with letters_apply_removals. */
void letters_remove(struct spool_view *view, struct str name, uint64_t seq);
void letters_apply_removals(struct spool_view *view);

uint64_t letters_size(const struct spool_view *view);
uint64_t letters_total(const struct spool_view *view);

/* quota.c */

uint64_t view_used(const struct spool_view *view); /* bytes, as the quota counts them */
uint64_t view_reserve_target(const struct spool_view *view);
uint64_t view_letter_share(const struct spool_view *view);

/* What the quota and the disk leave for new events, and what one more commit may need of it. */
uint64_t view_intake_room(const struct spool_view *view);
uint64_t view_intake_margin(const struct spool_view *view);

/* When retention will have filled the quota, at the rate so far; 0 for never. */
int64_t view_full_at(const struct spool_view *view, int64_t now_ns);

/* report.c */

void hold_report(const struct hold *hold, cJSON *entry);
cJSON *gap_to_json(const struct gap *gap);
void view_report(struct spool_view *view, bool is_full, cJSON *status);
