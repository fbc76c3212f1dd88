/* RFC 8259, with these liberties: any white space of C's is skipped, half a surrogate pair becomes
 * U+FFFD, and UTF-8 is not checked, so that a stray byte costs one character on the way out and
 * not the whole document.
 *
 * Each read_ function takes a position and returns the one after what it read, or NULL with the
 * error set. */
#include "core/event/json.h"

#include "core/base/json_scan.h"
#include "core/base/utf8.h"

/* The members of the open containers wait on one stack, so that each container is allocated once,
 * when its size is known. */
enum { FIRST_STACK = 64, LARGE_CONTAINER = 4096 };

struct parser {
	struct arena *arena;
	struct err *err;
	const char *start;
	const char *end;
	size_t remaining; /* for values */
	size_t most_depth;

	struct member *stack; /* first_stack, or from the heap */
	size_t count;
	size_t capacity;
	struct member first_stack[FIRST_STACK];
};

/* Tokens */

static const char *refuse(struct parser *parser, const char *at, const char *expected)
{
	if (at == parser->end)
		err_set(parser->err, -EBADMSG, "not JSON: it ends before %s", expected);
	else
		err_set(parser->err, -EBADMSG, "not JSON: expected %s at byte %td", expected,
			at - parser->start + 1);
	return NULL;
}

/* The end of the text ends a token as a space would. */
static inline char peek(const struct parser *parser, const char *at)
{
	return (char)(at < parser->end ? *at : ' ');
}

static inline struct str between(const char *start, const char *end)
{
	return str_of(start, (size_t)(end - start));
}

static inline const char *skip_space(const struct parser *parser, const char *at)
{
	while (at < parser->end && (unsigned char)*at <= ' ' &&
	       (*at == ' ' || (*at >= '\t' && *at <= '\r')))
		at++;
	return at;
}

static inline const char *skip_plain(const struct parser *parser, const char *at)
{
	return at + json_plain_length(between(at, parser->end), JSON_READER);
}

/* What a backslash and this letter stand for, or 0. */
static char unescaped(char letter)
{
	static const char bytes[0x100] = {['"'] = '"',	['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
					  ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};

	return bytes[(unsigned char)letter];
}

/* Takes \uXXXX from the front, or leaves the text alone. */
static bool take_code_unit(struct str *text, uint32_t *unit)
{
	struct str rest = *text;
	uint8_t bytes[2];

	if (!str_take(&rest, STR("\\u")) || !str_from_hex(str_head(rest, 4), bytes, sizeof(bytes)))
		return false;
	*unit = (uint32_t)bytes[0] << 8 | bytes[1];
	*text = str_skip(rest, 4);
	return true;
}

/* The character that begins with this unit of UTF-16. */
static uint32_t take_character(struct str *text, uint32_t unit)
{
	enum { HIGH = 0xd800, LOW = 0xdc00, HALVES = 0x400 };
	struct str rest = *text;
	uint32_t low;

	if (unit < HIGH || unit >= LOW + HALVES)
		return unit;
	if (unit >= LOW || !take_code_unit(&rest, &low) || low < LOW || low >= LOW + HALVES)
		return 0xfffd;
	*text = rest;
	return 0x10000 + (unit - HIGH) * HALVES + (low - LOW);
}

/* The escapes have been checked, and none is shorter than what it stands for. */
static struct str unescape(struct arena *arena, struct str text)
{
	char *copy = arena_alloc(arena, text.len);
	char *to = copy;

	while (text.len) {
		size_t plain = json_plain_length(text, JSON_READER);
		uint32_t unit;

		to = mempcpy(to, text.ptr, plain);
		text = str_skip(text, plain);
		if (take_code_unit(&text, &unit)) {
			to += utf8_encode(to, take_character(&text, unit));
		} else if (text.len) {
			*to++ = unescaped(text.ptr[1]);
			text = str_skip(text, 2);
		}
	}
	return between(copy, to);
}

static const char *read_escape(struct parser *parser, const char *at)
{
	struct str rest = between(at, parser->end);
	char letter = peek(parser, at + 1);
	uint32_t unit;

	if (unescaped(letter))
		return at + 2;
	if (take_code_unit(&rest, &unit))
		return rest.ptr;
	return letter == 'u' ? refuse(parser, at + 2, "four hexadecimal digits")
			     : refuse(parser, at + 1, "the letter of an escape");
}

/* The string is plain from `start` to `at`. */
static const char *read_escaped_string(struct parser *parser, const char *start, const char *at,
				       struct str *text)
{
	while (peek(parser, at) == '\\') {
		if (!(at = read_escape(parser, at)))
			return NULL;
		at = skip_plain(parser, at);
	}
	if (at == parser->end)
		return refuse(parser, at, "a closing quote");
	if (*at != '"')
		return refuse(parser, at, "an escape for the control character");
	*text = unescape(parser->arena, between(start, at));
	return at + 1;
}

static inline const char *read_string(struct parser *parser, const char *at, struct str *text)
{
	const char *start = at + 1;

	at = skip_plain(parser, start);
	if (peek(parser, at) != '"')
		return read_escaped_string(parser, start, at, text);
	*text = between(start, at);
	return at + 1;
}

static inline bool is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

static inline const char *read_digits(struct parser *parser, const char *at)
{
	if (!is_digit(peek(parser, at)))
		return refuse(parser, at, "a digit");
	while (is_digit(peek(parser, at)))
		at++;
	return at;
}

static const char *read_number(struct parser *parser, const char *at, struct value *value)
{
	const char *start = at;

	at += *at == '-';
	at = peek(parser, at) == '0' ? at + 1 : read_digits(parser, at);
	if (at && peek(parser, at) == '.')
		at = read_digits(parser, at + 1);
	if (at && (peek(parser, at) | 0x20) == 'e') {
		char sign = peek(parser, ++at);

		at = read_digits(parser, at + (sign == '+' || sign == '-'));
	}
	if (at)
		*value = value_number(between(start, at));
	return at;
}

static const char *read_unquoted(struct parser *parser, const char *at, struct value *value)
{
	struct str rest = between(at, parser->end);

	if (is_digit(peek(parser, at)) || peek(parser, at) == '-')
		return read_number(parser, at, value);
	if (str_take(&rest, STR("true")) || str_take(&rest, STR("false")))
		*value = value_bool(*at == 't');
	else if (str_take(&rest, STR("null")))
		*value = (struct value){.type = VALUE_NULL};
	else
		return refuse(parser, at, "a value");
	return rest.ptr;
}

static inline const char *read_scalar(struct parser *parser, const char *at, struct value *value)
{
	if (peek(parser, at) != '"')
		return read_unquoted(parser, at, value);
	value->type = VALUE_STRING;
	return read_string(parser, at, &value->text);
}

/* Containers */

static void grow_stack(struct parser *parser)
{
	bool is_first = parser->stack == parser->first_stack;

	parser->capacity *= 2;
	parser->stack = mem_resize(is_first ? NULL : parser->stack, parser->capacity,
				   sizeof(struct member));
	if (is_first)
		memcpy(parser->stack, parser->first_stack, sizeof(parser->first_stack));
}

static inline struct member *push_member(struct parser *parser)
{
	if (parser->count == parser->capacity)
		grow_stack(parser);
	return &parser->stack[parser->count++];
}

/* Takes the members from `first` on off the stack. If they are most of a large one, they keep its
 * memory and the rest moves. */
static struct member *pop_members(struct parser *parser, size_t first)
{
	struct member *members = parser->stack;
	size_t count = parser->count - first;

	parser->count = first;
	if (count < MAX(first, LARGE_CONTAINER))
		return memcpy(arena_alloc(parser->arena, count * sizeof(*members)), members + first,
			      count * sizeof(*members));
	parser->capacity = first + FIRST_STACK;
	parser->stack = memcpy(mem_resize(NULL, parser->capacity, sizeof(*members)), members,
			       first * sizeof(*members));
	memmove(members, members + first, count * sizeof(*members));
	members = mem_resize(members, count, sizeof(*members));
	arena_adopt(parser->arena, members, count * sizeof(*members));
	return members;
}

static inline bool count_value(struct parser *parser)
{
	if (parser->remaining == 0) {
		err_set(parser->err, -EBADMSG, "JSON holds more than %d values", JSON_MAX_VALUES);
		return false;
	}
	parser->remaining--;
	return true;
}

static const char *read_container(struct parser *parser, const char *at, size_t depth);

/* Fills the member on top of the stack. */
static inline const char *read_value(struct parser *parser, const char *at, size_t depth)
{
	at = skip_space(parser, at);
	if (peek(parser, at) == '{' || peek(parser, at) == '[')
		return read_container(parser, at, depth);
	at = read_scalar(parser, at, &parser->stack[parser->count - 1].value);
	return at && count_value(parser) ? at : NULL;
}

/* With its colon. */
static inline const char *read_key(struct parser *parser, const char *at, struct str *key)
{
	at = skip_space(parser, at);
	if (peek(parser, at) != '"')
		return refuse(parser, at, "a key in double quotes");
	if (!(at = read_string(parser, at, key)))
		return NULL;
	at = skip_space(parser, at);
	if (peek(parser, at) != ':')
		return refuse(parser, at, "a colon");
	return at + 1;
}

/* Pushes one or more, and stops at whatever follows them. */
static inline const char *read_members(struct parser *parser, const char *at, bool is_object,
				       size_t depth)
{
	for (;; at++) {
		struct member *member = push_member(parser);

		member->key = STR_NONE;
		if ((is_object && !(at = read_key(parser, at, &member->key))) ||
		    !(at = read_value(parser, at, depth)))
			return NULL;
		at = skip_space(parser, at);
		if (peek(parser, at) != ',')
			return at;
	}
}

static const char *read_container(struct parser *parser, const char *at, size_t depth)
{
	bool is_object = *at == '{';
	char closer = is_object ? '}' : ']';
	size_t first = parser->count;

	if (depth == parser->most_depth) {
		err_set(parser->err, -EBADMSG, "JSON nests deeper than %zu levels", depth);
		return NULL;
	}
	if (!count_value(parser))
		return NULL;
	at = skip_space(parser, at + 1);
	if (peek(parser, at) != closer && !(at = read_members(parser, at, is_object, depth + 1)))
		return NULL;
	if (peek(parser, at) != closer)
		return refuse(parser, at, is_object ? "a comma or }" : "a comma or ]");

	uint32_t count = (uint32_t)(parser->count - first);
	struct member *members = pop_members(parser, first);
	struct value *container = &parser->stack[first - 1].value;

	container->type = is_object ? VALUE_OBJECT : VALUE_ARRAY;
	container->members = members;
	container->count = container->capacity = count;
	value_drop_repeated_keys(container);
	return at + 1;
}

static int parse(struct value *value, struct arena *arena, struct str text, size_t *remaining,
		 size_t most_depth, struct err *err)
{
	const char *at = text.ptr ? text.ptr : "";
	struct parser parser; /* without an initializer, which would clear first_stack */
	int rc = 0;

	parser.arena = arena;
	parser.err = err;
	parser.start = at;
	parser.end = at + text.len;
	parser.remaining = *remaining;
	parser.most_depth = most_depth;
	parser.stack = parser.first_stack;
	parser.capacity = FIRST_STACK;
	parser.count = 1;
	if (!(at = read_value(&parser, at, 0)))
		rc = -EBADMSG;
	else if (skip_space(&parser, at) < parser.end)
		rc = err_set(err, -EBADMSG, "not JSON: text follows the document");
	else
		*value = parser.stack[0].value;
	*remaining = parser.remaining;
	if (parser.stack != parser.first_stack)
		free(parser.stack);
	return rc;
}

int json_parse_within(struct value *value, struct arena *arena, struct str text, size_t *remaining,
		      struct err *err)
{
	return parse(value, arena, text, remaining, VALUE_MAX_DEPTH, err);
}

int json_parse_stored(struct value *value, struct arena *arena, struct str text, struct err *err)
{
	return parse(value, arena, text, &(size_t){SIZE_MAX}, VALUE_MAX_STORED_DEPTH + 1, err);
}

int json_parse(struct value *value, struct arena *arena, struct str text, struct err *err)
{
	return json_parse_within(value, arena, text, &(size_t){JSON_MAX_VALUES}, err);
}
