/* A spool as it was at one moment, for reading. A view writes nothing and holds nothing up, so it
 * works beside a running agent and on a read-only copy. */
#pragma once

#include "core/query/selection.h"
#include "spool/spool.h"

struct spool_view;

/* Uses the path and the encryption keys. Without the keys all but events and dead letters can be
 * read; those fail with -ENOKEY. -ENOENT if there is no spool. */
int spool_view_open(struct spool_view **view, const struct spool_config *config, struct err *err);
void spool_view_close(struct spool_view *view);

/* Whether it was opened without the key that now encrypts. */
bool spool_view_lacks_key(const struct spool_view *view);

/* Also reads what spool_save_state has saved, which takes the encryption keys. */
int spool_view_open_with_states(struct spool_view **view, const struct spool_config *config,
				struct err *err);
struct str spool_view_state(const struct spool_view *view, const char *owner, struct str key);
void spool_view_each_state(const struct spool_view *view, const char *owner, spool_state_fn visit,
			   void *context);

/* Visits the owners that have this key. A result other than 0 ends the walk and is returned. */
int spool_view_each_owner(const struct spool_view *view, struct str key,
			  int (*visit)(void *context, const char *owner), void *context);

/* What spool_report adds. */
void spool_view_report(struct spool_view *view, cJSON *status);

bool spool_view_is_encrypted(const struct spool_view *view);

struct spool_time spool_view_time(const struct spool_view *view);

/* See spool_set_value. */
struct str spool_view_value(const struct spool_view *view, const char *key);
struct str spool_view_first_value(const struct spool_view *view, const char *key_prefix);

/* The end of the chain of `default`: {"link", "hash", "end_seq"}. The caller deletes it. */
cJSON *spool_view_head(const struct spool_view *view);

/* In the walks below, what a visit is given lasts until it returns, and a result other than 0 ends
 * the walk and is returned. */

struct spool_scan {
	struct matcher *matcher; /* NULL selects all */
	const char *pending_for; /* if not NULL, only what this output is still owed */
	void *context;
	/* Selected events of one class, in order; there may be none. Classes are merged by arrival.
	 * done of total is progress. */
	int (*events)(void *context, const struct spool_page *page, uint64_t done, uint64_t total);
	/* Optional. Events that might have been selected are lost to damage; the walk goes on.
	 * is_recorded tells whether the spool already lists this as a gap. */
	void (*lost)(void *context, const char *class_name, uint64_t first_seq, uint64_t last_seq,
		     bool is_recorded);
	/* Optional. Events that might have been selected were deleted by the rules, or have been
	 * since the view was opened. Without it, the latter ends the walk with -ESTALE. */
	void (*deleted)(void *context, const char *class_name, uint64_t first_seq,
			uint64_t last_seq);
};

/* -ENOENT for an unknown class or pending_for; -E2BIG if the matcher cannot decide on an event. */
int spool_view_scan(struct spool_view *view, const struct spool_scan *scan, struct err *err);

struct dead_letter {
	const struct event *event;
	struct value refusal;	       /* an object: output, reason and time */
	const struct event *described; /* the event with that as `dead_letter`, for selections */
};

typedef int (*dead_letter_fn)(void *context, const struct dead_letter *letter);

/* Oldest first. The matcher, which may be NULL, takes the time of refusal as the arrival.
 * -EBADMSG, after the walk, if some were damaged, or removed since the view was opened. */
int spool_view_each_dead_letter(struct spool_view *view, struct matcher *matcher,
				dead_letter_fn visit, void *context, struct err *err);

/* The chain's records, oldest first: {"number", "time", "action", "user", ...}. "user" is null for
 * what the agent did unasked. What people did, and the latest others, outlive their segments.
 * -EBADMSG, after the walk, if damage that is not on record may have taken some. */
typedef int (*spool_record_fn)(void *context, const cJSON *record);
int spool_view_each_record(struct spool_view *view, spool_record_fn visit, void *context,
			   struct err *err);
