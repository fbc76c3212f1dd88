#include "pipeline/parsing/pairs.h"

enum key_kind { NO_KEY, WORD, KEY };

static enum key_kind take_key(const struct pair_syntax *syntax, struct str *rest, struct str *key)
{
	const struct str text = *rest;

	for (size_t at = 0; at < text.len; at++) {
		unsigned char byte = (unsigned char)text.ptr[at];

		if (!(syntax->between_pairs.longest[byte] | syntax->after_key.longest[byte]))
			continue;
		size_t ends_pair = separator_at(&syntax->between_pairs, text, at);
		size_t ends_key = separator_at(&syntax->after_key, text, at);
		if (ends_key > ends_pair) {
			*key = str_trim(str_head(text, at));
			*rest = str_skip(text, at + ends_key);
			return KEY;
		}
		if (ends_pair) {
			*key = str_trim(str_head(text, at));
			*rest = str_skip(text, at + ends_pair);
			return WORD;
		}
	}
	*key = str_trim(text);
	*rest = str_skip(text, text.len);
	return text.len ? WORD : NO_KEY;
}

static bool is_escape(struct str text, size_t at)
{
	return text.ptr[at] == '\\' && at + 1 < text.len &&
	       (text.ptr[at + 1] == '"' || text.ptr[at + 1] == '\\');
}

static struct str unescape(struct arena *arena, struct str text)
{
	char *plain = arena_alloc(arena, text.len);
	size_t len = 0;

	for (size_t at = 0; at < text.len; at++) {
		at += is_escape(text, at);
		plain[len++] = text.ptr[at];
	}
	return str_of(plain, len);
}

static struct str take_quoted(struct str *rest, struct arena *arena)
{
	char quote = rest->ptr[0];
	bool has_escapes = false;
	size_t end = 1;

	for (; end < rest->len && rest->ptr[end] != quote; end++) {
		if (quote == '"' && is_escape(*rest, end)) {
			has_escapes = true;
			end++;
		}
	}
	struct str inside = str_of(rest->ptr + 1, end - 1);
	*rest = str_skip(*rest, MIN(end + 1, rest->len));
	return has_escapes ? unescape(arena, inside) : inside;
}

static struct str take_value(const struct pair_syntax *syntax, struct str *rest,
			     struct arena *arena)
{
	size_t end = 0;

	while (rest->len && rest->ptr[0] == ' ' && !separator_at(&syntax->between_pairs, *rest, 0))
		*rest = str_skip(*rest, 1);
	if (rest->len && (rest->ptr[0] == '"' || rest->ptr[0] == '\''))
		return take_quoted(rest, arena);
	while (end < rest->len && !separator_at(&syntax->between_pairs, *rest, end))
		end++;
	struct str value = str_trim(str_head(*rest, end));
	*rest = str_skip(*rest, end);
	return value;
}

bool pair_next(const struct pair_syntax *syntax, struct str *rest, struct arena *arena,
	       struct str *key, struct str *value)
{
	for (enum key_kind kind; (kind = take_key(syntax, rest, key)) != NO_KEY;) {
		*value = kind == KEY ? take_value(syntax, rest, arena) : STR_NONE;
		if (key->len > 0 && (kind == KEY || syntax->takes_words))
			return true;
	}
	return false;
}
