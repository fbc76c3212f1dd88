/* All that the spool knows beside events and source positions. It is never encrypted, so status
 * and verify need no key.
 *
 * The current state is small and is in every commit, so any one intact commit restores it.
 * The history is written when it changes. */
#pragma once

#include "spool/format/class.h"

typedef ARRAY(char *) record_list; /* JSON */

struct hold {
	uint64_t id;
	int64_t since_ns;
	int64_t until_ns;
	int64_t time_ns;
	char *reason;
	char *user;
	char *class_name; /* NULL for all, as is the next */
	char *tag;	  /* a pattern */
};

static inline bool hold_has_class(const struct hold *hold, const struct spool_class *cls)
{
	return !hold->class_name || strcmp(hold->class_name, cls->name) == 0;
}

enum gap_cause {
	GAP_DAMAGE,
	GAP_LOST_END, /* how many events there were is unknown */
	GAP_DROP_OLDEST,
	GAP_NOT_REQUIRED,
	GAP_CURSOR,
	GAP_DEAD_LETTERS,
	GAP_UNREAD, /* lines of a file, which never became events */
	GAP_LOST_KEY,
	GAP_CAUSE_COUNT,
};

struct gap {
	uint64_t first_seq;
	uint64_t end_seq;
	uint64_t count;
	uint64_t cause;
	uint8_t class_id;
	char *output; /* "" for all */
	int64_t time_ns;
	bool is_announced; /* as an event */

	/* For GAP_UNREAD; otherwise NULL and 0. */
	char *input;
	char *path;
	uint64_t bytes; /* at least; 0 if unknown */
};

/* For a gap of events that need not be neighbours. */
static inline void gap_add_event(struct gap *gap, uint64_t seq)
{
	gap->first_seq = gap->count++ ? MIN(gap->first_seq, seq) : seq;
	gap->end_seq = MAX(gap->end_seq, seq + 1);
}

/* See spool_set_value. */
struct ledger_value {
	char *key;
	struct buf bytes;
	uint64_t change; /* not stored: which of the ledger's changes set it */
};

struct ledger {
	/* The current state. */
	uint64_t max_size;
	struct key_id encryption_key;
	struct key_id signing_key;
	uint64_t last_hold;
	uint64_t last_replay;
	uint64_t last_record;
	uint64_t last_letter;
	uint64_t letter_count; /* at least this many should be on disk */
	uint64_t gap_count;
	uint64_t gap_events;
	uint64_t sent_head_link;
	struct ledger_clock clock;
	ARRAY(struct hold) holds;
	ARRAY(struct ledger_value) values;
	struct {
		struct spool_class items[MAX_CLASSES]; /* by their ids; they never move */
		size_t count;
	} classes;

	/* The history: the latest of each, as the segments that recorded them may be gone. */
	ARRAY(struct gap) gaps;
	record_list records;
	char *head; /* JSON: the latest signed head; NULL or "" for none */
};

/* Gives a zeroed ledger the classes that always exist. */
void ledger_init(struct ledger *ledger);
void ledger_release(struct ledger *ledger);
void ledger_clear_current(struct ledger *ledger);
void ledger_clear_history(struct ledger *ledger);

#define ledger_default(ledger) (&(ledger)->classes.items[CLASS_DEFAULT])

/* Blocks may outlive the state that named their class, so this adds one that is not known. */
struct spool_class *ledger_class(struct ledger *ledger, uint8_t id);

struct spool_class *ledger_named_class(struct ledger *ledger, const char *name); /* or NULL */

/* For names that a user typed: -ENOENT lists the ones there are. Every output that the spool knows
 * has an account in `default`, which is the one found. */
int ledger_find_class(struct ledger *ledger, const char *name, struct spool_class **cls,
		      struct err *err);
int ledger_find_account(const struct ledger *ledger, const char *id, struct account **account,
			struct err *err);

/* Whether a period or a hold keeps any event after its delivery. */
bool ledger_retains(const struct ledger *ledger);

/* Whether a hold may keep events of the class. */
bool ledger_holds(const struct ledger *ledger, const struct spool_class *cls);

struct ledger_value *ledger_value(const struct ledger *ledger, const char *key); /* or NULL */

void ledger_remove_value(struct ledger *ledger, struct ledger_value *value);
void ledger_remove_hold(struct ledger *ledger, struct hold *hold);
void ledger_remove_gap(struct ledger *ledger, struct gap *gap);
