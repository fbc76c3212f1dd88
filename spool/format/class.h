/* A class is a sequence of events of its own: its numbers, chain, segments, cursors and replays.
 *
 * Its segments' final blocks come first, then the tail: the blocks that are on disk only in
 * provisional form, and are therefore kept in memory. With the missing ranges they cover every
 * sequence number below end_seq. */
#pragma once

#include "spool/format/clock.h"
#include "spool/format/missing_ranges.h"
#include "spool/format/segment.h"
#include "spool/spool.h"

/* For each segment: its entry in the folder, the filesystem's map, and the rest of its last page.
 */
#define FILE_OVERHEAD (4 * KIB)

/* The events from `from` to just before `until` that were routed to an output of this name. */
struct owed_range {
	char *name;
	uint64_t from;
	uint64_t until;
};

/* An output's cursor and counts in one class. All that it was ever owed there is waiting,
 * delivered, dead or lost. */
struct account {
	char *id;
	bool is_required;
	bool is_configured;
	uint64_t cursor;
	uint64_t owed_until; /* nothing from here on is owed */
	uint64_t waiting;
	uint64_t delivered;
	uint64_t dead;
	uint64_t lost;
	ARRAY(struct owed_range) owed_ranges; /* its own, then those that `cursor move` gave it */

	/* Not stored. */
	struct spool_class *cls;
	uint64_t arriving;	 /* owed by the commit that is under way */
	uint64_t revision;	 /* see spool_cursor_revision */
	bool is_lagging;	 /* it lost events for room, and has not caught up since */
	ARRAY(uint64_t) refused; /* in order: dead letters that the cursor has yet to pass */
};

/* A dead letter that a replay has handed to its output. */
struct resent_letter {
	uint64_t number;
	uint64_t seq;
	struct block *refusal; /* the letter as it was refused again; NULL if it was not */
};

struct replay {
	uint64_t id;
	char *output;
	char *selection; /* JSON */
	bool of_letters;
	uint64_t next;
	uint64_t end;
	uint64_t delivered;

	/* Not stored. In order; those before `next` are settled, and wait for their files to be
	 * rewritten. The position that is stored stays before them, so a crash sends them again. */
	ARRAY(struct resent_letter) resent;
	uint64_t rewritten_to; /* the prepared rewrite covers those before this */
};

typedef ARRAY(uint64_t) seq_list;

/* The events that have a dead letter under one output's name, on disk or staged. */
struct letter_set {
	char *name;
	const struct known_error *error; /* their reason; NULL if it cannot be read */
	seq_list seqs;			 /* in order */
	seq_list removed;
	int64_t since_ns; /* the earliest refusal since it was empty or counted */
};

/* How far a class had come at a commit. */
struct class_end {
	struct chain_position chain;
	uint64_t final_end;   /* the first event that is in no final block */
	uint64_t seq;	      /* the number after the last event */
	int64_t kept_from_ns; /* of its newest segment */
};

struct spool_class {
	uint8_t id;

	/* In the ledger. */
	char name[LONGEST_CLASS_NAME + 1];
	struct class_config config; /* with the retention that is in force */
	uint64_t configured_retain_ms;
	bool is_configured;
	ARRAY(struct account) accounts;
	ARRAY(struct replay) replays;
	range_list missing_seqs;
	range_list missing_links;
	ARRAY(struct correction) corrections; /* in order; in the history */

	/* What is on disk. */
	struct class_end end;
	segment_list segments; /* in the order of the chain */
	uint64_t older_size;   /* what all but the last take; see class_recount */
	block_list tail;
	ARRAY(struct letter_set) letter_sets;
	uint64_t counted_end; /* the accounts know nothing of events from here on */
	uint64_t active_id;   /* the segment that this process writes, whose index must stay */
};

/* One that the spool itself fills. */
static inline bool class_is_built_in(const struct spool_class *cls)
{
	return cls->id == CLASS_HOLDFAST || cls->id == CLASS_AUDIT;
}

/* How long one segment takes events, which is how much later than its time an event may expire. */
static inline uint64_t class_segment_span_ms(const struct spool_class *cls)
{
	const uint64_t day_ms = UINT64_C(24) * 3600 * 1000;

	return cls->config.retain_ms ? MIN(cls->config.retain_ms / 8, day_ms) : day_ms;
}

/* The period of a class that is known only from its files. It is longer than any that can be set.
 */
#define UNKNOWN_PERIOD_MS (UINT64_C(101) * 365 * 24 * 3600 * 1000)

/* Without a name it is called by its number, and its period is unknown. */
void class_init(struct spool_class *cls, uint8_t id, const char *name);
void class_set_name(struct spool_class *cls, struct str name);
bool class_name_is_valid(struct str name);

bool class_is_awaited(const struct spool_class *cls); /* by any output */

/* Whether it makes its own room when full, retention and holds aside. */
bool class_drops_oldest(const struct spool_class *cls);

/* What its segments take on disk. Recount after a change to any but the last. */
uint64_t class_size(const struct spool_class *cls);
void class_recount(struct spool_class *cls);

/* Forgets the provisional blocks that final ones have replaced. */
void class_trim_tail(struct spool_class *cls);

/* The first segment that ends after this link, or NULL. */
struct segment *class_segment_from_link(const struct spool_class *cls, uint64_t link);

/* Adds the segment in its place, instead of any that has its id or some of its links. */
void class_put_segment(struct spool_class *cls, const struct segment *segment);

struct account *class_account(const struct spool_class *cls, const char *id); /* or NULL */
struct account *class_add_account(struct spool_class *cls, struct str id, uint64_t cursor);
void class_remove_account(struct spool_class *cls, struct account *account);

/* Whose the dead letters stored under this name are: the output's of that name or, if there is
 * none, the output's that it was moved to. NULL if nobody's. */
struct account *class_letter_owner(const struct spool_class *cls, struct str name);

/* Notes that an event at or after the cursor has a dead letter. */
void account_refuse(struct account *account, uint64_t seq);
void account_free(struct account *account);

/* Both may give NULL. The second finds an output's first replay of dead letters. */
struct replay *class_replay(const struct spool_class *cls, uint64_t id);
struct replay *class_letter_replay(const struct spool_class *cls, const char *output_id);
void class_remove_replay(struct spool_class *cls, struct replay *replay);
void replay_forget_resent(struct replay *replay, size_t count); /* the first ones */

/* Forgets the lists that are in the ledger. */
void class_clear(struct spool_class *cls);
void class_free(struct spool_class *cls);
