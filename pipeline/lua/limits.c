#include "pipeline/lua/limits.h"

#include "core/base/clock.h"

#include <stdarg.h>
#include <stdlib.h>

/* Few, since one instruction may compare or copy megabytes. */
enum { INSTRUCTIONS_BETWEEN_CHECKS = 16 };

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
	struct script_limits *limits = context;
	uint64_t others = limits->memory - (block ? old_size : 0);
	void *resized = NULL;

	if (size == 0)
		free(block);
	else if (size > limits->max_memory - others || !(resized = realloc(block, size)))
		return NULL;
	limits->memory = others + size;
	return resized;
}

lua_State *script_limits_new_state(struct script_limits *limits)
{
	lua_State *L = liblua.lua_newstate(allocate, limits);

	if (L)
		*(struct script_limits **)lua_getextraspace(L) = limits;
	return L;
}

void script_raise(lua_State *L, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	liblua.lua_pushvfstring(L, format, args);
	va_end(args);
	liblua.lua_error(L);
	__builtin_unreachable();
}

static void on_instructions(lua_State *L, lua_Debug *event)
{
	script_check_time(L);
}

void script_limits_start(lua_State *L)
{
	struct script_limits *limits = script_limits_of(L);

	limits->tick_ns = clock_coarse_ns();
	limits->cpu_ns = 0;
	liblua.lua_sethook(L, on_instructions, LUA_MASKCOUNT, INSTRUCTIONS_BETWEEN_CHECKS);
}

/* CPU time decides, so that a busy machine changes no result. It is costly to read, so it is read
 * only when the coarse clock has moved, and the first such tick is charged as a millisecond: short
 * calls for the parts of one event must add up too. */
void script_check_time(lua_State *L)
{
	struct script_limits *limits = script_limits_of(L);
	int64_t tick_ns = clock_coarse_ns();

	if (tick_ns != limits->tick_ns) {
		int64_t cpu_ns = clock_thread_cpu_ns();

		limits->time_left_ns -= limits->cpu_ns ? cpu_ns - limits->cpu_ns : NS_PER_MS;
		limits->cpu_ns = cpu_ns;
		limits->tick_ns = tick_ns;
	}
	if (limits->time_left_ns >= 0)
		return;
	/* Whatever catches the error meets it again at its next instruction. */
	liblua.lua_sethook(L, on_instructions, LUA_MASKCOUNT, 1);
	script_raise(L, "out of time");
}
