#include "pipeline/edits.h"

struct urldecode {
	struct edits edits;
	bool keep_field;
};

static const struct setting settings[] = {
	EDITS_SETTINGS(
		"fields", "true",
		"A list of {from: FIELD, to: FIELD}. Without `to` the field changes in place."),
	KEEP_FIELD_SETTING(struct urldecode),
	SETTINGS_END,
};

static int check(void *self, struct conf_node *node, struct err *err)
{
	static const struct setting item_settings[] = {
		SETTING("from", as_field, struct edit, from, NULL, "The field to decode.",
			.required = true),
		SETTING("to", as_field, struct edit, to, NULL, "The field for the result."),
		SETTINGS_END,
	};

	return edits_load(self, item_settings, err);
}

static bool add_decoded(struct buf *out, struct str text)
{
	for (size_t i = 0; i < text.len; i++) {
		char byte = (char)(text.ptr[i] == '+' ? ' ' : text.ptr[i]);

		if (byte == '%') {
			if (!str_from_hex(str_head(str_skip(text, i + 1), 2), &byte, 1))
				return false;
			i += 2;
		}
		buf_add_char(out, byte);
	}
	return true;
}

static enum processor_result decode(const struct edits *edits, const struct edit *edit,
				    struct value value, struct event *event, struct workspace *work)
{
	const struct urldecode *self = (const struct urldecode *)edits;

	work->scratch.len = 0;
	if (value.type != VALUE_STRING || !add_decoded(&work->scratch, value.text))
		return processor_fail(work, "%.*s is not URL-encoded text",
				      STR_ARG(edit->from.text));
	return edit_store(edit, workspace_text(work), !self->keep_field, event, work);
}

static enum processor_result run(void *self, struct event *event, struct workspace *work)
{
	return edits_run(self, decode, event, work);
}

const struct processor_type urldecode_processor = {
	.name = "urldecode",
	.summary = "Decodes %XX and + as in a URL's query.",
	.settings = settings,
	.size = sizeof(struct urldecode),
	.check = check,
	.run = run,
	.is_uniform = edits_are_uniform,
};
