#include "spool/format/ledger.h"

#include "core/base/bytes.h"

/* One description of each struct serves both directions, so the two cannot drift apart. */
struct transfer {
	struct buf *out; /* NULL when reading */
	struct byte_reader in;
};

static void number(struct transfer *io, uint64_t *value)
{
	if (io->out)
		buf_add_varint(io->out, *value);
	else
		*value = bytes_varint(&io->in);
}

static void timestamp(struct transfer *io, int64_t *time_ns)
{
	uint64_t value = zigzag_encode(*time_ns);

	number(io, &value);
	*time_ns = zigzag_decode(value);
}

static void flag(struct transfer *io, bool *is_set)
{
	uint64_t value = *is_set;

	number(io, &value);
	*is_set = value != 0;
}

static void slice(struct transfer *io, struct str *bytes)
{
	if (io->out)
		buf_add_sized(io->out, *bytes);
	else
		*bytes = bytes_sized(&io->in);
}

static char *copy_text(struct str bytes)
{
	return mem_check(strndup(bytes.ptr, bytes.len));
}

static void text(struct transfer *io, char **value)
{
	struct str bytes = *value ? str_from(*value) : STR("");

	slice(io, &bytes);
	if (!io->out)
		*value = copy_text(bytes);
}

static void fixed(struct transfer *io, uint8_t *bytes, size_t size)
{
	if (io->out)
		buf_add(io->out, bytes, size);
	else
		bytes_copy(&io->in, bytes, size);
}

/* A count, then the items. When reading, the array must be empty. */
#define LIST(io, array, transfer_item)                                                         \
	do {                                                                                   \
		uint64_t count_ = (array)->count;                                              \
		number(io, &count_);                                                           \
		for (size_t i_ = 0; i_ < count_ && !(io)->in.failed; i_++)                     \
			transfer_item(io, (io)->out ? &(array)->items[i_] : array_add(array)); \
	} while (0)

static void transfer_chain(struct transfer *io, struct chain_position *chain)
{
	number(io, &chain->link);
	fixed(io, chain->hash.bytes, HASH_SIZE);
}

static void transfer_owed_range(struct transfer *io, struct owed_range *range)
{
	text(io, &range->name);
	number(io, &range->from);
	number(io, &range->until);
}

static void transfer_account(struct transfer *io, struct account *account)
{
	uint64_t waiting = account->waiting + account->arriving;

	text(io, &account->id);
	flag(io, &account->is_required);
	flag(io, &account->is_configured);
	number(io, &account->cursor);
	number(io, &account->owed_until);
	number(io, io->out ? &waiting : &account->waiting);
	number(io, &account->delivered);
	number(io, &account->dead);
	number(io, &account->lost);
	LIST(io, &account->owed_ranges, transfer_owed_range);
	io->in.failed |= account->owed_ranges.count == 0;
}

static void transfer_hold(struct transfer *io, struct hold *hold)
{
	number(io, &hold->id);
	timestamp(io, &hold->since_ns);
	timestamp(io, &hold->until_ns);
	timestamp(io, &hold->time_ns);
	text(io, &hold->reason);
	text(io, &hold->user);
}

static void transfer_replay(struct transfer *io, struct replay *replay)
{
	uint64_t next = replay->next;

	if (replay->resent.count)
		next = MIN(next, replay->resent.items[0].number);
	number(io, &replay->id);
	text(io, &replay->output);
	text(io, &replay->selection);
	flag(io, &replay->of_letters);
	number(io, io->out ? &next : &replay->next);
	number(io, &replay->end);
	number(io, &replay->delivered);
}

static void transfer_range(struct transfer *io, struct missing_range *missing)
{
	number(io, &missing->first);
	number(io, &missing->end);
	flag(io, &missing->is_lost);
}

static void transfer_link_range(struct transfer *io, struct missing_range *missing)
{
	transfer_range(io, missing);
	fixed(io, missing->before.bytes, HASH_SIZE);
	fixed(io, missing->after.bytes, HASH_SIZE);
}

static void transfer_missing(struct transfer *io, struct ledger *ledger)
{
	LIST(io, &ledger->missing_seqs, transfer_range);
	LIST(io, &ledger->missing_links, transfer_link_range);
}

static void transfer_current(struct transfer *io, struct ledger *ledger)
{
	number(io, &ledger->max_size);
	number(io, &ledger->retain_ms);
	number(io, &ledger->configured_retain_ms);
	fixed(io, ledger->encryption_key.bytes, KEY_ID_SIZE);
	fixed(io, ledger->signing_key.bytes, KEY_ID_SIZE);
	number(io, &ledger->last_hold);
	number(io, &ledger->last_replay);
	number(io, &ledger->last_record);
	number(io, &ledger->last_letter);
	number(io, &ledger->letter_count);
	number(io, &ledger->gap_count);
	number(io, &ledger->gap_events);
	number(io, &ledger->sent_head_link);
	LIST(io, &ledger->accounts, transfer_account);
	LIST(io, &ledger->holds, transfer_hold);
	LIST(io, &ledger->replays, transfer_replay);
	transfer_missing(io, ledger);
}

static void transfer_gap(struct transfer *io, struct gap *gap)
{
	number(io, &gap->first_seq);
	number(io, &gap->end_seq);
	number(io, &gap->count);
	number(io, &gap->cause);
	text(io, &gap->output);
	timestamp(io, &gap->time_ns);
	flag(io, &gap->is_announced);
	if (gap->cause >= GAP_CAUSE_COUNT)
		gap->cause = GAP_DAMAGE;
}

static void transfer_history(struct transfer *io, struct ledger *ledger)
{
	LIST(io, &ledger->gaps, transfer_gap);
	LIST(io, &ledger->records, text);
	text(io, &ledger->head);
	/* At the end, where a build that does not know this cause passes over them. */
	ARRAY_EACH (gap, &ledger->gaps) {
		if (gap->cause == GAP_UNREAD) {
			text(io, &gap->input);
			text(io, &gap->path);
			number(io, &gap->bytes);
		}
	}
}

static void transfer_segment(struct transfer *io, struct segment *segment)
{
	number(io, &segment->file.id);
	number(io, &segment->file.first);
	number(io, &segment->end_seq);
	transfer_chain(io, &segment->start);
	transfer_chain(io, &segment->end);
	timestamp(io, &segment->times.first_ns);
	timestamp(io, &segment->times.last_ns);
	timestamp(io, &segment->arrivals.first_ns);
	timestamp(io, &segment->arrivals.last_ns);
	timestamp(io, &segment->kept_from_ns);
	fixed(io, segment->key.bytes, KEY_ID_SIZE);
	number(io, &segment->size);
	number(io, &segment->checksum);
}

static void transfer_state(struct transfer *io, struct state *state)
{
	transfer_chain(io, &state->start);
	number(io, &state->final_end);
	timestamp(io, &state->kept_from_ns);
	slice(io, &state->current);
	slice(io, &state->history);
	slice(io, &state->catalog);
}

void state_encode(const struct state *state, struct buf *out)
{
	struct state copy = *state;

	transfer_state(&(struct transfer){.out = out}, &copy);
}

bool state_decode(struct state *state, struct str bytes)
{
	struct transfer io = {.in.rest = bytes};

	*state = (struct state){0};
	transfer_state(&io, state);
	return !io.in.failed && state->final_end <= INT64_MAX;
}

static void clear_current(struct ledger *ledger)
{
	while (ledger->accounts.count)
		ledger_remove_account(ledger, array_last(&ledger->accounts));
	while (ledger->holds.count)
		ledger_remove_hold(ledger, array_last(&ledger->holds));
	while (ledger->replays.count)
		ledger_remove_replay(ledger, array_last(&ledger->replays));
	ledger->missing_seqs.count = ledger->missing_links.count = 0;
}

static void clear_history(struct ledger *ledger)
{
	while (ledger->gaps.count)
		ledger_remove_gap(ledger, array_last(&ledger->gaps));
	ARRAY_EACH (record, &ledger->records)
		free(*record);
	ledger->records.count = 0;
	free(ledger->head);
	ledger->head = NULL;
}

void ledger_encode_current(struct ledger *ledger, struct buf *out)
{
	transfer_current(&(struct transfer){.out = out}, ledger);
}

bool ledger_decode_current(struct ledger *ledger, struct str bytes)
{
	struct transfer io = {.in.rest = bytes};

	clear_current(ledger);
	transfer_current(&io, ledger);
	if (io.in.failed)
		clear_current(ledger);
	return !io.in.failed;
}

void ledger_encode_history(struct ledger *ledger, struct buf *out)
{
	transfer_history(&(struct transfer){.out = out}, ledger);
}

bool ledger_decode_history(struct ledger *ledger, struct str bytes)
{
	struct transfer io = {.in.rest = bytes};

	clear_history(ledger);
	transfer_history(&io, ledger);
	return !io.in.failed;
}

void catalog_encode(struct segment *segment, struct buf *out)
{
	transfer_segment(&(struct transfer){.out = out}, segment);
}

bool catalog_decode(segment_list *segments, struct str bytes)
{
	struct transfer io = {.in.rest = bytes};

	while (io.in.rest.len) {
		struct segment segment = {0};

		transfer_segment(&io, &segment);
		if (io.in.failed)
			return false;
		*array_add(segments) = segment;
	}
	return true;
}

struct hash ledger_hash_missing(struct ledger *ledger)
{
	struct buf bytes = {0};

	transfer_missing(&(struct transfer){.out = &bytes}, ledger);
	struct hash hash = hash_of(buf_str(&bytes));
	buf_free(&bytes);
	return hash;
}

struct account *ledger_account(const struct ledger *ledger, const char *id)
{
	ARRAY_EACH (account, &ledger->accounts)
		if (strcmp(account->id, id) == 0)
			return account;
	return NULL;
}

int ledger_find_account(const struct ledger *ledger, const char *id, struct account **account,
			struct err *err)
{
	struct buf known = {0};

	*account = ledger_account(ledger, id);
	if (*account)
		return 0;
	ARRAY_EACH (other, &ledger->accounts)
		buf_printf(&known, "%s%s", known.len ? ", " : "", other->id);
	err_set(err, -ENOENT, "the spool knows no output \"%s\"; it knows %s", id,
		known.len ? buf_cstr(&known) : "none");
	buf_free(&known);
	return -ENOENT;
}

struct account *ledger_add_account(struct ledger *ledger, struct str id, uint64_t cursor)
{
	struct account *account = array_add(&ledger->accounts);

	account->id = copy_text(id);
	account->is_required = true;
	account->cursor = cursor;
	*array_add(&account->owed_ranges) = (struct owed_range){copy_text(id), 0, UINT64_MAX};
	return account;
}

struct account *ledger_owner(const struct ledger *ledger, struct str name)
{
	struct account *target = NULL;

	ARRAY_EACH (account, &ledger->accounts) {
		if (str_equal(str_from(account->id), name))
			return account;
		ARRAY_EACH (range, &account->owed_ranges)
			if (!target && str_equal(str_from(range->name), name))
				target = account;
	}
	return target;
}

void account_refuse(struct account *account, uint64_t seq)
{
	size_t index = account->refused.count;

	while (index > 0 && account->refused.items[index - 1] > seq)
		index--;
	if (index == 0 || account->refused.items[index - 1] != seq)
		*array_insert(&account->refused, index) = seq;
}

struct replay *ledger_replay(const struct ledger *ledger, uint64_t id)
{
	ARRAY_EACH (replay, &ledger->replays)
		if (replay->id == id)
			return replay;
	return NULL;
}

struct replay *ledger_letter_replay(const struct ledger *ledger, const char *output_id)
{
	ARRAY_EACH (replay, &ledger->replays)
		if (replay->of_letters && strcmp(replay->output, output_id) == 0)
			return replay;
	return NULL;
}

void account_free(struct account *account)
{
	ARRAY_EACH (range, &account->owed_ranges)
		free(range->name);
	free(account->owed_ranges.items);
	free(account->refused.items);
	free(account->id);
	*account = (struct account){0};
}

void ledger_remove_account(struct ledger *ledger, struct account *account)
{
	account_free(account);
	array_remove(&ledger->accounts, array_index(&ledger->accounts, account), 1);
}

void ledger_remove_hold(struct ledger *ledger, struct hold *hold)
{
	free(hold->reason);
	free(hold->user);
	array_remove(&ledger->holds, array_index(&ledger->holds, hold), 1);
}

void replay_forget_resent(struct replay *replay, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (replay->resent.items[i].refusal)
			block_free(replay->resent.items[i].refusal);
	array_remove(&replay->resent, 0, count);
}

void ledger_remove_replay(struct ledger *ledger, struct replay *replay)
{
	replay_forget_resent(replay, replay->resent.count);
	free(replay->resent.items);
	free(replay->output);
	free(replay->selection);
	array_remove(&ledger->replays, array_index(&ledger->replays, replay), 1);
}

void ledger_remove_gap(struct ledger *ledger, struct gap *gap)
{
	free(gap->output);
	free(gap->input);
	free(gap->path);
	array_remove(&ledger->gaps, array_index(&ledger->gaps, gap), 1);
}

void ledger_release(struct ledger *ledger)
{
	clear_current(ledger);
	clear_history(ledger);
	free(ledger->accounts.items);
	free(ledger->holds.items);
	free(ledger->replays.items);
	free(ledger->missing_seqs.items);
	free(ledger->missing_links.items);
	free(ledger->gaps.items);
	free(ledger->records.items);
	*ledger = (struct ledger){0};
}
