#include "pipeline/lua/searching.h"

#include "core/base/macros.h"
#include "pipeline/lua/numbers.h"
#include "pipeline/lua/pattern.h"

struct search {
	struct pattern_match match;
	bool is_anchored;
	size_t start; /* of the latest match */
	size_t end;
};

/* The first two arguments are the subject and the pattern. */
static void begin(struct search *search, lua_State *L)
{
	*search = (struct search){.match = {.L = L,
					    .subject = script_text_argument(L, 1),
					    .pattern = script_text_argument(L, 2)}};
	search->is_anchored = str_take_char(&search->match.pattern, '^');
}

static bool find_from(struct search *search, size_t start)
{
	for (; start <= search->match.subject.len; start++) {
		search->start = start;
		search->end = pattern_match_at(&search->match, start);
		if (search->end != PATTERN_NO_MATCH || search->is_anchored)
			return search->end != PATTERN_NO_MATCH;
	}
	return false;
}

/* Where to look for the next match. */
static size_t after_match(const struct search *search)
{
	return search->end + (search->end == search->start);
}

/* Capture 0 is the whole match, and so is capture 1 of a pattern without any. */
static void push_capture(const struct search *search, int number)
{
	const struct pattern_match *match = &search->match;
	struct pattern_capture capture = {CAPTURE_CLOSED, search->start, search->end};

	if (number > MAX(match->capture_count, 1))
		script_raise(match->L, "the pattern has no capture %d", number);
	if (number > 0 && match->capture_count > 0)
		capture = match->captures[number - 1];
	if (capture.state == CAPTURE_OPEN)
		script_raise(match->L, "the pattern has a ( without a )");
	if (capture.state == CAPTURE_POSITION)
		liblua.lua_pushinteger(match->L, (lua_Integer)capture.start + 1);
	else
		liblua.lua_pushlstring(match->L, match->subject.ptr + capture.start,
				       capture.end - capture.start);
}

static int push_captures(const struct search *search, int at_least)
{
	int count = MAX(search->match.capture_count, at_least);

	liblua.luaL_checkstack(search->match.L, count + 2, NULL);
	for (int number = 1; number <= count; number++)
		push_capture(search, number);
	return count;
}

/* The third argument counts from 1, or from the end if it is negative. */
static size_t first_position(lua_State *L, struct str subject)
{
	lua_Integer len = (lua_Integer)subject.len;
	lua_Integer position = script_whole_argument(L, 3, 1);

	position = position < 0 ? position + len : position - 1;
	return (size_t)MIN(MAX(position, 0), len + 1);
}

static bool find_plain(struct search *search, struct str text, size_t start)
{
	struct str subject = search->match.subject;
	const char *found = start > subject.len ? NULL
						: memmem(subject.ptr + start, subject.len - start,
							 text.ptr, text.len);

	if (found) {
		search->start = (size_t)(found - subject.ptr);
		search->end = search->start + text.len;
	}
	return found != NULL;
}

static int find(lua_State *L)
{
	struct search search;

	begin(&search, L);
	struct str text = script_text_argument(L, 2);
	size_t start = first_position(L, search.match.subject);
	bool is_plain = liblua.lua_toboolean(L, 4) || strcspn(text.ptr, "^$*+?.([%-") == text.len;
	if (!(is_plain ? find_plain(&search, text, start) : find_from(&search, start))) {
		liblua.lua_pushnil(L);
		return 1;
	}
	liblua.lua_pushinteger(L, (lua_Integer)search.start + 1);
	liblua.lua_pushinteger(L, (lua_Integer)search.end);
	return 2 + push_captures(&search, 0);
}

static int match(lua_State *L)
{
	struct search search;

	begin(&search, L);
	if (find_from(&search, first_position(L, search.match.subject)))
		return push_captures(&search, 1);
	liblua.lua_pushnil(L);
	return 1;
}

/* Its upvalues are the subject, the pattern, in which ^ is no anchor, and where to go on. */
static int next_match(lua_State *L)
{
	struct search search = {.match = {.L = L}};
	struct pattern_match *match = &search.match;

	match->subject.ptr = liblua.lua_tolstring(L, lua_upvalueindex(1), &match->subject.len);
	match->pattern.ptr = liblua.lua_tolstring(L, lua_upvalueindex(2), &match->pattern.len);
	if (!find_from(&search, (size_t)liblua.lua_tointeger(L, lua_upvalueindex(3))))
		return 0;
	liblua.lua_pushinteger(L, (lua_Integer)after_match(&search));
	liblua.lua_copy(L, -1, lua_upvalueindex(3));
	return push_captures(&search, 1);
}

static int gmatch(lua_State *L)
{
	struct str subject = script_text_argument(L, 1);
	size_t start = first_position(L, subject);

	script_text_argument(L, 2);
	liblua.lua_settop(L, 2);
	liblua.lua_pushinteger(L, (lua_Integer)start);
	liblua.lua_pushcclosure(L, next_match, 3);
	return 1;
}

enum { REPLACEMENT = 3 }; /* the argument of gsub */

static void add_template(luaL_Buffer *out, const struct search *search, struct str template)
{
	while (template.len) {
		struct str plain;
		int number;

		script_check_time(out->L);
		str_cut(&template, '%', &plain);
		liblua.luaL_addlstring(out, plain.ptr, plain.len);
		if (str_take_digits(&template, 1, &number)) {
			push_capture(search, number);
			liblua.luaL_addvalue(out);
		} else if (template.len) {
			liblua.luaL_addlstring(out, template.ptr, 1);
			template = str_skip(template, 1);
		}
	}
}

/* What a table or a function has for the match, which stays if that is nil or false. */
static void add_looked_up(luaL_Buffer *out, const struct search *search)
{
	lua_State *L = out->L;

	script_check_time(L);
	if (liblua.lua_type(L, REPLACEMENT) == LUA_TTABLE) {
		push_capture(search, 1);
		liblua.lua_gettable(L, REPLACEMENT);
	} else {
		liblua.lua_pushvalue(L, REPLACEMENT);
		liblua.lua_call(L, push_captures(search, 1), 1);
	}
	if (!liblua.lua_toboolean(L, -1)) {
		liblua.lua_pop(L, 1);
		push_capture(search, 0);
	}
	if (!liblua.lua_isstring(L, -1))
		script_raise(L, "a replacement must be text or a number");
	script_text_argument(L, liblua.lua_gettop(L));
	liblua.luaL_addvalue(out);
}

static int gsub(lua_State *L)
{
	int type = liblua.lua_type(L, REPLACEMENT);
	bool is_looked_up = type == LUA_TTABLE || type == LUA_TFUNCTION;
	struct str template = is_looked_up ? STR_NONE : script_text_argument(L, REPLACEMENT);
	lua_Integer most = script_whole_argument(L, 4, LUA_MAXINTEGER);
	lua_Integer count = 0;
	struct search search;
	size_t copied = 0;
	luaL_Buffer out;

	begin(&search, L);
	struct str subject = search.match.subject;
	if (search.is_anchored)
		most = MIN(most, 1);
	liblua.luaL_buffinit(L, &out);
	for (size_t from = 0; count < most && find_from(&search, from); count++) {
		liblua.luaL_addlstring(&out, subject.ptr + copied, search.start - copied);
		if (is_looked_up)
			add_looked_up(&out, &search);
		else
			add_template(&out, &search, template);
		copied = search.end;
		from = after_match(&search);
	}
	liblua.luaL_addlstring(&out, subject.ptr + copied, subject.len - copied);
	liblua.luaL_pushresult(&out);
	liblua.lua_pushinteger(L, count);
	return 2;
}

const luaL_Reg script_search_functions[] = {
	{"find", find}, {"match", match}, {"gmatch", gmatch}, {"gsub", gsub}, {NULL, NULL},
};
