/* Adding dead letters. An output has at most one for an event: when it refuses the event again,
 * after a restart or in a replay, that letter stays, so a refusal then needs no room. */
#include "spool/format/letter.h"
#include "spool/read/letters.h"
#include "spool/read/quota.h"
#include "spool/state.h"

/* A commit writes letters before cursors, so a letter that did not fit would stop every output.
 * The first letter fits the share whatever its size. */
static bool has_room_for(const struct spool *spool, uint64_t size)
{
	const struct spool_view *view = &spool->view;
	uint64_t staged = spool->staged.letters_size + size;
	uint64_t stored = letters_size(view);
	uint64_t share = view_letter_share(view);
	struct allocator quota = space_for_upkeep(&spool->space);
	uint64_t spare = MIN(folder_free_bytes(&view->folder), quota.budget);

	if (stored + staged > share && stored + spool->staged.letters_size > 0)
		return false;
	return staged + view_reserve_target(view) / 2 <= spare + quota.reserve;
}

/* Keeps a replay from removing the event's letter. Takes the block. */
static void note_refused_again(struct replay *replay, struct block *letter)
{
	for (size_t i = 0; replay && i < replay->resent.count; i++) {
		struct resent_letter *resent = &replay->resent.items[i];

		if (resent->seq == letter->header.first_seq && resent->number >= replay->next) {
			if (resent->refusal)
				break;
			resent->refusal = letter;
			return;
		}
	}
	block_free(letter);
}

static int stage_letter(struct spool *spool, const char *output_id, struct block *letter)
{
	if (!has_room_for(spool, letter_size_bound(letter))) {
		block_free(letter);
		spool->purge.needs_room = spool->config.when_full == SPOOL_DROP_OLDEST;
		if (spool->purge.needs_room || spool->staged.letters.count)
			staging_due_within(&spool->staged, 0);
		return -ENOSPC;
	}
	staging_add_letter(&spool->staged, letter);
	return 0;
}

int spool_dead_letter(struct spool *spool, const char *output_id, const struct event *event,
		      const char *reason)
{
	struct ledger *ledger = &spool->view.ledger;
	struct account *account = ledger_account(ledger, output_id);
	int rc = 0;

	if (!account)
		return -ENOENT;

	struct block *letter = letter_make(account->id, event, reason);
	if (letters_have(&spool->view, output_id, event->seq))
		note_refused_again(ledger_letter_replay(ledger, output_id), letter);
	else
		rc = stage_letter(spool, output_id, letter);
	if (rc == 0 && event->seq >= account->cursor)
		account_refuse(account, event->seq);
	return rc;
}
