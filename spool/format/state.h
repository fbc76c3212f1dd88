/* The stored form of the ledger and of the catalog's entries. */
#pragma once

#include "spool/format/ledger.h"

/* What a block of state holds in its clear part. The header has the other ends of `default`. */
struct state {
	struct chain_position start; /* of its segment */
	uint64_t final_end;	     /* the first event that is in no final block */
	int64_t kept_from_ns;
	struct str current;
	struct str history; /* may be empty */
	struct str catalog; /* in a snapshot of format 1, the older segments; else empty */
	ARRAY(struct class_end) ends; /* of the classes after `default`; the caller frees them */
	struct hash mac;	      /* see mac.h */
};

void state_encode(const struct state *state, struct buf *out);
bool state_decode(struct state *state, unsigned format, struct str bytes); /* borrows them */

/* Decoding replaces that part of the ledger, or adds to the list. After a failure it is sound but
 * incomplete. */
void ledger_encode_current(struct ledger *ledger, struct buf *out);
bool ledger_decode_current(struct ledger *ledger, unsigned format, struct str bytes);
void ledger_encode_history(struct ledger *ledger, struct buf *out);
bool ledger_decode_history(struct ledger *ledger, unsigned format, struct str bytes);
void catalog_encode(struct segment *segment, struct buf *out);
bool catalog_decode(segment_list *segments, unsigned format, struct str bytes);

/* What a signature of that format covers of the ledger: all that it says is missing and, from
 * format 2 on, the holds and the periods in force. */
struct hash ledger_hash_signed(struct ledger *ledger, unsigned format);
