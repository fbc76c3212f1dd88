#include "pipeline/parsing/separators.h"

#include "core/config/delimiter_kind.h"

struct separator {
	struct separator *next;
	struct str text;
};

void separators_add(struct separators *separators, struct arena *arena, struct str text)
{
	struct separator *added = ARENA_NEW(arena, struct separator);
	unsigned char *longest = &separators->longest[(unsigned char)text.ptr[0]];

	*added = (struct separator){separators->first, text};
	separators->first = added;
	*longest = (unsigned char)MAX(*longest, MIN(text.len, 2));
}

size_t separators_longest(const struct separators *separators, struct str text)
{
	size_t longest = 0;

	for (const struct separator *each = separators->first; each; each = each->next)
		if (str_starts_with(text, each->text))
			longest = MAX(longest, each->text.len);
	return longest;
}

bool separators_overlap(const struct separators *a, const struct separators *b)
{
	for (const struct separator *each = a->first; each; each = each->next)
		if (separators_longest(b, each->text) == each->text.len)
			return true;
	return false;
}

/* [,;] or \s+, as opposed to the brackets around each pair of `[a=1] [b=2]`. */
static bool is_regex(struct str text)
{
	bool repeats = str_ends_with(text, STR("+")) || str_ends_with(text, STR("*"));

	text.len -= repeats;
	if (str_starts_with(text, STR("[")) && str_ends_with(text, STR("]")))
		return str_trim(str_of(text.ptr + 1, text.len - 2)).len > 0 || repeats;
	return repeats &&
	       (str_equal(text, STR(" ")) || (text.len >= 2 && text.ptr[text.len - 2] == '\\'));
}

static int refuse_as_set(const struct conf_node *node, struct err *err)
{
	return conf_error(node, err,
			  "each character is a separator of its own; for one separator of several "
			  "characters write a list, ['%.100s']",
			  node->text);
}

static int read_set(struct separators *set, const struct conf_node *node, struct err *err)
{
	struct str text = str_from(node->text);
	struct buf one = {0};
	int rc = 0;

	if (is_regex(text))
		return conf_error(node, err,
				  "is not a regular expression; write only the characters, such as "
				  "',;' or '\\s'");
	if (str_find(text, STR("=>")) || str_find(text, STR("->")))
		return refuse_as_set(node, err);
	while (rc == 0 && text.len) {
		if (str_take(&text, STR("\\s"))) {
			for (const char *space = " \t\n\v\f\r"; *space; space++)
				separators_add(set, node->arena, str_of(space, 1));
			continue;
		}
		one.len = 0;
		rc = delimiter_take_char(&text, &one, node, err);
		if (rc == 0 && separators_longest(set, buf_str(&one)) > 0)
			rc = refuse_as_set(node, err);
		if (rc == 0)
			separators_add(set, node->arena, arena_copy(node->arena, buf_str(&one)));
	}
	buf_free(&one);
	return rc;
}

static int parse_separators(const struct setting *setting, struct conf_node *node, void *member,
			    struct err *err)
{
	struct separators *separators = member;

	if (node->kind == CONF_SCALAR && *node->text)
		return read_set(separators, node, err);
	if (node->kind != CONF_LIST || node->count == 0)
		return conf_error(node, err, "expected %s", setting->kind->name);
	CONF_EACH (item, node) {
		struct str text;
		int rc = as_delimiter.parse(setting, item, &text, err);

		if (rc != 0)
			return rc;
		if (text.len == 0)
			return conf_error(item, err, "must not be empty");
		separators_add(separators, node->arena, text);
	}
	return 0;
}

const struct setting_kind as_separators = {"characters, or a list of texts", parse_separators};
