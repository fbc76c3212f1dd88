#include "spool/format/class.h"

#include <stdio.h>

void class_init(struct spool_class *cls, uint8_t id, const char *name)
{
	*cls = (struct spool_class){.id = id,
				    .config.priority = DEFAULT_CLASS_PRIORITY,
				    .end = {.final_end = 1, .seq = 1},
				    .counted_end = 1};
	cls->config.name = cls->name;
	if (name) {
		class_set_name(cls, str_from(name));
	} else {
		snprintf(cls->name, sizeof(cls->name), "class-%d", id);
		cls->config.retain_ms = UNKNOWN_PERIOD_MS;
	}
}

void class_set_name(struct spool_class *cls, struct str name)
{
	snprintf(cls->name, sizeof(cls->name), "%.*s", (int)name.len, name.ptr);
}

bool class_name_is_valid(struct str name)
{
	for (size_t i = 0; i < name.len; i++)
		if (!name.ptr[i] || !strchr("abcdefghijklmnopqrstuvwxyz0123456789_-", name.ptr[i]))
			return false;
	return name.len > 0 && name.len <= LONGEST_CLASS_NAME;
}

struct class_phrase of_class(const char *name)
{
	struct class_phrase phrase = {""};

	if (name && strcmp(name, DEFAULT_CLASS_NAME) != 0)
		snprintf(phrase.text, sizeof(phrase.text), " of class %s", name);
	return phrase;
}

struct class_phrase class_flag(const char *name)
{
	struct class_phrase phrase = {""};

	if (name && strcmp(name, DEFAULT_CLASS_NAME) != 0)
		snprintf(phrase.text, sizeof(phrase.text), " --class %s", name);
	return phrase;
}

bool class_is_awaited(const struct spool_class *cls)
{
	ARRAY_EACH (account, &cls->accounts)
		if (account->waiting > 0)
			return true;
	return false;
}

bool class_drops_oldest(const struct spool_class *cls)
{
	return cls->config.when_full == SPOOL_DROP_OLDEST ||
	       (cls->config.send == SEND_ON_REQUEST && !class_is_awaited(cls));
}

uint64_t class_size(const struct spool_class *cls)
{
	if (cls->segments.count == 0)
		return 0;
	return cls->older_size + array_last(&cls->segments)->size +
	       cls->segments.count * (uint64_t)FILE_OVERHEAD;
}

void class_recount(struct spool_class *cls)
{
	cls->older_size = 0;
	for (size_t i = 1; i < cls->segments.count; i++)
		cls->older_size += cls->segments.items[i - 1].size;
}

void class_trim_tail(struct spool_class *cls)
{
	size_t count = 0;

	while (count < cls->tail.count &&
	       cls->tail.items[count]->header.first_seq < cls->end.final_end)
		count++;
	block_list_drop(&cls->tail, count);
}

struct segment *class_segment_from_link(const struct spool_class *cls, uint64_t link)
{
	size_t low = 0;

	for (size_t high = cls->segments.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (cls->segments.items[middle].end.link <= link)
			low = middle + 1;
		else
			high = middle;
	}
	return low < cls->segments.count ? &cls->segments.items[low] : NULL;
}

static bool is_before(const struct segment *a, const struct segment *b)
{
	return a->end.link <= b->start.link &&
	       (a->start.link < b->end.link || a->file.id < b->file.id);
}

void class_put_segment(struct spool_class *cls, const struct segment *segment)
{
	segment_list *segments = &cls->segments;
	size_t index = segments->count;

	for (; index > 0 && !is_before(&segments->items[index - 1], segment); index--) {
		struct segment *other = &segments->items[index - 1];

		if (other->file.id == segment->file.id || !is_before(segment, other)) {
			free(other->index.items);
			array_remove(segments, index - 1, 1);
		}
	}
	*array_insert(segments, index) = *segment;
}

struct account *class_account(const struct spool_class *cls, const char *id)
{
	ARRAY_EACH (account, &cls->accounts)
		if (strcmp(account->id, id) == 0)
			return account;
	return NULL;
}

struct account *class_add_account(struct spool_class *cls, struct str id, uint64_t cursor)
{
	struct account *account = array_add(&cls->accounts);

	account->cls = cls;
	account->id = mem_check(strndup(id.ptr, id.len));
	account->is_required = true;
	account->cursor = cursor;
	*array_add(&account->owed_ranges) =
		(struct owed_range){mem_strdup(account->id), 0, UINT64_MAX};
	return account;
}

void class_remove_account(struct spool_class *cls, struct account *account)
{
	account_free(account);
	array_remove(&cls->accounts, array_index(&cls->accounts, account), 1);
}

struct account *class_letter_owner(const struct spool_class *cls, struct str name)
{
	struct account *target = NULL;

	ARRAY_EACH (account, &cls->accounts) {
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

void account_free(struct account *account)
{
	ARRAY_EACH (range, &account->owed_ranges)
		free(range->name);
	free(account->owed_ranges.items);
	free(account->refused.items);
	free(account->id);
	*account = (struct account){0};
}

struct replay *class_replay(const struct spool_class *cls, uint64_t id)
{
	ARRAY_EACH (replay, &cls->replays)
		if (replay->id == id)
			return replay;
	return NULL;
}

struct replay *class_letter_replay(const struct spool_class *cls, const char *output_id)
{
	ARRAY_EACH (replay, &cls->replays)
		if (replay->of_letters && strcmp(replay->output, output_id) == 0)
			return replay;
	return NULL;
}

void replay_forget_resent(struct replay *replay, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (replay->resent.items[i].refusal)
			block_free(replay->resent.items[i].refusal);
	array_remove(&replay->resent, 0, count);
}

void class_remove_replay(struct spool_class *cls, struct replay *replay)
{
	replay_forget_resent(replay, replay->resent.count);
	free(replay->resent.items);
	free(replay->output);
	free(replay->selection);
	array_remove(&cls->replays, array_index(&cls->replays, replay), 1);
}

void class_clear(struct spool_class *cls)
{
	while (cls->accounts.count)
		class_remove_account(cls, array_last(&cls->accounts));
	while (cls->replays.count)
		class_remove_replay(cls, array_last(&cls->replays));
	cls->missing_seqs.count = cls->missing_links.count = 0;
}

void class_free(struct spool_class *cls)
{
	class_clear(cls);
	ARRAY_EACH (segment, &cls->segments)
		free(segment->index.items);
	ARRAY_EACH (set, &cls->letter_sets) {
		free(set->name);
		free(set->seqs.items);
		free(set->removed.items);
	}
	free(cls->accounts.items);
	free(cls->replays.items);
	free(cls->missing_seqs.items);
	free(cls->missing_links.items);
	free(cls->corrections.items);
	free(cls->segments.items);
	free(cls->letter_sets.items);
	block_list_free(&cls->tail);
}
