#include "spool/format/state.h"

#include "core/base/bytes.h"
#include "core/base/clock.h"

#include <stdio.h>

/* One description of each struct serves both directions, so the two cannot drift apart. */
struct transfer {
	struct buf *out; /* NULL when reading */
	struct byte_reader in;
	unsigned format;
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

static void small_number(struct transfer *io, uint8_t *value, uint64_t limit)
{
	uint64_t wide = *value;

	number(io, &wide);
	io->in.failed |= wide >= limit;
	*value = (uint8_t)(wide % limit);
}

static void period(struct transfer *io, struct time_range *range)
{
	timestamp(io, &range->first_ns);
	timestamp(io, &range->last_ns);
}

static void slice(struct transfer *io, struct str *bytes)
{
	if (io->out)
		buf_add_sized(io->out, *bytes);
	else
		*bytes = bytes_sized(&io->in);
}

static void text(struct transfer *io, char **value)
{
	struct str bytes = *value ? str_from(*value) : STR("");

	slice(io, &bytes);
	if (!io->out)
		*value = mem_check(strndup(bytes.ptr, bytes.len));
}

/* Stored as "" for NULL. */
static void optional_text(struct transfer *io, char **value)
{
	text(io, value);
	if (!io->out && !**value) {
		free(*value);
		*value = NULL;
	}
}

/* It becomes part of a file's name. */
static void class_name(struct transfer *io, char name[LONGEST_CLASS_NAME + 1])
{
	struct str bytes = str_from(name);

	slice(io, &bytes);
	io->in.failed |= bytes.len && !class_name_is_valid(bytes);
	if (!io->out && !io->in.failed)
		snprintf(name, LONGEST_CLASS_NAME + 1, "%.*s", (int)bytes.len, bytes.ptr);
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
	if (io->format >= 2) {
		optional_text(io, &hold->class_name);
		optional_text(io, &hold->tag);
	}
}

static void time_from(struct transfer *io, int64_t *time_ns, int64_t least_ns)
{
	timestamp(io, time_ns);
	io->in.failed |= *time_ns < least_ns;
}

static void transfer_uptime(struct transfer *io, uint64_t *uptime_ms)
{
	number(io, uptime_ms);
	io->in.failed |= *uptime_ms > INT64_MAX / NS_PER_MS;
}

static void transfer_clock(struct transfer *io, struct ledger_clock *clock)
{
	uint8_t count = (uint8_t)clock->leaps.count;

	time_from(io, &clock->time_ns, 0);
	time_from(io, &clock->wall_ns, 0);
	number(io, &clock->boot_id);
	transfer_uptime(io, &clock->uptime_ms);
	time_from(io, &clock->stop_ns, 0);
	time_from(io, &clock->behind_ns, 0);
	small_number(io, &count, MAX_LEAPS + 1);
	clock->leaps.count = count;
	ARRAY_EACH (leap, &clock->leaps) {
		time_from(io, &leap->length_ns, -INT64_MAX);
		time_from(io, &leap->stop_ns, 0);
	}
}

static void transfer_correction(struct transfer *io, struct correction *correction)
{
	number(io, &correction->first_seq);
	number(io, &correction->boot_id);
	time_from(io, &correction->booted_ns, -INT64_MAX);
	time_from(io, &correction->offset_ns, 0);
	timestamp(io, &correction->set_ns);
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

static void transfer_seq_range(struct transfer *io, struct missing_range *missing)
{
	transfer_range(io, missing);
	if (io->format >= 2)
		flag(io, &missing->has_times);
	if (io->format >= 2 && missing->has_times) {
		period(io, &missing->times);
		period(io, &missing->arrivals);
		number(io, &missing->kept_ms);
	}
}

static void transfer_link_range(struct transfer *io, struct missing_range *missing)
{
	transfer_range(io, missing);
	fixed(io, missing->before.bytes, HASH_SIZE);
	fixed(io, missing->after.bytes, HASH_SIZE);
}

static void transfer_missing(struct transfer *io, struct spool_class *cls)
{
	LIST(io, &cls->missing_seqs, transfer_seq_range);
	LIST(io, &cls->missing_links, transfer_link_range);
}

static void transfer_class(struct transfer *io, struct spool_class *cls)
{
	uint8_t when_full = (uint8_t)cls->config.when_full;

	class_name(io, cls->name);
	flag(io, &cls->is_configured);
	number(io, &cls->config.priority);
	number(io, &cls->config.reserve);
	number(io, &cls->config.max_size);
	small_number(io, &when_full, SPOOL_DROP_OLDEST + 1);
	cls->config.when_full = when_full;
	number(io, &cls->config.retain_ms);
	number(io, &cls->configured_retain_ms);
	LIST(io, &cls->accounts, transfer_account);
	LIST(io, &cls->replays, transfer_replay);
	transfer_missing(io, cls);
}

static void transfer_value(struct transfer *io, struct ledger_value *value)
{
	struct str bytes = buf_str(&value->bytes);

	text(io, &value->key);
	slice(io, &bytes);
	if (!io->out)
		buf_add_str(&value->bytes, bytes);
}

static void transfer_counters(struct transfer *io, struct ledger *ledger)
{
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
}

static void read_current_of_format_1(struct transfer *io, struct ledger *ledger)
{
	struct spool_class *cls = ledger_default(ledger);

	number(io, &ledger->max_size);
	number(io, &cls->config.retain_ms);
	number(io, &cls->configured_retain_ms);
	transfer_counters(io, ledger);
	LIST(io, &cls->accounts, transfer_account);
	LIST(io, &ledger->holds, transfer_hold);
	LIST(io, &cls->replays, transfer_replay);
	transfer_missing(io, cls);
}

static void transfer_current(struct transfer *io, struct ledger *ledger)
{
	uint8_t count = (uint8_t)ledger->classes.count;

	number(io, &ledger->max_size);
	transfer_counters(io, ledger);
	LIST(io, &ledger->holds, transfer_hold);
	LIST(io, &ledger->values, transfer_value);
	transfer_clock(io, &ledger->clock);
	small_number(io, &count, MAX_CLASSES + 1);
	for (uint8_t id = 0; id < count && !io->in.failed; id++)
		transfer_class(io, ledger_class(ledger, id));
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
	if (io->format >= 2)
		small_number(io, &gap->class_id, MAX_CLASSES);
	if (gap->cause >= GAP_CAUSE_COUNT)
		gap->cause = GAP_DAMAGE;
	if (gap->cause == GAP_UNREAD) {
		text(io, &gap->input);
		text(io, &gap->path);
		number(io, &gap->bytes);
	}
}

static void transfer_history(struct transfer *io, struct ledger *ledger)
{
	uint8_t count = (uint8_t)ledger->classes.count;

	LIST(io, &ledger->gaps, transfer_gap);
	LIST(io, &ledger->records, text);
	text(io, &ledger->head);
	if (io->format < 2)
		return;
	small_number(io, &count, MAX_CLASSES + 1);
	for (uint8_t id = 0; id < count && !io->in.failed; id++)
		LIST(io, &ledger_class(ledger, id)->corrections, transfer_correction);
}

static void transfer_segment(struct transfer *io, struct segment *segment)
{
	number(io, &segment->file.id);
	number(io, &segment->file.first);
	number(io, &segment->end_seq);
	transfer_chain(io, &segment->start);
	transfer_chain(io, &segment->end);
	period(io, &segment->times);
	period(io, &segment->arrivals);
	timestamp(io, &segment->kept_from_ns);
	fixed(io, segment->key.bytes, KEY_ID_SIZE);
	number(io, &segment->size);
	number(io, &segment->checksum);
	if (io->format >= 2) {
		small_number(io, &segment->file.class_id, MAX_CLASSES);
		class_name(io, segment->file.class_name);
		number(io, &segment->held_by);
		fixed(io, segment->code.bytes, sizeof(segment->code.bytes));
	}
	io->in.failed |= segment->start.link > segment->end.link;
}

static void transfer_end(struct transfer *io, struct class_end *end)
{
	number(io, &end->chain.link);
	if (end->chain.link)
		fixed(io, end->chain.hash.bytes, HASH_SIZE);
	number(io, &end->final_end);
	number(io, &end->seq);
	timestamp(io, &end->kept_from_ns);
	io->in.failed |= end->final_end > end->seq || end->seq > INT64_MAX;
}

static void transfer_state(struct transfer *io, struct state *state)
{
	transfer_chain(io, &state->start);
	number(io, &state->final_end);
	timestamp(io, &state->kept_from_ns);
	slice(io, &state->current);
	slice(io, &state->history);
	if (io->format >= 2)
		LIST(io, &state->ends, transfer_end);
	else
		slice(io, &state->catalog);
	if (io->format >= 2)
		fixed(io, state->mac.bytes, HASH_SIZE);
}

void state_encode(const struct state *state, struct buf *out)
{
	struct state copy = *state;

	transfer_state(&(struct transfer){out, .format = SPOOL_FORMAT}, &copy);
}

bool state_decode(struct state *state, unsigned format, struct str bytes)
{
	struct transfer io = {.in.rest = bytes, .format = format};

	*state = (struct state){0};
	transfer_state(&io, state);
	return !io.in.failed && state->final_end <= INT64_MAX && state->ends.count < MAX_CLASSES;
}

void ledger_encode_current(struct ledger *ledger, struct buf *out)
{
	transfer_current(&(struct transfer){out, .format = SPOOL_FORMAT}, ledger);
}

bool ledger_decode_current(struct ledger *ledger, unsigned format, struct str bytes)
{
	struct transfer io = {.in.rest = bytes, .format = format};

	ledger_clear_current(ledger);
	if (format >= 2)
		transfer_current(&io, ledger);
	else
		read_current_of_format_1(&io, ledger);
	if (io.in.failed)
		ledger_clear_current(ledger);
	ARRAY_EACH (cls, &ledger->classes)
		ARRAY_EACH (account, &cls->accounts)
			account->cls = cls;
	return !io.in.failed;
}

void ledger_encode_history(struct ledger *ledger, struct buf *out)
{
	transfer_history(&(struct transfer){out, .format = SPOOL_FORMAT}, ledger);
}

bool ledger_decode_history(struct ledger *ledger, unsigned format, struct str bytes)
{
	struct transfer io = {.in.rest = bytes, .format = format};

	ledger_clear_history(ledger);
	transfer_history(&io, ledger);
	ARRAY_EACH (gap, &ledger->gaps)
		ledger_class(ledger, gap->class_id);
	return !io.in.failed;
}

void catalog_encode(struct segment *segment, struct buf *out)
{
	transfer_segment(&(struct transfer){out, .format = SPOOL_FORMAT}, segment);
}

bool catalog_decode(segment_list *segments, unsigned format, struct str bytes)
{
	struct transfer io = {.in.rest = bytes, .format = format};

	while (io.in.rest.len) {
		struct segment segment = {0};

		transfer_segment(&io, &segment);
		if (io.in.failed)
			return false;
		*array_add(segments) = segment;
	}
	return true;
}

struct hash ledger_hash_signed(struct ledger *ledger, unsigned format)
{
	struct buf bytes = {0};
	struct transfer io = {&bytes, .format = format};

	transfer_missing(&io, ledger_default(ledger));
	if (format >= 2) {
		number(&io, &ledger_default(ledger)->config.retain_ms);
		LIST(&io, &ledger->holds, transfer_hold);
	}
	for (size_t id = 1; format >= 2 && id < ledger->classes.count; id++) {
		struct spool_class *cls = &ledger->classes.items[id];

		if (cls->config.retain_ms || cls->missing_seqs.count || cls->missing_links.count) {
			class_name(&io, cls->name);
			number(&io, &cls->config.retain_ms);
			transfer_missing(&io, cls);
		}
	}
	struct hash hash = hash_of(buf_str(&bytes));
	buf_free(&bytes);
	return hash;
}
