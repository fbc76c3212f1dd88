/* [SECTION] lines, each followed by "Key value" lines, and the commands @INCLUDE and @SET.
 * Indentation means nothing here, so a file that Fluent Bit refuses for it converts all the same.
 */
#include "agent/convert/fluent_bit/variables.h"

#include <ctype.h>

static int is_not_space(int byte)
{
	return !isspace(byte);
}

static void run_command(struct source *source, const struct directive *command,
			converter_parse_fn parse_included)
{
	struct str value = str_from(command->value);
	struct str name;

	if (directive_is(command, "@INCLUDE") && value.len)
		variables_include(source, command, parse_included);
	else if (directive_is(command, "@SET") && str_cut(&value, '=', &name))
		map_put(&source->variables, str_trim(name),
			arena_printf(source->converter->arena, "%.*s", STR_ARG(str_trim(value))));
	else
		converter_fail(source->converter, command,
			       "expected @INCLUDE FILE or @SET NAME=VALUE");
}

void classic_parse(struct source *source, const char *path, struct str text,
		   converter_parse_fn parse_included)
{
	struct converter *converter = source->converter;
	struct directive *section = NULL;

	for (unsigned number = 1; text.len; number++) {
		struct str line;
		struct str name;

		str_cut(&text, '\n', &line);
		line = str_trim(line);
		if (line.len == 0 || line.ptr[0] == '#')
			continue;
		bool is_heading = str_take_char(&line, '[');
		bool is_closed = is_heading && str_cut(&line, ']', &name);
		if (!is_heading)
			name = str_take_while(&line, is_not_space);
		bool is_command = !is_heading && name.ptr[0] == '@';
		struct directive *added = converter_add(
			converter,
			is_heading   ? &source->sections
			: is_command ? NULL
				     : section,
			(struct directive){
				.name = arena_copy(converter->arena, name).ptr,
				.value = is_heading
						 ? ""
						 : arena_copy(converter->arena, str_trim(line)).ptr,
				.file = path,
				.line = number});

		if (!added)
			return;
		if (is_heading)
			section = added;
		if (is_command)
			run_command(source, added, parse_included);
		else if (is_heading && !is_closed)
			converter_fail(converter, added, "the [ is not closed");
		else if (!section)
			converter_fail(converter, added, "stands before the first [SECTION]");
		else if (!is_heading && !*added->value)
			converter_fail(converter, added, "has no value");
	}
}
