/* A signed head: a statement that the chain had this hash at this link, that the events before
 * end_seq were in it, and that nothing but these ranges was missing. It is a JSON object, the same
 * in the chain, in status and in the event that carries it away. */
#pragma once

#include "spool/format/segment.h"

#include <cJSON.h>

struct head {
	struct chain_position chain;
	uint64_t end_seq;
	struct hash missing_hash;
	int64_t time_ns; /* whole milliseconds */
	struct key_id key;
	uint8_t signature[SIGNATURE_SIZE];
};

/* The members that need no key. The caller deletes it. */
cJSON *head_describe(const struct chain_position *chain, uint64_t end_seq);

/* Sets the key and the signature, and returns the JSON, which the caller frees. */
char *head_sign(struct head *head, const struct signing_key *key);

/* Both are false for what is no head. Neither checks the signature. */
bool head_from_json(struct head *head, const cJSON *json);
bool head_parse(struct head *head, struct str text);

bool head_is_signed_by(const struct head *head, const struct public_key *key);

void report_hash(cJSON *object, const char *name, const struct hash *hash); /* in hex */
