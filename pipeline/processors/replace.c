#include "pipeline/edits.h"
#include "pipeline/substitution.h"

/* The latest result, in the batch's arena. A further edit of the same field reuses it, or a long
 * list would leave a copy of the text behind for each item. */
struct result {
	char *text;
	size_t capacity;
};

struct replace {
	struct edits edits;
	struct result *latest;
};

static const struct setting settings[] = {
	EDITS_SETTINGS(
		"fields", "true",
		"A list of {field: FIELD, pattern: REGEX, replacement: TEXT}. In the text, $1 "
		"or $name is a group of the match and $$ is a dollar sign."),
	SETTINGS_END,
};

static int check(void *self, struct conf_node *node, struct err *err)
{
	static const struct setting item_settings[] = {
		SETTING("field", as_field, struct edit, from, NULL, "The field to change.",
			.required = true),
		SETTING("pattern", as_regex, struct edit, pattern, NULL, "What to look for.",
			.required = true),
		SETTING("replacement", as_text, struct edit, replacement, "",
			"What to put in its place."),
		SETTINGS_END,
	};
	struct edits *edits = self;
	int rc = edits_load(edits, item_settings, err);
	const struct edit *edit = edits->items;

	for (struct conf_node *item = edits->list->first; rc == 0 && item;
	     item = item->next, edit++)
		if (substitution_check_template(edit->pattern, str_from(edit->replacement), err) !=
		    0)
			rc = conf_error(conf_at(item, "replacement"), err, "%s", err->text);
	return rc;
}

static struct value keep(const struct replace *self, struct str before, struct workspace *work)
{
	struct str after = buf_str(&work->scratch);
	struct result *latest = self->latest;

	if (!latest->text || before.ptr != latest->text || after.len > latest->capacity) {
		latest->capacity = after.len + (self->edits.count > 1 ? after.len / 4 : 0);
		latest->text = arena_alloc(work->arena, latest->capacity);
	}
	return value_string(str_of(memcpy(latest->text, after.ptr, after.len), after.len));
}

static enum processor_result replace(const struct edits *edits, const struct edit *edit,
				     struct value value, struct event *event,
				     struct workspace *work)
{
	const struct replace *self = (const struct replace *)edits;
	struct buf *out = &work->scratch;
	enum regex_result result;
	struct substitution walk = {.subject = value.text};

	if (value.type != VALUE_STRING)
		return processor_fail(work, "%.*s is not text", STR_ARG(edit->from.text));
	out->len = 0;
	while ((result = substitution_next(&walk, edit->pattern)) == REGEX_MATCH) {
		substitution_skip(&walk, out, regex_group(edit->pattern, 0));
		substitution_add_template(out, edit->pattern, str_from(edit->replacement));
		if (substitution_is_overgrown(&walk, out))
			return processor_fail(work, "%.*s would grow to over twice its length",
					      STR_ARG(edit->from.text));
	}
	if (result == REGEX_GAVE_UP)
		return PROCESSOR_GAVE_UP;
	if (!walk.has_changed)
		return PROCESSOR_DONE;
	substitution_finish(&walk, out);
	return edit_store(edit, keep(self, value.text, work), false, event, work);
}

static enum processor_result run(void *edits, struct event *event, struct workspace *work)
{
	struct result latest = {0};
	const struct replace self = {*(struct edits *)edits, &latest};

	return edits_run(&self.edits, replace, event, work);
}

const struct processor_type replace_processor = {
	.name = "replace",
	.summary = "Replaces every match of a regular expression in fields.",
	.settings = settings,
	.size = sizeof(struct edits),
	.check = check,
	.run = run,
	.is_uniform = edits_are_uniform,
};
