#include "spool/read/letters.h"

#include "core/base/bytes.h"
#include "core/base/clock.h"
#include "spool/disk/block_file.h"
#include "spool/format/letter.h"
#include "spool/read/corrections.h"
#include "spool/read/events.h"
#include "spool/read/integrity.h"

#include <inttypes.h>

static bool is_intact(const struct block_header *header, struct str bytes,
		      struct block_outputs *owed)
{
	return header->kind == BLOCK_DEAD_LETTER && bytes.len == block_size(header) &&
	       block_is_intact(bytes) && block_outputs_parse(owed, block_clear(header, bytes)) &&
	       owed->count == 1;
}

int letters_each_in_file(struct spool_view *view, struct letter_file *file, uint64_t from_number,
			 letter_fn visit, void *context, struct err *err)
{
	location_list locations = {0};
	struct buf contents = {0};
	uint64_t found = 0;
	struct block_outputs owed;
	int rc = block_file_scan(&view->folder, &file->file, &locations, &contents, err);

	for (size_t i = 0; rc == 0 && i < locations.count; i++) {
		const struct block_header *header = &locations.items[i].header;
		struct str bytes =
			str_head(str_skip(buf_str(&contents),
					  MIN((size_t)locations.items[i].offset, contents.len)),
				 block_size(header));

		if (header->link >= from_number && !is_intact(header, bytes, &owed))
			continue;
		found++;
		if (header->link >= from_number)
			rc = visit(context,
				   &(struct letter){file,
						    ledger_class(&view->ledger, header->class_id),
						    header, bytes, owed.names[0]});
	}
	view->letters_need_count |= rc == 0 && found < file->count;
	buf_free(&contents);
	free(locations.items);
	return rc;
}

int letters_each(struct spool_view *view, letter_fn visit, void *context, struct err *err)
{
	int rc = 0;

	ARRAY_EACH (file, &view->letter_files)
		rc = rc ? rc : letters_each_in_file(view, file, 0, visit, context, err);
	return rc;
}

uint64_t letters_file_end(const struct spool_view *view, const struct letter_file *file)
{
	return file && file != array_last(&view->letter_files) ? file[1].file.first : UINT64_MAX;
}

struct letter_file *letters_file(const struct spool_view *view, uint64_t number)
{
	ARRAY_EACH (file, &view->letter_files)
		if (letters_file_end(view, file) > number)
			return file;
	return NULL;
}

static struct dead_letter describe(const struct letter *letter, struct str reason,
				   struct batch *batch)
{
	struct arena *arena = &batch->arena;
	struct event *described = ARENA_NEW(arena, struct event);
	struct value refusal = VALUE_EMPTY_OBJECT;
	struct buf time = {0};

	time_add_rfc3339(&time, letter->header->arrivals.last_ns / NS_PER_MS * NS_PER_MS);
	value_append(arena, &refusal, STR("output"),
		     value_string(arena_copy(arena, letter->output)));
	value_append(arena, &refusal, STR("reason"), value_string(reason));
	value_append(arena, &refusal, STR("time"), value_string(arena_copy(arena, buf_str(&time))));
	buf_free(&time);

	*described = batch->events[0];
	if (described->fields) {
		described->fields = ARENA_NEW(arena, struct value);
		*described->fields = value_share(*batch->events[0].fields);
	}
	event_set(described, arena, PATH("dead_letter"), refusal);
	return (struct dead_letter){&batch->events[0], refusal, described};
}

int letter_open(struct spool_view *view, const struct letter *letter, struct matcher *matcher,
		struct spool_page *page, struct dead_letter *shown, struct err *err)
{
	struct buf plain = {0};
	int rc = block_open(&view->block_context, letter->header, letter->bytes, &plain, NULL, err);
	struct byte_reader in = {.rest = buf_str(&plain)};

	*page = (struct spool_page){0};
	arena_defer(&page->batch.arena, free, plain.data);
	struct str reason = bytes_sized(&in);
	if (rc == 0 && !columns_decode(letter->header, letter->cls->name, in.rest, NULL, page))
		rc = err_set(err, -EBADMSG, "dead letter %" PRIu64 " does not decode",
			     letter->header->link);
	if (rc == 0 && page->batch.count)
		corrections_apply(letter->cls, page->batch.events, &page->batch.arena);
	if (rc != 0) {
		spool_page_free(page);
		return rc;
	}
	*shown = describe(letter, reason, &page->batch);
	if (matcher && !matcher_matches(matcher, shown->described, page->arrivals_ns[0]))
		page->batch.count = 0;
	return 0;
}

static struct letter_set *find_set(struct spool_class *cls, struct str name,
				   const struct known_error *error)
{
	ARRAY_EACH (set, &cls->letter_sets)
		if (set->error == error && str_equal(str_from(set->name), name))
			return set;

	struct letter_set *set = array_add(&cls->letter_sets);
	set->name = mem_check(strndup(name.ptr, name.len));
	set->error = error;
	return set;
}

static int compare_seqs(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left;
	uint64_t b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static void sort_seqs(seq_list *list)
{
	if (list->count)
		qsort(list->items, list->count, sizeof(uint64_t), compare_seqs);
}

/* Where the number is, or would be. */
static size_t find_seq(const seq_list *list, uint64_t seq)
{
	size_t low = 0;

	for (size_t high = list->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (list->items[middle] < seq)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool letters_belong(const struct spool_class *cls, struct str name, const char *output_id)
{
	const struct account *owner = class_letter_owner(cls, name);

	return !output_id || str_equal(owner ? str_from(owner->id) : name, str_from(output_id));
}

uint64_t letters_of(const struct spool_class *cls, const char *output_id)
{
	uint64_t count = 0;

	ARRAY_EACH (set, &cls->letter_sets)
		if (letters_belong(cls, str_from(set->name), output_id))
			count += set->seqs.count;
	return count;
}

static bool set_has(const struct letter_set *set, uint64_t seq)
{
	size_t index = find_seq(&set->seqs, seq);

	return index < set->seqs.count && set->seqs.items[index] == seq;
}

bool letters_have(const struct spool_class *cls, const char *output_id, uint64_t seq)
{
	ARRAY_EACH (set, &cls->letter_sets)
		if (set_has(set, seq) && letters_belong(cls, str_from(set->name), output_id))
			return true;
	return false;
}

/* Before the letter joins the set. */
static void note_refusal(struct letter_set *set, const struct block_header *letter)
{
	if (!set->seqs.count || letter->arrivals.last_ns < set->since_ns)
		set->since_ns = letter->arrivals.last_ns;
}

void letters_add(struct spool_class *cls, const struct block *letter)
{
	struct letter_set *set =
		find_set(cls, letter_output(letter), letter_error(buf_str(&letter->plain)));
	size_t index = find_seq(&set->seqs, letter->header.first_seq);

	note_refusal(set, &letter->header);
	*array_insert(&set->seqs, index) = letter->header.first_seq;
}

static struct letter_set *set_of(const struct letter *letter)
{
	ARRAY_EACH (set, &letter->cls->letter_sets)
		if (set_has(set, letter->header->first_seq) &&
		    str_equal(str_from(set->name), letter->output))
			return set;
	return NULL;
}

void letters_remove(const struct letter *letter)
{
	struct letter_set *set = set_of(letter);

	if (set)
		*array_add(&set->removed) = letter->header->first_seq;
}

void letters_replace(const struct letter *letter, const struct block *again)
{
	const struct letter_set *set = set_of(letter);

	if (set && set->error != letter_error(buf_str(&again->plain))) {
		letters_remove(letter);
		letters_add(letter->cls, again);
	}
}

static void apply_removals(struct letter_set *set)
{
	size_t kept = 0;
	size_t next = 0;

	sort_seqs(&set->removed);
	ARRAY_EACH (seq, &set->seqs) {
		while (next < set->removed.count && set->removed.items[next] < *seq)
			next++;
		if (next < set->removed.count && set->removed.items[next] == *seq)
			next++;
		else
			set->seqs.items[kept++] = *seq;
	}
	set->seqs.count = kept;
	set->removed.count = 0;
}

void letters_apply_removals(struct spool_view *view)
{
	ARRAY_EACH (cls, &view->ledger.classes)
		ARRAY_EACH (set, &cls->letter_sets)
			if (set->removed.count)
				apply_removals(set);
}

/* A letter that was refused again has a later key than the rest of its file, which names the one
 * that is most likely to be missed. */
static int key_rank(const struct spool_view *view, const struct key_id *key)
{
	if (!key_is_set(key))
		return 0;
	if (!keyring_has(view->block_context.keyring, key))
		return 3;
	return key_equal(key, &view->ledger.encryption_key) ? 1 : 2;
}

static const struct known_error *read_error(struct spool_view *view, const struct letter *letter)
{
	const struct known_error *error = NULL;
	struct buf plain = {0};
	struct err ignored;

	if (block_open(&view->block_context, letter->header, letter->bytes, &plain, NULL,
		       &ignored) == 0)
		error = letter_error(buf_str(&plain));
	buf_free(&plain);
	return error;
}

static int count_letter(void *context, const struct letter *letter)
{
	struct spool_view *view = context;
	struct letter_set *set = find_set(letter->cls, letter->output, read_error(view, letter));

	letter->file->count++;
	letter->file->classes |= UINT64_C(1) << letter->cls->id;
	if (key_rank(view, &letter->header->key) > key_rank(view, &letter->file->key))
		letter->file->key = letter->header->key;
	view->ledger.last_letter = MAX(view->ledger.last_letter, letter->header->link);
	note_refusal(set, letter->header);
	*array_add(&set->seqs) = letter->header->first_seq;
	return 0;
}

int letters_count(struct spool_view *view, struct damage *damage, struct err *err)
{
	struct ledger *ledger = &view->ledger;

	ARRAY_EACH (file, &view->letter_files)
		file->count = 0;
	ARRAY_EACH (cls, &ledger->classes)
		ARRAY_EACH (set, &cls->letter_sets)
			set->seqs.count = set->removed.count = 0;

	int rc = letters_each(view, count_letter, view, err);
	ARRAY_EACH (cls, &ledger->classes)
		ARRAY_EACH (set, &cls->letter_sets)
			sort_seqs(&set->seqs);
	view->letters_need_count = false;
	if (rc == 0 && letters_total(view) < ledger->letter_count) {
		damage->lost_letters = ledger->letter_count - letters_total(view);
		damage_add(damage, "%" PRIu64 " dead letters are damaged or missing",
			   damage->lost_letters);
	}
	return rc;
}

uint64_t letters_size(const struct spool_view *view)
{
	uint64_t size = 0;

	ARRAY_EACH (file, &view->letter_files)
		size += roundup(file->size, 4 * KIB);
	return size;
}

uint64_t letters_total(const struct spool_view *view)
{
	uint64_t count = 0;

	ARRAY_EACH (file, &view->letter_files)
		count += file->count;
	return count;
}
