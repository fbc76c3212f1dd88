#include "pipeline/lua/pattern.h"

#include <ctype.h>

enum { MAX_DEPTH = 200, STEPS_BETWEEN_CHECKS = 4096 };

static void spend(struct pattern_match *match, size_t steps)
{
	match->steps += steps;
	if (match->steps >= STEPS_BETWEEN_CHECKS) {
		match->steps = 0;
		script_check_time(match->L);
	}
}

/* What %letter stands for. A capital turns a class round, and any other character is itself. */
static bool is_in_class(unsigned char byte, unsigned char letter)
{
	static int (*const tests['z' + 1])(int) = {
		['a'] = isalpha, ['c'] = iscntrl, ['d'] = isdigit, ['g'] = isgraph,
		['l'] = islower, ['p'] = ispunct, ['s'] = isspace, ['u'] = isupper,
		['w'] = isalnum, ['x'] = isxdigit};
	bool is_capital = letter >= 'A' && letter <= 'Z';
	int name = is_capital ? letter - 'A' + 'a' : letter;

	if (name == 'z')
		return (byte == 0) != is_capital;
	if (name > 'z' || !tests[name])
		return byte == letter;
	return (byte < 0x80 && tests[name](byte)) != is_capital;
}

/* `set` is what stands between the brackets. */
static bool is_in_set(unsigned char byte, struct str set)
{
	bool is_turned = str_take_char(&set, '^');
	const unsigned char *text = (const unsigned char *)set.ptr;

	for (size_t i = 0; i < set.len; i++) {
		bool is_in = text[i] == byte;

		if (text[i] == '%') {
			is_in = is_in_class(byte, text[++i]);
		} else if (i + 2 < set.len && text[i + 1] == '-') {
			is_in = byte >= text[i] && byte <= text[i + 2];
			i += 2;
		}
		if (is_in)
			return !is_turned;
	}
	return is_turned;
}

/* Takes what stands for one byte from a pattern that is not empty: x, ., %x or [set]. */
static struct str take_item(struct pattern_match *match, struct str *pattern)
{
	const char *text = pattern->ptr;
	size_t len = text[0] == '%' ? 2 : 1;

	if (text[0] == '[') {
		len += pattern->len > 1 && text[1] == '^';
		do
			len += len < pattern->len && text[len] == '%' ? 2 : 1;
		while (len < pattern->len && text[len] != ']');
		len++;
	}
	if (len > pattern->len)
		script_raise(match->L, "the pattern ends in %s", text[0] == '[' ? "a set" : "%");
	spend(match, len);
	*pattern = str_skip(*pattern, len);
	return str_of(text, len);
}

static bool item_has(struct str item, char byte)
{
	switch (item.ptr[0]) {
	case '.':
		return true;
	case '%':
		return is_in_class((unsigned char)byte, (unsigned char)item.ptr[1]);
	case '[':
		return is_in_set((unsigned char)byte, str_of(item.ptr + 1, item.len - 2));
	default:
		return item.ptr[0] == byte;
	}
}

static bool is_item_at(struct pattern_match *match, struct str item, size_t at)
{
	spend(match, item.len);
	return at < match->subject.len && item_has(item, match->subject.ptr[at]);
}

/* The next three follow %b, %f and %1. They return where the subject goes on. */

static size_t pass_balanced(struct pattern_match *match, struct str *pattern, size_t at)
{
	struct str pair = str_head(*pattern, 2);
	size_t open = 0;

	if (pair.len < 2)
		script_raise(match->L, "%%b needs two characters");
	*pattern = str_skip(*pattern, 2);
	for (; at < match->subject.len; at++) {
		char byte = match->subject.ptr[at];

		spend(match, 1);
		if (open && byte == pair.ptr[1])
			open--;
		else if (byte == pair.ptr[0])
			open++;
		else if (!open)
			break;
		if (!open)
			return at + 1;
	}
	return PATTERN_NO_MATCH;
}

static size_t pass_frontier(struct pattern_match *match, struct str *pattern, size_t at)
{
	struct str subject = match->subject;

	if (!str_starts_with(*pattern, STR("[")))
		script_raise(match->L, "%%f needs a set");

	struct str set = take_item(match, pattern);
	bool was_in = item_has(set, (char)(at > 0 ? subject.ptr[at - 1] : 0));
	bool is_in = item_has(set, (char)(at < subject.len ? subject.ptr[at] : 0));
	return is_in && !was_in ? at : PATTERN_NO_MATCH;
}

static size_t pass_repeat(struct pattern_match *match, int number, size_t at)
{
	if (number < 1 || number > match->capture_count ||
	    match->captures[number - 1].state == CAPTURE_OPEN)
		script_raise(match->L, "the pattern has no capture %d before %%%d", number, number);

	const struct pattern_capture *capture = &match->captures[number - 1];
	struct str text =
		str_of(match->subject.ptr + capture->start, capture->end - capture->start);
	spend(match, text.len + 1);
	return capture->state == CAPTURE_CLOSED &&
			       str_starts_with(str_skip(match->subject, at), text)
		       ? at + text.len
		       : PATTERN_NO_MATCH;
}

static size_t match_rest(struct pattern_match *match, struct str pattern, size_t at);

static size_t open_capture(struct pattern_match *match, struct str rest, size_t at)
{
	bool is_position = str_take_char(&rest, ')');

	if (match->capture_count == PATTERN_MAX_CAPTURES)
		script_raise(match->L, "the pattern has over %d captures", PATTERN_MAX_CAPTURES);
	match->captures[match->capture_count++] =
		(struct pattern_capture){is_position ? CAPTURE_POSITION : CAPTURE_OPEN, at, at};

	size_t end = match_rest(match, rest, at);
	match->capture_count -= end == PATTERN_NO_MATCH;
	return end;
}

static size_t close_capture(struct pattern_match *match, struct str rest, size_t at)
{
	int index = match->capture_count - 1;

	while (index >= 0 && match->captures[index].state != CAPTURE_OPEN)
		index--;
	if (index < 0)
		script_raise(match->L, "the pattern has a ) without a (");
	match->captures[index].state = CAPTURE_CLOSED;
	match->captures[index].end = at;

	size_t end = match_rest(match, rest, at);
	if (end == PATTERN_NO_MATCH)
		match->captures[index].state = CAPTURE_OPEN;
	return end;
}

/* `sign` is one of ? * + -, of which the last takes as few as it can. */
static size_t match_repeated(struct pattern_match *match, struct str item, char sign,
			     struct str rest, size_t at)
{
	size_t count = 0;
	size_t end;

	if (sign == '-') {
		while ((end = match_rest(match, rest, at)) == PATTERN_NO_MATCH &&
		       is_item_at(match, item, at))
			at++;
		return end;
	}
	while (!(sign == '?' && count) && is_item_at(match, item, at + count))
		count++;
	if (sign == '+' && count == 0)
		return PATTERN_NO_MATCH;
	while ((end = match_rest(match, rest, at + count)) == PATTERN_NO_MATCH &&
	       count > (sign == '+'))
		count--;
	return end;
}

static size_t match_items(struct pattern_match *match, struct str pattern, size_t at)
{
	while (pattern.len && at != PATTERN_NO_MATCH) {
		if (str_equal(pattern, STR("$")))
			return at == match->subject.len ? at : PATTERN_NO_MATCH;

		struct str item = take_item(match, &pattern);
		char letter = (char)(item.ptr[0] == '%' ? item.ptr[1] : 0);
		char sign = (char)(pattern.len ? pattern.ptr[0] : 0);
		if (item.ptr[0] == '(')
			return open_capture(match, pattern, at);
		if (item.ptr[0] == ')')
			return close_capture(match, pattern, at);
		if (letter == 'b')
			at = pass_balanced(match, &pattern, at);
		else if (letter == 'f')
			at = pass_frontier(match, &pattern, at);
		else if (letter >= '0' && letter <= '9')
			at = pass_repeat(match, letter - '0', at);
		else if (sign == '?' || sign == '*' || sign == '+' || sign == '-')
			return match_repeated(match, item, sign, str_skip(pattern, 1), at);
		else
			at = is_item_at(match, item, at) ? at + 1 : PATTERN_NO_MATCH;
	}
	return at;
}

static size_t match_rest(struct pattern_match *match, struct str pattern, size_t at)
{
	if (++match->depth > MAX_DEPTH)
		script_raise(match->L, "the pattern is too complex");
	spend(match, 1);
	at = match_items(match, pattern, at);
	match->depth--;
	return at;
}

size_t pattern_match_at(struct pattern_match *match, size_t start)
{
	match->capture_count = 0;
	return match_rest(match, match->pattern, start);
}
