#include "spool/write/staging.h"

#include "core/base/random.h"
#include "spool/format/letter.h"
#include "spool/format/on_request.h"
#include "spool/read/corrections.h"
#include "spool/read/letters.h"

/* What a crash may repeat beyond the events in flight. Fewer than this in a flush interval cause
 * no commit of their own. Those that do are spaced out, or a fast drain would spend a fifth of its
 * time on them. */
enum { MOST_UNSAVED_ACKS = 1000, ACK_COMMIT_SPACING_MS = 20 };
enum { PACE_SLACK_MS = 5 };

/* Larger commits share their syncs, which pays only while the outputs keep up. */
#define LOWEST_LIMIT (4 * BLOCK_TARGET)
#define HIGHEST_LIMIT (10 * BLOCK_TARGET)
#define LIMIT_STEP (BLOCK_TARGET / 4)

void staging_init(struct staging *staged, struct spool_view *view, uv_loop_t *loop,
		  uint64_t flush_interval_ms)
{
	*staged = (struct staging){view,
				   loop,
				   flush_interval_ms,
				   NOT_DUE,
				   .gather_ms = flush_interval_ms,
				   .limit = LOWEST_LIMIT,
				   .class_ids[CLASS_HOLDFAST] = CLASS_HOLDFAST};
	for (size_t id = 0; id < MAX_CLASSES; id++) {
		staged->classes[id].next_seq = MAX(view->ledger.classes.items[id].end.seq, 1);
		random_fill(staged->classes[id].writer_id, WRITER_ID_SIZE);
	}
}

void staging_free(struct staging *staged)
{
	ARRAY_EACH (output, &staged->outputs)
		free(*output);
	free(staged->outputs.items);
	block_list_free(&staged->letters);
	for (struct staged_class *part = staged->classes; part < staged->classes + MAX_CLASSES;
	     part++) {
		ARRAY_EACH (record, &part->records)
			free(*record);
		free(part->records.items);
		block_list_free(&part->blocks);
		columns_free(&part->columns);
	}
}

void staging_due_within(struct staging *staged, uint64_t delay_ms)
{
	staged->due_ms = MIN(staged->due_ms, uv_now(staged->loop) + delay_ms);
}

void staging_note_change(struct staging *staged)
{
	staged->changes++;
	staging_due_within(staged, staged->flush_interval_ms);
}

void staging_note_urgent_change(struct staging *staged)
{
	staged->changes++;
	staging_due_within(staged, 0);
}

void staging_request_roll(struct staging *staged, uint8_t class_id)
{
	staged->classes[class_id].wants_roll = true;
	staging_note_urgent_change(staged);
}

void staging_note_acks(struct staging *staged, uint64_t count)
{
	staging_note_change(staged);
	staged->unsaved_acks += count;
	if (staged->unsaved_acks >= MOST_UNSAVED_ACKS)
		staging_due_within(staged,
				   sub_or_zero(staged->commit_began_ms + ACK_COMMIT_SPACING_MS,
					       uv_now(staged->loop)));
}

void staging_set_outputs(struct staging *staged, const struct spool_output *outputs, size_t count)
{
	staging_cut_blocks(staged);
	ARRAY_EACH (id, &staged->outputs)
		free(*id);
	staged->outputs.count = 0;
	for (size_t i = 0; i < count; i++)
		*array_add(&staged->outputs) = mem_strdup(outputs[i].id);
	staged->has_outputs = true;
}

static struct block *take_block(struct staging *staged, uint8_t class_id)
{
	const struct ledger *ledger = &staged->view->ledger;
	bool is_marked = on_request_is_set(ledger, &ledger->classes.items[class_id]);
	char *names[EVENT_MAX_OUTPUTS];
	struct arena arena = {0};

	for (size_t i = 0; i < staged->outputs.count; i++)
		names[i] = is_marked ? arena_printf(&arena, ON_REQUEST_MARK "%s",
						    staged->outputs.items[i])
				     : staged->outputs.items[i];

	struct block *block =
		columns_take(&staged->classes[class_id].columns, names, staged->outputs.count);
	arena_free(&arena);
	return block;
}

/* The cache gets what staged blocks leave of the memory for two commits. */
static void trim_cache(struct staging *staged)
{
	struct block_cache *cache = &staged->view->cache;
	uint64_t room = 2 * staged->limit + BLOCK_TARGET;

	ARRAY_EACH (cls, &staged->view->ledger.classes)
		room = sub_or_zero(room, staged->classes[cls->id].size);
	if (cache->size > room)
		staged->limit = MAX(staged->limit - LIMIT_STEP, LOWEST_LIMIT);
	block_cache_trim(cache, room);
}

static void cut_block(struct staging *staged, uint8_t class_id)
{
	struct staged_class *part = &staged->classes[class_id];

	if (part->columns.count == 0)
		return;

	struct block *block = take_block(staged, class_id);
	block->header.class_id = class_id;
	block->header.first_seq = part->next_seq;
	memcpy(block->header.writer, part->writer_id, WRITER_ID_SIZE);
	part->next_seq += block->header.count;
	part->size += block->plain.len;
	*array_add(&part->blocks) = block;
	trim_cache(staged);
}

void staging_cut_blocks(struct staging *staged)
{
	ARRAY_EACH (cls, &staged->view->ledger.classes)
		cut_block(staged, cls->id);
}

void staging_follow_clock(struct staging *staged, const struct machine_time *now)
{
	if (!corrections_follow(staged->view, now))
		return;
	staged->corrections++;
	staged->has_new_history = true;
	staging_note_change(staged);
}

static void note_unset_clock(struct staging *staged, uint8_t class_id)
{
	const struct staged_class *part = &staged->classes[class_id];
	struct machine_time now = machine_time_now();

	staging_follow_clock(staged, &now);
	staged->has_new_history |=
		corrections_add(staged->view, ledger_class(&staged->view->ledger, class_id),
				part->next_seq + part->columns.count);
}

static bool has_undated(const struct event *events, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (event_is_undated(&events[i]))
			return true;
	return false;
}

static void add_run(struct staging *staged, const struct event *events, size_t count,
		    int64_t now_ns)
{
	uint8_t class_id = staged->class_ids[events->class_index];

	if (!clock_is_set(now_ns) ||
	    (staged->view->unset_clock.boot_id && has_undated(events, count)))
		note_unset_clock(staged, class_id);
	for (size_t done = 0; done < count;) {
		done += columns_add(&staged->classes[class_id].columns, events + done, count - done,
				    now_ns);
		if (done < count || staged->classes[class_id].columns.original)
			cut_block(staged, class_id);
	}
}

void staging_add_events(struct staging *staged, const struct event *events, size_t count)
{
	int64_t now_ns = event_read_time();

	for (size_t first = 0, end = 1; first < count; first = end++) {
		while (end < count && events[end].class_index == events[first].class_index)
			end++;
		add_run(staged, events + first, end - first, now_ns);
	}
	staging_due_within(staged, staged->gather_ms);
}

/* At the pace of this commit's events, the next is full within a known time. If it is not, a
 * backlog or burst has ended, and its last events need not wait out the flush interval. */
void staging_note_commit(struct staging *staged)
{
	uint64_t took_ms = uv_now(staged->loop) - staged->commit_began_ms + PACE_SLACK_MS;
	uint64_t size = 1;

	ARRAY_EACH (cls, &staged->view->ledger.classes)
		size += staged->classes[cls->id].committing_size;
	if (size >= staged->limit / 2)
		staged->limit = MIN(staged->limit + LIMIT_STEP, HIGHEST_LIMIT);
	staged->gather_ms = MIN(staged->flush_interval_ms, 2 * took_ms * staged->limit / size);
	staged->commit_began_ms = uv_now(staged->loop);
	staged->unsaved_acks = 0;
	staged->due_ms = NOT_DUE;
}

uint64_t staging_limit(const struct staging *staged)
{
	return MIN(staged->view->capacity / 8, staged->limit);
}

uint64_t staging_size(const struct staging *staged, uint8_t class_id)
{
	return staged->classes[class_id].size + columns_size(&staged->classes[class_id].columns);
}

struct block *staging_block_to_compress(const struct staging *staged)
{
	ARRAY_EACH (cls, &staged->view->ledger.classes) {
		const struct staged_class *part = &staged->classes[cls->id];
		uint64_t waiting = part->size - part->committing_size;

		if (waiting + columns_size(&part->columns) < staging_limit(staged))
			continue;
		for (size_t i = part->blocks.count; waiting > 0;) {
			struct block *block = part->blocks.items[--i];

			/* A smaller one may be joined to its neighbour. */
			if (block->plain.len > BLOCK_TARGET / 2 &&
			    !frames_are_whole(&block->frames))
				return block;
			waiting -= block->plain.len;
		}
	}
	return NULL;
}

bool staging_has_events(const struct staging *staged)
{
	ARRAY_EACH (cls, &staged->view->ledger.classes)
		if (staged->classes[cls->id].blocks.count || staged->classes[cls->id].columns.count)
			return true;
	return false;
}

bool staging_has_intake(const struct staging *staged)
{
	return staging_has_events(staged) || staged->view->positions.layers[LAYER_STAGED].count;
}

void staging_add_letter(struct staging *staged, struct block *letter)
{
	letter->header.link = ++staged->view->ledger.last_letter;
	letters_add(ledger_class(&staged->view->ledger, letter->header.class_id), letter);
	staged->letters_size += letter_size_bound(letter);
	*array_add(&staged->letters) = letter;
	staging_note_change(staged);
	if (staged->letters_size >= MIB)
		staging_due_within(staged, 0);
}

uint64_t staging_letters_end(const struct staging *staged)
{
	return staged->letters.count ? staged->letters.items[0]->header.link
				     : staged->view->ledger.last_letter + 1;
}

int staging_count_letters(struct staging *staged, struct damage *damage, struct err *err)
{
	struct spool_view *view = staged->view;

	view->ledger.letter_count = letters_total(view);
	int rc = letters_count(view, damage, err);
	ARRAY_EACH (letter, &staged->letters)
		letters_add(ledger_class(&view->ledger, (*letter)->header.class_id), *letter);
	return rc;
}
