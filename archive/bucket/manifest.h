/* The manifest of one object: a line of JSON and, if it is signed, a second line with the public
 * key and the signature of the first, its newline included.
 *
 * It names by hash the writer's manifest before it, and the one that the output stored last if
 * that is another writer's. So the chain runs on across restarts. */
#pragma once

#include "archive/bucket/layout.h"
#include "archive/bucket/object.h"

enum { MOST_LINKS = 2 };

struct manifest_link {
	struct object_id id; /* number 0 is no link */
	struct hash hash;
	/* Until when that manifest, or any that it leads to, must be there. 0 is for ever. */
	int64_t needed_until_ns;
};

struct manifest {
	struct object_id id;
	const char *class_name;
	const char *host;
	const char *output; /* its id there */
	int64_t created_ns;
	int64_t key_time_ns;	 /* in the object's key */
	int64_t retain_until_ns; /* of the object's lock; 0 for none */
	struct object_summary object;
	uint64_t end_seq; /* above every event of this writer in this object and those before */
	cJSON *gaps;	  /* a list: events that the output was owed and lost */
	struct manifest_link previous[MOST_LINKS];

	/* Set by reading. */
	struct hash hash; /* of all its bytes; set even if they are no manifest */
	bool is_signed;
	struct public_key signer;
};

/* What has no lock, 0, must stay for ever. */
static inline bool lock_has_ended(int64_t until_ns, int64_t now_ns)
{
	return until_ns != 0 && until_ns <= now_ns;
}

/* The key may be NULL. */
void manifest_encode(struct buf *out, const struct manifest *manifest,
		     const struct signing_key *key);

/* Checks the signature against the key that the manifest names. What it points to lives in the
 * arena. -EBADMSG, or -EPROTONOSUPPORT for a newer format. */
int manifest_decode(struct manifest *manifest, struct arena *arena, struct str bytes,
		    struct err *err);

/* What a later manifest says of this one. */
struct manifest_link manifest_link_to(const struct manifest *manifest);
