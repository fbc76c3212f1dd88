#include "agent/convert/ruby_regex.h"

#include "pipeline/parsing/grok_pattern.h"

#include <ctype.h>
#include <strings.h>

#define WORD_CHARACTERS "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}"
#define VISIBLE_CHARACTERS "\\p{L}\\p{M}\\p{N}\\p{P}\\p{S}\\p{Cf}\\p{Co}"

/* Unlike \w, \d and \s, these take every script in Ruby. */
static const struct {
	const char *name;
	const char *members;
} named_classes[] = {
	{"alnum", "\\p{Alphabetic}\\p{Nd}"},
	{"alpha", "\\p{Alphabetic}"},
	{"ascii", "\\x00-\\x7f"},
	{"blank", "\\p{Zs}\\t"},
	{"cntrl", "\\p{Cc}"},
	{"digit", "\\p{Nd}"},
	{"graph", VISIBLE_CHARACTERS},
	{"lower", "\\p{Lowercase}"},
	{"print", VISIBLE_CHARACTERS "\\p{Z}"},
	{"punct", "\\p{P}$+<=>\\^`|~"},
	{"space", "\\p{White_Space}"},
	{"upper", "\\p{Uppercase}"},
	{"word", WORD_CHARACTERS},
	{"xdigit", "0-9A-Fa-f"},
};

struct translation {
	const struct ruby_regex_use *use;
	struct str rest;
	struct buf out;
	bool has_names; /* known from a first pass */
	bool has_line_anchor;
	bool has_dot;
	unsigned depth;
	struct err *err;
};

static int refuse(struct translation *t, const char *what)
{
	return err_set(t->err, -EINVAL, "the regular expression has %s", what);
}

static char take_byte(struct translation *t)
{
	char byte = t->rest.ptr[0];

	t->rest = str_skip(t->rest, 1);
	return byte;
}

static int add(struct translation *t, const char *text)
{
	buf_add_str(&t->out, str_from(text));
	return 0;
}

static const char *members_of(struct str name)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_classes); i++)
		if (name.len == strlen(named_classes[i].name) &&
		    strncasecmp(name.ptr, named_classes[i].name, name.len) == 0)
			return named_classes[i].members;
	return NULL;
}

static int add_members(struct translation *t, const char *members, bool is_negated, bool in_class)
{
	if (in_class && is_negated)
		return refuse(t, "a negated class inside a class");
	if (!in_class)
		add(t, is_negated ? "[^" : "[");
	add(t, members);
	if (!in_class)
		return add(t, "]");
	/* A hyphen after a class is no range. */
	return str_take_char(&t->rest, '-') ? add(t, "\\-") : 0;
}

/* After \p{ or \P{. */
static int add_property(struct translation *t, bool is_negated, bool in_class)
{
	struct str name;

	is_negated ^= str_take_char(&t->rest, '^');
	if (!str_cut(&t->rest, '}', &name))
		return refuse(t, "a \\p{ that is not closed");
	const char *members = members_of(name);
	if (name.len == 5 && strncasecmp(name.ptr, "punct", 5) == 0)
		members = "\\p{P}";
	if (members)
		return add_members(t, members, is_negated, in_class);
	/* Without "sc:", PCRE2 adds the characters that a script shares with others. */
	buf_printf(&t->out, "\\%c{%s%.*s}", is_negated ? 'P' : 'p', name.len > 2 ? "sc:" : "",
		   STR_ARG(name));
	return 0;
}

/* After \u or \x. */
static int add_code(struct translation *t, char letter)
{
	bool has_braces = letter == 'u' && str_take_char(&t->rest, '{');
	struct str head = str_head(t->rest, has_braces ? 6 : letter == 'u' ? 4 : 2);
	struct str digits = str_take_while(&head, isxdigit);

	t->rest = str_skip(t->rest, digits.len);
	if (digits.len == 0 || (has_braces && !str_take_char(&t->rest, '}')))
		return refuse(t, "a \\u or \\x that is not one character");
	if (letter == 'x' && digits.len == 2 && digits.ptr[0] > '7')
		return refuse(t, "a byte above \\x7f, where Holdfast matches characters");
	buf_printf(&t->out, "\\x{%.*s}", STR_ARG(digits));
	return 0;
}

static int add_word_boundary(struct translation *t, bool is_negated)
{
	buf_printf(&t->out, "(?(?<=[%s])(?%c[%s])|(?%c[%s]))", WORD_CHARACTERS,
		   is_negated ? '=' : '!', WORD_CHARACTERS, is_negated ? '!' : '=',
		   WORD_CHARACTERS);
	return 0;
}

/* After the backslash. */
static int add_escape(struct translation *t, bool in_class)
{
	if (t->rest.len == 0)
		return refuse(t, "a backslash at its end");
	char letter = take_byte(t);
	struct str digits = t->rest;

	if (letter == 'h' || letter == 'H')
		return add_members(t, members_of(STR("xdigit")), letter == 'H', in_class);
	if (letter == 'u' || letter == 'x')
		return add_code(t, letter);
	if ((letter == 'p' || letter == 'P') && str_take_char(&t->rest, '{'))
		return add_property(t, letter == 'P', in_class);
	if ((letter == 'b' || letter == 'B') && !in_class && !t->use->is_bytes)
		return add_word_boundary(t, letter == 'B');
	if (letter == 'v')
		return add(t, "\\x0b");
	if (strchr("cCMg", letter))
		return refuse(t, "\\c, \\C-, \\M- or \\g, which Holdfast reads differently");
	if (strchr("23", letter) && str_take_while(&digits, isdigit).len > 1)
		return refuse(t, "a byte above \\177, where Holdfast matches characters");

	/* To Ruby any other letter is itself, where PCRE2 may give it a meaning. */
	bool is_plain = (isalpha((unsigned char)letter) &&
			 !strchr(in_class ? "abdDefnrsStwW" : "aAbBdDefGkKnrRsStwWXzZ", letter)) ||
			letter == '/' || letter & 0x80;
	buf_printf(&t->out, "%s%c", is_plain ? "" : "\\", letter);
	if (in_class && strchr("dDsSwW", letter) && str_take_char(&t->rest, '-'))
		add(t, "\\-");
	return 0;
}

/* After a bracket inside a class. Returns 1 if no [:name:] is there. */
static int add_posix_class(struct translation *t)
{
	struct str rest = t->rest;
	bool has_colon = str_take_char(&rest, ':');
	bool is_negated = str_take_char(&rest, '^');
	struct str name = str_take_while(&rest, islower);

	if (!has_colon || !members_of(name) || !str_take(&rest, STR(":]")))
		return 1;
	t->rest = rest;
	if (!t->use->is_bytes)
		return add_members(t, members_of(name), is_negated, true);
	buf_printf(&t->out, "[:%s%.*s:]", is_negated ? "^" : "", STR_ARG(name));
	return 0;
}

/* After the opening bracket. A class inside a class only adds its members. */
static int add_class(struct translation *t)
{
	add(t, str_take_char(&t->rest, '^') ? "[^" : "[");
	if (str_take_char(&t->rest, ']'))
		add(t, "\\]");
	for (unsigned depth = 1; depth > 0;) {
		if (t->rest.len == 0)
			return refuse(t, "a [ that is not closed");
		if (str_starts_with(t->rest, STR("&&")))
			return refuse(t, "an intersection of classes, &&");
		char byte = take_byte(t);
		int rc = 0;

		if (byte == '\\') {
			rc = add_escape(t, true);
		} else if (byte == '[' && (rc = add_posix_class(t)) == 1) {
			if (str_take_char(&t->rest, '^'))
				return refuse(t, "a negated class inside a class");
			depth++;
			rc = str_take_char(&t->rest, '-') ? add(t, "\\-") : 0;
		} else if (byte == ']') {
			if (--depth > 0 && str_take_char(&t->rest, '-'))
				add(t, "\\-");
		} else if (byte != '[') {
			/* What grok, or PCRE2 in [:a:], would take for more than a character. */
			bool is_special =
				(byte == '(' && str_starts_with(t->rest, STR("?"))) ||
				(byte == '%' && str_starts_with(t->rest, STR("{"))) ||
				(strchr(":.=", byte) &&
				 str_ends_with(buf_str(&t->out), STR("["))) ||
				(byte == '-' && depth > 1 && str_starts_with(t->rest, STR("]")));
			buf_printf(&t->out, "%s%c", is_special ? "\\" : "", byte);
		}
		if (rc < 0)
			return rc;
	}
	return add(t, "]");
}

/* After the opening brace, which is a plain character unless a count follows. */
static int add_count(struct translation *t)
{
	struct str rest = t->rest;
	struct str least = str_take_while(&rest, isdigit);
	bool has_comma = str_take_char(&rest, ',');
	struct str most = str_take_while(&rest, isdigit);

	if (least.len + most.len == 0 || !str_take_char(&rest, '}'))
		return add(t, "\\{");
	if (str_starts_with(rest, STR("+")) || (!has_comma && str_starts_with(rest, STR("?"))))
		return refuse(t, "{n}? or {n,m}+, which Holdfast reads differently");
	buf_printf(&t->out, "{%.*s%s%.*s}", STR_ARG(least.len ? least : STR("0")),
		   has_comma ? "," : "", STR_ARG(most));
	t->rest = rest;
	return 0;
}

static int is_name_character(int byte)
{
	return isalnum(byte) || byte == '_';
}

static int open_named_group(struct translation *t, char end)
{
	struct str name;

	if (!str_cut(&t->rest, end, &name) || name.len == 0)
		return refuse(t, "a group whose name is empty or not closed");
	t->has_names = true;
	if (t->use->capture) {
		if (memchr(name.ptr, ':', name.len) || memchr(name.ptr, ']', name.len))
			return refuse(t, "a group with : or ] in its name");
		buf_printf(&t->out, "(?<%s>", t->use->capture(t->use->context, name));
		return 0;
	}
	struct str rest = name;
	str_take_while(&rest, is_name_character);
	if (rest.len > 0 || name.len > 32)
		return add(t, "(");
	buf_printf(&t->out, "(?<%.*s>", STR_ARG(name));
	return 0;
}

/* Ruby's m is PCRE2's s. Its x is carried out here, and is not passed on. */
static void add_flags(struct translation *t, bool *is_extended)
{
	bool is_on = true;

	while (t->rest.len && t->rest.ptr[0] && strchr("imx-", t->rest.ptr[0])) {
		char flag = take_byte(t);

		is_on = is_on && flag != '-';
		if (flag == 'x')
			*is_extended = is_on;
		else
			add(t, flag == 'm' ? "s" : flag == 'i' ? "i" : "-");
	}
}

static int add_sequence(struct translation *t, bool is_extended);

static int add_body(struct translation *t, bool is_extended)
{
	if (++t->depth > RUBY_REGEX_MAX_DEPTH)
		return refuse(t, "groups that nest more than 100 deep");
	int rc = add_sequence(t, is_extended);
	t->depth--;
	add(t, ")");
	return rc;
}

/* After the opening parenthesis. */
static int add_group(struct translation *t, bool is_extended)
{
	static const char *const openings[] = {"?:", "?=", "?!", "?>", "?<=", "?<!"};
	struct str comment;
	size_t i = 0;
	int rc = 0;

	if (str_take(&t->rest, STR("?#")))
		return str_cut(&t->rest, ')', &comment) ? 0 : refuse(t, "a ( that is not closed");
	while (i < ARRAY_SIZE(openings) && !str_take(&t->rest, str_from(openings[i])))
		i++;
	if (i < ARRAY_SIZE(openings)) {
		buf_printf(&t->out, "(%s", openings[i]);
	} else if (str_take(&t->rest, STR("?<"))) {
		rc = open_named_group(t, '>');
	} else if (str_take(&t->rest, STR("?'"))) {
		rc = open_named_group(t, '\'');
	} else if (str_take_char(&t->rest, '?')) {
		add(t, "(?");
		add_flags(t, &is_extended);
		add(t, ":");
		/* Flags on their own take all that follows as one group: a(?i)b|c is a(?i:b|c). */
		if (str_take_char(&t->rest, ')'))
			return add_body(t, is_extended);
		if (!str_take_char(&t->rest, ':'))
			return refuse(t, "a kind of group, (?, that Holdfast lacks");
	} else if (str_starts_with(t->rest, STR("*"))) {
		return refuse(t, "a * that repeats nothing");
	} else {
		add(t, t->has_names && !t->use->capture ? "(?:" : "(");
	}
	if (rc == 0)
		rc = add_body(t, is_extended);
	return rc != 0 || str_take_char(&t->rest, ')') ? rc : refuse(t, "a ( that is not closed");
}

/* Up to the end, or to a closing parenthesis, which it leaves. */
static int add_sequence(struct translation *t, bool is_extended)
{
	int rc = 0;

	while (rc == 0 && t->rest.len && t->rest.ptr[0] != ')') {
		char byte = take_byte(t);
		struct str comment;

		t->has_line_anchor |= byte == '^' || byte == '$';
		t->has_dot |= byte == '.';
		if (byte == '\\')
			rc = add_escape(t, false);
		else if (byte == '[')
			rc = add_class(t);
		else if (byte == '(')
			rc = add_group(t, is_extended);
		else if (byte == '{')
			rc = add_count(t);
		else if (is_extended && byte == '#')
			str_cut(&t->rest, '\n', &comment);
		else if (!is_extended || !isspace((unsigned char)byte))
			buf_add_char(&t->out, byte);
	}
	return rc;
}

/* Leaves the pattern of /pattern/flags in *text, and returns the flags. */
static struct str take_slashes(struct str *text)
{
	struct str pattern = *text;
	struct str flags;

	if (!str_take_char(&pattern, '/') || !str_cut_last(&pattern, '/', &flags))
		return STR("");
	for (size_t i = 0; i < flags.len; i++)
		if (!strchr("imx", flags.ptr[i]))
			return STR("");
	*text = pattern;
	return flags;
}

/* The flags that make Holdfast's defaults Ruby's. grok starts with s on. */
static const char *leading_flags(struct arena *arena, const struct translation *t, struct str flags)
{
	bool spans_lines = !t->use->is_one_line;
	bool wants_s = t->use->dot_matches_newline || str_find(flags, STR("m"));
	bool changes_s = spans_lines && t->has_dot && wants_s != (t->use->capture != NULL);
	const char *s = wants_s ? "s" : "-s";
	const char *letters =
		arena_printf(arena, "%s%s%s", str_find(flags, STR("i")) ? "i" : "",
			     spans_lines && t->has_line_anchor ? "m" : "", changes_s ? s : "");

	return *letters ? arena_printf(arena, "(?%s)", letters) : "";
}

static int try_compiling(const char *pattern, bool is_grok, struct err *err)
{
	struct arena scratch = {0};
	struct grok_library no_names = {.arena = &scratch};
	struct grok_pattern grok;
	struct regex *regex;
	int rc = is_grok ? grok_compile(&grok, &scratch, &no_names, str_from(pattern), err)
			 : regex_compile(&regex, &scratch, str_from(pattern), err);

	arena_free(&scratch);
	return rc;
}

int ruby_regex_translate(const char **result, struct arena *arena, struct str text,
			 const struct ruby_regex_use *use, struct err *err)
{
	struct str flags = take_slashes(&text);
	bool is_extended = str_find(flags, STR("x"));
	struct translation t = {.use = use, .rest = text, .err = err};

	if (text.len > RUBY_REGEX_MAX_SIZE || (text.len && memchr(text.ptr, 0, text.len)))
		return refuse(&t, "more than 32 KiB, or a NUL");
	int rc = add_sequence(&t, is_extended);
	if (rc == 0 && t.rest.len)
		rc = refuse(&t, "a ) that closes nothing");
	if (rc == 0 && t.has_names && !use->capture) {
		t.rest = text;
		t.out.len = 0;
		rc = add_sequence(&t, is_extended);
	}
	*result = arena_printf(arena, "%s%s", leading_flags(arena, &t, flags), buf_cstr(&t.out));
	buf_free(&t.out);
	return rc != 0 ? rc : try_compiling(*result, use->capture != NULL, err);
}
