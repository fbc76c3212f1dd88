/* A signed head: a statement that each class's chain had this hash at this link, that the events
 * before end_seq were in it, and that nothing but these ranges was missing, and that these holds
 * and periods were in force. It is a JSON object, the same in the chain of `default`, in status and
 * in the event that carries it away. */
#pragma once

#include "core/base/cjson.h"
#include "spool/format/ledger.h"

/* Drawn for a spool's first head, and handed on from each to the next. Format 1 had none. */
struct spool_id {
	uint8_t bytes[8];
};

struct class_head {
	char name[LONGEST_CLASS_NAME + 1];
	struct chain_position chain;
	uint64_t end_seq;
};

struct head {
	unsigned format;
	struct chain_position chain; /* this and the next are of `default` */
	uint64_t end_seq;
	ARRAY(struct class_head) classes; /* the others that have a chain */
	struct hash ledger_hash;	  /* see ledger_hash_signed */
	struct spool_id spool;
	int64_t time_ns; /* whole milliseconds */
	struct key_id key;
	uint8_t signature[SIGNATURE_SIZE];
};

/* The members that need no key. The caller deletes it. */
cJSON *head_describe(const struct chain_position *chain, uint64_t end_seq);

/* Sets the key and the signature, and returns the JSON, which the caller frees. */
char *head_sign(struct head *head, const struct signing_key *key);

/* Both are false for what is no head, which needs no freeing. Neither checks the signature. */
bool head_from_json(struct head *head, const cJSON *json);
bool head_parse(struct head *head, struct str text);

void head_free(struct head *head);

/* Where it says that a class ended; zeroes for one that it does not list. */
struct class_head head_of_class(const struct head *head, const char *name);

bool head_is_signed_by(const struct head *head, const struct public_key *key);
bool head_covers_ledger(const struct head *head, struct ledger *ledger);

/* False if either does not say. */
bool heads_are_of_different_spools(const struct head *a, const struct head *b);

void report_hash(cJSON *object, const char *name, const struct hash *hash); /* in hex */
