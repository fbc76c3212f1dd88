#include "agent/convert/fluentd/embedded.h"

#include "agent/convert/directive.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_VARIABLES = 8, LONGEST_NAME = 127 };

/* The first variable that is set, or else the constant. */
struct choice {
	char variables[MAX_VARIABLES][LONGEST_NAME + 1];
	size_t count;
	struct str constant; /* ptr is NULL if there is none */
	bool wants_default;
};

static int is_in_word(int byte)
{
	return isalnum(byte) || byte == '_' || byte == '.';
}

static bool take(struct str *code, const char *token)
{
	str_take_while(code, isspace);
	return str_take(code, str_from(token));
}

/* Only one that needs no unescaping. */
static bool take_string(struct str *code, struct str *text)
{
	return (take(code, "'") || take(code, "\"")) && str_cut(code, code->ptr[-1], text) &&
	       !str_find(*text, STR("\\")) && !str_find(*text, STR("#{"));
}

static bool add_variable(struct choice *choice, struct str name)
{
	struct str rest = name;

	str_take_while(&rest, is_in_word);
	if (name.len == 0 || rest.len > 0 || name.len > LONGEST_NAME ||
	    choice->count == MAX_VARIABLES)
		return false;
	memcpy(choice->variables[choice->count++], name.ptr, name.len);
	return true;
}

static bool take_term(struct str *code, struct choice *choice)
{
	struct str text;

	if (take(code, "ENV[")) {
		bool is_known = take_string(code, &text) && take(code, "]");

		take(code, ".to_s");
		return is_known && add_variable(choice, text);
	}
	if (take(code, "ENV.fetch("))
		return take_string(code, &text) && add_variable(choice, text) &&
		       (!take(code, ",") || take_term(code, choice)) && take(code, ")");
	if (code->len && strchr("'\"", code->ptr[0]))
		return take_string(code, &choice->constant);

	text = str_take_while(code, is_in_word);
	if (STR_IS_ONE_OF(text, "Socket.gethostname", "hostname"))
		return add_variable(choice, STR("HOSTNAME"));
	choice->wants_default = STR_IS_ONE_OF(text, "use_default", "use_nil");
	if (STR_IS_ONE_OF(text, "worker_id", "nil"))
		choice->constant = text.ptr[0] == 'w' ? STR("0") : STR("");
	else if (STR_IS_ONE_OF(text, "true", "false") || str_to_u64(text, &(uint64_t){0}))
		choice->constant = text;
	return choice->wants_default || choice->constant.ptr;
}

static bool is_any_set(const struct choice *choice)
{
	for (size_t i = 0; i < choice->count; i++)
		if (getenv(choice->variables[i]))
			return true;
	return false;
}

static void spell(const struct choice *choice, struct buf *value)
{
	for (size_t i = 0; i < choice->count; i++)
		buf_printf(value, "${%s%s", choice->variables[i],
			   i + 1 < choice->count || choice->constant.ptr ? ":" : "");
	directive_add_literal(value, choice->constant);
	for (size_t i = 0; i < choice->count; i++)
		buf_add_char(value, '}');
}

/* Whether the constant could be taken for more than text after the colon of a variable. */
static bool is_ambiguous(struct str constant)
{
	return constant.len && (strchr("?+", constant.ptr[0]) || str_find(constant, STR("}")) ||
				str_ends_with(constant, STR("$")));
}

enum embedded_result embedded_translate(struct str *code, struct buf *value)
{
	struct choice choice = {0};
	bool is_known;

	do
		is_known = take_term(code, &choice);
	while (is_known && !choice.constant.ptr && !choice.wants_default && take(code, "||"));

	if (!is_known || !take(code, "}")) {
		for (unsigned depth = 1; depth > 0 && code->len; *code = str_skip(*code, 1))
			depth += (unsigned)((code->ptr[0] == '{') - (code->ptr[0] == '}'));
		return EMBEDDED_UNKNOWN;
	}
	if (choice.count &&
	    (is_ambiguous(choice.constant) || str_ends_with(buf_str(value), STR("$"))))
		return EMBEDDED_UNKNOWN;
	if (choice.wants_default && !is_any_set(&choice))
		return EMBEDDED_DEFAULT;
	spell(&choice, value);
	return EMBEDDED_ADDED;
}
