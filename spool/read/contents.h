/* What a spool holds, as both a reading command and the agent know it. */
#pragma once

#include "spool/disk/catalog.h"
#include "spool/format/columns.h"
#include "spool/format/head.h"
#include "spool/format/ledger.h"
#include "spool/format/positions.h"
#include "spool/read/block_cache.h"
#include "spool/view.h"

enum { MAX_OWED_RANGES = 16 };

struct letter_file {
	struct block_file_id file;
	uint64_t size;
	uint64_t count;
	struct key_id key;
	uint64_t classes; /* a bit for each that has letters in it */
};

/* Damage that is not yet recorded. A zeroed one is empty and ready. */
struct damage {
	ARRAY(char *) faults; /* a sentence for each */
	struct class_damage {
		range_list seqs;
		range_list links;
	} classes[MAX_CLASSES];
	bool is_end_lost;
	uint64_t lost_letters;
};

struct spool_view {
	struct arena arena; /* the path and the keys */
	struct folder folder;
	int reader_lock; /* see folder_lock_segments; negative for none */
	struct block_context block_context;
	struct ledger ledger;	  /* with the classes, and so the segments */
	unsigned format;	  /* of the latest state */
	struct hash current_hash; /* of the ledger's part in that state */
	struct hash state_mac;
	struct catalog catalog;
	bool has_uncataloged;	    /* some closed segment is not in the catalog as it is now */
	struct positions positions; /* read only if asked for */
	key_list position_keys;	    /* that were lacking for it */
	struct block_cache cache;
	ARRAY(struct letter_file) letter_files;
	bool letters_need_count; /* a file does not hold what it was thought to */
	file_list undeleted;	 /* segments whose deletion is recorded but not done */
	segment_list leaving;	 /* the entries of those whose record is not on disk yet */
	uint64_t newest_id;	 /* of an LMDB segment */
	uint64_t last_appended_id;
	uint64_t capacity;    /* the quota, or what the disk allowed of it when last measured */
	struct damage damage; /* from opening it */
	struct buf scratch;
	uint64_t index_uses;
	int64_t saved_time_ns;	       /* the believed time of the last commit */
	struct correction unset_clock; /* as it was last seen; zeroes if it was not */
};

/* Loads the keys. view_free follows even if this fails. */
int view_init(struct spool_view *view, const struct spool_config *config, struct err *err);

/* Reads what the folder holds, and writes nothing. -ENOENT if that is no spool. */
int view_recover(struct spool_view *view, bool wants_positions, struct err *err);
void view_free(struct spool_view *view);

/* The segment has changed, or was closed: the next commit enters it in the catalog. */
static inline void view_recatalog(struct spool_view *view, struct segment *segment)
{
	segment->is_cataloged = false;
	view->has_uncataloged = true;
}

/* For a new segment that is no LMDB file. */
struct block_file_id view_next_appended_file(const struct spool_view *view,
					     const struct spool_class *cls, uint64_t first_seq);

/* Whether a running agent has deleted the segment, which may be NULL, since the view was opened. */
bool view_segment_was_deleted(const struct spool_view *view, const struct segment *segment);
