/* Loaded by the check of a lua processor. Those of Lua's macros that stand for one call, such as
 * lua_pop, work as members too. */
#pragma once

#include "core/base/shared_library.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#define LIBLUA_FUNCTIONS(X)      \
	X(luaL_addlstring)       \
	X(luaL_addvalue)         \
	X(luaL_argerror)         \
	X(luaL_buffinit)         \
	X(luaL_checkany)         \
	X(luaL_checklstring)     \
	X(luaL_checknumber)      \
	X(luaL_checkstack)       \
	X(luaL_loadbufferx)      \
	X(luaL_newmetatable)     \
	X(luaL_pushresult)       \
	X(luaL_requiref)         \
	X(luaL_setfuncs)         \
	X(luaL_tolstring)        \
	X(lua_callk)             \
	X(lua_close)             \
	X(lua_concat)            \
	X(lua_copy)              \
	X(lua_createtable)       \
	X(lua_error)             \
	X(lua_getfield)          \
	X(lua_getglobal)         \
	X(lua_getinfo)           \
	X(lua_getmetatable)      \
	X(lua_getstack)          \
	X(lua_gettable)          \
	X(lua_gettop)            \
	X(lua_isinteger)         \
	X(lua_isstring)          \
	X(lua_newstate)          \
	X(lua_next)              \
	X(lua_pcallk)            \
	X(lua_pushboolean)       \
	X(lua_pushcclosure)      \
	X(lua_pushfstring)       \
	X(lua_pushinteger)       \
	X(lua_pushlightuserdata) \
	X(lua_pushlstring)       \
	X(lua_pushnil)           \
	X(lua_pushnumber)        \
	X(lua_pushstring)        \
	X(lua_pushvalue)         \
	X(lua_pushvfstring)      \
	X(lua_rawequal)          \
	X(lua_rawget)            \
	X(lua_rawgeti)           \
	X(lua_rawset)            \
	X(lua_setfield)          \
	X(lua_setglobal)         \
	X(lua_sethook)           \
	X(lua_setmetatable)      \
	X(lua_settop)            \
	X(lua_toboolean)         \
	X(lua_tocfunction)       \
	X(lua_tointegerx)        \
	X(lua_tolstring)         \
	X(lua_tonumberx)         \
	X(lua_touserdata)        \
	X(lua_type)              \
	X(lua_typename)          \
	X(luaopen_base)          \
	X(luaopen_math)          \
	X(luaopen_os)            \
	X(luaopen_string)        \
	X(luaopen_table)

SHARED_LIBRARY_DECLARE(liblua, LIBLUA_FUNCTIONS);
