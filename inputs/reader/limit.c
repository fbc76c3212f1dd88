/* The end of the chain: bounds each line's text, and makes it an event. */
#include "core/base/utf8.h"
#include "inputs/reader/stage.h"

/* In the order of enum line_flag. */
static const char *const flag_names[] = {"multiline", "split", "continued", "truncated",
					 "unterminated"};

static void add_event(struct stage *stage, const struct line *line, struct str text, unsigned flags)
{
	struct arena *arena = stage_arena(stage);
	struct event *event = batch_add(stage->reader->batch, NULL, 0, STR_NONE);

	*event = line->event;
	if (line->text_field && (flags & LINE_MULTILINE))
		event_set(event, arena, line->text_field, value_string(text));
	if (!line->is_decoded || (line->text_field && !event->message.ptr &&
				  !value_get(event_view(event), STR("message"))))
		event->message = text;
	for (size_t i = 0; flags >> i && i < ARRAY_SIZE(flag_names); i++)
		if (flags & 1U << i)
			event_add_to_list(event, arena, PATH("log", "flags"),
					  str_from(flag_names[i]));
}

static void add_pieces(struct stage *stage, const struct line *line)
{
	unsigned flags = line->flags | LINE_SPLIT;

	for (struct str rest = line->text; rest.len; flags |= LINE_CONTINUED) {
		struct str text = utf8_head(rest, stage->reader->limit);
		struct line piece = *line;

		if (line->event.fields) {
			piece.event.fields = ARENA_NEW(stage_arena(stage), struct value);
			*piece.event.fields = value_share(*line->event.fields);
		}
		add_event(stage, &piece, text, flags);
		rest = str_skip(rest, text.len);
	}
}

static void add_truncated(struct stage *stage, const struct line *line)
{
	struct str kept = line->flags & LINE_CONTINUED
				  ? STR("")
				  : utf8_head(line->text, stage->reader->limit);

	stage->reader->plan->truncated_bytes += line->text.len - kept.len;
	if (kept.len)
		add_event(stage, line, kept,
			  (line->flags & ~(unsigned)LINE_SPLIT) | LINE_TRUNCATED);
}

static void push(struct stage *stage, struct line *line)
{
	const struct reader_config *config = stage->config;

	/* A decoded line was bounded before it was parsed; cutting it now would change nothing. */
	bool is_long = (line->flags & LINE_SPLIT) ||
		       (line->text.len > stage->reader->limit && !line->is_decoded);

	if (is_long && config->long_lines == LONG_LINES_TRUNCATE)
		add_truncated(stage, line);
	else if (is_long && !line->is_decoded)
		add_pieces(stage, line);
	else if (line->text.len || line->is_decoded || line->event.origin->is_verbatim)
		add_event(stage, line, line->text, line->flags);
}

const struct stage_type limit_stage = {.size = sizeof(struct stage), .push = push};
