#include "pipeline/lua/sandbox.h"

#include "core/base/clock.h"
#include "core/base/embed.h"
#include "core/base/log.h"
#include "core/base/utf8.h"
#include "pipeline/lua/numbers.h"
#include "pipeline/lua/searching.h"

EMBED_TEXT(lua_prelude, "pipeline/lua/prelude.lua");

#define PRELUDE_NAME "=library"

/* What stays on the stack of an open sandbox. */
enum { ERROR_HANDLER = 1, SCRIPT_FUNCTION };

enum { MOST_LEVELS_SEARCHED = 10, LONGEST_MESSAGE = 500 };

static int log_text(lua_State *L)
{
	struct str text = utf8_head(script_text_argument(L, 1), LONGEST_MESSAGE);

	log_debug("lua: %.*s", STR_ARG(text));
	return 0;
}

static void push_prelude_arguments(lua_State *L, const struct sandbox *sandbox)
{
	const struct value *environment = &sandbox->environment;

	liblua.lua_newtable(L);
	liblua.luaL_setfuncs(L, script_number_functions, 0);
	liblua.luaL_setfuncs(L, script_search_functions, 0);
	liblua.lua_pushcfunction(L, log_text);
	liblua.lua_setfield(L, -2, "log");
	liblua.lua_newtable(L);
	for (uint32_t i = 0; i < environment->count; i++) {
		const struct member *variable = &environment->members[i];

		liblua.lua_pushlstring(L, variable->key.ptr, variable->key.len);
		liblua.lua_pushlstring(L, variable->value.text.ptr, variable->value.text.len);
		liblua.lua_rawset(L, -3);
	}
}

/* Returns the script's function. */
static int run_script(lua_State *L)
{
	const struct sandbox *sandbox = liblua.lua_touserdata(L, 1);
	const luaL_Reg libraries[] = {{LUA_GNAME, liblua.luaopen_base},
				      {LUA_MATHLIBNAME, liblua.luaopen_math},
				      {LUA_OSLIBNAME, liblua.luaopen_os},
				      {LUA_STRLIBNAME, liblua.luaopen_string},
				      {LUA_TABLIBNAME, liblua.luaopen_table}};

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		liblua.luaL_requiref(L, libraries[i].name, libraries[i].func, true);
	liblua.lua_settop(L, 0);
	if (liblua.luaL_loadbufferx(L, lua_prelude, strlen(lua_prelude), PRELUDE_NAME, "t") !=
	    LUA_OK)
		liblua.lua_error(L);
	push_prelude_arguments(L, sandbox);
	liblua.lua_call(L, 2, 1);

	liblua.lua_pushlightuserdata(L, NULL);
	liblua.lua_setglobal(L, "flb_null");
	liblua.lua_pushlstring(L, sandbox->source.ptr, sandbox->source.len);
	liblua.lua_pushfstring(L, "@%s", sandbox->name);
	liblua.lua_call(L, 2, 2);
	if (liblua.lua_type(L, -2) != LUA_TFUNCTION)
		liblua.lua_error(L);
	liblua.lua_pop(L, 1);
	liblua.lua_call(L, 0, 0);
	if (liblua.lua_getglobal(L, sandbox->function) != LUA_TFUNCTION)
		script_raise(L, "%s has no global function %s", sandbox->name, sandbox->function);
	return 1;
}

static int note_line(lua_State *L)
{
	struct sandbox *sandbox = CONTAINER_OF(script_limits_of(L), struct sandbox, limits);
	lua_Debug frame;

	for (int level = 0; level < MOST_LEVELS_SEARCHED && !sandbox->line &&
			    liblua.lua_getstack(L, level, &frame);
	     level++)
		if (liblua.lua_getinfo(L, "Sl", &frame) && frame.source[0] == '@')
			sandbox->line = MAX(frame.currentline, 0);
	return 1;
}

/* Calls what is on the stack. */
static enum sandbox_result call(struct sandbox *sandbox, int arguments, int results,
				struct err *message)
{
	lua_State *L = sandbox->L;

	sandbox->line = 0;
	script_limits_start(L);
	int status = liblua.lua_pcall(L, arguments, results, ERROR_HANDLER);
	if (status != LUA_OK) {
		struct str text = STR("an error that is not text");

		if (liblua.lua_type(L, -1) == LUA_TSTRING)
			text.ptr = liblua.lua_tolstring(L, -1, &text.len);
		text = utf8_head(text, LONGEST_MESSAGE);
		err_set(message, -EINVAL, "%.*s", STR_ARG(text));
		liblua.lua_pop(L, 1);
	}
	if (status == LUA_ERRMEM)
		return SANDBOX_OUT_OF_MEMORY;
	if (sandbox->limits.time_left_ns < 0)
		return SANDBOX_OUT_OF_TIME;
	return status == LUA_OK ? SANDBOX_DONE : SANDBOX_ERROR;
}

static enum sandbox_result open_sandbox(struct sandbox *sandbox, struct err *message)
{
	int64_t time_left_ns = sandbox->limits.time_left_ns;

	sandbox->L = script_limits_new_state(&sandbox->limits);
	if (!sandbox->L)
		return SANDBOX_OUT_OF_MEMORY;
	liblua.lua_pushcfunction(sandbox->L, note_line);
	liblua.lua_pushcfunction(sandbox->L, run_script);
	liblua.lua_pushlightuserdata(sandbox->L, sandbox);
	sandbox->limits.time_left_ns = NS_PER_SECOND;

	enum sandbox_result result = call(sandbox, 1, 1, message);
	sandbox->limits.time_left_ns = time_left_ns;
	if (result != SANDBOX_DONE)
		sandbox_close(sandbox);
	return result;
}

enum sandbox_result sandbox_call(struct sandbox *sandbox, lua_CFunction body, void *context,
				 struct err *message)
{
	if (sandbox->limits.time_left_ns < 0)
		return SANDBOX_OUT_OF_TIME;

	enum sandbox_result result = sandbox->L ? SANDBOX_DONE : open_sandbox(sandbox, message);
	if (result != SANDBOX_DONE)
		return result;
	liblua.lua_pushcfunction(sandbox->L, body);
	liblua.lua_pushvalue(sandbox->L, SCRIPT_FUNCTION);
	liblua.lua_pushlightuserdata(sandbox->L, context);
	result = call(sandbox, 2, 0, message);
	if (result == SANDBOX_OUT_OF_MEMORY) {
		sandbox_close(sandbox);
		sandbox->limits.time_left_ns =
			-1; /* it is not opened again for this event's other parts */
	}
	return result;
}

void sandbox_close(struct sandbox *sandbox)
{
	if (sandbox->L)
		liblua.lua_close(sandbox->L);
	sandbox->L = NULL;
}
