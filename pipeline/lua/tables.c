#include "pipeline/lua/tables.h"

#include "pipeline/lua/numbers.h"

#include <math.h>

#define LIST_METATABLE "list"

enum { SLOTS_FOR_A_LEVEL = 8 };

struct table_exchange tables_begin(lua_State *L, const struct table_rules *rules,
				   struct arena *arena)
{
	liblua.lua_createtable(L, 0, 4);
	return (struct table_exchange){L, rules, arena, script_limits_of(L)->max_memory,
				       liblua.lua_gettop(L)};
}

/* What the table or huge number at the index was made from, or NULL. */
static const struct value *source_of(const struct table_exchange *exchange, int index)
{
	lua_State *L = exchange->L;

	liblua.lua_pushvalue(L, index);
	liblua.lua_rawget(L, exchange->sources);

	const struct value *source = liblua.lua_touserdata(L, -1);
	liblua.lua_pop(L, 1);
	return source;
}

/* Of what is on top of the stack. */
static void remember(const struct table_exchange *exchange, const struct value *source)
{
	liblua.lua_pushvalue(exchange->L, -1);
	liblua.lua_pushlightuserdata(exchange->L, (union {
							  const void *kept;
							  void *given;
						  }){source}
							  .given);
	liblua.lua_rawset(exchange->L, exchange->sources);
}

static bool is_huge(double number)
{
	return !(fabs(number) < 0x1p63);
}

/* A number too large for Lua's integers keeps its digits even if the script moves it. If two come
 * to the same float, it stands for neither. */
static void push_float(const struct table_exchange *exchange, const struct value *value)
{
	static const struct value ambiguous = {.type = VALUE_NULL};
	double number = 0;

	value_to_double(value, &number);
	liblua.lua_pushnumber(exchange->L, number);
	if (!is_huge(number))
		return;

	const struct value *other = source_of(exchange, -1);
	remember(exchange, !other || (other != &ambiguous && str_equal(other->text, value->text))
				   ? value
				   : &ambiguous);
}

static void push_key(lua_State *L, const struct value *container, uint32_t i)
{
	if (container->type == VALUE_ARRAY)
		liblua.lua_pushinteger(L, (lua_Integer)i + 1);
	else
		liblua.lua_pushlstring(L, container->members[i].key.ptr,
				       container->members[i].key.len);
}

static void push_table(struct table_exchange *exchange, const struct value *value)
{
	lua_State *L = exchange->L;
	bool is_list = value->type == VALUE_ARRAY;

	liblua.luaL_checkstack(L, SLOTS_FOR_A_LEVEL, NULL);
	liblua.lua_createtable(L, is_list ? (int)value->count : 0, is_list ? 0 : (int)value->count);
	remember(exchange, value);
	for (uint32_t i = 0; i < value->count; i++) {
		push_key(L, value, i);
		tables_push(exchange, &value->members[i].value);
		liblua.lua_rawset(L, -3);
	}
	if (is_list) { /* so that it stays one if the script keeps it for a later call */
		liblua.luaL_newmetatable(L, LIST_METATABLE);
		liblua.lua_setmetatable(L, -2);
	}
}

void tables_push(struct table_exchange *exchange, const struct value *value)
{
	lua_State *L = exchange->L;

	if (value_has_members(value))
		push_table(exchange, value);
	else if (value->type == VALUE_STRING)
		liblua.lua_pushlstring(L, value->text.ptr, value->text.len);
	else if (value->type == VALUE_INT)
		liblua.lua_pushinteger(L, value->integer);
	else if (value->type == VALUE_NUMBER)
		push_float(exchange, value);
	else if (value->type == VALUE_BOOL)
		liblua.lua_pushboolean(L, value->boolean);
	else if (exchange->rules->has_null)
		liblua.lua_pushlightuserdata(L, NULL);
	else
		liblua.lua_pushnil(L);
}

static void spend(struct table_exchange *exchange, uint64_t count, size_t size)
{
	if (count > exchange->bytes_left / size)
		script_raise(exchange->L, "the result is larger than max_memory");
	exchange->bytes_left -= count * size;
}

static struct str take_text(struct table_exchange *exchange, int index)
{
	struct str text = script_text_argument(exchange->L, index);

	spend(exchange, text.len, 1);
	return arena_copy(exchange->arena, text);
}

static bool is_listed(const struct text_list *keys, struct str key)
{
	for (size_t i = 0; key.ptr && i < keys->count; i++)
		if (str_equal(str_from(keys->items[i]), key))
			return true;
	return false;
}

static struct value take_float(struct table_exchange *exchange, int index, struct str key)
{
	double number = liblua.lua_tonumber(exchange->L, index);
	const struct value *source = is_huge(number) ? source_of(exchange, index) : NULL;

	if (source && source->type == VALUE_NUMBER)
		return *source;
	if (!isfinite(number))
		script_raise(exchange->L, "the result has a number that is infinite or undefined");
	if (!is_huge(number) &&
	    (number == trunc(number) || is_listed(&exchange->rules->int_keys, key)))
		return value_int((int64_t)number);
	return value_double(exchange->arena, number);
}

/* Whether the table still has member i of its source, where that is a null or a float: Lua cannot
 * hold either as it was. */
static bool is_left_alone(const struct table_exchange *exchange, int index,
			  const struct value *source, uint32_t i)
{
	lua_State *L = exchange->L;
	const struct member *member = &source->members[i];
	double number;

	if (member->value.type == VALUE_NULL
		    ? exchange->rules->has_null
		    : member->value.type != VALUE_NUMBER ||
			      is_listed(&exchange->rules->int_keys, member->key))
		return false;
	push_key(L, source, i);

	int type = liblua.lua_rawget(L, index);
	bool is_same = value_to_double(&member->value, &number)
			       ? type == LUA_TNUMBER && !liblua.lua_isinteger(L, -1) &&
					 liblua.lua_tonumber(L, -1) == number
			       : type == LUA_TNIL;
	liblua.lua_pop(L, 1);
	return is_same;
}

static struct value take_value(struct table_exchange *exchange, int index, struct str key,
			       unsigned depth);

/* Takes the top of the stack. */
static struct value pop_value(struct table_exchange *exchange, struct str key, unsigned depth)
{
	struct value value = take_value(exchange, liblua.lua_gettop(exchange->L), key, depth);

	liblua.lua_pop(exchange->L, 1);
	return value;
}

struct table_shape {
	int index;
	const struct value *source;
	uint64_t count;
	uint64_t highest; /* of the keys that are positions in a list */
	bool has_names;	  /* any other keys */
};

static struct table_shape survey(const struct table_exchange *exchange, int index)
{
	lua_State *L = exchange->L;
	struct table_shape shape = {.index = index, .source = source_of(exchange, index)};

	for (liblua.lua_pushnil(L); liblua.lua_next(L, index); liblua.lua_pop(L, 1)) {
		lua_Integer position =
			liblua.lua_isinteger(L, -2) ? liblua.lua_tointeger(L, -2) : 0;

		shape.count++;
		shape.has_names |= position < 1;
		shape.highest = MAX(shape.highest, (uint64_t)MAX(position, 0));
	}
	return shape;
}

/* The nulls that a list ended with are invisible. They stay if it still ends where it did. */
static uint64_t length_of_list(const struct table_exchange *exchange,
			       const struct table_shape *shape)
{
	const struct value *source = shape->source;
	uint32_t visible = source ? source->count : 0;

	if (!source || exchange->rules->has_null)
		return shape->highest;
	while (visible && source->members[visible - 1].value.type == VALUE_NULL)
		visible--;
	return shape->highest == visible ? source->count : shape->highest;
}

static struct value take_list(struct table_exchange *exchange, const struct table_shape *shape,
			      unsigned depth)
{
	const struct value *source = shape->source;
	uint64_t length = length_of_list(exchange, shape);
	struct value list = VALUE_EMPTY_ARRAY;

	spend(exchange, length, sizeof(struct member));
	value_reserve(exchange->arena, &list, (size_t)length);
	for (uint32_t i = 0; i < length; i++) {
		bool is_same = source && i < source->count &&
			       is_left_alone(exchange, shape->index, source, i);

		if (!is_same)
			liblua.lua_rawgeti(exchange->L, shape->index, (lua_Integer)i + 1);
		value_append(exchange->arena, &list, STR_NONE,
			     is_same ? source->members[i].value
				     : pop_value(exchange, STR_NONE, depth));
	}
	return list;
}

static int compare_keys(const void *left, const void *right)
{
	struct str a = ((const struct member *)left)->key;
	struct str b = ((const struct member *)right)->key;
	int order = a.len && b.len ? memcmp(a.ptr, b.ptr, MIN(a.len, b.len)) : 0;

	return order ? order : (a.len > b.len) - (a.len < b.len);
}

/* By key, since the order in a table differs from run to run. */
static struct value take_sorted(struct table_exchange *exchange, const struct table_shape *shape,
				unsigned depth)
{
	lua_State *L = exchange->L;
	struct value object = VALUE_EMPTY_OBJECT;

	value_reserve(exchange->arena, &object, (size_t)shape->count);
	for (liblua.lua_pushnil(L); liblua.lua_next(L, shape->index);) {
		if (!liblua.lua_isstring(L, -2))
			script_raise(L, "the result has a key that is neither text nor a number");
		liblua.lua_pushvalue(L, -2); /* lua_next needs the key as it is */

		struct str key = take_text(exchange, liblua.lua_gettop(L));
		liblua.lua_pop(L, 1);
		value_append(exchange->arena, &object, key, pop_value(exchange, key, depth));
	}
	qsort(object.members, object.count, sizeof(struct member), compare_keys);
	for (uint32_t i = 1; i < object.count; i++)
		if (str_equal(object.members[i - 1].key, object.members[i].key))
			script_raise(L, "the result has one key both as text and as a number");
	return object;
}

/* The keys that it came with are first, in their order. */
static struct value take_object(struct table_exchange *exchange, const struct table_shape *shape,
				unsigned depth)
{
	const struct value *source = shape->source;
	bool has_order = source && source->type == VALUE_OBJECT;

	spend(exchange, has_order ? 2 * shape->count + source->count : shape->count,
	      sizeof(struct member));

	struct value sorted = take_sorted(exchange, shape, depth);
	if (!has_order)
		return sorted;

	struct value object = VALUE_EMPTY_OBJECT;
	bool *is_placed = arena_array(exchange->arena, sorted.count + 1, sizeof(bool));
	value_reserve(exchange->arena, &object, sorted.count);
	for (uint32_t i = 0; i < source->count; i++) {
		const struct member *old = &source->members[i];
		const struct member *now =
			bsearch(old, sorted.members, sorted.count, sizeof(*old), compare_keys);

		if (now)
			is_placed[now - sorted.members] = true;
		if (is_left_alone(exchange, shape->index, source, i))
			now = old;
		if (now)
			value_append(exchange->arena, &object, now->key, now->value);
	}
	for (uint32_t i = 0; i < sorted.count; i++)
		if (!is_placed[i])
			value_append(exchange->arena, &object, sorted.members[i].key,
				     sorted.members[i].value);
	return object;
}

static bool was_given_as_list(lua_State *L, int index)
{
	if (!liblua.lua_getmetatable(L, index))
		return false;
	liblua.luaL_newmetatable(L, LIST_METATABLE);

	bool is_same = liblua.lua_rawequal(L, -1, -2);
	liblua.lua_pop(L, 2);
	return is_same;
}

static struct value take_table(struct table_exchange *exchange, int index, struct str key,
			       unsigned depth)
{
	lua_State *L = exchange->L;

	if (depth > 2 * VALUE_MAX_DEPTH)
		script_raise(L, "the result holds itself, or is over %d levels deep",
			     2 * VALUE_MAX_DEPTH);
	script_check_time(L);
	liblua.luaL_checkstack(L, SLOTS_FOR_A_LEVEL, NULL);

	struct table_shape shape = survey(exchange, index);
	bool was_object = shape.source && shape.source->type == VALUE_OBJECT;
	if (shape.has_names)
		return take_object(exchange, &shape, depth + 1);
	if (is_listed(&exchange->rules->array_keys, key) || was_given_as_list(L, index) ||
	    (shape.count && !was_object)) {
		shape.source = was_object ? NULL : shape.source;
		return take_list(exchange, &shape, depth + 1);
	}
	return take_object(exchange, &shape, depth + 1);
}

static struct value take_value(struct table_exchange *exchange, int index, struct str key,
			       unsigned depth)
{
	lua_State *L = exchange->L;
	int type = liblua.lua_type(L, index);

	switch (type) {
	case LUA_TTABLE:
		return take_table(exchange, index, key, depth);
	case LUA_TSTRING:
		return value_string(take_text(exchange, index));
	case LUA_TNUMBER:
		return liblua.lua_isinteger(L, index) ? value_int(liblua.lua_tointeger(L, index))
						      : take_float(exchange, index, key);
	case LUA_TBOOLEAN:
		return value_bool(liblua.lua_toboolean(L, index));
	case LUA_TNIL:
	case LUA_TLIGHTUSERDATA:
		return (struct value){.type = VALUE_NULL};
	default:
		script_raise(L, "the result holds a %s", liblua.lua_typename(L, type));
	}
}

struct value tables_take(struct table_exchange *exchange, int index)
{
	return take_value(exchange, index, STR_NONE, 0);
}
