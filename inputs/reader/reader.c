#include "core/base/clock.h"
#include "core/base/utf8.h"
#include "inputs/input.h"
#include "inputs/reader/stage.h"

/* A container runtime writes 16 KiB a record, which JSON escapes can make six times as long. */
enum { LONGEST_CONTAINER_RECORD = 128 * 1024 };

struct reader *reader_new(const struct reader_config *config, size_t max_event_size,
			  bool has_offsets)
{
	struct reader *reader = mem_alloc(sizeof(*reader));
	struct reader_plan *plan = config->plan;

	reader->plan = plan;
	reader->limit = (size_t)MIN(config->message_max_bytes, max_event_size);
	reader->has_offsets = has_offsets;
	reader->splitter.charset = &plan->framing.charset;
	reader->splitter.longest = plan->stages[0].type == &container_stage
					   ? MAX(reader->limit, LONGEST_CONTAINER_RECORD)
					   : reader->limit;
	for (size_t i = plan->stage_count; i > 0; i--) {
		const struct planned_stage *planned = &plan->stages[i - 1];
		struct stage *stage = mem_alloc(planned->type->size);

		stage->type = planned->type;
		stage->config = planned->config;
		stage->reader = reader;
		stage->next = reader->stages;
		reader->stages = stage;
	}
	return reader;
}

void reader_free(struct reader *reader)
{
	struct stage *next;

	if (!reader)
		return;
	for (struct stage *stage = reader->stages; stage; stage = next) {
		next = stage->next;
		if (stage->type->free)
			stage->type->free(stage);
		free(stage);
	}
	buf_free(&reader->splitter.partial);
	free(reader);
}

static void enter(struct reader *reader, const struct origin *origin, struct batch *batch)
{
	reader->batch = batch;
	reader->origins[STDIO_NONE] = origin;
	reader->origins[STDIO_OUT] = reader->origins[STDIO_ERR] = NULL;
	reader->time_ns = event_read_time();
	reader->now_ms = clock_monotonic_ms();
}

int reader_feed(struct reader *reader, struct str bytes, const struct origin *origin,
		struct batch *batch, struct err *err)
{
	enter(reader, origin, batch);
	if (reader->text == TEXT_ASCII && !utf8_is_ascii(bytes))
		reader->text = TEXT_NOT_ASCII;
	return bytes.len ? split_feed(reader, bytes, err) : 0;
}

bool reader_may_be_slow(const struct reader *reader, const struct intake *intake)
{
	return reader->stages->next || !intake->only_routes;
}

int reader_feed_some(struct reader *reader, struct intake *intake, struct str *bytes,
		     const struct origin *origin, struct batch *batch, struct err *err)
{
	reader->splitter.timed_by = reader_may_be_slow(reader, intake) ? intake : NULL;
	int rc = reader_feed(reader, *bytes, origin, batch, err);

	*bytes = str_skip(*bytes, bytes->len - reader->splitter.unfed);
	reader->splitter.timed_by = NULL;
	reader->splitter.unfed = 0;
	return rc;
}

static void release_pending(struct reader *reader, bool is_finished)
{
	for (struct stage *stage = reader->stages; stage; stage = stage->next) {
		for (enum stdio_stream stdio = 0; stdio < STDIO_COUNT; stdio++) {
			const struct pending_event *pending = &stage->pending[stdio];
			bool is_due =
				pending->deadline_ms && pending->deadline_ms <= reader->now_ms;

			if (pending->is_active && (is_finished || is_due))
				stage->type->release(stage, stdio);
		}
	}
}

void reader_expire(struct reader *reader, const struct origin *origin, struct batch *batch)
{
	enter(reader, origin, batch);
	release_pending(reader, false);
}

void reader_finish_line(struct reader *reader, const struct origin *origin, struct batch *batch)
{
	enter(reader, origin, batch);
	split_finish(reader);
}

void reader_finish_events(struct reader *reader, const struct origin *origin, struct batch *batch)
{
	enter(reader, origin, batch);
	release_pending(reader, true);
}

void reader_finish(struct reader *reader, const struct origin *origin, struct batch *batch)
{
	reader_finish_line(reader, origin, batch);
	release_pending(reader, true);
}

uint64_t reader_deadline(const struct reader *reader)
{
	uint64_t earliest = 0;

	for (const struct stage *stage = reader->stages; stage; stage = stage->next)
		for (const struct pending_event *pending = stage->pending;
		     pending < stage->pending + STDIO_COUNT; pending++)
			if (pending->is_active && pending->deadline_ms &&
			    (!earliest || pending->deadline_ms < earliest))
				earliest = pending->deadline_ms;
	return earliest;
}

size_t reader_unfinished_bytes(const struct reader *reader)
{
	size_t size = reader->splitter.partial.len;

	for (const struct stage *stage = reader->stages; stage; stage = stage->next)
		for (size_t stdio = 0; stdio < STDIO_COUNT; stdio++)
			if (stage->pending[stdio].is_active)
				size += stage->pending[stdio].joined->text.len;
	return size;
}

bool reader_has_partial_line(const struct reader *reader)
{
	return reader->splitter.partial.len > 0;
}

bool reader_has_pending(const struct reader *reader)
{
	for (const struct stage *stage = reader->stages; stage; stage = stage->next)
		for (size_t stdio = 0; stdio < STDIO_COUNT; stdio++)
			if (stage->pending[stdio].is_active)
				return true;
	return reader_has_partial_line(reader);
}

struct reader_position reader_position_within(const struct reader *reader, uint64_t start,
					      uint64_t end)
{
	struct reader_position position = {0};

	for (size_t stdio = 0; stdio < STDIO_COUNT; stdio++) {
		uint64_t from = reader->base + reader->splitter.offset;

		for (const struct stage *stage = reader->stages; stage; stage = stage->next)
			if (stage->pending[stdio].is_active)
				from = MIN(from, stage->pending[stdio].offset);
		from = MAX(from, reader->resumed.from[stdio]);
		position.from[stdio] = MIN(MAX(from, start), end) - start;
	}
	return position;
}

struct reader_position reader_position(const struct reader *reader)
{
	const struct splitter *splitter = &reader->splitter;
	struct reader_position position = reader_position_within(reader, reader->base, UINT64_MAX);

	position.is_inside_line =
		splitter->is_inside_line && reader_position_offset(&position) == splitter->offset;
	return position;
}

uint64_t reader_next_stream(struct reader *reader, const struct origin *origin, struct batch *batch)
{
	struct splitter *splitter = &reader->splitter;

	enter(reader, origin, batch);
	for (struct stage *stage = reader->stages; stage; stage = stage->next)
		for (enum stdio_stream stdio = 0; stdio < STDIO_COUNT; stdio++)
			if (stage->pending[stdio].is_active &&
			    stage->pending[stdio].offset >= reader->base)
				joined_keep_origin(stage->pending[stdio].joined,
						   reader_origin(reader, stdio));
	reader->base += splitter->offset;
	reader->text = TEXT_ASCII;
	buf_free(&splitter->partial);
	*splitter = (struct splitter){.charset = &reader->plan->framing.charset,
				      .longest = splitter->longest};
	return reader->base;
}

int reader_resume(struct reader *reader, const struct reader_position *position, struct str head,
		  struct err *err)
{
	for (size_t stdio = 0; stdio < STDIO_COUNT; stdio++)
		if (position->from[stdio])
			reader->resumed.from[stdio] = reader->base + position->from[stdio];
	reader->splitter.offset = reader_position_offset(position);
	reader->splitter.is_inside_line = position->is_inside_line;
	return reader->splitter.offset ? split_open(reader, head, err) : 0;
}

int reader_sample(const struct reader_config *config, struct intake *intake,
		  const struct origin *origin, bool has_offsets, struct str bytes, struct err *err)
{
	struct reader *reader = reader_new(config, intake->max_event_size, has_offsets);
	struct batch batch = {0};
	int rc = reader_feed(reader, bytes, origin, &batch, err);

	reader_finish(reader, origin, &batch);
	intake_emit(intake, &batch);
	batch_free(&batch);
	reader_free(reader);
	return rc;
}
