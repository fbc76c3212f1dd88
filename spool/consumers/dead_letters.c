/* Adding dead letters. An output has at most one for an event: when it refuses the event again,
 * after a restart or in a replay, that letter stays, so a refusal then needs no room. */
#include "spool/format/letter.h"
#include "spool/read/letters.h"
#include "spool/read/quota.h"
#include "spool/state.h"

/* Each class leaves a little of the share to every higher one. */
static uint64_t share_of(const struct spool_view *view, const struct spool_class *cls)
{
	uint64_t share = view_letter_share(view);
	uint64_t higher = 0;

	ARRAY_EACH (other, &view->ledger.classes)
		higher += other->is_configured && !class_is_built_in(other) &&
			  other->config.priority < cls->config.priority;
	return share - share / (2 * (uint64_t)MAX_CONFIGURED_CLASSES) * higher;
}

/* A bit for each class whose letters may be dropped for this one's. */
static uint64_t droppable_for(const struct ledger *ledger, const struct spool_class *cls)
{
	uint64_t classes = 0;

	ARRAY_EACH (other, &ledger->classes)
		if (other->config.when_full == SPOOL_DROP_OLDEST &&
		    other->config.priority >= cls->config.priority)
			classes |= UINT64_C(1) << other->id;
	return classes;
}

/* A commit writes letters before cursors, so a letter that did not fit would stop every output.
 * The first letter fits the share whatever its size. */
static bool has_room_for(const struct spool *spool, const struct spool_class *cls, uint64_t size)
{
	const struct spool_view *view = &spool->view;
	uint64_t staged = spool->staged.letters_size + size;
	uint64_t stored = letters_size(view);
	uint64_t share = share_of(view, cls);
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

static int stage_letter(struct spool *spool, const struct spool_class *cls, struct block *letter)
{
	if (!has_room_for(spool, cls, letter_size_bound(letter))) {
		block_free(letter);
		spool->purge.droppable |= droppable_for(&spool->view.ledger, cls);
		if (spool->purge.droppable || spool->staged.letters.count)
			staging_due_within(&spool->staged, 0);
		return -ENOSPC;
	}
	staging_add_letter(&spool->staged, letter);
	return 0;
}

int spool_dead_letter(struct spool *spool, unsigned class_id, const char *output_id,
		      const struct event *event, const char *reason)
{
	struct spool_class *cls = &spool->view.ledger.classes.items[class_id];
	struct account *account = class_account(cls, output_id);
	int rc = 0;

	if (!account)
		return -ENOENT;

	struct block *letter = letter_make(account->id, event, reason);
	letter->header.class_id = cls->id;
	if (letters_have(cls, output_id, event->seq))
		note_refused_again(class_letter_replay(cls, output_id), letter);
	else
		rc = stage_letter(spool, cls, letter);
	if (rc == 0 && event->seq >= account->cursor)
		account_refuse(account, event->seq);
	return rc;
}
