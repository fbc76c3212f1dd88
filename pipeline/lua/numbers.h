/* Numbers as scripts for LuaJIT expect them, which has only floats: 4 / 2 is written "2" and not
 * "2.0", and a fraction is cut off where a whole number is wanted. */
#pragma once

#include "core/base/str.h"
#include "pipeline/lua/limits.h"

/* The argument, or `fallback` if it is left out. */
lua_Integer script_whole_argument(lua_State *L, int index, lua_Integer fallback);

/* A string, or a number, which is replaced by its text. The index is positive. */
struct str script_text_argument(lua_State *L, int index);

/* What the prelude builds on. */
extern const luaL_Reg script_number_functions[];
