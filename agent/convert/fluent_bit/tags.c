#include "agent/convert/fluent_bit/tags.h"

#include "agent/convert/draft.h"
#include "agent/convert/names.h"

#define PLAIN_IN_A_TAG "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* In a pattern a space separates alternatives, also between slashes. */
static const char *between_slashes(struct arena *arena, struct buf *regex)
{
	struct buf pattern = {0};

	buf_add_char(&pattern, '/');
	for (size_t i = 0; i < regex->len; i++) {
		bool is_escaped = regex->data[i] == '\\' && i + 1 < regex->len;

		i += is_escaped;
		if (regex->data[i] == ' ')
			buf_add_str(&pattern, STR("\\x20"));
		else
			buf_add(&pattern, regex->data + i - is_escaped, 1 + (size_t)is_escaped);
	}
	buf_add_char(&pattern, '/');
	buf_free(regex);
	return arena_take(arena, &pattern).ptr;
}

/* Holdfast's ** will not do for a *: next to a dot it also matches no part at all. */
static const char *pattern_of(struct arena *arena, const char *tags)
{
	struct buf regex = {0};
	struct str text;

	if (*tags && !tags[strspn(tags, "*")])
		return "**";
	if (*tags && !tags[strspn(tags, PLAIN_IN_A_TAG)])
		return tags;
	for (struct str rest = str_from(tags); rest.len;) {
		bool has_star = str_cut(&rest, '*', &text);

		names_add_quoted(&regex, text);
		if (has_star && (text.len || regex.len == 0))
			buf_add_str(&regex, STR(".*"));
	}
	return between_slashes(arena, &regex);
}

struct tag_match tags_take_match(struct converter *converter, struct directive *section)
{
	struct arena *arena = converter->arena;
	const struct directive *match = directive_take(section, "match");
	const struct directive *regex = directive_take(section, "match_regex");
	const char *tags = match ? converter_resolve(converter, match) : NULL;
	const char *pattern = match ? pattern_of(arena, tags) : NULL;
	struct buf prefix = {0};

	if (!regex)
		return (struct tag_match){pattern, tags, true};
	buf_printf(&prefix, "(?:%s).*",
		   names_regex(converter, regex, regex->value,
			       &(struct ruby_regex_use){.is_one_line = true}));
	return (struct tag_match){arena_printf(arena, "%s%s%s", match ? pattern : "",
					       match ? " " : "", between_slashes(arena, &prefix)),
				  "*", false};
}

const char *tags_of_value(struct arena *arena, const char *value)
{
	struct buf tags = {0};

	for (struct str rest = str_from(value), name; rest.len;) {
		if (str_take(&rest, STR("${"))) {
			str_cut(&rest, '}', &name);
			buf_add_char(&tags, '*');
		} else {
			buf_add_char(&tags, rest.ptr[0]);
			rest = str_skip(rest, 1);
		}
	}
	return arena_take(arena, &tags).ptr;
}

/* The pieces between the stars are found from left to right. */
bool tags_cover(const char *outer, const char *inner)
{
	struct str pieces = str_from(outer);
	struct str text = str_from(inner);
	struct str piece;

	if (!str_cut(&pieces, '*', &piece))
		return str_equal(piece, text);
	if (!str_take(&text, piece))
		return false;
	while (str_cut(&pieces, '*', &piece)) {
		const char *found = str_find(text, piece);

		if (!found)
			return false;
		text = str_skip(text, (size_t)(found - text.ptr) + piece.len);
	}
	return str_ends_with(text, piece);
}

bool tags_overlap(const char *a, const char *b)
{
	if (!strchr(a, '*') || !strchr(b, '*'))
		return tags_cover(a, b) || tags_cover(b, a);

	struct str end_a = str_from(strrchr(a, '*') + 1);
	struct str end_b = str_from(strrchr(b, '*') + 1);
	return strncmp(a, b, MIN(strcspn(a, "*"), strcspn(b, "*"))) == 0 &&
	       (str_ends_with(end_a, end_b) || str_ends_with(end_b, end_a));
}
