/* Finding, decoding and counting stored events. */
#pragma once

#include "spool/read/contents.h"

/* A block of events, in a segment or in the tail. Valid until the spool changes. */
struct block_ref {
	struct spool_class *cls;
	uint64_t first_seq;
	uint64_t end_seq;
	struct segment *segment;
	struct block_location location;
	struct block *in_tail;
};

struct segment *class_segment(const struct spool_class *cls, uint64_t seq); /* or NULL */
int view_index(struct spool_view *view, struct segment *segment, struct err *err);
uint64_t class_first_seq(const struct spool_class *cls);

/* Finds the block that holds the first event at or after seq that is not recorded as missing.
 * If there is none, both numbers are the end. With -EBADMSG they tell which events are damaged. */
int view_find(struct spool_view *view, struct spool_class *cls, uint64_t seq, struct block_ref *ref,
	      struct err *err);

int view_fetch_clear(struct spool_view *view, const struct block_ref *ref,
		     struct block_outputs *owed, struct err *err); /* valid until the next fetch */

/* Fills an empty page with the block's events from `from` to just before `to`: those that are owed
 * to the account, or all if that is NULL. With the id of the output that they are going to, it also
 * sets `skipped` and `is_unrouted`. */
int view_load_for(struct spool_view *view, const struct block_ref *ref,
		  const struct account *account, const char *recipient, uint64_t from, uint64_t to,
		  struct spool_page *page, struct err *err);

static inline int view_load(struct spool_view *view, const struct block_ref *ref,
			    const struct account *account, uint64_t from, uint64_t to,
			    struct spool_page *page, struct err *err)
{
	return view_load_for(view, ref, account, NULL, from, to, page, err);
}

int view_count_block(struct spool_view *view, const struct block_ref *ref,
		     const struct account *account, uint64_t from, uint64_t to, uint64_t *count,
		     struct err *err);

/* Counts the intact events in a range that are owed to the account. */
int view_count(struct spool_view *view, const struct account *account, uint64_t from, uint64_t to,
	       uint64_t *count, struct err *err);

/* One block of that: adds to the count, and moves `from` on. */
int view_count_next(struct spool_view *view, const struct account *account, uint64_t *from,
		    uint64_t to, uint64_t *count, struct err *err);

struct block_ref block_ref_in_tail(struct spool_class *cls, struct block *block);

/* Where to go on if the selection rules out the whole segment at seq; else seq. */
uint64_t class_skip_unselected(const struct spool_class *cls, const struct matcher *matcher,
			       uint64_t seq);
bool block_ref_may_match(const struct block_ref *ref, const struct matcher *matcher);
void page_select(struct spool_page *page, struct matcher *matcher);
