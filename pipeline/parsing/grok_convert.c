#include "pipeline/parsing/grok_pattern.h"

#include "core/base/clock.h"
#include "core/base/unicode.h"
#include "pipeline/parsing/time_layout.h"

#include <ctype.h>
#include <math.h>
#include <openssl/crypto.h>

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
	text = arena_copy(arena, buf_str(&lower));
	buf_free(&lower);
	return text;
}

/* NULs, which separate the arguments of a command, become spaces. */
static struct str from_hex(struct arena *arena, struct str text)
{
	char *bytes = arena_alloc(arena, text.len / 2 + 1);

	if (text.len % 2)
		return text;
	for (size_t i = 0; i < text.len / 2; i++) {
		int high = OPENSSL_hexchar2int((unsigned char)text.ptr[2 * i]);
		int low = OPENSSL_hexchar2int((unsigned char)text.ptr[2 * i + 1]);

		if (high < 0 || low < 0)
			return text;
		bytes[i] = (char)(high || low ? high << 4 | low : ' ');
	}
	return str_of(bytes, text.len / 2);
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
	}
	return value;
}
