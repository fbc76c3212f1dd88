#include "core/event/format.h"

#include "core/base/clock.h"
#include "core/event/json.h"

#include <ctype.h>

#define TIME_LETTERS "yYxwMdDeEHhkKamsSZz"

enum { MAX_PARTS = 256, MAX_WIDTH = 9 };

struct format_part {
	enum { PART_TEXT, PART_FIELD, PART_TIME, PART_EPOCH } kind;
	struct str text; /* of a field: its default, or STR_NONE; of a time: one letter, repeated */
	struct path field;
};

struct parser {
	struct format_part parts[MAX_PARTS];
	size_t count;
	struct arena *arena;
	struct err *err;
};

static int add_part(struct parser *parser, struct format_part part)
{
	if (part.kind == PART_TEXT && part.text.len == 0)
		return 0;
	if (parser->count == MAX_PARTS)
		return err_set(parser->err, -EINVAL, "a format has at most %d parts", MAX_PARTS);
	parser->parts[parser->count++] = part;
	return 0;
}

static int add_text(struct parser *parser, struct str text)
{
	return add_part(parser, (struct format_part){.kind = PART_TEXT, .text = text});
}

/* Takes 'text' from the front. Two quotes in a row stand for one, inside or outside. */
static int parse_quoted(struct parser *parser, struct str *rest)
{
	*rest = str_skip(*rest, 1);
	for (bool is_first = true;; is_first = false) {
		struct str text;

		if (!str_cut(rest, '\'', &text))
			return err_set(parser->err, -EINVAL, "a quote in the date is not closed");
		if (is_first && text.len == 0)
			return add_text(parser, STR("'"));
		bool is_doubled = str_starts_with(*rest, STR("'"));
		int rc = add_text(parser, str_of(text.ptr, text.len + is_doubled));
		if (rc != 0 || !is_doubled)
			return rc;
		*rest = str_skip(*rest, 1);
	}
}

/* Takes a run of one character from the front. */
static int parse_run(struct parser *parser, struct str *rest)
{
	char letter = rest->ptr[0];
	struct str run = str_head(*rest, 1);

	while (run.len < rest->len && rest->ptr[run.len] == letter)
		run.len++;
	*rest = str_skip(*rest, run.len);
	if (!isalpha((unsigned char)letter))
		return add_text(parser, run);
	if (!strchr(TIME_LETTERS, letter) || run.len > MAX_WIDTH)
		return err_set(parser->err, -EINVAL,
			       "\"%.*s\" is not part of a date; the letters are " TIME_LETTERS
			       ", and other text goes in single quotes",
			       STR_ARG(str_head(run, MAX_WIDTH + 1)));
	return add_part(parser, (struct format_part){.kind = PART_TIME, .text = run});
}

static int parse_time(struct parser *parser, struct str pattern)
{
	int rc = 0;

	if (str_equal(pattern, STR("%s")))
		return add_part(parser, (struct format_part){.kind = PART_EPOCH});
	while (rc == 0 && pattern.len)
		rc = pattern.ptr[0] == '\'' ? parse_quoted(parser, &pattern)
					    : parse_run(parser, &pattern);
	return rc;
}

static int parse_field(struct parser *parser, struct str body)
{
	struct format_part part = {.kind = PART_FIELD};
	bool is_bracketed = str_starts_with(body, STR("["));
	const char *colon = str_find(body, is_bracketed ? STR("]:") : STR(":"));
	struct str name = body;

	if (colon) {
		name.len = (size_t)(colon - body.ptr) + is_bracketed;
		part.text = str_skip(body, name.len + 1);
	}
	int rc = path_parse(&part.field, parser->arena, name, parser->err);
	/* One pair of brackets only sets the name off: [a.b] is a.b. */
	if (rc == 0 && is_bracketed && part.field.count == 1)
		rc = path_parse(&part.field, parser->arena, part.field.parts[0], parser->err);
	if (rc == 0 && part.field.count == 0)
		return err_set(parser->err, -EINVAL, "%%{} names no field");
	return rc != 0 ? rc : add_part(parser, part);
}

/* Takes what follows a %{, up to and with its end. */
static int parse_reference(struct parser *parser, struct str *rest)
{
	bool is_doubled = str_starts_with(*rest, STR("{"));
	struct str body;

	if (!str_cut(rest, '}', &body) || (is_doubled && !str_starts_with(*rest, STR("}"))))
		return err_set(parser->err, -EINVAL,
			       "%%{ is not closed; write \\%%{ for the text itself");
	*rest = str_skip(*rest, is_doubled);
	if (is_doubled || str_starts_with(body, STR("+")))
		return parse_time(parser, str_skip(body, 1));
	return parse_field(parser, body);
}

int format_parse(struct format *format, struct arena *arena, struct str text, struct err *err)
{
	struct parser parser = {.arena = arena, .err = err};
	struct str rest = text;
	int rc = 0;

	for (const char *open; rc == 0 && (open = str_find(rest, STR("%{")));) {
		struct str before = str_head(rest, (size_t)(open - rest.ptr));
		bool is_escaped = str_ends_with(before, STR("\\"));

		rest = str_skip(rest, before.len + 2);
		rc = add_text(&parser, str_head(before, before.len - is_escaped));
		if (rc == 0)
			rc = is_escaped ? add_text(&parser, STR("%{"))
					: parse_reference(&parser, &rest);
	}
	if (rc == 0)
		rc = add_text(&parser, rest);
	if (rc != 0)
		return rc;
	size_t size = parser.count * sizeof(struct format_part);
	*format = (struct format){text, memcpy(arena_alloc(arena, size), parser.parts, size),
				  parser.count};
	return 0;
}

struct format format_slice(const struct format *format, size_t index)
{
	const struct format_part *part = &format->parts[index];

	return (struct format){part->kind == PART_TEXT ? part->text : format->text, part, 1};
}

bool format_is_constant(const struct format *format)
{
	for (size_t i = 0; i < format->count; i++)
		if (format->parts[i].kind != PART_TEXT)
			return false;
	return true;
}

static void add_padded(struct buf *out, int number, size_t width)
{
	size_t digits = 1;

	for (int rest = number; rest >= 10; rest /= 10)
		digits++;
	for (; digits < width; digits++)
		buf_add_char(out, '0');
	buf_add_i64(out, number);
}

/* In full for four letters or more. The program stays in the C locale, so names are English. */
static void add_name(struct buf *out, struct str run, const struct tm *civil)
{
	enum { ROOM = 16, SHORT = 3 };
	size_t len = strftime(buf_reserve(out, ROOM), ROOM, run.ptr[0] == 'M' ? "%B" : "%A", civil);

	out->len += run.len > SHORT ? len : SHORT;
}

static int time_number(char letter, const struct tm *civil)
{
	char week[8];

	switch (letter) {
	case 'x':
		strftime(week, sizeof(week), "%G", civil);
		return (int)strtol(week, NULL, 10);
	case 'w':
		strftime(week, sizeof(week), "%V", civil);
		return (int)strtol(week, NULL, 10);
	case 'M':
		return civil->tm_mon + 1;
	case 'd':
		return civil->tm_mday;
	case 'D':
		return civil->tm_yday + 1;
	case 'e':
		return (civil->tm_wday + 6) % 7 + 1;
	case 'H':
		return civil->tm_hour;
	case 'h':
		return (civil->tm_hour + 11) % 12 + 1;
	case 'k':
		return (civil->tm_hour + 23) % 24 + 1;
	case 'K':
		return civil->tm_hour % 12;
	case 'm':
		return civil->tm_min;
	case 's':
		return civil->tm_sec;
	default:
		return civil->tm_year + 1900;
	}
}

static void add_time(struct buf *out, struct str run, const struct tm *civil, uint32_t nanoseconds)
{
	char letter = run.ptr[0];

	if (letter == 'S') {
		add_padded(out, (int)nanoseconds, MAX_WIDTH);
		out->len -= MAX_WIDTH - run.len;
	} else if (letter == 'E' || (letter == 'M' && run.len >= 3)) {
		add_name(out, run, civil);
	} else if (letter == 'a') {
		buf_add_str(out, civil->tm_hour < 12 ? STR("AM") : STR("PM"));
	} else if (letter == 'Z' && run.len <= 2) {
		buf_add_str(out, run.len == 1 ? STR("+0000") : STR("+00:00"));
	} else if (letter == 'Z' || letter == 'z') {
		buf_add_str(out, STR("UTC"));
	} else {
		int number = time_number(letter, civil);

		add_padded(out, run.len == 2 && strchr("yYx", letter) ? number % 100 : number,
			   run.len);
	}
}

static bool add_field(struct buf *out, const struct format_part *part, const struct event *event,
		      struct arena *arena)
{
	struct value value;

	if (!event_get(event, arena, &part->field, &value) || value.type == VALUE_NULL) {
		buf_add_str(out, part->text);
		return part->text.ptr != NULL;
	}
	if (value.type != VALUE_ARRAY) {
		value_add_text(out, &value);
		return true;
	}
	for (uint32_t i = 0; i < value.count; i++) {
		if (i > 0)
			buf_add_char(out, ',');
		value_add_text(out, &value.members[i].value);
	}
	return true;
}

int format_add(struct buf *out, const struct format *format, const struct event *event,
	       struct arena *arena, struct err *err)
{
	size_t start = out->len;
	struct tm civil = {0};
	uint32_t nanoseconds = 0;

	for (size_t i = 0; i < format->count; i++) {
		const struct format_part *part = &format->parts[i];

		if (part->kind == PART_TEXT) {
			buf_add_str(out, part->text);
		} else if (part->kind == PART_EPOCH) {
			buf_add_i64(out, event->time_ns / NS_PER_SECOND);
		} else if (part->kind == PART_TIME) {
			if (civil.tm_mday == 0)
				nanoseconds = time_to_civil(event->time_ns, &civil);
			add_time(out, part->text, &civil, nanoseconds);
		} else if (!add_field(out, part, event, arena)) {
			out->len = start;
			return err_set(err, -ENOENT, "the event has no field %.*s for \"%.*s\"",
				       STR_ARG(part->field.text), STR_ARG(format->text));
		}
	}
	return 0;
}

static int parse_format(const struct setting *setting, struct conf_node *node, void *member,
			struct err *err)
{
	const char *text;
	int rc = as_text.parse(setting, node, &text, err);

	if (rc == 0 && format_parse(member, node->arena, str_from(text), err) != 0)
		return conf_error(node, err, "%s", err->text);
	return rc;
}

const struct setting_kind as_format = {"text with %{...}", parse_format};

int format_expect_fixed(struct conf_node *node, const char *remedy, struct err *err)
{
	struct buf plain = {0};
	int rc = 0;

	CONF_EACH (child, node)
		if (rc == 0)
			rc = format_expect_fixed(child, remedy, err);
	if (!node || !node->text || !strstr(node->text, "%{"))
		return rc;
	for (const char *at = node->text; rc == 0 && *at; at++) {
		if (strncmp(at, "%{", 2) == 0)
			rc = conf_error(
				node, err,
				"is the same for all events, so %%{...} cannot be filled in; "
				"%s, or write \\%%{ for the text itself",
				remedy);
		at += strncmp(at, "\\%{", 3) == 0;
		buf_add_char(&plain, *at);
	}
	conf_set(node, buf_cstr(&plain));
	buf_free(&plain);
	return rc;
}
