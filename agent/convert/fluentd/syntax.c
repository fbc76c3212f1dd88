#include "agent/convert/fluentd/syntax.h"

#include "agent/convert/fluentd/embedded.h"

#include <ctype.h>

enum { MAX_DEPTH = 16 };

/* What the files of one configuration share. */
struct parsing {
	struct converter *converter;
	struct directive *section; /* the one that is open */
	unsigned depth;
	struct map settings; /* the latest of each name in each section */
	bool is_broken;
};

struct scanner {
	struct parsing *parsing;
	struct str rest;
	const char *counted; /* how far `here.line` has been counted */
	struct directive here;
	struct buf value;
};

static bool fail(struct scanner *scanner, const char *reason)
{
	converter_fail(scanner->parsing->converter, &scanner->here, "%s", reason);
	scanner->parsing->is_broken = true;
	return false;
}

static char peek(const struct scanner *scanner)
{
	return *(scanner->rest.len ? scanner->rest.ptr : "");
}

static char take(struct scanner *scanner)
{
	char byte = peek(scanner);

	scanner->rest = str_skip(scanner->rest, byte != '\0');
	return byte;
}

static int is_in_line(int byte)
{
	return byte != '\n' && byte != '\r';
}

static int is_in_key(int byte)
{
	return !isspace(byte);
}

static int is_in_name(int byte)
{
	return isalnum(byte) || byte == '_';
}

static void skip_space_and_comments(struct scanner *scanner)
{
	for (str_take_while(&scanner->rest, isspace); peek(scanner) == '#';
	     str_take_while(&scanner->rest, isspace))
		str_take_while(&scanner->rest, is_in_line);
}

static bool is_at_line_end(struct scanner *scanner)
{
	str_take_while(&scanner->rest, isblank);
	return strchr("#\r\n", peek(scanner)) != NULL;
}

/* A # starts a comment only after a space, and `end` may close the text early. */
static void scan_bare(struct scanner *scanner, char end)
{
	struct str text = str_head(scanner->rest, 0);

	while (is_in_line(peek(scanner)) && peek(scanner) && peek(scanner) != end &&
	       (peek(scanner) != '#' || text.len == 0 ||
		!isblank((unsigned char)scanner->rest.ptr[-1]))) {
		take(scanner);
		text.len++;
	}
	directive_add_literal(&scanner->value, str_trim(text));
}

static void add_byte(struct scanner *scanner, char byte)
{
	directive_add_literal(&scanner->value, str_of(&byte, 1));
}

static bool scan_single_quoted(struct scanner *scanner)
{
	for (char byte; (byte = take(scanner)) != '\'';) {
		if (!byte || byte == '\n')
			return fail(scanner, "the quote is not closed");
		if (byte == '\\' && peek(scanner) && strchr("\\'", peek(scanner)))
			byte = take(scanner);
		add_byte(scanner, byte);
	}
	return true;
}

static bool scan_escape(struct scanner *scanner)
{
	static const char letters[] = "rntfb";
	static const char controls[] = "\r\n\t\f\b";
	char byte = take(scanner);
	const char *letter = byte ? strchr(letters, byte) : NULL;

	if (letter)
		add_byte(scanner, controls[letter - letters]);
	else if (isalnum((unsigned char)byte))
		return fail(scanner, "this backslash needs a second one, or single quotes");
	else if (byte == '\r')
		str_take_char(&scanner->rest, '\n');
	else if (byte && byte != '\n')
		add_byte(scanner, byte);
	return true;
}

static void scan_embedded(struct scanner *scanner)
{
	struct converter *converter = scanner->parsing->converter;
	enum embedded_result result = embedded_translate(&scanner->rest, &scanner->value);

	if (result == EMBEDDED_UNKNOWN)
		converter_fail(converter, &scanner->here,
			       "Holdfast runs no Ruby; it knows ENV['X'] || 'default' and "
			       "Socket.gethostname");
	if (result == EMBEDDED_DEFAULT)
		converter_note(converter, &scanner->here,
			       "is left out, as its variable is not set now");
	scanner->here.is_taken |= result != EMBEDDED_ADDED;
}

static bool scan_double_quoted(struct scanner *scanner)
{
	for (char byte; (byte = take(scanner)) != '"';) {
		if (!byte)
			return fail(scanner, "the quote is not closed");
		if (byte == '#' && str_take_char(&scanner->rest, '{'))
			scan_embedded(scanner);
		else if (byte != '\\' && (byte != '\r' || peek(scanner) != '\n'))
			add_byte(scanner, byte);
		else if (byte == '\\' && !scan_escape(scanner))
			return false;
	}
	return true;
}

static bool scan_string(struct scanner *scanner, char end)
{
	if (str_take_char(&scanner->rest, '"'))
		return scan_double_quoted(scanner);
	if (str_take_char(&scanner->rest, '\''))
		return scan_single_quoted(scanner);
	scan_bare(scanner, end);
	return true;
}

/* Up to the bracket that closes the first, which may be lines later, without comments. */
static bool scan_json(struct scanner *scanner)
{
	bool is_in_string = false;
	size_t depth = 0;

	do {
		if (!is_in_string)
			skip_space_and_comments(scanner);
		char byte = take(scanner);

		if (!byte)
			return fail(scanner, "the JSON is not closed");
		add_byte(scanner, byte);
		if (is_in_string && byte == '\\' && peek(scanner))
			add_byte(scanner, take(scanner));
		else if (byte == '"')
			is_in_string = !is_in_string;
		else if (!is_in_string && strchr("[]{}", byte))
			depth = strchr("[{", byte) ? depth + 1 : depth - 1;
	} while (depth > 0);
	return true;
}

static void finish_value(struct scanner *scanner)
{
	scanner->here.value = arena_take(scanner->parsing->converter->arena, &scanner->value).ptr;
}

static struct directive *add(struct scanner *scanner)
{
	struct parsing *parsing = scanner->parsing;
	struct directive *added;

	finish_value(scanner);
	added = converter_add(parsing->converter, parsing->section, scanner->here);
	parsing->is_broken |= !added;
	return added;
}

static void parse_file(void *context, const char *path, struct str text);

static void include(struct scanner *scanner)
{
	struct converter *converter = scanner->parsing->converter;

	finish_value(scanner);
	struct str pattern = str_from(converter_resolve(converter, &scanner->here));
	str_take(&pattern, STR("file://"));
	if (str_find(pattern, STR("://")))
		converter_fail(converter, &scanner->here, "save that file, and name its path here");
	else if (pattern.len && !scanner->here.is_taken)
		converter_include(converter, &scanner->here, pattern.ptr, parse_file,
				  scanner->parsing);
}

static void scan_setting(struct scanner *scanner)
{
	struct parsing *parsing = scanner->parsing;
	struct arena *arena = parsing->converter->arena;
	struct str name = arena_copy(arena, str_take_while(&scanner->rest, is_in_key));

	scanner->here.name = name.ptr;
	str_take_while(&scanner->rest, isblank);
	bool is_json = peek(scanner) == '[' || peek(scanner) == '{';
	if (!(is_json ? scan_json(scanner) : scan_string(scanner, '\0')))
		return;
	if (!is_at_line_end(scanner)) {
		fail(scanner, "there is more after the value; put all of it in quotes");
	} else if (str_equal(name, STR("@include")) ||
		   (parsing->depth == 0 && str_equal(name, STR("include")))) {
		include(scanner);
	} else {
		struct str key =
			str_from(arena_printf(arena, "%p%s", (void *)parsing->section, name.ptr));
		struct directive *earlier = map_get(&parsing->settings, key);
		struct directive *added = add(scanner);

		if (earlier)
			earlier->is_taken = true;
		if (added)
			map_put(&parsing->settings, key, added);
	}
}

static const char *take_section_name(struct scanner *scanner)
{
	struct str name = str_take_while(&scanner->rest, is_in_name);

	skip_space_and_comments(scanner);
	return arena_printf(scanner->parsing->converter->arena, "<%.*s>", STR_ARG(name));
}

static bool end_tag(struct scanner *scanner)
{
	skip_space_and_comments(scanner);
	if (!str_take_char(&scanner->rest, '>'))
		return fail(scanner, "the > is missing");
	return is_at_line_end(scanner) || fail(scanner, "there is more after the >");
}

static void scan_contents(struct scanner *scanner, const struct directive *open);

static void scan_section(struct scanner *scanner)
{
	struct parsing *parsing = scanner->parsing;
	struct directive *outer = parsing->section;

	scanner->here.name = take_section_name(scanner);
	if (parsing->depth == MAX_DEPTH) {
		fail(scanner, "sections nest more than 16 deep");
		return;
	}
	struct directive *section =
		scan_string(scanner, '>') && end_tag(scanner) ? add(scanner) : NULL;
	if (!section)
		return;
	parsing->section = section;
	parsing->depth++;
	scan_contents(scanner, section);
	parsing->depth--;
	parsing->section = outer;
}

static void start_directive(struct scanner *scanner)
{
	for (; scanner->counted < scanner->rest.ptr; scanner->counted++)
		scanner->here.line += *scanner->counted == '\n';
	scanner->here.is_taken = false;
}

/* Up to the end of the section that this file has opened, or else of the file. */
static void scan_contents(struct scanner *scanner, const struct directive *open)
{
	for (skip_space_and_comments(scanner); !scanner->parsing->is_broken && scanner->rest.len;
	     skip_space_and_comments(scanner)) {
		start_directive(scanner);
		if (str_take(&scanner->rest, STR("</"))) {
			scanner->here.name = take_section_name(scanner);
			if (end_tag(scanner) &&
			    (!open || strcmp(open->name, scanner->here.name) != 0))
				fail(scanner, "this ends a section that is not open");
			return;
		}
		if (str_take_char(&scanner->rest, '<'))
			scan_section(scanner);
		else
			scan_setting(scanner);
	}
	if (open && !scanner->parsing->is_broken) {
		scanner->here = *open;
		fail(scanner, "the section is not closed");
	}
}

static void parse_file(void *context, const char *path, struct str text)
{
	struct scanner scanner = {.parsing = context,
				  .rest = text,
				  .counted = text.ptr,
				  .here = {.file = path, .line = 1}};

	scan_contents(&scanner, NULL);
	buf_free(&scanner.value);
}

struct directive *fluentd_parse(struct converter *converter, const char *path, struct str text)
{
	struct directive *root = ARENA_NEW(converter->arena, struct directive);
	struct parsing parsing = {.converter = converter, .section = root};

	parse_file(&parsing, path, text);
	map_free(&parsing.settings, NULL);
	return parsing.is_broken ? NULL : root;
}
