#include "test/unit/support/random_value.h"

#include "test/unit/support/unit.h"

enum { MOST_DEPTH = 4 };

#define PICK(seed, choices) str_from((choices)[unit_random(seed) % ARRAY_SIZE(choices)])

struct str random_text(struct arena *arena, uint64_t *seed)
{
	static const char *const odd[] = {"\"",	  "\\",	    "/",      "\n",	    "\x1f", "\x7f",
					  "\xff", "\u00e9", "\u20ac", "\U0001F600", "\\u"};
	uint64_t oddity = unit_random(seed) % 3 ? 200 : 4;
	uint64_t length = unit_random(seed) % (unit_random(seed) % 16 ? 20 : 200);
	struct buf text = {0};

	while (length-- > 0) {
		uint64_t dice = unit_random(seed);

		if (dice % oddity)
			buf_add_char(&text, (char)('a' + dice % 23));
		else if (dice % 13)
			buf_add_str(&text, PICK(seed, odd));
		else
			buf_add_char(&text, '\0');
	}
	return arena_take(arena, &text);
}

static struct value random_value(struct arena *arena, uint64_t *seed, unsigned depth);

static struct value random_container(struct arena *arena, uint64_t *seed, struct value container,
				     unsigned depth)
{
	static const char *const names[] = {"@metadata", "@timestamp",	"_id", "_conflicts",
					    "event",	 "event.id",	"id",  "eventually",
					    "host",	 "holdfast_id", "log", "message",
					    "a",	 "a.b",		"b",   "offset"};

	for (uint64_t count = unit_random(seed) % 6; count > 0; count--) {
		struct str key =
			unit_random(seed) % 2 ? PICK(seed, names) : random_text(arena, seed);
		struct value value = random_value(arena, seed, depth + 1);

		if (container.type == VALUE_OBJECT)
			*value_slot(arena, &container, key) = value;
		else
			value_append(arena, &container, STR_NONE, value);
	}
	return container;
}

static struct value random_value(struct arena *arena, uint64_t *seed, unsigned depth)
{
	static const char *const numbers[] = {"-0",
					      "0.50",
					      "1E+400",
					      "-2e-0",
					      "9223372036854775807",
					      "9223372036854775808",
					      "-9223372036854775808",
					      "-9223372036854775809"};
	uint64_t dice = unit_random(seed);

	switch (unit_random(seed) % (depth < MOST_DEPTH ? 9 : 6)) {
	case 0:
		return dice % 3 ? value_bool(dice % 2) : (struct value){.type = VALUE_NULL};
	case 1:
		return value_int((int64_t)unit_random(seed) / (INT64_C(1) << dice % 63));
	case 2:
		return value_number(PICK(seed, numbers));
	case 6:
		return random_container(arena, seed, VALUE_EMPTY_ARRAY, depth);
	case 7:
	case 8:
		return random_container(arena, seed, VALUE_EMPTY_OBJECT, depth);
	default:
		return value_string(random_text(arena, seed));
	}
}

struct value random_object(struct arena *arena, uint64_t *seed)
{
	return random_container(arena, seed, VALUE_EMPTY_OBJECT, 0);
}
