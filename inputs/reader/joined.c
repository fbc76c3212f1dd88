/* What a joining stage keeps of its lines, which must outlive the batch that they came in. */
#include "inputs/reader/stage.h"

enum { LARGEST_KEPT_BUFFER = 16 * 1024 };

const struct origin *reader_origin(struct reader *reader, enum stdio_stream stdio)
{
	if (!reader->origins[stdio]) {
		struct arena *arena = &reader->batch->arena;
		struct origin *origin = origin_derive(arena, reader->origins[STDIO_NONE]);

		*value_slot(arena, &origin->fields, STR("stream")) =
			value_string(stdio == STDIO_OUT ? STR("stdout") : STR("stderr"));
		reader->origins[stdio] = origin;
	}
	return reader->origins[stdio];
}

static const struct origin *copy_origin(struct arena *arena, const struct origin *origin)
{
	struct origin *copy = ARENA_NEW(arena, struct origin);

	*copy = (struct origin){.tag = arena_copy(arena, origin->tag),
				.fields = value_copy(arena, &origin->fields)};
	return copy;
}

static void copy_event(struct event *event, struct arena *arena)
{
	if (event->message.ptr)
		event->message = arena_copy(arena, event->message);
	if (event->fields) {
		struct value *fields = ARENA_NEW(arena, struct value);

		*fields = value_copy(arena, event->fields);
		event->fields = fields;
	}
}

void joined_open(struct joined *joined, struct stage *stage, const struct line *line)
{
	joined->first = *line;
	copy_event(&joined->first.event, &joined->arena);
	buf_add_str(&joined->text, line->text);
	if (line->offset < stage->reader->base)
		joined_keep_origin(joined, line->event.origin);
	stage->pending[line->stdio] =
		(struct pending_event){.is_active = true, .offset = line->offset, .joined = joined};
}

void joined_keep_origin(struct joined *joined, const struct origin *origin)
{
	joined->first.event.origin = copy_origin(&joined->arena, origin);
}

void joined_pass(struct joined *joined, struct stage *stage, unsigned flags)
{
	struct line line = joined->first;

	line.flags |= flags;
	line.text = arena_copy(stage_arena(stage), buf_str(&joined->text));
	line.event.origin = line.offset < stage->reader->base
				    ? copy_origin(stage_arena(stage), line.event.origin)
				    : reader_origin(stage->reader, line.stdio);
	copy_event(&line.event, stage_arena(stage));

	stage->pending[line.stdio].is_active = false;
	arena_reset(&joined->arena);
	joined->text.len = 0;
	if (joined->text.capacity > LARGEST_KEPT_BUFFER)
		buf_free(&joined->text);
	stage_pass(stage, &line);
}

void joined_free(struct joined *joined)
{
	buf_free(&joined->text);
	arena_free(&joined->arena);
}
