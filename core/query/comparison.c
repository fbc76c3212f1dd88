/* What looks like another query language is refused: taken as text, it would find nothing, and
 * pass for an answer. */
#include "core/query/comparison.h"

#include "core/base/clock.h"
#include "core/event/json.h"
#include "core/query/field_values.h"
#include "core/query/typed_time.h"

#define SIGN_CHARACTERS "=!<>~"
#define SIGNS "=, !=, <, <=, >, >= or ~"

static const struct {
	const char *sign;
	unsigned orders;
} operators[] = {
	{"=", EQUAL}, {"!=", BELOW | ABOVE}, {"<", BELOW}, {"<=", BELOW | EQUAL},
	{">", ABOVE}, {">=", ABOVE | EQUAL}, {"~", 0},
};

static bool is_among(char byte, const char *set)
{
	return byte && strchr(set, byte);
}

static int is_sign(int byte)
{
	return is_among((char)byte, SIGN_CHARACTERS);
}

/* Passes over what precedes the first of these characters outside brackets, and returns it. */
static struct str take_until(struct str *rest, const char *ends)
{
	struct str taken = str_head(*rest, 0);

	for (bool is_inside = false; taken.len < rest->len; taken.len++) {
		char byte = rest->ptr[taken.len];

		if (!is_inside && is_among(byte, ends))
			break;
		is_inside = byte == '[' || (is_inside && byte != ']');
	}
	*rest = str_skip(*rest, taken.len);
	return taken;
}

static int parse_field(struct path *field, struct arena *arena, struct str name, struct err *err)
{
	struct str rest = name;

	if (name.len == 0)
		return err_set(err, -EINVAL, "a field's name is missing");
	take_until(&rest, " \t\"'()*");
	if (rest.len || name.ptr[0] == '.' || (name.ptr[0] != '[' && str_find(name, STR("["))))
		return err_set(err, -EINVAL,
			       "\"%.*s\" is not a field name like a.b or list.0; write one with "
			       "spaces or signs as [a b][c]",
			       STR_ARG(str_head(name, 100)));
	return path_parse(field, arena, name, err);
}

int comparison_parse_fields(struct path_list *fields, struct arena *arena, struct str typed,
			    struct err *err)
{
	*fields = (struct path_list){arena_array(arena, COMPARISON_MAX_FIELDS, sizeof(struct path)),
				     0};
	do {
		if (fields->count == COMPARISON_MAX_FIELDS)
			return err_set(err, -EINVAL, "give at most %d fields",
				       COMPARISON_MAX_FIELDS);
		int rc = parse_field(&fields->items[fields->count++], arena,
				     str_trim(take_until(&typed, ",")), err);
		if (rc != 0)
			return rc;
	} while (str_take_char(&typed, ','));
	return 0;
}

static int parse_operator(struct comparison *comparison, struct str sign, struct err *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
		if (str_equal(sign, str_from(operators[i].sign))) {
			comparison->sign = operators[i].sign;
			comparison->orders = operators[i].orders;
			return 0;
		}
	}
	if (sign.len == 0)
		return err_set(err, -EINVAL, "expected a field, then " SIGNS ", then a value");
	return err_set(err, -EINVAL, "%.*s is not an operator; use " SIGNS,
		       STR_ARG(str_head(sign, 10)));
}

/* As in `error and status > 499`. */
static bool holds_second_comparison(struct str text)
{
	static const char *const joins[] = {" and ", " AND ", " or ", " OR ", " && ", " || "};

	for (size_t i = 0; i < ARRAY_SIZE(joins); i++) {
		const char *join = str_find(text, str_from(joins[i]));
		struct str rest = join ? str_skip(text, (size_t)(join - text.ptr)) : STR("");

		take_until(&rest, SIGN_CHARACTERS);
		if (rest.len)
			return true;
	}
	return false;
}

static int parse_quoted(struct comparison *comparison, struct str typed, struct err *err)
{
	char quote = typed.ptr[0];
	struct str rest = str_skip(typed, 1);

	if (!str_cut(&rest, quote, &comparison->text))
		return err_set(err, -EINVAL, "the value's closing quote is missing");
	if (rest.len)
		return err_set(err, -EINVAL,
			       "something follows the value's closing quote; give one comparison "
			       "at a time, and put a value with quotes in the other kind");
	if (quote == '"' && comparison->orders && str_find(comparison->text, STR("\\")))
		return err_set(err, -EINVAL,
			       "a value has no escapes; write it as it is, between single quotes "
			       "or none");
	comparison->value = value_string(comparison->text);
	return 0;
}

static int parse_bare(struct comparison *comparison, struct arena *arena, struct str typed,
		      struct err *err)
{
	if (typed.len == 0)
		return err_set(err, -EINVAL, "the value is missing; write empty text as \"\"");
	if (holds_second_comparison(typed))
		return err_set(err, -EINVAL,
			       "give one comparison at a time, or quote the value if it is all "
			       "one; for either of two values use ~ ^(a|b)$");
	comparison->text = typed;
	if (json_parse(&comparison->value, arena, typed, err) != 0 ||
	    value_has_members(&comparison->value))
		comparison->value = value_string(typed);
	return 0;
}

static int choose_kind(struct comparison *comparison, struct arena *arena, bool is_quoted,
		       int64_t now_ns, struct err *err)
{
	const struct path_list *fields = &comparison->fields;
	enum value_type type = comparison->value.type;

	comparison->kind = COMPARE_PATTERN;
	if (comparison->orders == 0)
		return 0;
	for (size_t i = 0; i < fields->count; i++) {
		if (!field_is_event_time(&fields->items[i]))
			continue;
		if (fields->count > 1)
			return err_set(err, -EINVAL, "@timestamp cannot be one of several fields");
		comparison->kind = COMPARE_EVENT_TIME;
		return typed_time_parse(arena_copy(arena, comparison->text).ptr, now_ns,
					&comparison->time_ns, err);
	}
	if (comparison->orders == EQUAL || comparison->orders == (BELOW | ABOVE))
		comparison->kind = COMPARE_EQUAL;
	else if (type == VALUE_INT || type == VALUE_NUMBER)
		comparison->kind = COMPARE_NUMBER;
	else if (time_parse_iso8601(comparison->text, &comparison->time_ns))
		comparison->kind = COMPARE_TIME;
	else if (is_quoted)
		comparison->kind = COMPARE_TEXT;
	else
		return err_set(err, -EINVAL,
			       "%s takes a number such as 1500 or 0.5, a time such as "
			       "2026-03-01T09:30Z, or text in quotes",
			       comparison->sign);
	return 0;
}

int comparison_parse(struct comparison *comparison, struct arena *arena, struct str typed,
		     int64_t now_ns, struct err *err)
{
	if (typed.len > COMPARISON_MAX_SIZE)
		return err_set(err, -EINVAL, "a comparison has at most %d bytes",
			       COMPARISON_MAX_SIZE);

	struct str fields = take_until(&typed, SIGN_CHARACTERS);
	struct str sign = str_take_while(&typed, is_sign);
	struct str value = str_trim(typed);
	bool is_quoted = value.len && is_among(value.ptr[0], "\"'");

	*comparison = (struct comparison){0};
	int rc = parse_operator(comparison, sign, err);
	if (rc == 0)
		rc = comparison_parse_fields(&comparison->fields, arena, fields, err);
	if (rc == 0 && !comparison->orders && !is_quoted && value.len &&
	    str_ends_with(typed, STR(" ")))
		rc = err_set(err, -EINVAL,
			     "the pattern ends in a space; quote it if that is meant");
	if (rc == 0)
		rc = is_quoted ? parse_quoted(comparison, value, err)
			       : parse_bare(comparison, arena, value, err);
	return rc != 0 ? rc : choose_kind(comparison, arena, is_quoted, now_ns, err);
}
