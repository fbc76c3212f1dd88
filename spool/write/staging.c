#include "spool/write/staging.h"

#include "core/base/random.h"
#include "spool/format/letter.h"
#include "spool/read/letters.h"

/* What a crash may repeat beyond the events in flight. Fewer than this in a flush interval cause
 * no commit of their own. */
enum { MOST_UNSAVED_ACKS = 1000, FLOOD_WAIT_MS = 20 };

#define MEMORY_LIMIT (9 * BLOCK_TARGET) /* for staged blocks and cached ones together */

void staging_init(struct staging *staged, struct spool_view *view, uv_loop_t *loop,
		  uint64_t flush_interval_ms)
{
	*staged = (struct staging){view, loop, flush_interval_ms, NOT_DUE,
				   .events.next_seq = view->end_seq};
	random_fill(staged->events.writer_id, WRITER_ID_SIZE);
}

void staging_free(struct staging *staged)
{
	ARRAY_EACH (output, &staged->outputs)
		free(*output);
	ARRAY_EACH (record, &staged->records)
		free(*record);
	free(staged->outputs.items);
	free(staged->records.items);
	block_list_free(&staged->events.blocks);
	block_list_free(&staged->letters);
	columns_free(&staged->events.columns);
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

void staging_request_roll(struct staging *staged)
{
	staged->wants_roll = true;
	staging_note_urgent_change(staged);
}

void staging_note_acks(struct staging *staged, uint64_t count)
{
	staging_note_change(staged);
	staged->unsaved_acks += count;
	/* In a flood of events, a commit by size is about to come anyway. */
	if (staged->unsaved_acks >= MOST_UNSAVED_ACKS)
		staging_due_within(staged, staging_has_events(staged) ? FLOOD_WAIT_MS : 0);
}

void staging_set_outputs(struct staging *staged, const struct spool_output *outputs, size_t count)
{
	staging_cut_block(staged);
	ARRAY_EACH (id, &staged->outputs)
		free(*id);
	staged->outputs.count = 0;
	for (size_t i = 0; i < count; i++)
		*array_add(&staged->outputs) = mem_strdup(outputs[i].id);
	staged->has_outputs = true;
}

void staging_cut_block(struct staging *staged)
{
	struct staged_events *events = &staged->events;

	if (events->columns.count == 0)
		return;

	struct block *block =
		columns_take(&events->columns, staged->outputs.items, staged->outputs.count);
	block->header.first_seq = events->next_seq;
	memcpy(block->header.writer, events->writer_id, WRITER_ID_SIZE);
	events->next_seq += block->header.count;
	events->size += block->plain.len;
	*array_add(&events->blocks) = block;
	block_cache_trim(&staged->view->cache, sub_or_zero(MEMORY_LIMIT, events->size));
}

void staging_add_events(struct staging *staged, const struct event *events, size_t count)
{
	int64_t now_ns = event_read_time();

	for (size_t done = 0; done < count;) {
		done += columns_add(&staged->events.columns, events + done, count - done, now_ns);
		if (done < count)
			staging_cut_block(staged);
	}
	staging_due_within(staged, staged->flush_interval_ms);
}

bool staging_has_events(const struct staging *staged)
{
	return staged->events.blocks.count || staged->events.columns.count;
}

bool staging_has_intake(const struct staging *staged)
{
	return staging_has_events(staged) || staged->view->positions.layers[LAYER_STAGED].count;
}

void staging_add_letter(struct staging *staged, struct block *letter)
{
	letter->header.link = ++staged->view->ledger.last_letter;
	letters_add(staged->view, letter_output(letter), letter->header.first_seq);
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
		letters_add(view, letter_output(*letter), (*letter)->header.first_seq);
	return rc;
}
