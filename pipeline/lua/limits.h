/* The time and memory that a script may take. Lua reports both as errors, which unwind by longjmp:
 * a function that is given a lua_State must hold nothing that needs releasing. */
#pragma once

#include "pipeline/lua/library.h"

#include <stdint.h>

struct script_limits {
	uint64_t max_memory;
	uint64_t memory;
	int64_t time_left_ns; /* of CPU time; the owner sets it */
	int64_t tick_ns;      /* the coarse clock when it was last read */
	int64_t cpu_ns;	      /* the thread's CPU time then; 0 until a call has lasted a tick */
};

/* An empty state that is held to the limits, which must outlive it. NULL if they are too small. */
lua_State *script_limits_new_state(struct script_limits *limits);

static inline struct script_limits *script_limits_of(lua_State *L)
{
	return *(struct script_limits **)lua_getextraspace(L);
}

/* Before each call into the state. */
void script_limits_start(lua_State *L);

/* For loops in C, which Lua's hook does not see. Raises an error once the time is used up. */
void script_check_time(lua_State *L);

/* The format is that of lua_pushfstring. */
_Noreturn void script_raise(lua_State *L, const char *format, ...);
