/* When the head of the chain is signed. Without a key, nothing here does anything. */
#pragma once

#include "spool/write/commit.h"

struct signer {
	struct signing_key *key;
	struct head head; /* the latest; zeroes for none */
	uint64_t due_ms;  /* 0 if nothing waits for a signature */
};

/* What an earlier run left unsigned is due at once. */
void signer_start(struct signer *signer, struct spool_view *view, uint64_t now_ms);

/* Whether the spool has anything that the latest head does not cover. */
bool signer_is_behind(const struct signer *signer, struct spool_view *view);

/* Something was staged that a signature must cover. */
void signer_note_unsigned(struct signer *signer, uint64_t now_ms);
bool signer_is_due(const struct signer *signer, uint64_t now_ms);

/* Decides whether the commit signs, and afterwards takes over its head. */
void signer_prepare(struct signer *signer, struct spool_view *view, struct commit *commit,
		    uint64_t now_ms);
void signer_apply(struct signer *signer, struct spool_view *view, struct commit *commit,
		  uint64_t now_ms);
