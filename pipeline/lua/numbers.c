#include "pipeline/lua/numbers.h"

#include <math.h>
#include <stdio.h>

/* string.format cannot be interrupted between its arguments. */
enum { MOST_FORMATTED = 250 };

lua_Integer script_whole_argument(lua_State *L, int index, lua_Integer fallback)
{
	int is_whole;
	lua_Integer whole = liblua.lua_tointegerx(L, index, &is_whole);

	if (is_whole || liblua.lua_type(L, index) <= LUA_TNIL)
		return is_whole ? whole : fallback;

	lua_Number number = liblua.luaL_checknumber(L, index);
	if (!(fabs(number) < 0x1p63))
		liblua.luaL_argerror(L, index, "number out of range");
	return (lua_Integer)number;
}

static void replace_with_top(lua_State *L, int index)
{
	liblua.lua_copy(L, -1, index);
	liblua.lua_pop(L, 1);
}

static void make_whole(lua_State *L, int index)
{
	if (liblua.lua_type(L, index) > LUA_TNIL) {
		liblua.lua_pushinteger(L, script_whole_argument(L, index, 0));
		replace_with_top(L, index);
	}
}

static void spell_float(lua_State *L, int index)
{
	char text[32];

	if (liblua.lua_type(L, index) != LUA_TNUMBER || liblua.lua_isinteger(L, index))
		return;
	snprintf(text, sizeof(text), "%.14g", liblua.lua_tonumber(L, index));
	liblua.lua_pushstring(L, text);
	replace_with_top(L, index);
}

struct str script_text_argument(lua_State *L, int index)
{
	struct str text;

	spell_float(L, index);
	text.ptr = liblua.luaL_checklstring(L, index, &text.len);
	return text;
}

static int tostring(lua_State *L)
{
	liblua.luaL_checkany(L, 1);
	spell_float(L, 1);
	liblua.luaL_tolstring(L, 1, NULL);
	return 1;
}

/* The metamethod of J in `a .. J .. b`, which Lua works out from the right: J first keeps b, and
 * then puts a before it. */
static int join(lua_State *L)
{
	int operand = liblua.lua_type(L, 1) == LUA_TTABLE &&
				      liblua.lua_rawequal(L, 1, lua_upvalueindex(1))
			      ? 2
			      : 1;

	if (!liblua.lua_isstring(L, operand))
		script_raise(L, "attempt to concatenate a %s value",
			     liblua.lua_typename(L, liblua.lua_type(L, operand)));
	spell_float(L, operand);
	if (operand == 2) {
		replace_with_top(L, lua_upvalueindex(2));
		return 1;
	}
	liblua.lua_copy(L, lua_upvalueindex(2), 2);
	liblua.lua_concat(L, 2);
	return 1;
}

/* joining(J) gives that metamethod. */
static int joining(lua_State *L)
{
	liblua.lua_settop(L, 2);
	liblua.lua_pushcclosure(L, join, 2);
	return 1;
}

/* In this function's place, so that errors name the function that the script called. */
static int call_original(lua_State *L)
{
	return liblua.lua_tocfunction(L, lua_upvalueindex(1))(L);
}

static int call_with_whole_numbers(lua_State *L)
{
	int first = (int)liblua.lua_tointeger(L, lua_upvalueindex(2));

	for (int i = 1; i <= liblua.lua_gettop(L); i++) {
		script_check_time(L);
		(i < first ? spell_float : make_whole)(L, i);
	}
	return call_original(L);
}

/* cutting(f, n) is f with whole numbers from its argument n on. f is in C, without upvalues. */
static int cutting(lua_State *L)
{
	liblua.lua_pushcclosure(L, call_with_whole_numbers, 2);
	return 1;
}

static int call_format(lua_State *L)
{
	struct str rest = script_text_argument(L, 1);
	struct str before;

	if (liblua.lua_gettop(L) > MOST_FORMATTED + 1)
		script_raise(L, "string.format takes at most %d values", MOST_FORMATTED);
	for (int i = 2; i <= liblua.lua_gettop(L) && str_cut(&rest, '%', &before);) {
		if (str_take_char(&rest, '%'))
			continue;
		script_check_time(L);
		rest = str_skip(rest, strspn(rest.ptr, "-+ #.0123456789"));
		if (str_take_one_of(&rest, "cdiouxX"))
			make_whole(L, i);
		else if (str_take_char(&rest, 's'))
			spell_float(L, i);
		i++;
	}
	return call_original(L);
}

/* formatting(string.format) */
static int formatting(lua_State *L)
{
	liblua.lua_pushcclosure(L, call_format, 1);
	return 1;
}

const luaL_Reg script_number_functions[] = {
	{"tostring", tostring},	    {"joining", joining}, {"cutting", cutting},
	{"formatting", formatting}, {NULL, NULL},
};
