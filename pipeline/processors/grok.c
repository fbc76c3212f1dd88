#include "core/base/file.h"
#include "pipeline/parsing/grok_pattern.h"
#include "pipeline/processor.h"

struct grok {
	struct path field;
	struct conf_node *pattern_list;
	struct conf_node *definitions;
	struct text_list files;
	bool keep_field;
	bool break_on_match;
	bool keep_empty_captures;
	bool ignore_missing;

	struct grok_pattern *patterns;
	size_t count;
};

static const struct setting settings[] = {
	SETTING("field", as_field, struct grok, field, "message", "The text to parse."),
	SETTING("patterns", as_section, struct grok, pattern_list, NULL,
		"A pattern or a list of them, tried in order. Each may match anywhere in the text "
		"unless it starts with ^.",
		.required = true),
	SETTING("pattern_definitions", as_section, struct grok, definitions, NULL,
		"Names with the patterns that they stand for. They replace built-in ones."),
	SETTING("pattern_files", as_list, struct grok, files, NULL,
		"Files of further definitions: on each line a name, a space and a pattern."),
	SETTING("break_on_match", as_bool, struct grok, break_on_match, "true",
		"Stop at the first pattern that matches. If false, every one that matches adds its "
		"fields."),
	SETTING("keep_empty_captures", as_bool, struct grok, keep_empty_captures, "false",
		"Also set the fields whose captured text is empty."),
	SETTING("ignore_missing", as_bool, struct grok, ignore_missing, "false",
		"Pass over an event that lacks the field."),
	KEEP_FIELD_SETTING(struct grok),
	SETTINGS_END,
};

static int read_file(struct grok_library *library, const char *path, struct err *err)
{
	struct buf text = {0};
	int rc = file_read(path, 4 * MIB, &text, err);

	if (rc == 0 && (rc = grok_library_read(library, buf_str(&text), err)) != 0)
		err_prefix(err, rc, "%s", path);
	buf_free(&text);
	return rc;
}

static int define(void *library, const char *name, struct conf_node *leaf, struct err *err)
{
	if (leaf->kind != CONF_SCALAR)
		return conf_error(leaf, err, "expected a pattern; put it in single quotes");
	grok_library_define(library, str_from(name), str_from(leaf->text));
	return 0;
}

static int compile_patterns(struct grok *grok, struct grok_library *library, struct conf_node *node,
			    struct err *err)
{
	for (size_t i = 0; i < grok->files.count; i++)
		if (read_file(library, grok->files.items[i], err) != 0)
			return conf_error(conf_at(node, "pattern_files"), err, "%s", err->text);
	int rc = conf_each_leaf(grok->definitions, define, library, err);
	if (rc != 0)
		return rc;

	setting_make_list(grok->pattern_list);
	if (grok->pattern_list->count == 0)
		return conf_error(grok->pattern_list, err, "must not be empty");
	grok->patterns =
		arena_array(node->arena, grok->pattern_list->count, sizeof(*grok->patterns));
	CONF_EACH (item, grok->pattern_list) {
		if (item->kind != CONF_SCALAR)
			return conf_error(item, err, "expected a pattern; put it in single quotes");
		if (grok_compile(&grok->patterns[grok->count++], node->arena, library,
				 str_from(item->text), err) != 0)
			return conf_error(item, err, "%s", err->text);
	}
	return 0;
}

static int check(void *self, struct conf_node *node, struct err *err)
{
	struct arena scratch = {0};
	int rc = compile_patterns(self, grok_library_new(&scratch), node, err);

	arena_free(&scratch);
	return rc;
}

static enum processor_result set_captures(const struct grok *grok,
					  const struct grok_pattern *pattern, struct event *event,
					  struct workspace *work)
{
	enum processor_result result = PROCESSOR_DONE;

	for (size_t i = 0; result == PROCESSOR_DONE && i < pattern->count; i++) {
		const struct grok_capture *capture = &pattern->captures[i];
		struct str text = regex_group(pattern->regex, capture->group);

		if (text.len > 0 || (text.ptr && grok->keep_empty_captures))
			result = processor_set(work, event, &capture->field,
					       grok_convert(work->arena, text, capture->type));
	}
	return result;
}

static enum processor_result match(const struct grok *grok, struct str text, struct event *event,
				   struct workspace *work)
{
	bool has_matched = false;

	for (size_t i = 0; i < grok->count && !(has_matched && grok->break_on_match); i++) {
		enum regex_result found = regex_search(grok->patterns[i].regex, text, 0);

		if (found == REGEX_GAVE_UP) {
			processor_fail(work, "pattern %zu takes too much work", i + 1);
			return PROCESSOR_GAVE_UP;
		}
		if (found == REGEX_NO_MATCH)
			continue;
		has_matched = true;
		if (set_captures(grok, &grok->patterns[i], event, work) != PROCESSOR_DONE)
			return PROCESSOR_FAILED;
	}
	if (!has_matched)
		return processor_fail(work, "no pattern matches %.*s", STR_ARG(grok->field.text));
	return PROCESSOR_DONE;
}

static enum processor_result run(void *self, struct event *event, struct workspace *work)
{
	const struct grok *grok = self;
	struct str text;
	enum processor_result result =
		processor_get_text(work, event, &grok->field, grok->ignore_missing, &text);

	if (!text.ptr)
		return result;
	struct event before = processor_take_source(work, event, &grok->field, grok->keep_field);
	result = match(grok, text, event, work);
	if (result != PROCESSOR_DONE)
		*event = before;
	return result;
}

const struct processor_type grok_processor = {
	.name = "grok",
	.summary = "Takes fields out of text with regular expressions built from named patterns.",
	.settings = settings,
	.size = sizeof(struct grok),
	.failure_tag = "_grokparsefailure",
	.gave_up_tag = "_groktimeout",
	.check = check,
	.run = run,
};
