/* A script in a Lua state of its own, from which nothing outside can be reached. */
#pragma once

#include "core/event/value.h"
#include "pipeline/lua/limits.h"

/* Set the first four members and limits.max_memory, and zero the rest. */
struct sandbox {
	const char *name; /* of the script, in errors */
	struct str source;
	const char *function;
	struct value environment; /* an object of text */
	struct script_limits limits;

	lua_State *L; /* NULL while it is closed */
	int line;     /* of the script, at the latest error; 0 if it was not running */
};

enum sandbox_result { SANDBOX_DONE, SANDBOX_ERROR, SANDBOX_OUT_OF_TIME, SANDBOX_OUT_OF_MEMORY };

/* Calls `body` with the script's function at index 1 and `context` at 2, within what is left of
 * limits.time_left_ns. If the sandbox is closed, the script is first run, with a second of its own.
 * Running out of memory closes it: the script's variables may hold all there is.
 * For SANDBOX_ERROR, `message` is Lua's, and may quote anything that the script has seen. */
enum sandbox_result sandbox_call(struct sandbox *sandbox, lua_CFunction body, void *context,
				 struct err *message);

void sandbox_close(struct sandbox *sandbox);
