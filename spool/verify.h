/* Checking all of a spool: every block against its hash, the chains across segments and missing
 * ranges, the signatures, and that no loss waits for a person. It needs no encryption key, and
 * works on a view. */
#pragma once

#include "spool/read/integrity.h"

struct verification {
	const struct public_key *keys; /* with any, the chain must be signed, and only by these */
	size_t key_count;
	bool allows_earlier_keys; /* other keys' signatures are skipped, not faults */
	const struct head *heads; /* kept elsewhere; each must be part of the chain */
	size_t head_count;
	bool is_strict;		    /* what a person has acknowledged is a fault too */
	uint64_t min_retention_ms;  /* a deletion that came sooner is a fault, */
	const char *retained_class; /* in this class; NULL for all */
	/* Optional. Segments that cannot hold what it selects may go unread; see is_needed. */
	const struct matcher *matcher;
	const struct signing_key *own_key; /* optional too; it checks the catalog's codes */
	void (*progress)(struct verification *verification, uint64_t done, uint64_t total);

	/* Results. The spool is sound if there are no faults. The caller frees the damage. */
	struct damage damage;
	bool needs_repair; /* some faults are damage, or are on record but not acknowledged */
	bool lacks_key;
	bool may_be_restored; /* a head of this very spool does not match */
	uint64_t events;
	uint64_t segments;
	uint64_t blocks;
	uint64_t signatures;
	uint64_t unsigned_events; /* after the last signature */
	size_t acknowledged;	  /* records of faults */
	size_t heads_matched;
	size_t heads_in_missing; /* of a part that is gone, and so cannot be compared */
	size_t heads_restored;	 /* of a history that a person has given up on record */
	size_t heads_unmatched;
	struct time_range unmatched_times;
};

/* Fails only if the spool could not be read, or does not know retained_class. Takes the damage
 * found at opening, after which a walk of the view no longer reports them. */
int spool_verify(struct spool_view *view, struct verification *verification, struct err *err);
