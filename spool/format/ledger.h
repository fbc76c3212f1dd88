/* All that the spool knows beside events and source positions. It is never encrypted, so status
 * and verify need no key.
 *
 * The current state is small and is in every commit, so any one intact commit restores it.
 * The history is written when it changes, and the catalog when a segment opens. */
#pragma once

#include "spool/format/missing_ranges.h"
#include "spool/format/segment.h"

/* The events from `from` to just before `until` that were routed to an output of this name. */
struct owed_range {
	char *name;
	uint64_t from;
	uint64_t until;
};

/* An output's cursor and counts. All that it was ever owed is waiting, delivered, dead or lost. */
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
	uint64_t arriving;	 /* owed by the commit that is under way */
	uint64_t revision;	 /* see spool_cursor_revision */
	bool is_lagging;	 /* it lost events for room, and has not caught up since */
	ARRAY(uint64_t) refused; /* in order: dead letters that the cursor has yet to pass */
};

struct hold {
	uint64_t id;
	int64_t since_ns;
	int64_t until_ns;
	int64_t time_ns;
	char *reason;
	char *user;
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

enum gap_cause {
	GAP_DAMAGE,
	GAP_LOST_END, /* how many events there were is unknown */
	GAP_DROP_OLDEST,
	GAP_NOT_REQUIRED,
	GAP_CURSOR,
	GAP_DEAD_LETTERS,
	GAP_UNREAD, /* lines of a file, which never became events */
	GAP_CAUSE_COUNT,
};

struct gap {
	uint64_t first_seq;
	uint64_t end_seq;
	uint64_t count;
	uint64_t cause;
	char *output; /* "" for all */
	int64_t time_ns;
	bool is_announced; /* as an event */

	/* For GAP_UNREAD; otherwise NULL and 0. */
	char *input;
	char *path;
	uint64_t bytes; /* at least; 0 if unknown */
};

struct ledger {
	/* The current state. */
	uint64_t max_size;
	uint64_t retain_ms;
	uint64_t configured_retain_ms;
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
	ARRAY(struct account) accounts;
	ARRAY(struct hold) holds;
	ARRAY(struct replay) replays;
	range_list missing_seqs;
	range_list missing_links;

	/* The history: the latest of each, as the segments that recorded them may be gone. */
	ARRAY(struct gap) gaps;
	ARRAY(char *) records; /* JSON */
	char *head;	       /* JSON: the latest signed head; NULL or "" for none */
};

typedef ARRAY(struct segment) segment_list;

/* What a block of state holds in its clear part. The header has the ends of the spool. */
struct state {
	struct chain_position start; /* of its segment */
	uint64_t final_end;	     /* the first event that is in no final block */
	int64_t kept_from_ns;
	struct str current;
	struct str history; /* may be empty */
	struct str catalog; /* empty except in a snapshot */
};

void state_encode(const struct state *state, struct buf *out);
bool state_decode(struct state *state, struct str bytes); /* borrows them */

/* Decoding replaces that part of the ledger, or adds to the list. After a failure it is sound but
 * incomplete. */
void ledger_encode_current(struct ledger *ledger, struct buf *out);
bool ledger_decode_current(struct ledger *ledger, struct str bytes);
void ledger_encode_history(struct ledger *ledger, struct buf *out);
bool ledger_decode_history(struct ledger *ledger, struct str bytes);
void catalog_encode(struct segment *segment, struct buf *out);
bool catalog_decode(segment_list *segments, struct str bytes);

/* What a signature covers of the ledger: all that it says is missing. */
struct hash ledger_hash_missing(struct ledger *ledger);

static inline bool ledger_retains(const struct ledger *ledger)
{
	return ledger->retain_ms > 0 || ledger->holds.count > 0;
}

struct account *ledger_account(const struct ledger *ledger, const char *id); /* or NULL */

/* For a name that a user typed: -ENOENT lists the ones there are. */
int ledger_find_account(const struct ledger *ledger, const char *id, struct account **account,
			struct err *err);

struct account *ledger_add_account(struct ledger *ledger, struct str id, uint64_t cursor);

/* Whose the dead letters stored under this name are: the output's of that name or, if there is
 * none, the output's that it was moved to. NULL if nobody's. */
struct account *ledger_owner(const struct ledger *ledger, struct str name);

/* Notes that an event at or after the cursor has a dead letter. */
void account_refuse(struct account *account, uint64_t seq);

/* Both may give NULL. The second finds an output's first replay of dead letters. */
struct replay *ledger_replay(const struct ledger *ledger, uint64_t id);
struct replay *ledger_letter_replay(const struct ledger *ledger, const char *output_id);

void replay_forget_resent(struct replay *replay, size_t count); /* the first ones */

void account_free(struct account *account);
void ledger_remove_account(struct ledger *ledger, struct account *account);
void ledger_remove_hold(struct ledger *ledger, struct hold *hold);
void ledger_remove_replay(struct ledger *ledger, struct replay *replay);
void ledger_remove_gap(struct ledger *ledger, struct gap *gap);
void ledger_release(struct ledger *ledger);
