/* Reads a field as one CSV record. As in Filebeat, a quote that is out of place is plain text. */
#include "core/base/utf8.h"
#include "core/config/delimiter_kind.h"
#include "pipeline/edits.h"

enum { MOST_COLUMNS = 16384 };

struct decode_csv {
	struct edits edits;
	struct str separator;
	bool keep_field;
	bool trim_leading_space;
	bool overwrite_keys;
};

static const struct setting settings[] = {
	EDITS_SETTINGS(
		"fields", "true",
		"A map from each field that holds CSV to the field for its list of columns."),
	SETTING("separator", as_delimiter, struct decode_csv, separator, ",",
		"The character between columns."),
	SETTING("trim_leading_space", as_bool, struct decode_csv, trim_leading_space, "false",
		"Skip spaces and tabs at the start of a column."),
	SETTING("overwrite_keys", as_bool, struct decode_csv, overwrite_keys, "false",
		"Let the list replace another field that exists."),
	KEEP_FIELD_SETTING(struct decode_csv),
	SETTINGS_END,
};

static int read_pair(struct edit *edit, const char *key, struct conf_node *value, struct err *err)
{
	int rc = edit_read_field(&edit->from, key, value, err);

	return rc != 0 ? rc : edit_read_field(&edit->to, value->text, value, err);
}

static int check(void *state, struct conf_node *node, struct err *err)
{
	struct decode_csv *self = state;
	struct str separator = self->separator;

	if (separator.len == 0 || utf8_char_length(separator) != separator.len ||
	    strpbrk(separator.ptr, "\"\r\n"))
		return conf_error(conf_at(node, "separator"), err,
				  "expected one character, other than a quote or a line end");
	return edits_load_map(&self->edits, read_pair, err);
}

static bool ends_column(struct str rest, struct str separator)
{
	return rest.len == 0 || str_starts_with(rest, separator) || rest.ptr[0] == '\n' ||
	       str_starts_with(rest, STR("\r\n")) || str_equal(rest, STR("\r"));
}

/* Starts after the opening quote. */
static struct str take_quoted(struct str *rest, struct str separator, struct workspace *work)
{
	struct str part;

	work->scratch.len = 0;
	while (str_cut(rest, '"', &part)) {
		if (ends_column(*rest, separator))
			break;
		buf_add_str(&work->scratch, part);
		buf_add_char(&work->scratch, '"');
		*rest = str_skip(*rest, rest->ptr[0] == '"');
	}
	buf_add_str(&work->scratch, part);
	return workspace_text(work).text;
}

static struct str take_column(const struct decode_csv *self, struct str *rest, struct str separator,
			      struct workspace *work)
{
	while (self->trim_leading_space && !ends_column(*rest, separator) &&
	       (rest->ptr[0] == ' ' || rest->ptr[0] == '\t'))
		*rest = str_skip(*rest, 1);
	if (str_starts_with(*rest, STR("\""))) {
		*rest = str_skip(*rest, 1);
		return take_quoted(rest, separator, work);
	}

	struct str start = *rest;
	while (!ends_column(*rest, separator))
		*rest = str_skip(*rest, 1);
	return str_head(start, start.len - rest->len);
}

static enum processor_result decode(const struct edits *edits, const struct edit *edit,
				    struct value value, struct event *event, struct workspace *work)
{
	const struct decode_csv *self = (const struct decode_csv *)edits;
	struct str separator = self->separator;
	struct value columns = VALUE_EMPTY_ARRAY;

	if (value.type != VALUE_STRING || value.text.len == 0)
		return processor_fail(work, "%.*s is empty or is not text",
				      STR_ARG(edit->from.text));

	struct str rest = value.text;
	for (;; rest = str_skip(rest, separator.len)) {
		if (columns.count == MOST_COLUMNS)
			return processor_fail(work, "%.*s has over %d columns",
					      STR_ARG(edit->from.text), MOST_COLUMNS);
		value_append(work->arena, &columns, STR_NONE,
			     value_string(take_column(self, &rest, separator, work)));
		if (!str_starts_with(rest, separator))
			break;
	}
	if (str_trim(rest).len > 0)
		return processor_fail(work, "%.*s holds more than one record",
				      STR_ARG(edit->from.text));

	struct event before = processor_take_source(work, event, &edit->from, self->keep_field);
	enum processor_result result = edit_put(
		edit, columns, self->overwrite_keys || str_equal(edit->from.text, edit->to.text),
		event, work);
	if (result != PROCESSOR_DONE)
		*event = before;
	return result;
}

static enum processor_result run(void *self, struct event *event, struct workspace *work)
{
	return edits_run(self, decode, event, work);
}

const struct processor_type decode_csv_fields_processor = {
	.name = "decode_csv_fields",
	.summary = "Decodes fields that hold a CSV record into lists of text.",
	.settings = settings,
	.size = sizeof(struct decode_csv),
	.check = check,
	.run = run,
	.is_uniform = edits_are_uniform,
};
