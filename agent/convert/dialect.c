#include "agent/convert/dialect.h"

#include "core/base/utf8.h"

#include <ctype.h>

static int is_in_name(int byte)
{
	return isalpha(byte) || byte == '_';
}

static enum dialect of_line(struct str line)
{
	bool is_indented = line.len && isspace((unsigned char)line.ptr[0]);
	struct str rest = str_trim(line);
	bool is_tag = str_take_char(&rest, '<');
	bool is_heading = !is_tag && str_take_char(&rest, '[');
	bool is_command = str_take_char(&rest, '@');
	struct str name = str_take_while(&rest, is_in_name);

	rest = str_trim(rest);
	if (is_tag && STR_IS_ONE_OF(name, "source", "match", "filter", "label", "system", "worker"))
		return DIALECT_FLUENTD;
	if ((is_heading && !is_indented && name.len && str_starts_with(rest, STR("]"))) ||
	    (is_command && STR_IS_ONE_OF(name, "INCLUDE", "SET")))
		return DIALECT_FLUENT_BIT;
	if (is_indented)
		return DIALECT_UNKNOWN;
	if (str_starts_with(rest, STR("{")) && STR_IS_ONE_OF(name, "input", "filter", "output"))
		return DIALECT_LOGSTASH;
	if (str_starts_with(rest, STR(":")) &&
	    STR_IS_ONE_OF(name, "pipeline", "service", "includes"))
		return DIALECT_FLUENT_BIT;
	return DIALECT_UNKNOWN;
}

enum dialect dialect_detect(struct str text)
{
	enum dialect likely = DIALECT_UNKNOWN;

	for (struct str rest = utf8_without_bom(text), line; rest.len;) {
		str_cut(&rest, '\n', &line);
		enum dialect dialect = of_line(line);

		if (dialect != DIALECT_UNKNOWN)
			return dialect;
		/* Fluent Bit takes this spelling too. */
		if (str_starts_with(line, STR("@include")))
			likely = DIALECT_FLUENTD;
	}
	return likely;
}

const char *dialect_advice(enum dialect dialect)
{
	static const char *const advice[] = {
		[DIALECT_FLUENT_BIT] = "this is a configuration for Fluent Bit; `holdfast convert` "
				       "makes a holdfast.yml of it",
		[DIALECT_FLUENTD] = "this is a configuration for Fluentd; `holdfast convert` makes "
				    "a holdfast.yml of it",
		[DIALECT_LOGSTASH] = "this is a configuration for Logstash, which has to be "
				     "rewritten; docs/migration.md has a table for that",
	};

	return advice[dialect];
}
