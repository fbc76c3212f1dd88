#include "core/base/utf8.h"
#include "core/config/delimiter_kind.h"
#include "core/event/merge.h"
#include "pipeline/parsing/tokenizer.h"
#include "pipeline/processor.h"

enum { TRIM_LEFT = 1, TRIM_RIGHT = 2 };

/* One field of the result, and the tokens that it is made from. */
struct output {
	struct path field;	      /* unless `named_by` is set */
	const struct token *named_by; /* the token whose text is the field's name */
	const struct token **pieces;  /* in the order in which they are joined */
	size_t count;
};

struct dissect {
	const char *source;
	struct path field;
	struct path prefix;
	bool keep_field;
	bool overwrite_keys;
	bool ignore_missing;
	int trim;
	struct str trim_chars;

	struct tokenizer tokenizer;
	struct output *outputs;
	size_t output_count;
	struct str *parts; /* of the latest line, one for each token */
};

static const struct setting settings[] = {
	SETTING("tokenizer", as_text, struct dissect, source, NULL,
		"The line's fixed text, with a %{key} for each part that varies.",
		.required = true),
	SETTING("field", as_field, struct dissect, field, "message", "The field to cut."),
	SETTING("target_prefix", as_field, struct dissect, prefix, "dissect",
		"The field to put the keys under; \"\" is the top level."),
	SETTING("overwrite_keys", as_bool, struct dissect, overwrite_keys, "false",
		"Replace fields that exist, which is otherwise a failure."),
	SETTING("ignore_missing", as_bool, struct dissect, ignore_missing, "false",
		"Skip an event that does not have the field."),
	SETTING("trim_values", as_choice, struct dissect, trim, "none",
		"The ends of each part to take trim_chars from.",
		.choices = CHOICES("none", "left", "right", "all")),
	SETTING("trim_chars", as_delimiter, struct dissect, trim_chars, " ",
		"The characters to trim."),
	KEEP_FIELD_SETTING(struct dissect),
	SETTINGS_END,
};

static bool is_joined(const struct token *token)
{
	return token->role == TOKEN_FIELD || token->role == TOKEN_APPENDED;
}

static void add_piece(struct output *output, const struct token *token)
{
	size_t at = output->count++;

	for (; at > 0 && output->pieces[at - 1]->order > token->order; at--)
		output->pieces[at] = output->pieces[at - 1];
	output->pieces[at] = token;
}

static int plan_token(struct dissect *self, const struct token *token, struct arena *arena,
		      struct err *err)
{
	const struct tokenizer *tokenizer = &self->tokenizer;
	struct output *output = self->outputs;

	for (; output < self->outputs + self->output_count; output++) {
		if (!is_joined(token) || output->named_by ||
		    !str_equal(output->pieces[0]->name, token->name))
			continue;
		if (token->role == TOKEN_FIELD && output->pieces[0]->role == TOKEN_FIELD)
			output->count = 0; /* a repeated key keeps its last part */
		add_piece(output, token);
		return 0;
	}
	self->output_count++;
	output->pieces = arena_array(arena, tokenizer->count, sizeof(struct token *));
	add_piece(output, token);
	if (is_joined(token))
		return field_below(&output->field, &self->prefix, token->name, arena, err);
	for (size_t i = 0; i < tokenizer->count; i++)
		if (tokenizer->tokens[i].role != TOKEN_INDIRECT &&
		    str_equal(tokenizer->tokens[i].name, token->name))
			output->named_by = &tokenizer->tokens[i];
	if (!output->named_by)
		return err_set(err, -EINVAL, "%%{&%.*s} needs a %%{*%.*s} that gives its name",
			       STR_ARG(token->name), STR_ARG(token->name));
	return 0;
}

static int check(void *state, struct conf_node *node, struct err *err)
{
	struct dissect *self = state;
	struct tokenizer *tokenizer = &self->tokenizer;
	int rc = tokenizer_parse(tokenizer, node->arena, str_from(self->source), err);

	self->outputs = arena_array(node->arena, tokenizer->count, sizeof(struct output));
	self->parts = arena_array(node->arena, tokenizer->count, sizeof(struct str));
	for (size_t i = 0; rc == 0 && i < tokenizer->count; i++)
		if (tokenizer->tokens[i].role != TOKEN_SKIPPED)
			rc = plan_token(self, &tokenizer->tokens[i], node->arena, err);
	return rc == 0 ? 0 : conf_error(conf_at(node, "tokenizer"), err, "%s", err->text);
}

static bool is_trimmed(const struct dissect *self, struct str character)
{
	return utf8_char_length(character) == character.len &&
	       str_find(self->trim_chars, character);
}

static struct str part_of(const struct dissect *self, const struct token *token)
{
	struct str part = self->parts[token - self->tokenizer.tokens];

	while (self->trim & TRIM_LEFT && part.len) {
		struct str first = str_head(part, MAX(utf8_char_length(part), 1));

		if (!is_trimmed(self, first))
			break;
		part = str_skip(part, first.len);
	}
	while (self->trim & TRIM_RIGHT && part.len) {
		struct str last = str_skip(part, utf8_head(part, part.len - 1).len);

		if (!is_trimmed(self, last))
			break;
		part.len -= last.len;
	}
	return part;
}

static struct value join_pieces(const struct dissect *self, const struct output *output,
				struct workspace *work)
{
	struct value value = value_string(part_of(self, output->pieces[0]));

	if (output->count > 1) {
		work->scratch.len = 0;
		buf_add_str(&work->scratch, value.text);
		for (size_t i = 1; i < output->count; i++) {
			const struct token *piece = output->pieces[i];
			bool has_joint = piece->before.len && piece != self->tokenizer.tokens;

			buf_add_str(&work->scratch, has_joint ? piece->before : STR(" "));
			buf_add_str(&work->scratch, part_of(self, piece));
		}
		value = workspace_text(work);
	}
	/* What does not convert stays text. */
	value_convert(&value, output->pieces[0]->conversion, work->arena);
	return value;
}

static enum processor_result store(const struct dissect *self, const struct output *output,
				   struct event *event, struct workspace *work)
{
	struct path field = output->field;
	struct str name = output->pieces[0]->name; /* the field's own may come from the line */
	struct value existing;

	if (output->named_by && (field_below(&field, &self->prefix, part_of(self, output->named_by),
					     work->arena, &work->reason) != 0))
		return processor_fail(work, "the text for %.*s is not a field name", STR_ARG(name));
	if (!self->overwrite_keys && event_get(event, work->arena, &field, &existing))
		return processor_fail(work, "the field for %.*s exists already; set overwrite_keys",
				      STR_ARG(name));

	struct value value = join_pieces(self, output, work);
	if (output->named_by && self->prefix.count == 0 && field.count > 0) {
		/* A name that the line chose must not change the type of one of Holdfast's. */
		struct value record = VALUE_EMPTY_OBJECT;

		*path_slot(work->arena, &record, &field) = value;
		event_absorb(event, work->arena, &record,
			     (struct merge_rules){.describes_event = self->overwrite_keys,
						  .overwrite = self->overwrite_keys});
		return PROCESSOR_DONE;
	}
	if (!event_set(event, work->arena, &field, value))
		return processor_fail(work, "the field for %.*s cannot be set", STR_ARG(name));
	return PROCESSOR_DONE;
}

static enum processor_result run(void *state, struct event *event, struct workspace *work)
{
	const struct dissect *self = state;
	struct str line;
	enum processor_result result =
		processor_get_text(work, event, &self->field, self->ignore_missing, &line);

	if (!line.ptr)
		return result;
	if (!tokenizer_cut(&self->tokenizer, line, self->parts)) {
		event_add_flag(event, work->arena, "dissect_parsing_error");
		return processor_fail(work, "%.*s does not fit the tokenizer",
				      STR_ARG(self->field.text));
	}

	struct event before = processor_take_source(work, event, &self->field, self->keep_field);
	for (size_t i = 0; result == PROCESSOR_DONE && i < self->output_count; i++)
		result = store(self, &self->outputs[i], event, work);
	if (result != PROCESSOR_DONE)
		*event = before;
	return result;
}

const struct processor_type dissect_processor = {
	.name = "dissect",
	.summary = "Cuts text into fields at fixed delimiters.",
	.settings = settings,
	.size = sizeof(struct dissect),
	.failure_tag = "_dissectfailure",
	.check = check,
	.run = run,
};
