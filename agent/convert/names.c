#include "agent/convert/names.h"

#include "agent/convert/draft.h"
#include "core/event/path.h"

#include <ctype.h>

#define STAND_IN "unknown"

const char *names_resolve(struct converter *converter, const struct directive *at, const char *text)
{
	struct directive part = *at;

	part.value = text;
	return converter_resolve(converter, &part);
}

static int is_in_word(int byte)
{
	return isalnum(byte) || byte == '_' || byte == '-' || byte == '@' || byte >= 0x80;
}

static bool is_word(struct str text)
{
	return str_take_while(&text, is_in_word).len && text.len == 0;
}

static const char *in_brackets(struct arena *arena, const char *field)
{
	struct buf path = {0};
	struct str part;

	if (field[0] == '[')
		return field;
	for (struct str rest = str_from(field); rest.len;) {
		str_cut(&rest, '.', &part);
		buf_printf(&path, "[%.*s]", STR_ARG(part));
	}
	return arena_take(arena, &path).ptr;
}

static const char *member_of(struct converter *converter, const struct directive *at,
			     const char *parent, struct str key)
{
	struct arena *arena = converter->arena;

	if (key.len == 0 || memchr(key.ptr, '[', key.len) || memchr(key.ptr, ']', key.len) ||
	    memchr(key.ptr, '}', key.len) || str_find(key, STR("${")) ||
	    (!parent && str_equal(key, STR("@tag")))) {
		converter_fail(converter, at, "Holdfast cannot name the key \"%.*s\"",
			       STR_ARG(str_head(key, 60)));
		return STAND_IN;
	}
	if (!parent && STR_IS_ONE_OF(key, "@timestamp", "@metadata"))
		return arena_printf(arena, "_%.*s", STR_ARG(key));
	if (is_word(key) && !(parent && parent[0] == '['))
		return arena_printf(arena, "%s%s%.*s", parent ? parent : "", parent ? "." : "",
				    STR_ARG(key));
	return arena_printf(arena, "%s[%.*s]", parent ? in_brackets(arena, parent) : "",
			    STR_ARG(key));
}

const char *names_member(struct converter *converter, const struct directive *at,
			 const char *parent, const char *key)
{
	return member_of(converter, at, parent, str_from(names_resolve(converter, at, key)));
}

/* Takes ['key'], ["key"] or [0]. */
static bool take_subscript(struct str *text, struct str *key)
{
	struct str rest = *text;

	if (!str_take_char(&rest, '['))
		return false;
	if (str_take_one_of(&rest, "'\""))
		str_cut(&rest, rest.ptr[-1], key);
	else
		*key = str_take_while(&rest, isdigit);
	if (!str_take_char(&rest, ']'))
		return false;
	*text = rest;
	return true;
}

const char *names_take_accessor(struct converter *converter, const struct directive *at,
				struct str *text)
{
	const char *field = NULL;
	struct str key;

	str_take_char(text, '$');
	bool is_dotted = str_starts_with(*text, STR("."));
	for (size_t depth = 0; depth < PATH_MAX_PARTS; depth++) {
		if (!take_subscript(text, &key)) {
			if (is_dotted ? !str_take_char(text, '.') : field != NULL)
				break;
			key = str_take_while(text, is_in_word);
		}
		field = member_of(converter, at, field, key);
	}
	return field;
}

const char *names_field(struct converter *converter, const struct directive *at, const char *text)
{
	struct str rest = str_from(names_resolve(converter, at, text));

	if (!str_starts_with(rest, STR("$")))
		return member_of(converter, at, NULL, rest);
	const char *field = names_take_accessor(converter, at, &rest);
	if (rest.len)
		converter_fail(converter, at, "cannot read the record accessor %.80s", text);
	return field;
}

const char *names_reference(struct arena *arena, const char *field, const char *fallback)
{
	return arena_printf(arena, "%%{%s%s%s}", field, fallback ? ":" : "",
			    fallback ? fallback : "");
}

static const struct {
	const char *strftime;
	const char *joda;
} date_parts[] = {
	{"%Y", "yyyy"},	      {"%y", "yy"},	   {"%G", "xxxx"},    {"%V", "ww"},
	{"%m", "MM"},	      {"%b", "MMM"},	   {"%d", "dd"},      {"%j", "DDD"},
	{"%a", "E"},	      {"%u", "e"},	   {"%H", "HH"},      {"%I", "hh"},
	{"%p", "a"},	      {"%M", "mm"},	   {"%S", "ss"},      {"%F", "yyyy-MM-dd"},
	{"%T", "HH:mm:ss"},   {"%L", "SSS"},	   {"%3N", "SSS"},    {"%6N", "SSSSSS"},
	{"%9N", "SSSSSSSSS"}, {"%N", "SSSSSSSSS"}, {"%z", "'+0000'"}, {"%:z", "'+00:00'"},
	{"%%", "'%'"},
};

static const char *take_date_part(struct str *rest)
{
	for (size_t i = 0; i < ARRAY_SIZE(date_parts); i++)
		if (str_take(rest, str_from(date_parts[i].strftime)))
			return date_parts[i].joda;
	return NULL;
}

/* Letters that follow one another would be read as one run, so such a part gets braces of its own.
 */
static void add_date_part(struct buf *format, const char *joda, size_t *open_until)
{
	if (*open_until == format->len && format->len && format->data[format->len - 2] != *joda)
		format->len--;
	else
		buf_add_str(format, STR("%{+"));
	buf_printf(format, "%s}", joda);
	*open_until = format->len;
}

const char *names_date(struct converter *converter, const struct directive *at, const char *text)
{
	struct buf format = {0};
	size_t open_until = 0;

	for (struct str rest = str_from(names_resolve(converter, at, text)); rest.len;) {
		const char *part = take_date_part(&rest);

		if (part) {
			add_date_part(&format, part, &open_until);
		} else if (str_take(&rest, STR("%s"))) {
			buf_add_str(&format, STR("%{+%s}"));
		} else if (strchr("%\\$", rest.ptr[0])) {
			converter_fail(converter, at, "Holdfast cannot write %.*s in a date",
				       STR_ARG(str_head(rest, 2)));
			break;
		} else {
			if (strchr("-.:/_ ", rest.ptr[0]) && format.len && open_until == format.len)
				add_date_part(&format, (char[]){rest.ptr[0], '\0'}, &open_until);
			else
				buf_add_char(&format, rest.ptr[0]);
			rest = str_skip(rest, 1);
		}
	}
	return arena_take(converter->arena, &format).ptr;
}

const char *names_regex(struct converter *converter, const struct directive *at, const char *text,
			const struct ruby_regex_use *use)
{
	const char *regex;
	struct err err;

	if (ruby_regex_translate(&regex, converter->arena,
				 str_from(names_resolve(converter, at, text)),
				 use ? use : &(struct ruby_regex_use){0}, &err) == 0)
		return draft_literal(converter->arena, str_from(regex));
	converter_fail(converter, at, "%s", err.text);
	return STAND_IN;
}

void names_add_quoted(struct buf *regex, struct str text)
{
	for (size_t i = 0; i < text.len; i++) {
		if (strchr("\\^$.|?*+()[]{}/", text.ptr[i]))
			buf_add_char(regex, '\\');
		buf_add_char(regex, text.ptr[i]);
	}
}
