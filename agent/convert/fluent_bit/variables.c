#include "agent/convert/fluent_bit/variables.h"

#include <ctype.h>

#define MAX_SPELLED (4 * MIB)

static int is_in_name(int byte)
{
	return isalnum(byte) || byte == '_' || byte == '-' || byte == '.';
}

/* False for what Holdfast's variables would read in another way. */
static bool add_variable(const struct source *source, struct buf *value, struct str body)
{
	struct str name = str_take_while(&body, is_in_name);
	bool has_default = str_take(&body, STR(":-"));
	const char *set = map_get(&source->variables, name);

	if (set) {
		directive_add_literal(value, *set ? str_from(set) : body);
		return true;
	}
	if (name.len == 0 || (body.len && !has_default) ||
	    str_ends_with(buf_str(value), STR("$")) ||
	    (has_default && str_equal(name, STR("file"))) || str_find(body, STR("$")) ||
	    str_take_one_of(&(struct str){body.ptr, body.len}, "+?"))
		return false;
	buf_printf(value, "${%.*s%s%.*s}", STR_ARG(name), has_default ? ":" : "", STR_ARG(body));
	return true;
}

static const char *spell_value(struct source *source, const struct directive *written)
{
	struct converter *converter = source->converter;
	struct str rest = str_from(written->value);
	struct buf value = {0};
	const char *start;

	while ((start = str_find(rest, STR("${"))) &&
	       source->spelled_bytes + value.len <= MAX_SPELLED) {
		size_t before = (size_t)(start - rest.ptr);
		struct str after = str_skip(rest, before + strlen("${"));
		struct str body;

		if (!str_cut(&after, '}', &body))
			break;
		directive_add_literal(&value, str_head(rest, before));
		if (!add_variable(source, &value, body))
			converter_fail(converter, written, "cannot carry over the variable ${%.*s}",
				       STR_ARG(str_head(body, 60)));
		rest = after;
	}
	directive_add_literal(&value, rest);
	source->spelled_bytes += value.len;
	if (source->spelled_bytes > MAX_SPELLED) {
		converter_fail(converter, NULL, "variables make %s larger than 4 MiB",
			       converter->path);
		value.len = 0;
	}
	return arena_take(converter->arena, &value).ptr;
}

void variables_spell_from(struct source *source, struct directive *first)
{
	for (struct directive *directive = first; directive; directive = directive->next) {
		directive->value = spell_value(source, directive);
		variables_spell_from(source, directive->first);
	}
}

void variables_include(struct source *source, const struct directive *written,
		       converter_parse_fn parse)
{
	struct directive spelled = *written;

	spelled.value = spell_value(source, written);
	const char *pattern = converter_resolve(source->converter, &spelled);
	if (*pattern)
		converter_include(source->converter, written, pattern, parse, source);
}
