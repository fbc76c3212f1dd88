/* string.find, match, gmatch and gsub, with LuaJIT's rules where Lua 5.4 has others: a match may be
 * empty just after another, and % before any sign in a replacement is that sign. */
#pragma once

#include "pipeline/lua/library.h"

extern const luaL_Reg script_search_functions[];
