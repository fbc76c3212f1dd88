/* Joins lines into events. An event that outgrows its limits goes on in a further one. */
#include "inputs/reader/stage.h"
#include "inputs/reader/traces.h"

enum { TYPE_PATTERN, TYPE_WHILE_PATTERN, TYPE_COUNT };
enum { MATCH_AFTER, MATCH_BEFORE };

enum { START_STATE, MOST_RULES = 64 };

/* States are numbered in the order in which `rules` first names them. */
struct rule {
	struct text_list from_names;
	struct regex *pattern;
	const char *to_name;

	uint64_t from; /* a bit for each state */
	unsigned to;
};

struct multiline_config {
	int type;
	int preset;
	struct regex *pattern;
	bool negate;
	int match;
	struct regex *flush_pattern;
	uint64_t count_lines;
	uint64_t max_lines;
	uint64_t timeout_ms;
	bool skip_newline;
	struct conf_node *rule_list;

	struct rule *rules;
	struct trace_grammar *grammar; /* of the preset */
};

static const struct setting settings[] = {
	SETTING("type", as_choice, struct multiline_config, type, "pattern",
		"How lines are joined.", .choices = CHOICES("pattern", "while_pattern", "count")),
	SETTING("preset", as_choice, struct multiline_config, preset, NULL,
		"Join this language's stack traces, in place of a pattern.",
		.choices = CHOICES("none", "java", "python", "go")),
	SETTING("pattern", as_regex, struct multiline_config, pattern, NULL,
		"The lines that are joined to a neighbour."),
	SETTING("rules", as_section, struct multiline_config, rule_list, NULL,
		"In place of a pattern, a list of {from: STATES, pattern: REGEX, to: STATE}. A "
		"line "
		"joins the open event by a rule from that event's state, or else opens one by a "
		"rule "
		"from start, or else stands alone. A rule to start ends the event."),
	SETTING("negate", as_bool, struct multiline_config, negate, "false",
		"Join the lines that do not match instead."),
	SETTING("match", as_choice, struct multiline_config, match, "after",
		"Whether such a line comes after the line it belongs to, or before it.",
		.choices = CHOICES("after", "before")),
	SETTING("flush_pattern", as_regex, struct multiline_config, flush_pattern, NULL,
		"A line that matches is the last of the open event."),
	SETTING("count_lines", as_count, struct multiline_config, count_lines, NULL,
		"The lines in each event, for type count.", .min = 1),
	SETTING("max_lines", as_count, struct multiline_config, max_lines, "500",
		"The most lines in one event.", .min = 1),
	SETTING("timeout", as_duration, struct multiline_config, timeout_ms, "5s",
		"Send the open event this long after its latest line; 0 waits."),
	SETTING("skip_newline", as_bool, struct multiline_config, skip_newline, "false",
		"Put nothing between the joined lines."),
	SETTINGS_END,
};

struct group {
	struct joined joined;
	uint64_t lines;	      /* in `joined` */
	uint64_t total_lines; /* with those of the parts that have been passed on */
	uint64_t blank_lines; /* at its end; they count only once something follows */
	unsigned flags;
	unsigned state; /* of the preset or the rules */
};

struct multiline {
	struct stage stage;
	struct group groups[STDIO_COUNT];
};

/* The number of a state, which is added to the names if it is new. */
static unsigned number_state(const char **names, const char *name)
{
	unsigned state = 0;

	while (names[state] && strcmp(names[state], name) != 0)
		state++;
	names[state] = name;
	return state;
}

static int check_rules(struct multiline_config *config, struct conf_node *list, struct err *err)
{
	static const struct setting rule_settings[] = {
		SETTING("from", as_list, struct rule, from_names, NULL,
			"The states that it is for.", .required = true),
		SETTING("pattern", as_regex, struct rule, pattern, NULL,
			"The lines that it is for.", .required = true),
		SETTING("to", as_text, struct rule, to_name, NULL, "The state that follows.",
			.required = true),
		SETTINGS_END,
	};
	const char *names[MOST_RULES + 1] = {[START_STATE] = "start"};

	if (list->kind != CONF_LIST || list->count == 0 || list->count >= MOST_RULES)
		return conf_error(list, err, "expected a list of under %d rules", MOST_RULES);
	struct rule *rule = config->rules = arena_array(list->arena, list->count, sizeof(*rule));
	CONF_EACH (item, list) {
		if (settings_load(item, rule_settings, rule, err) != 0)
			return -EINVAL;
		rule->to = number_state(names, rule->to_name);
		rule++;
	}
	for (rule = config->rules; rule < config->rules + list->count; rule++)
		for (unsigned state = 0; names[state]; state++)
			for (size_t i = 0; i < rule->from_names.count; i++)
				if (strcmp(rule->from_names.items[i], names[state]) == 0)
					rule->from |= UINT64_C(1) << state;
	for (size_t i = 0; i < list->count; i++)
		if (config->rules[i].from & 1 << START_STATE)
			return 0;
	return conf_error(list, err, "no rule is from start, so no lines would be joined");
}

static int check(void *self, struct conf_node *node, struct err *err)
{
	struct multiline_config *config = self;

	if (config->rule_list &&
	    (config->preset || config->pattern || config->type != TYPE_PATTERN))
		return conf_error(node, err, "rules take the place of type, pattern and preset");
	if (config->rule_list)
		return check_rules(config, config->rule_list, err);
	if (config->preset != TRACE_NONE) {
		if (config->pattern || config->type != TYPE_PATTERN)
			return conf_error(node, err,
					  "a preset takes the place of type and pattern");
		return trace_grammar_compile(&config->grammar, node->arena,
					     (enum trace_language)config->preset, err);
	}
	if (config->type == TYPE_COUNT && !config->count_lines)
		return conf_error(node, err, "type count needs \"count_lines\"");
	if (config->type != TYPE_COUNT && !config->pattern)
		return conf_error(node, err, "\"pattern\" or \"preset\" is required");
	if (config->type == TYPE_COUNT && !conf_given(node, "timeout"))
		config->timeout_ms = 0;
	return 0;
}

static bool matches(struct regex *regex, struct str text)
{
	return regex && regex_search(regex, text, 0) == REGEX_MATCH;
}

struct decision {
	bool joins; /* the open event */
	bool ends;  /* the event that it joins or starts */
};

static bool follow_rule(const struct multiline_config *config, unsigned from, struct str text,
			unsigned *state)
{
	for (size_t i = 0; i < config->rule_list->count; i++) {
		const struct rule *rule = &config->rules[i];

		if (rule->from >> from & 1 && matches(rule->pattern, text)) {
			*state = rule->to;
			return true;
		}
	}
	return false;
}

static struct decision decide(const struct multiline_config *config, struct group *group,
			      bool is_open, struct str text)
{
	if (is_open && matches(config->flush_pattern, text))
		return (struct decision){true, true};
	if (config->rules) {
		bool joins = is_open && follow_rule(config, group->state, text, &group->state);

		if (!joins && !follow_rule(config, START_STATE, text, &group->state))
			group->state = START_STATE;
		return (struct decision){joins, group->state == START_STATE};
	}
	if (config->grammar) {
		if (is_open && trace_continue(config->grammar, &group->state, text))
			return (struct decision){.joins = true};
		group->state = trace_begin(config->grammar, group->state, text);
		return (struct decision){0};
	}
	if (config->type == TYPE_COUNT)
		return (struct decision){is_open, (is_open ? group->total_lines : 0) + 1 >=
							  config->count_lines};

	bool is_match = matches(config->pattern, text) != config->negate;
	if (config->type == TYPE_WHILE_PATTERN)
		return (struct decision){is_open && is_match, !is_match};
	if (config->match == MATCH_BEFORE)
		return (struct decision){is_open, !is_match};
	return (struct decision){.joins = is_open && is_match};
}

static void release(struct stage *stage, enum stdio_stream stdio)
{
	struct group *group = &((struct multiline *)stage)->groups[stdio];

	joined_pass(&group->joined, stage, group->flags | (group->lines > 1 ? LINE_MULTILINE : 0));
}

static void open_part(struct stage *stage, struct group *group, const struct line *line,
		      unsigned flags)
{
	joined_open(&group->joined, stage, line);
	group->lines = 1;
	group->blank_lines = 0;
	group->flags = flags;
}

static void append(struct stage *stage, struct group *group, const struct line *line)
{
	const struct multiline_config *config = stage->config;
	struct buf *text = &group->joined.text;
	uint64_t added_lines = group->blank_lines + 1;
	uint64_t newlines = config->skip_newline ? 0 : added_lines;

	if (line->text.len == 0) {
		group->blank_lines++;
	} else if (group->lines + added_lines > config->max_lines ||
		   text->len + newlines + line->text.len > stage->reader->limit) {
		group->flags |= LINE_SPLIT;
		release(stage, line->stdio);
		open_part(stage, group, line, LINE_SPLIT | LINE_CONTINUED);
	} else {
		while (newlines-- > 0)
			buf_add_char(text, '\n');
		buf_add_str(text, line->text);
		group->lines += added_lines;
		group->blank_lines = 0;
		group->flags |= line->flags;
	}
}

static void push(struct stage *stage, struct line *line)
{
	const struct multiline_config *config = stage->config;
	struct group *group = &((struct multiline *)stage)->groups[line->stdio];
	struct pending_event *pending = &stage->pending[line->stdio];

	/* Joining a decoded line that has no text of its own would lose its fields. */
	bool is_joinable = !(line->flags & LINE_PIECE) && (!line->is_decoded || line->text_field);
	struct decision decision = is_joinable
					   ? decide(config, group, pending->is_active, line->text)
					   : (struct decision){.ends = true};

	if (decision.joins) {
		append(stage, group, line);
		group->total_lines++;
	} else {
		if (pending->is_active)
			release(stage, line->stdio);
		if (decision.ends || line->text.len == 0) {
			stage_pass(stage, line);
			return;
		}
		open_part(stage, group, line, 0);
		group->total_lines = 1;
	}
	pending->deadline_ms = config->timeout_ms ? stage->reader->now_ms + config->timeout_ms : 0;
	if (decision.ends)
		release(stage, line->stdio);
}

static void free_multiline(struct stage *stage)
{
	for (size_t stdio = 0; stdio < STDIO_COUNT; stdio++)
		joined_free(&((struct multiline *)stage)->groups[stdio].joined);
}

const struct stage_type multiline_stage = {
	.name = "multiline",
	.summary = "Joins lines, such as those of a stack trace, into one event.",
	.settings = settings,
	.config_size = sizeof(struct multiline_config),
	.size = sizeof(struct multiline),
	.check = check,
	.push = push,
	.release = release,
	.free = free_multiline,
};
