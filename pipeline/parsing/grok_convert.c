#include "pipeline/parsing/grok_pattern.h"

#include "core/base/clock.h"
#include "core/base/unicode.h"
#include "core/base/utf8.h"
#include "pipeline/parsing/time_layout.h"

#include <ctype.h>
#include <math.h>

enum { MAX_ITEMS = 1000 }; /* of a list; the rest of the text is one more */

static bool to_int(struct str text, struct value *value)
{
	int64_t integer;

	if (text.len > 1 && text.ptr[0] == '+' && text.ptr[1] != '-')
		text = str_skip(text, 1);
	if (!str_to_i64(text, &integer))
		return false;
	*value = value_int(integer);
	return true;
}

static bool to_float(struct arena *arena, struct str text, struct value *value)
{
	const char *terminated = arena_copy(arena, text).ptr;
	char *end;
	double number = strtod(terminated, &end);

	if (text.len == 0 || strspn(terminated, "0123456789+-.eE") < text.len || *end ||
	    !isfinite(number))
		return false;
	*value = value_double(arena, number);
	return true;
}

/* As in Logstash, a number with a fraction gives its whole part. */
static bool to_whole_part(struct str text, struct value *value)
{
	struct str whole;

	if (!str_cut(&text, '.', &whole))
		return false;
	for (size_t i = 0; i < text.len; i++)
		if (!isdigit((unsigned char)text.ptr[i]))
			return false;
	return to_int(whole, value);
}

static struct str to_lowercase(struct arena *arena, struct str text)
{
	struct buf lower = {0};

	unicode_add_recased(&lower, text, unicode_lower);
	text = arena_take(arena, &lower);
	return text;
}

/* NULs, which separate the arguments of a command, become spaces. */
static struct str from_hex(struct arena *arena, struct str text)
{
	char *bytes = arena_alloc(arena, text.len / 2 + 1);

	if (!str_from_hex(text, bytes, text.len / 2))
		return text;
	for (size_t i = 0; i < text.len / 2; i++)
		if (bytes[i] == '\0')
			bytes[i] = ' ';
	return str_of(bytes, text.len / 2);
}

/* A stray % stays. So does all of a text that would not be UTF-8, which outputs could not send. */
static struct str from_percent(struct arena *arena, struct str text)
{
	if (!str_find(text, STR("%")))
		return text;

	char *bytes = arena_alloc(arena, text.len);
	size_t len = 0;
	for (size_t i = 0; i < text.len; i++) {
		char byte = text.ptr[i];
		bool is_escape = byte == '%' &&
				 str_from_hex(str_head(str_skip(text, i + 1), 2), &byte, 1) &&
				 byte != '\0';

		bytes[len++] = (char)(is_escape ? byte : text.ptr[i]);
		i += is_escape ? 2 : 0;
	}
	return utf8_is_valid(str_of(bytes, len)) ? str_of(bytes, len) : text;
}

static int is_between_items(int byte)
{
	return byte == ',' || byte == ' ' || byte == '"';
}

static int is_in_item(int byte)
{
	return !is_between_items(byte);
}

/* Empty at the end. A colon alone, which nginx puts between groups, is no item. */
static struct str take_item(struct str *text)
{
	struct str item;

	do {
		str_take_while(text, is_between_items);
		item = str_take_while(text, is_in_item);
	} while (str_equal(item, STR(":")));
	return item;
}

static struct value to_list(struct arena *arena, struct str text)
{
	struct value list = VALUE_EMPTY_ARRAY;

	for (struct str item; list.count < MAX_ITEMS && (item = take_item(&text)).len;)
		value_append(arena, &list, STR_NONE, value_string(item));
	if (take_item(&(struct str){text.ptr, text.len}).len > 0)
		value_append(arena, &list, STR_NONE, value_string(text));
	return list;
}

/* Adds in billionths, so that 0.1 and 0.2 make 0.3. */
static bool to_sum(struct arena *arena, struct str text, struct value *value)
{
	int64_t sum = 0;

	for (struct str item; (item = take_item(&text)).len;) {
		int64_t term;

		if (!str_equal(item, STR("-")) && (!time_parse_count(item, NS_PER_SECOND, &term) ||
						   __builtin_add_overflow(sum, term, &sum)))
			return false;
	}
	*value = value_double(arena, (double)sum / (double)NS_PER_SECOND);
	return true;
}

struct value grok_convert(struct arena *arena, struct str text, enum grok_type type)
{
	struct value value = value_string(text);
	struct str lower;
	int64_t ns;

	switch (type) {
	case GROK_STRING:
		break;
	case GROK_INT:
		if (!to_int(text, &value))
			to_whole_part(text, &value);
		break;
	case GROK_FLOAT:
		to_float(arena, text, &value);
		break;
	case GROK_BOOLEAN:
		lower = to_lowercase(arena, text);
		if (str_equal(lower, STR("true")) || str_equal(lower, STR("yes")))
			return value_bool(true);
		if (str_equal(lower, STR("false")) || str_equal(lower, STR("no")))
			return value_bool(false);
		break;
	case GROK_LOWERCASE:
		return value_string(to_lowercase(arena, text));
	case GROK_HEX:
		return value_string(from_hex(arena, text));
	case GROK_NANOSECONDS:
		if (time_parse_count(text, NS_PER_SECOND, &ns))
			return value_int(ns);
		break;
	case GROK_PERCENT:
		return value_string(from_percent(arena, text));
	case GROK_LIST:
		return to_list(arena, text);
	case GROK_SUM:
		to_sum(arena, text, &value);
		break;
	}
	return value;
}
