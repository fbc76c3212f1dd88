#include "pipeline/parsing/tokenizer.h"

#include "core/base/utf8.h"
#include "core/config/suggest.h"

/* Takes a symbol and the number after it, such as /2, from the end of the name. */
static void take_number(struct str *name, char symbol, uint64_t *number)
{
	const char *at = memrchr(name->ptr, symbol, name->len);
	size_t len = at ? (size_t)(at - name->ptr) : 0;

	if (at && str_to_u64(str_skip(*name, len + 1), number))
		name->len = len;
}

static int parse_type(struct token *token, struct str type, struct arena *arena, struct err *err)
{
	struct suggestion suggestion = {.typed = arena_copy(arena, type).ptr};

	for (size_t i = 0; conversion_names[i]; i++) {
		if (str_equal(type, str_from(conversion_names[i]))) {
			token->conversion = (enum conversion)i;
			return 0;
		}
		suggest_consider(&suggestion, conversion_names[i]);
	}
	return suggest_error(&suggestion, NULL, "type", err);
}

static int parse_key(struct token *token, struct str key, struct arena *arena, struct err *err)
{
	struct str *name = &token->name;

	token->conversion = CONVERSION_NONE;
	if (str_cut(&key, '|', name) && parse_type(token, key, arena, err) != 0)
		return -EINVAL;
	token->skips_padding = str_ends_with(*name, STR("->"));
	name->len -= token->skips_padding ? 2 : 0;
	take_number(name, '#', &token->width);
	take_number(name, '/', &token->order);

	if (name->len == 0 || name->ptr[0] == '?' || name->ptr[0] == '*')
		token->role = TOKEN_SKIPPED;
	else if (name->ptr[0] == '+')
		token->role = TOKEN_APPENDED;
	else if (name->ptr[0] == '&')
		token->role = TOKEN_INDIRECT;
	if (name->len && token->role != TOKEN_FIELD)
		*name = str_skip(*name, 1);
	if (name->len == 0 && token->role != TOKEN_SKIPPED)
		return err_set(err, -EINVAL, "a key with + or & needs a name");
	return 0;
}

/* Takes the literal text up to the next key, and that key's opening. False at the end. */
static bool take_literal(struct str *rest, struct str *literal)
{
	const char *open = str_find(*rest, STR("%{"));

	*literal = open ? str_head(*rest, (size_t)(open - rest->ptr)) : *rest;
	*rest = str_skip(*rest, literal->len + (open ? 2 : 0));
	return open != NULL;
}

int tokenizer_parse(struct tokenizer *tokenizer, struct arena *arena, struct str text,
		    struct err *err)
{
	size_t most = MIN(text.len / strlen("%{}"), TOKENIZER_MAX_KEYS);
	struct str literal;
	bool has_key = take_literal(&text, &literal);

	*tokenizer = (struct tokenizer){arena_array(arena, most, sizeof(struct token)), 0};
	if (!has_key)
		return err_set(err, -EINVAL, "has no %%{key}");
	while (has_key) {
		struct str key;

		if (!str_cut(&text, '}', &key))
			return err_set(err, -EINVAL, "a %%{ is not closed");
		if (tokenizer->count == most)
			return err_set(err, -EINVAL, "has more than %d keys", TOKENIZER_MAX_KEYS);
		struct token *token = &tokenizer->tokens[tokenizer->count++];
		int rc = parse_key(token, key, arena, err);
		if (rc != 0)
			return rc;
		token->before = literal;
		has_key = take_literal(&text, &literal);
		token->after = literal;
		if (has_key && str_equal(literal, STR("\\t")))
			return err_set(err, -EINVAL,
				       "\\t is a tab only in double quotes; use those, or grok if "
				       "the log does have a backslash and a t there");
		if (has_key && literal.len == 0 && token->width == 0)
			return err_set(
				err, -EINVAL,
				"nothing says where %%{%.*s} ends; put text after it, or give "
				"it a width with #",
				STR_ARG(str_head(key, 100)));
	}
	return 0;
}

bool tokenizer_cut(const struct tokenizer *tokenizer, struct str line, struct str *parts)
{
	if (!str_starts_with(line, tokenizer->tokens[0].before))
		return false;
	line = str_skip(line, tokenizer->tokens[0].before.len);
	for (size_t i = 0; i < tokenizer->count; i++) {
		const struct token *token = &tokenizer->tokens[i];
		struct str after = token->after;
		size_t len = line.len;

		if (token->width) {
			if (token->width > line.len ||
			    utf8_head(line, (size_t)token->width).len < token->width)
				return false;
			len = (size_t)token->width;
		} else if (after.len) {
			const char *end = str_find(line, after);

			if (!end)
				return false;
			len = (size_t)(end - line.ptr);
		}
		parts[i] = str_head(line, len);
		line = str_skip(line, len);
		if (!str_starts_with(line, after))
			return false;
		do
			line = str_skip(line, after.len);
		while (token->skips_padding && after.len && str_starts_with(line, after));
	}
	return true;
}
