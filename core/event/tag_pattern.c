/* Each alternative becomes one regular expression. */
#include "core/event/tag_pattern.h"

#include <ctype.h>

static void take_literal(struct buf *out, struct str *rest)
{
	if (ispunct((unsigned char)rest->ptr[0]))
		buf_add_char(out, '\\');
	buf_add_char(out, rest->ptr[0]);
	*rest = str_skip(*rest, 1);
}

static void add_glob(struct buf *out, struct str rest)
{
	size_t open_braces = 0;

	buf_add_str(out, STR("(?s)\\A"));
	while (rest.len) {
		if (str_starts_with(rest, STR(".**"))) {
			buf_add_str(out, STR("(?![^.])")); /* the dot, or the end of the tag */
			rest = str_skip(rest, 1);
		} else if (str_take(&rest, STR("**."))) {
			buf_add_str(out, STR("(?:.*\\.|\\A)"));
		} else if (str_take(&rest, STR("**"))) {
			buf_add_str(out, STR(".*"));
		} else if (str_take(&rest, STR("*"))) {
			buf_add_str(out, STR("[^.]*"));
		} else if (str_take(&rest, STR("{"))) {
			buf_add_str(out, STR("(?:"));
			open_braces++;
		} else if (open_braces && str_take(&rest, STR(","))) {
			buf_add_char(out, '|');
		} else if (open_braces && str_take(&rest, STR("}"))) {
			buf_add_char(out, ')');
			open_braces--;
		} else if (!str_take(&rest, STR("\\")) || rest.len) {
			take_literal(out, &rest);
		}
	}
	for (; open_braces; open_braces--)
		buf_add_char(out, ')');
	buf_add_str(out, STR("\\z"));
}

static int compile_alternative(struct regex **regex, struct arena *arena, struct str text,
			       struct err *err)
{
	struct buf source = {0};

	if (text.ptr[0] != '/')
		add_glob(&source, text);
	else if (text.len > 1 && text.ptr[text.len - 1] == '/')
		buf_printf(&source, "\\A%.*s\\Z", (int)text.len - 2, text.ptr + 1);
	else
		return err_set(err, -EINVAL,
			       "\"%.*s\" opens a regular expression without closing it with /",
			       STR_ARG(str_head(text, 100)));
	int rc = regex_compile(regex, arena, buf_str(&source), err);
	buf_free(&source);
	return rc;
}

int tag_pattern_compile(struct tag_pattern *pattern, struct arena *arena, struct str text,
			struct err *err)
{
	struct regex_list *list = &pattern->alternatives;
	struct str rest = str_equal(str_trim(text), STR("**")) ? STR("") : str_trim(text);

	*list = (struct regex_list){arena_array(arena, rest.len / 2 + 1, sizeof(void *)), 0};
	while (rest.len) {
		struct str word = str_head(rest, 1);

		while (word.len < rest.len && !isspace((unsigned char)rest.ptr[word.len]))
			word.len++;
		int rc = compile_alternative(&list->items[list->count++], arena, word, err);
		if (rc != 0)
			return rc;
		rest = str_trim(str_skip(rest, word.len));
	}
	return 0;
}

static int parse_tag_pattern(const struct setting *setting, struct conf_node *node, void *member,
			     struct err *err)
{
	int rc = setting_expect_scalar(setting, node, err);

	if (rc == 0 && tag_pattern_compile(member, node->arena, str_from(node->text), err) != 0)
		return conf_error(node, err, "%s", err->text);
	return rc;
}

const struct setting_kind as_tag_pattern = {"a tag pattern in quotes", parse_tag_pattern};
