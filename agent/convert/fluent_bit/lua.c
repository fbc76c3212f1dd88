#include "agent/convert/fluent_bit/plugins.h"

#include <ctype.h>
#include <stdlib.h>

static const struct mapping settings[] = {
	{"call", map_text, "call"},
	{"time_as_table", map_switch, "time_as_table", "true -"},
	{"enable_flb_null", map_switch, "enable_flb_null", "true -"},
	{"type_int_key", map_list, "type_int_key", " "},
	{"type_array_key", map_list, "type_array_key", " "},
	{"protected_mode", map_nothing},
	MAPPINGS_END,
};

struct script {
	struct converter *converter;
	const struct directive *at;
	struct conf_node *processor;
};

static int is_in_name(int byte)
{
	return isalnum(byte) || byte == '_' || byte == '.';
}

static int is_before_argument(int byte)
{
	return isspace(byte) || strchr("([\"'", byte);
}

/* Looks for what a script cannot use in Holdfast, and for the variables that it must be given. It
 * goes by words and passes over comments only, so text in a string may raise a false alarm. */
static void inspect(void *context, const char *path, struct str code)
{
	const struct script *script = context;
	struct str comment;

	while (code.len) {
		struct str word = str_take_while(&code, is_in_name);

		if (STR_IS_ONE_OF(word, "require", "dofile", "loadfile", "os.execute", "os.remove",
				  "os.rename", "io.open", "io.popen", "io.lines", "setfenv",
				  "getfenv"))
			converter_fail(script->converter, script->at,
				       "the script uses %.*s, which Holdfast's scripts do not have",
				       STR_ARG(word));
		if (STR_IS_ONE_OF(word, "os.getenv", "FLB_ENV") ||
		    str_take(&word, STR("FLB_ENV."))) {
			if (STR_IS_ONE_OF(word, "os.getenv", "FLB_ENV")) {
				str_take_while(&code, is_before_argument);
				word = str_take_while(&code, is_in_name);
			}
			struct arena *arena = script->converter->arena;
			if (word.len && !memchr(word.ptr, '.', word.len))
				DRAFT_SET(script->processor, "{env: {$1: $2}}",
					  arena_copy(arena, word).ptr,
					  arena_printf(arena, "${%.*s:}", STR_ARG(word)));
		} else if (word.len == 0 && str_starts_with(code, STR("--"))) {
			str_cut(&code, '\n', &comment);
		} else if (word.len == 0 && code.len) {
			code = str_skip(code, 1);
		}
	}
}

static void convert_file(struct script *script)
{
	struct converter *converter = script->converter;
	const char *written = converter_resolve(converter, script->at);
	const char *path = converter_locate(converter, script->at, written);
	char *whole = path ? realpath(path, NULL) : NULL;

	if (whole) {
		DRAFT_SET(script->processor, "{script: $1}",
			  draft_literal(converter->arena, str_from(whole)));
		converter_read(converter, script->at, whole, inspect, script);
	} else {
		converter_fail(converter, script->at, "there is no file %s", written);
	}
	free(whole);
}

void lua_convert(struct reader *reader, struct plugin *filter)
{
	struct converter *converter = reader->converter;
	const struct directive *code = directive_take(filter->section, "code");
	const struct directive *file = directive_take(filter->section, "script");
	struct script script = {converter, code ? code : file,
				conf_reach(conf_append(filter->node), "lua")};

	if (code) {
		DRAFT_SET(script.processor, "{code: $1}", code->value);
		inspect(&script, code->file, str_from(code->value));
	} else if (file) {
		convert_file(&script);
	}
	mapping_apply(converter, settings, filter->section, script.processor);
	converter_note(
		converter, filter->section,
		"the script runs under Lua 5.4, not LuaJIT; see that it works with `holdfast try`");
}
