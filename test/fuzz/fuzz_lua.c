/* "SUBJECT\nPATTERN\nSOURCE". Any pattern ends, and its match lies in the subject. Compiling any
 * source raises no error. */
#include "core/base/clock.h"
#include "pipeline/lua/sandbox.h"
#include "test/fuzz/fuzz.h"

static const char script[] =
	"function f(subject, pattern, source)"
	"  pcall(string.gsub, subject, pattern, pattern)"
	"  pcall(string.format, pattern, 1.5, subject, 2.0)"
	"  load(source)"
	"  local ok, first, last = pcall(string.find, subject, pattern)"
	"  return not (ok and first) or (first >= 1 and first - 1 <= last and last <= #subject) "
	"end";

static int call(lua_State *L)
{
	struct str *rest = liblua.lua_touserdata(L, 2);
	struct str line;

	liblua.lua_settop(L, 1);
	for (int i = 0; i < 2; i++) {
		str_cut(rest, '\n', &line);
		liblua.lua_pushlstring(L, line.ptr, line.len);
	}
	liblua.lua_pushlstring(L, rest->ptr, rest->len);
	liblua.lua_call(L, 3, 1);
	require(liblua.lua_toboolean(L, -1));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sandbox sandbox = {.name = "fuzz",
				  .source = {script, sizeof(script) - 1},
				  .function = "f",
				  .limits.max_memory = 16 * MIB};
	struct str input = str_of(data, size);
	struct err err;

	require(shared_library_load(&liblua.library, &err) == 0);
	sandbox.limits.time_left_ns = 20 * NS_PER_MS;
	require(sandbox_call(&sandbox, call, &input, &err) != SANDBOX_ERROR);
	sandbox_close(&sandbox);
	return 0;
}
