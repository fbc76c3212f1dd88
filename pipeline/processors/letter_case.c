/* lowercase and uppercase. As in Filebeat, each letter becomes one letter, so ß stays. */
#include "core/base/unicode.h"
#include "pipeline/edits.h"

struct letter_case {
	struct edits edits;
	uint32_t (*change)(uint32_t code);
};

static const struct setting settings[] = {
	EDITS_SETTINGS("values", "true", "The fields whose text is changed."),
	SETTINGS_END,
};

static int check(void *state, struct conf_node *node, struct err *err)
{
	struct letter_case *self = state;

	self->change = strcmp(node->key, "lowercase") == 0 ? unicode_lower : unicode_upper;
	if (unicode_check(err) != 0)
		return conf_error(node, err, "%s", err->text);
	return edits_load(&self->edits, NULL, err);
}

static enum processor_result recase(const struct edits *edits, const struct edit *edit,
				    struct value value, struct event *event, struct workspace *work)
{
	const struct letter_case *self = (const struct letter_case *)edits;

	if (value.type != VALUE_STRING)
		return processor_fail(work, "%.*s is not text", STR_ARG(edit->from.text));
	work->scratch.len = 0;
	unicode_add_recased(&work->scratch, value.text, self->change);
	return edit_store(edit, workspace_text(work), false, event, work);
}

static enum processor_result run(void *self, struct event *event, struct workspace *work)
{
	return edits_run(self, recase, event, work);
}

#define LETTER_CASE(type_name, sentence)                                          \
	{                                                                         \
		.name = (type_name), .summary = (sentence), .settings = settings, \
		.size = sizeof(struct letter_case), .check = check, .run = run,   \
		.is_uniform = edits_are_uniform,                                  \
	}

const struct processor_type lowercase_processor =
	LETTER_CASE("lowercase", "Turns the letters in fields into small ones.");
const struct processor_type uppercase_processor =
	LETTER_CASE("uppercase", "Turns the letters in fields into capitals.");
