/* The keys that an open spool has, and changing them at a reload. A segment and a file of dead
 * letters each have one encryption key, so a change ends those that are open. */
#pragma once

#include "spool/read/contents.h"

/* A zeroed one has no keys. */
struct key_set {
	struct arena arena;
	struct keyring *keyring;
	struct signing_key *signing;
	struct buf paths; /* that they came from */
	bool is_loaded;
};

struct spool_keys {
	struct key_set in_use;
	struct key_set next;	/* accepted, and waiting for the running commit to end */
	struct key_set checked; /* of a reload that may yet be refused */
};

/* Puts the configured keys in use, at the opening. */
int keys_load(struct spool *spool, const struct spool_config *config, struct err *err);

/* Records the keys in use, if the ledger names others. True then. */
bool keys_record(struct spool *spool);

/* Puts `next` in use, if there is one. Only between commits. */
void keys_rotate(struct spool *spool);

void keys_free(struct spool_keys *keys);
