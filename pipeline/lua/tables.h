/* Values as Lua's tables, and back. A table has no order, no nulls and no way to be an empty list,
 * and a float has no spelling; so each remembers what it was made from for the length of a call,
 * and whatever the script leaves alone comes back as it was. */
#pragma once

#include "core/config/setting.h"
#include "core/event/value.h"
#include "pipeline/lua/limits.h"

struct table_rules {
	struct text_list int_keys;   /* numbers under these keys lose their fraction */
	struct text_list array_keys; /* an empty table under these is a list */
	bool has_null;		     /* null is flb_null, and not nil */
};

struct table_exchange {
	lua_State *L;
	const struct table_rules *rules;
	struct arena *arena;
	uint64_t bytes_left; /* for what is taken: one table may be in the result many times */
	int sources;	     /* the stack index of a table from what was given to its value */
};

/* Pushes one value, which must stay on the stack while the exchange is used. */
struct table_exchange tables_begin(lua_State *L, const struct table_rules *rules,
				   struct arena *arena);

/* The value must outlive the exchange. */
void tables_push(struct table_exchange *exchange, const struct value *value);

/* A copy in the arena. Raises an error for what JSON cannot hold. The index is positive. */
struct value tables_take(struct table_exchange *exchange, int index);
