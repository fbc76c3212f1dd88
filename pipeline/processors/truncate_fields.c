#include "core/base/utf8.h"
#include "pipeline/edits.h"

struct truncate {
	struct edits edits;
	uint64_t max_bytes;
	uint64_t max_characters;
};

static const struct setting settings[] = {
	EDITS_SETTINGS("fields", "false", "The fields to shorten."),
	SETTING("max_bytes", as_size, struct truncate, max_bytes, NULL,
		"The most bytes to keep. A character that would be split goes whole.", .min = 1),
	SETTING("max_characters", as_count, struct truncate, max_characters, NULL,
		"The most characters to keep, in place of max_bytes.", .min = 1),
	SETTINGS_END,
};

static int check(void *state, struct conf_node *node, struct err *err)
{
	struct truncate *self = state;

	if (!self->max_bytes == !self->max_characters)
		return conf_error(node, err, "needs either max_bytes or max_characters");
	return edits_load(&self->edits, NULL, err);
}

static struct str first_characters(struct str text, uint64_t count)
{
	struct str rest = text;

	for (; count > 0 && rest.len; count--)
		utf8_take(&rest);
	return str_head(text, text.len - rest.len);
}

static enum processor_result shorten(const struct edits *edits, const struct edit *edit,
				     struct value value, struct event *event,
				     struct workspace *work)
{
	const struct truncate *self = (const struct truncate *)edits;

	if (value.type != VALUE_STRING)
		return processor_fail(work, "%.*s is not text", STR_ARG(edit->from.text));
	if (value.text.len <= MAX(self->max_bytes, self->max_characters))
		return PROCESSOR_DONE;

	struct str kept = self->max_bytes ? utf8_head(value.text, (size_t)self->max_bytes)
					  : first_characters(value.text, self->max_characters);
	if (kept.len == value.text.len)
		return PROCESSOR_DONE;
	enum processor_result result = processor_set(work, event, &edit->from, value_string(kept));
	if (result == PROCESSOR_DONE)
		event_add_flag(event, work->arena, "truncated");
	return result;
}

static enum processor_result run(void *self, struct event *event, struct workspace *work)
{
	return edits_run(self, shorten, event, work);
}

const struct processor_type truncate_fields_processor = {
	.name = "truncate_fields",
	.summary = "Shortens text, and adds `truncated` to log.flags.",
	.settings = settings,
	.size = sizeof(struct truncate),
	.check = check,
	.run = run,
};
