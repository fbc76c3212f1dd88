#include "spool/write/signer.h"

enum { SIGN_INTERVAL_MS = 15 * 60 * 1000 };

static bool missing_is_signed(const struct signer *signer, struct spool_view *view)
{
	struct hash missing = ledger_hash_missing(&view->ledger, signer->head.format);

	return hash_equal(&missing, &signer->head.missing_hash);
}

static bool is_behind(const struct signer *signer, struct spool_view *view)
{
	ARRAY_EACH (cls, &view->ledger.classes) {
		uint64_t signed_link = head_of_class(&signer->head, cls->name).chain.link;

		/* The signature itself is the last block of `default`. */
		if (cls->tail.count ||
		    cls->end.chain.link != signed_link + (cls->id == CLASS_DEFAULT))
			return true;
	}
	return !missing_is_signed(signer, view);
}

void signer_start(struct signer *signer, struct spool_view *view, uint64_t now_ms)
{
	if (view->ledger.head)
		head_parse(&signer->head, str_from(view->ledger.head));
	if (signer->key && is_behind(signer, view))
		signer->due_ms = now_ms;
}

void signer_note_unsigned(struct signer *signer, uint64_t now_ms)
{
	if (signer->key && !signer->due_ms)
		signer->due_ms = now_ms + SIGN_INTERVAL_MS;
}

bool signer_is_due(const struct signer *signer, uint64_t now_ms)
{
	return signer->due_ms && now_ms >= signer->due_ms;
}

void signer_prepare(struct signer *signer, struct spool_view *view, struct commit *commit,
		    uint64_t now_ms)
{
	if (!signer->key || !(signer_is_due(signer, now_ms) || commit_default(commit)->is_new ||
			      commit->is_last || !missing_is_signed(signer, view)))
		return;
	bool adds_links = false;
	ARRAY_EACH (part, &commit->classes)
		adds_links |= part->blocks.count || part->records.count;
	if (adds_links || is_behind(signer, view))
		commit->signing_key = signer->key;
	commit->missing_hash = ledger_hash_missing(&view->ledger, SPOOL_FORMAT);
	signer->due_ms = 0;
}

void signer_apply(struct signer *signer, struct spool_view *view, struct commit *commit,
		  uint64_t now_ms)
{
	if (commit->signing_key && commit->rc != 0)
		signer->due_ms = now_ms;
	if (!commit->signing_key || commit->rc != 0)
		return;
	free(view->ledger.head);
	view->ledger.head = commit->head;
	commit->head = NULL;
	head_free(&signer->head);
	head_parse(&signer->head, str_from(view->ledger.head));
}
