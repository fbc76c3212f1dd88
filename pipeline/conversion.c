#include "pipeline/conversion.h"

#include "core/event/json.h"
#include "core/query/ip_ranges.h"

#include <float.h>
#include <math.h>
#include <strings.h>

const char *const conversion_names[] = {"string", "integer", "long", "float",
					"double", "boolean", "ip",   NULL};

static bool is_text(const struct value *value)
{
	return value->type == VALUE_STRING || value->type == VALUE_NUMBER;
}

/* Decimal, with leading zeroes or a plus if so written, or hexadecimal after 0x. */
static bool text_to_integer(struct str text, struct arena *arena, int64_t *integer)
{
	const char *digits = arena_copy(arena, text).ptr;
	char *end;

	errno = 0;
	*integer = strtoll(digits, &end, strpbrk(digits, "xX") ? 16 : 10);
	return errno == 0 && text.len > 0 && end == digits + text.len;
}

static bool to_double(const struct value *value, struct arena *arena, double *number)
{
	if (!is_text(value))
		return value_to_double(value, number);

	struct str text = arena_copy(arena, str_trim(value->text));
	char *end;
	*number = strtod(text.ptr, &end);
	return text.len > 0 && end == text.ptr + text.len && isfinite(*number);
}

/* By its digits, because a double would round a count of nanoseconds. */
static bool to_whole_part(const struct value *value, struct arena *arena, int64_t *integer)
{
	struct str fraction = number_as_decimal(arena, value->text);
	struct str whole;
	double number;

	*integer = 0;
	str_cut(&fraction, '.', &whole);
	return to_double(value, arena, &number) && fabs(number) <= 0x1p63 &&
	       (fabs(number) < 1 || str_to_i64(whole, integer));
}

static bool to_integer(struct value *value, int64_t most, struct arena *arena)
{
	int64_t integer;

	if (value->type == VALUE_INT)
		integer = value->integer;
	else if (value->type == VALUE_NUMBER
			 ? !to_whole_part(value, arena, &integer)
			 : value->type != VALUE_STRING ||
				   !text_to_integer(str_trim(value->text), arena, &integer))
		return false;
	if (integer > most || integer < -most - 1)
		return false;
	*value = value_int(integer);
	return true;
}

static bool to_fraction(struct value *value, double most, struct arena *arena)
{
	double number;

	if (!to_double(value, arena, &number) || fabs(number) > most)
		return false;
	*value = value_double(arena, number);
	return true;
}

static bool to_boolean(struct value *value, struct arena *arena)
{
	static const char *const words[] = {"false", "true", "f", "t", "0", "1"};
	double number;

	if (value_to_double(value, &number))
		*value = value_bool(number != 0);
	for (size_t i = 0; value->type == VALUE_STRING && i < ARRAY_SIZE(words); i++) {
		struct str word = str_trim(value->text);

		if (word.len == strlen(words[i]) && strncasecmp(word.ptr, words[i], word.len) == 0)
			*value = value_bool(i % 2);
	}
	return value->type == VALUE_BOOL;
}

static bool to_string(struct value *value, struct arena *arena)
{
	struct buf text = {0};

	if (value->type == VALUE_NULL)
		return false;
	value_add_text(&text, value);
	*value = value_string(arena_take(arena, &text));
	return true;
}

bool value_convert(struct value *value, enum conversion conversion, struct arena *arena)
{
	struct ip_address address;

	switch (conversion) {
	case CONVERSION_STRING:
		return value->type == VALUE_STRING || to_string(value, arena);
	case CONVERSION_INTEGER:
		return to_integer(value, INT32_MAX, arena);
	case CONVERSION_LONG:
		return to_integer(value, INT64_MAX, arena);
	case CONVERSION_FLOAT:
		return to_fraction(value, FLT_MAX, arena);
	case CONVERSION_DOUBLE:
		return to_fraction(value, DBL_MAX, arena);
	case CONVERSION_BOOLEAN:
		return to_boolean(value, arena);
	case CONVERSION_IP:
		return value->type == VALUE_STRING && ip_address_parse(&address, value->text);
	case CONVERSION_NONE:
		break;
	}
	return true;
}
