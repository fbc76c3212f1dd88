/* Adding dead letters. An output has at most one for an event: when it refuses the event again,
 * after a restart or in a replay, that letter stays, so a refusal then needs no room. */
#include "spool/write/state.h"

#include "core/base/bytes.h"
#include "core/base/utf8.h"

#define LONGEST_REASON (2 * KIB)

uint64_t letter_size_bound(const struct block *letter)
{
	enum { ZSTD_OVERHEAD = 32 };

	return (uint64_t)BLOCK_HEADER_SIZE + HASH_SIZE + SEAL_OVERHEAD + ZSTD_OVERHEAD +
	       letter->clear.len + letter->plain.len;
}

static struct block *make_letter(struct account *account, const struct event *event,
				 const char *reason)
{
	struct columns columns = {0};
	struct event owed = *event;
	struct buf plain = {0};

	owed.outputs = 1;
	columns_add(&columns, &owed, 1, event_read_time());

	struct block *letter = columns_take(&columns, &account->id, 1);
	columns_free(&columns);
	buf_add_sized(&plain, utf8_head(str_from(reason), LONGEST_REASON));
	buf_add_str(&plain, buf_str(&letter->plain));
	buf_free(&letter->plain);
	letter->plain = plain;
	letter->header.kind = BLOCK_DEAD_LETTER;
	letter->header.first_seq = event->seq;
	memcpy(letter->header.writer, event->origin->writer, WRITER_ID_SIZE);
	return letter;
}

/* The cursors commit after the letters, so a letter that did not fit would hold up every output.
 * The first letter fits the share whatever its size. */
static bool has_room_for(const struct spool *spool, uint64_t size)
{
	const struct spool_view *view = &spool->view;
	uint64_t staged = spool->letters_size + size;
	uint64_t stored = letters_size(view);
	uint64_t share = view_letter_share(view);
	uint64_t reserve = folder_file_size(&view->folder, RESERVE_NAME);
	uint64_t spare = MIN(folder_free_bytes(&view->folder),
			     sub_or_zero(view->ledger.max_size, view_used(view)));

	if (stored + staged > share && stored + spool->letters_size > 0)
		return false;
	return staged + view_reserve_target(view) / 2 <= spare + reserve;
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
		spool->letters_need_room = spool->config.when_full == SPOOL_DROP_OLDEST;
		if (spool->letters_need_room || spool->letters.count)
			spool_schedule_commit(spool, 0);
		return -ENOSPC;
	}
	letter->header.link = ++spool->view.ledger.last_letter;
	letters_add(&spool->view, str_from(output_id), letter->header.first_seq);
	spool->letters_size += letter_size_bound(letter);
	*array_add(&spool->letters) = letter;
	spool_schedule_change(spool);
	if (spool->letters_size >= MIB)
		spool_schedule_commit(spool, 0);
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

	struct block *letter = make_letter(account, event, reason);
	if (letters_have(&spool->view, output_id, event->seq))
		note_refused_again(ledger_letter_replay(ledger, output_id), letter);
	else
		rc = stage_letter(spool, output_id, letter);
	if (rc == 0 && event->seq >= account->cursor)
		account_refuse(account, event->seq);
	return rc;
}

uint64_t spool_letters_end(const struct spool *spool)
{
	return spool->letters.count ? spool->letters.items[0]->header.link
				    : spool->view.ledger.last_letter + 1;
}

struct str staged_letter_output(const struct block *letter)
{
	struct block_outputs owed;

	return block_outputs_parse(&owed, buf_str(&letter->clear)) ? owed.names[0] : STR("");
}

int spool_count_letters(struct spool *spool, struct damage *damage, struct err *err)
{
	struct spool_view *view = &spool->view;

	view->ledger.letter_count = letters_total(view);
	int rc = letters_count(view, damage, err);
	ARRAY_EACH (letter, &spool->letters)
		letters_add(view, staged_letter_output(*letter), (*letter)->header.first_seq);
	return rc;
}
