#include "spool/format/columns.h"

#include "core/base/bytes.h"

static void add_outputs(struct buf *clear, const struct block_outputs *owed)
{
	buf_add_varint(clear, owed->count);
	for (size_t i = 0; i < owed->count; i++) {
		buf_add_sized(clear, owed->names[i]);
		buf_add_varint(clear, owed->events[i]);
	}
}

struct block *columns_take(struct columns *columns, char *const *outputs, size_t output_count)
{
	struct block *block = mem_alloc(sizeof(*block));
	struct block_outputs owed = {.count = output_count};

	block->header = (struct block_header){.kind = BLOCK_EVENTS,
					      .count = columns->count,
					      .times = columns->times,
					      .arrivals = columns->arrivals};
	for (size_t i = 0; i < output_count; i++) {
		owed.names[i] = str_from(outputs[i]);
		owed.events[i] = columns->owed[i];
	}
	add_outputs(&block->clear, &owed);
	columns_write(columns, &block->plain, &block->frames);
	return block;
}

/* Joining */

bool block_outputs_parse(struct block_outputs *owed, struct str clear)
{
	struct byte_reader in = {.rest = clear};
	uint64_t count = bytes_varint(&in);

	owed->count = count <= EVENT_MAX_OUTPUTS ? (size_t)count : 0;
	for (size_t i = 0; i < owed->count; i++) {
		owed->names[i] = bytes_sized(&in);
		owed->events[i] = bytes_varint(&in);
	}
	return !in.failed && owed->count == count;
}

bool columns_can_join(const struct block *block, const struct block *next)
{
	struct block_outputs ours;
	struct block_outputs theirs;

	if (block_end_seq(&block->header) != next->header.first_seq ||
	    memcmp(block->header.writer, next->header.writer, WRITER_ID_SIZE) != 0 ||
	    !block_outputs_parse(&ours, buf_str(&block->clear)) ||
	    !block_outputs_parse(&theirs, buf_str(&next->clear)) || ours.count != theirs.count)
		return false;
	for (size_t i = 0; i < ours.count; i++)
		if (!str_equal(ours.names[i], theirs.names[i]))
			return false;
	return true;
}

static struct str column_of(const struct block *block, size_t column)
{
	struct byte_reader in = {.rest = buf_str(&block->plain)};

	while (column-- > 0)
		bytes_sized(&in);
	return bytes_sized(&in);
}

void columns_join(struct block *joined, struct block *const *blocks, size_t count)
{
	struct block_outputs total;
	struct block_outputs owed;

	joined->header = blocks[0]->header;
	joined->clear.len = joined->plain.len = 0;
	frames_clear(&joined->frames);
	block_outputs_parse(&total, buf_str(&blocks[0]->clear));
	for (size_t i = 1; i < count; i++) {
		joined->header.count += blocks[i]->header.count;
		time_range_widen(&joined->header.times, blocks[i]->header.times);
		time_range_widen(&joined->header.arrivals, blocks[i]->header.arrivals);
		block_outputs_parse(&owed, buf_str(&blocks[i]->clear));
		for (size_t output = 0; output < MIN(total.count, owed.count); output++)
			total.events[output] += owed.events[output];
	}
	add_outputs(&joined->clear, &total);
	buf_reserve(&joined->plain,
		    BLOCK_TARGET); /* growing by steps would leave holes in the heap */
	for (size_t column = 0; column < COLUMN_COUNT; column++) {
		size_t size = 0;

		for (size_t i = 0; i < count; i++)
			size += column_of(blocks[i], column).len;
		buf_add_varint(&joined->plain, size);
		for (size_t i = 0; i < count; i++)
			buf_add_str(&joined->plain, column_of(blocks[i], column));
	}
}

/* Decoding */

bool columns_decode(const struct block_header *header, const char *class_name, struct str plain,
		    const struct frames *frames, struct spool_page *page)
{
	struct arena *arena = &page->batch.arena;
	/* An event and a member each take a byte, so a block cannot ask for more than its size. */
	struct columns_context context = {.count = header->count,
					  .first_seq = header->first_seq,
					  .frames = frames,
					  .most_members = plain.len};

	if (header->count > plain.len)
		return false;
	context.origin.class_name = class_name;
	context.origin.writer =
		memcpy(arena_alloc(arena, WRITER_ID_SIZE), header->writer, WRITER_ID_SIZE);
	context.arrivals_ns = page->arrivals_ns =
		arena_array(arena, header->count, sizeof(int64_t));
	page->next_seq = block_end_seq(header);
	page->size = plain.len;
	return columns_read(&page->batch, plain, &context);
}

void page_filter(struct spool_page *page, event_filter_fn keep, void *context)
{
	struct batch *batch = &page->batch;
	size_t kept = 0;

	for (size_t i = 0; i < batch->count; i++) {
		if (keep(context, &batch->events[i], page->arrivals_ns[i])) {
			batch->events[kept] = batch->events[i];
			page->arrivals_ns[kept++] = page->arrivals_ns[i];
		}
	}
	if (kept < batch->count)
		page->size = (size_t)((uint64_t)page->size * kept / batch->count);
	batch->count = kept;
}

void spool_page_free(struct spool_page *page)
{
	batch_free(&page->batch);
	*page = (struct spool_page){0};
}

void page_note_routing(struct spool_page *page, uint64_t output_bit)
{
	struct batch *batch = &page->batch;

	page->skipped = 0;
	for (struct event *event = batch->events; event < batch->events + batch->count; event++) {
		event->is_unrouted = !(event->outputs & output_bit);
		event->skipped = (uint32_t)page->skipped;
		page->skipped = event->is_unrouted ? page->skipped + 1 : 0;
	}
}

void spool_page_continue(struct spool_page *page, uint64_t from, uint64_t skipped)
{
	struct event *first = page->batch.count ? page->batch.events : NULL;

	if (first && first->seq >= from && first->skipped >= first->seq - from)
		first->skipped =
			(uint32_t)MIN(MAX(first->skipped, first->seq - from + skipped), UINT32_MAX);
	if (page->skipped >= page->next_seq - from)
		page->skipped = MAX(page->skipped, page->next_seq - from + skipped);
}
