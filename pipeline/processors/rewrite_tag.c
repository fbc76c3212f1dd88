#include "core/event/format.h"
#include "pipeline/processor.h"
#include "pipeline/substitution.h"

enum { LONGEST_TAG = 1024 };

struct rewrite_tag {
	struct format tag;
	struct path field;
	struct regex *pattern;
	bool copies;
	struct path previous_field;
	struct origin_memo memo;
};

static const struct setting settings[] = {
	SETTING("tag", as_format, struct rewrite_tag, tag, NULL,
		"The new tag. It may hold %{field}, %{@tag} for the old tag, and, with `pattern`, "
		"$1 or $name for a group.",
		.required = true),
	SETTING("pattern", as_regex, struct rewrite_tag, pattern, NULL,
		"Change the tag only if `field` matches this."),
	SETTING("field", as_field, struct rewrite_tag, field, "@tag",
		"The field that `pattern` is tried on."),
	SETTING("copy", as_bool, struct rewrite_tag, copies, "false",
		"Give the new tag to a copy of the event; both go on."),
	SETTING("previous_field", as_field, struct rewrite_tag, previous_field, NULL,
		"A field for the old tag, set where the tag was changed."),
	SETTINGS_END,
};

static int check(void *state, struct conf_node *node, struct err *err)
{
	const struct rewrite_tag *self = state;

	for (size_t i = 0; i < self->tag.count; i++) {
		struct format part = format_slice(&self->tag, i);

		if (!format_is_constant(&part))
			continue;
		if (!self->pattern && str_find(part.text, STR("$")))
			return conf_error(
				conf_at(node, "tag"), err,
				"$ stands for a group of `pattern`, and there is none; "
				"write %%{field} for a field and %%{@tag} for the old tag");
		if (self->pattern &&
		    substitution_check_template(self->pattern, part.text, err) != 0)
			return conf_error(conf_at(node, "tag"), err, "%s", err->text);
	}
	return 0;
}

static void set_tag(struct rewrite_tag *self, struct event *event, struct workspace *work)
{
	struct origin_memo *memo = &self->memo;

	if (!origin_memo_recall(memo, event->origin, work) ||
	    !str_equal(memo->after->tag, buf_str(&work->scratch))) {
		struct origin *origin = origin_derive(work->arena, event->origin);

		origin->tag = workspace_text(work).text;
		memo->after = origin;
	}
	event->origin = memo->after;
}

static enum processor_result run(void *state, struct event *event, struct workspace *work)
{
	struct rewrite_tag *self = state;
	struct value value;

	if (self->pattern) {
		if (!event_get(event, work->arena, &self->field, &value) ||
		    value.type != VALUE_STRING)
			return PROCESSOR_DONE;
		enum regex_result result = regex_search(self->pattern, value.text, 0);
		if (result != REGEX_MATCH)
			return result == REGEX_GAVE_UP ? PROCESSOR_GAVE_UP : PROCESSOR_DONE;
	}
	work->scratch.len = 0;
	/* A $ in a field's value is data, so only the format's own text is read for groups. */
	for (size_t i = 0; i < self->tag.count; i++) {
		struct format part = format_slice(&self->tag, i);

		if (self->pattern && format_is_constant(&part))
			substitution_add_template(&work->scratch, self->pattern, part.text);
		else if (format_add(&work->scratch, &part, event, work->arena, &work->reason) != 0)
			return PROCESSOR_FAILED;
	}
	if (work->scratch.len == 0 || work->scratch.len > LONGEST_TAG)
		return processor_fail(work, "the new tag is empty or longer than %d bytes",
				      LONGEST_TAG);
	if (self->copies) {
		if (processor_split(work, event, 1) != PROCESSOR_DONE)
			return PROCESSOR_FAILED;
		event = work->parts;
	}
	if (self->previous_field.count &&
	    processor_set(work, event, &self->previous_field, value_string(event->origin->tag)) !=
		    PROCESSOR_DONE)
		return PROCESSOR_FAILED;
	set_tag(self, event, work);
	return PROCESSOR_DONE;
}

const struct processor_type rewrite_tag_processor = {
	.name = "rewrite_tag",
	.summary = "Gives the event another tag, which the routes that follow go by.",
	.settings = settings,
	.size = sizeof(struct rewrite_tag),
	.sets_tag = true,
	.check = check,
	.run = run,
};
