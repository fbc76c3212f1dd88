/* The stages that drop lines by pattern. A pattern that gives up keeps the line. */
#include "inputs/reader/stage.h"

struct filter {
	struct stage stage;
	bool has_dropped[STDIO_COUNT]; /* the rest of a split event goes where its start went */
};

static void apply(struct stage *stage, struct line *line, const struct regex_list *include,
		  const struct regex_list *exclude)
{
	bool *drops = &((struct filter *)stage)->has_dropped[line->stdio];

	if (!(line->flags & LINE_CONTINUED))
		*drops = (include->count &&
			  regex_list_search(include, line->text) == REGEX_NO_MATCH) ||
			 regex_list_search(exclude, line->text) == REGEX_MATCH;
	if (*drops)
		stage->reader->plan->filtered_lines += line->text.len > 0 || line->is_decoded;
	else
		stage_pass(stage, line);
}

static void push_line_filter(struct stage *stage, struct line *line)
{
	const struct reader_config *config = stage->config;

	apply(stage, line, &config->include_lines, &config->exclude_lines);
}

const struct stage_type line_filter_stage = {
	.size = sizeof(struct filter),
	.push = push_line_filter,
};

struct include_message_config {
	struct regex_list patterns;
};

static const struct setting include_message_settings[] = {
	SETTING("patterns", as_regexes, struct include_message_config, patterns, NULL,
		"Pass on only the lines that match one of these.", .required = true),
	SETTINGS_END,
};

static void push_include_message(struct stage *stage, struct line *line)
{
	const struct include_message_config *config = stage->config;

	apply(stage, line, &config->patterns, &(struct regex_list){0});
}

const struct stage_type include_message_stage = {
	.name = "include_message",
	.summary = "Keeps the lines that match a pattern.",
	.settings = include_message_settings,
	.config_size = sizeof(struct include_message_config),
	.size = sizeof(struct filter),
	.push = push_include_message,
};
