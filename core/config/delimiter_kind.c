#include "core/config/delimiter_kind.h"

#include "core/base/utf8.h"

#include <ctype.h>

static bool take_code(struct str *text, char letter, size_t count, uint32_t *code)
{
	struct str rest = *text;
	char digits[5] = {0};

	if (!str_take_char(&rest, letter) || str_take_while(&rest, isxdigit).len < count)
		return false;
	*code = (uint32_t)strtoul(memcpy(digits, text->ptr + 1, count), NULL, 16);
	*text = str_skip(*text, 1 + count);
	return *code < 0xd800 || *code > 0xdfff;
}

/* What follows a backslash. */
static bool take_escape(struct str *text, uint32_t *code)
{
	static const char controls[][2] = {{'t', '\t'}, {'n', '\n'}, {'r', '\r'},
					   {'f', '\f'}, {'v', '\v'}, {'0', '\0'}};

	for (size_t i = 0; i < ARRAY_SIZE(controls); i++) {
		*code = (uint32_t)controls[i][1];
		if (str_take_char(text, controls[i][0]))
			return *code != 0 || text->len == 0 || !isdigit((unsigned char)*text->ptr);
	}
	if (isalnum((unsigned char)text->ptr[0]))
		return take_code(text, 'x', 2, code) || take_code(text, 'u', 4, code);
	*code = utf8_take(text);
	return true;
}

int delimiter_take_char(struct str *text, struct buf *out, const struct conf_node *node,
			struct err *err)
{
	struct str start = *text;
	uint32_t code = utf8_take(text);

	if (code == '\\' && text->len && !take_escape(text, &code))
		return conf_error(node, err,
				  "%.2s is not known here; write the character itself, \\t, \\n, "
				  "\\r, \\xNN, \\uNNNN, or \\\\ for a backslash",
				  start.ptr);
	utf8_add_char(out, code);
	return 0;
}

static int parse_delimiter(const struct setting *setting, struct conf_node *node, void *member,
			   struct err *err)
{
	struct buf plain = {0};
	int rc = setting_expect_scalar(setting, node, err);

	if (rc != 0)
		return rc;
	for (struct str text = str_from(node->text); rc == 0 && text.len;)
		rc = delimiter_take_char(&text, &plain, node, err);
	*(struct str *)member = arena_take(node->arena, &plain);
	return rc;
}

const struct setting_kind as_delimiter = {"text, with escapes such as \\t", parse_delimiter};
