#include "spool/write/signer.h"

#include "core/base/random.h"
#include "spool/format/state.h"

enum { SIGN_INTERVAL_MS = 15 * 60 * 1000 };

bool signer_is_behind(const struct signer *signer, struct spool_view *view)
{
	ARRAY_EACH (cls, &view->ledger.classes) {
		uint64_t signed_link = head_of_class(&signer->head, cls->name).chain.link;

		/* The signature itself is the last block of `default`. */
		if (cls->tail.count ||
		    cls->end.chain.link != signed_link + (cls->id == CLASS_DEFAULT))
			return true;
	}
	return !head_covers_ledger(&signer->head, &view->ledger);
}

void signer_start(struct signer *signer, struct spool_view *view, uint64_t now_ms)
{
	if (view->ledger.head)
		head_parse(&signer->head, str_from(view->ledger.head));
	if (signer->key && signer_is_behind(signer, view))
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

/* What people did, and any change to what is kept or missing, is never on disk unsigned. */
static bool cannot_wait(const struct signer *signer, struct spool_view *view,
			const struct commit *commit)
{
	return commit_default(commit)->is_new || commit->is_last ||
	       commit->classes.items[CLASS_AUDIT].records.count ||
	       !head_covers_ledger(&signer->head, &view->ledger);
}

void signer_prepare(struct signer *signer, struct spool_view *view, struct commit *commit,
		    uint64_t now_ms)
{
	commit->signing_key = signer->key;
	if (!signer->key || !(signer_is_due(signer, now_ms) || cannot_wait(signer, view, commit)))
		return;
	commit->signs = signer_is_behind(signer, view);
	ARRAY_EACH (part, &commit->classes)
		commit->signs |= part->blocks.count || part->records.count;
	commit->ledger_hash = ledger_hash_signed(&view->ledger, SPOOL_FORMAT);
	commit->spool_id = signer->head.spool;
	if (signer->head.format < 2)
		random_fill(&commit->spool_id, sizeof(commit->spool_id));
	signer->due_ms = 0;
}

void signer_apply(struct signer *signer, struct spool_view *view, struct commit *commit,
		  uint64_t now_ms)
{
	if (commit->signs && commit->rc != 0)
		signer->due_ms = now_ms;
	if (!commit->signs || commit->rc != 0)
		return;
	free(view->ledger.head);
	view->ledger.head = commit->head;
	commit->head = NULL;
	head_free(&signer->head);
	head_parse(&signer->head, str_from(view->ledger.head));
}
