#include "core/event/value.h"

#include "core/base/random.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <xxhash.h>

/* Where each of many keys is looked for in a wider object, that gets an index. */
enum { WIDEST_SEARCHED = 128 };

struct value value_number(struct str text)
{
	int64_t integer;

	if (str_to_i64(text, &integer) && !str_equal(text, STR("-0")))
		return value_int(integer);
	return (struct value){.type = VALUE_NUMBER, .text = text};
}

struct value value_double(struct arena *arena, double number)
{
	char text[32];

	if (!isfinite(number))
		return (struct value){.type = VALUE_NULL};
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, number);
		if (strtod(text, NULL) == number)
			break;
	}
	/* Receivers that type a field by its first value must not take 2.0 for an integer. */
	if (!strpbrk(text, ".e"))
		memcpy(text + strlen(text), ".0", sizeof(".0"));
	return (struct value){.type = VALUE_NUMBER, .text = arena_copy(arena, str_from(text))};
}

struct str number_as_decimal(struct arena *arena, struct str text)
{
	enum { MOST_DIGITS = 60, PADDED = 3 * MOST_DIGITS + 1 };
	struct str rest = text;
	bool is_negative = str_take_char(&rest, '-');
	struct str whole = str_take_while(&rest, isdigit);
	struct str fraction = str_take_char(&rest, '.') ? str_take_while(&rest, isdigit) : STR("");
	int exponent = 0;

	if (str_take_char(&rest, 'e') || str_take_char(&rest, 'E')) {
		bool shrinks = !str_take_char(&rest, '+') && str_take_char(&rest, '-');

		if (str_take_digits(&rest, 9, &exponent) == 0 || exponent >= MOST_DIGITS)
			return text;
		exponent = shrinks ? -exponent : exponent;
	}
	if (rest.len || whole.len == 0 || whole.len + fraction.len > MOST_DIGITS)
		return text;

	/* The digits lie between zeroes, so that the point can move either way. */
	char digits[PADDED];
	memset(digits, '0', sizeof(digits));
	memcpy(digits + MOST_DIGITS, whole.ptr, whole.len);
	memcpy(digits + MOST_DIGITS + whole.len, fraction.ptr, fraction.len);
	int point = MOST_DIGITS + (int)whole.len + exponent;
	int first = 0;
	int end = PADDED;
	while (first < point - 1 && digits[first] == '0')
		first++;
	while (end > point && digits[end - 1] == '0')
		end--;
	return str_from(arena_printf(arena, "%s%.*s%s%.*s", is_negative ? "-" : "", point - first,
				     digits + first, end > point ? "." : "", end - point,
				     digits + point));
}

bool value_to_double(const struct value *value, double *number)
{
	if (value->type == VALUE_INT) {
		*number = (double)value->integer;
	} else if (value->type == VALUE_NUMBER) {
		char *text = mem_check(strndup(value->text.ptr, value->text.len));

		*number = strtod(text, NULL);
		free(text);
	}
	return value->type == VALUE_INT || value->type == VALUE_NUMBER;
}

struct value value_copy(struct arena *arena, const struct value *value)
{
	struct value copy = *value;

	if (value->type == VALUE_STRING || value->type == VALUE_NUMBER)
		copy.text = arena_copy(arena, value->text);
	if (!value_has_members(value))
		return copy;
	copy.members = arena_array(arena, value->count, sizeof(struct member));
	copy.capacity = value->count;
	for (uint32_t i = 0; i < value->count; i++) {
		if (value->type == VALUE_OBJECT)
			copy.members[i].key = arena_copy(arena, value->members[i].key);
		copy.members[i].value = value_copy(arena, &value->members[i].value);
	}
	return copy;
}

size_t value_weight(const struct value *value)
{
	size_t weight = 0;

	if (value->type == VALUE_STRING || value->type == VALUE_NUMBER)
		return value->text.len;
	if (!value_has_members(value))
		return SCALAR_WEIGHT;
	for (uint32_t i = 0; i < value->count; i++)
		weight += MEMBER_WEIGHT + value->members[i].key.len +
			  value_weight(&value->members[i].value);
	return weight;
}

static void move_members(struct arena *arena, struct value *container, size_t capacity)
{
	if (capacity > UINT32_MAX / sizeof(struct member))
		mem_exhausted();
	struct member *members = arena_alloc(arena, capacity * sizeof(*members));
	bool was_shared = container->capacity == 0;

	for (uint32_t i = 0; i < container->count; i++) {
		members[i] = container->members[i];
		if (was_shared)
			value_mark_shared(&members[i].value);
	}
	container->members = members;
	container->capacity = (uint32_t)capacity;
}

void value_unshare(struct arena *arena, struct value *container)
{
	if (container->capacity == 0)
		move_members(arena, container, (size_t)container->count + 4);
}

void value_reserve(struct arena *arena, struct value *container, size_t extra)
{
	if (container->capacity == 0 || container->count + extra > container->capacity)
		move_members(arena, container, container->count + extra + 2);
}

struct value *value_append(struct arena *arena, struct value *container, struct str key,
			   struct value value)
{
	if (container->count >= container->capacity)
		move_members(arena, container, (size_t)container->count * 2 + 4);
	struct member *member = &container->members[container->count++];
	*member = (struct member){key, value};
	return &member->value;
}

struct value *value_slot(struct arena *arena, struct value *object, struct str key)
{
	value_unshare(arena, object);
	struct member *member = value_find(object, object->count, key);
	return member ? &member->value : value_append(arena, object, key, (struct value){0});
}

void value_collect(struct arena *arena, struct value *place, struct value value)
{
	struct value earlier = *place;

	if (earlier.type == VALUE_NULL) {
		*place = value;
		return;
	}
	if (earlier.type != VALUE_ARRAY) {
		*place = VALUE_EMPTY_ARRAY;
		value_append(arena, place, STR_NONE, earlier);
	}
	value_append(arena, place, STR_NONE, value);
}

void value_remove_at(struct arena *arena, struct value *container, size_t index)
{
	value_unshare(arena, container);
	container->count--;
	memmove(&container->members[index], &container->members[index + 1],
		(container->count - index) * sizeof(struct member));
}

bool value_remove(struct arena *arena, struct value *object, struct str key)
{
	if (!value_get(object, key))
		return false;
	value_unshare(arena, object);

	/* A document may repeat a key; no copy of a removed field may stay behind. */
	uint32_t kept = 0;
	for (uint32_t i = 0; i < object->count; i++)
		if (!str_equal(object->members[i].key, key))
			object->members[kept++] = object->members[i];
	object->count = kept;
	return true;
}

/* Most objects are shown to repeat no key by a glance at the length and ends of each. */
static bool may_repeat_a_key(const struct value *object)
{
	uint64_t seen[4] = {0};

	for (uint32_t i = 0; i < object->count; i++) {
		struct str key = object->members[i].key;
		size_t first = key.len ? (unsigned char)key.ptr[0] : 0;
		size_t last = key.len ? (unsigned char)key.ptr[key.len - 1] : 0;
		uint64_t *word = &seen[key.len % ARRAY_SIZE(seen)];
		uint64_t bit = UINT64_C(1) << (first * 5 + last + key.len / 4 * 23) % 64;

		if (*word & bit)
			return true;
		*word |= bit;
	}
	return false;
}

/* Finds members by key, in a few bytes for each. A slot holds a position plus one, or 0. */
struct index {
	uint32_t *slots; /* NULL where searching is quick enough */
	size_t size;
	uint64_t seed; /* so that no sender can make keys collide */
};

static struct index index_new(size_t keys, bool is_needed)
{
	struct index index = {.size = 2 * keys};

	if (is_needed) {
		index.slots = mem_alloc(index.size * sizeof(*index.slots));
		random_fill(&index.seed, sizeof(index.seed));
	}
	return index;
}

static uint32_t *index_slot(const struct index *index, const struct value *object, struct str key)
{
	size_t at = (size_t)(XXH3_64bits_withSeed(key.ptr, key.len, index->seed) % index->size);

	while (index->slots[at] && !str_equal(object->members[index->slots[at] - 1].key, key))
		at = (at + 1) % index->size;
	return &index->slots[at];
}

static struct member *index_find(const struct index *index, const struct value *object,
				 uint32_t count, struct str key)
{
	if (!index->slots)
		return value_find(object, count, key);
	uint32_t slot = *index_slot(index, object, key);
	return slot ? &object->members[slot - 1] : NULL;
}

void value_drop_repeated_keys(struct value *object)
{
	uint32_t kept = 0;

	if (object->type != VALUE_OBJECT || object->count < 2 || !may_repeat_a_key(object))
		return;

	struct index index = index_new(object->count, object->count > WIDEST_SEARCHED);
	for (uint32_t i = 0; i < object->count; i++) {
		struct member member = object->members[i];
		struct member *place = index_find(&index, object, kept, member.key);

		if (!place) {
			place = &object->members[kept++];
			if (index.slots)
				*index_slot(&index, object, member.key) = kept;
		}
		*place = member;
	}
	object->count = kept;
	free(index.slots);
}

/* Adds the members whose keys the object lacks. Returns, for each member that it had, the last one
 * in `from` with the same key; or NULL if the two have no key in common. */
static const struct member **add_new_members(struct arena *arena, struct value *object,
					     const struct value *from)
{
	uint32_t count = object->count;
	struct index index = index_new(count, MIN(count, from->count) > WIDEST_SEARCHED);
	const struct member **collisions = NULL;

	value_reserve(arena, object, from->count);
	for (uint32_t i = 0; index.slots && i < count; i++)
		*index_slot(&index, object, object->members[i].key) = i + 1;
	for (uint32_t i = 0; i < from->count; i++) {
		const struct member *incoming = &from->members[i];
		const struct member *existing = index_find(&index, object, count, incoming->key);

		if (!existing) {
			object->members[object->count] = *incoming;
			value_mark_shared(&object->members[object->count++].value);
			continue;
		}
		if (!collisions)
			collisions = arena_array(arena, count, sizeof(const struct member *));
		collisions[existing - object->members] = incoming;
	}
	free(index.slots);
	return collisions;
}

/* Each member is merged into once, however often a document repeats its key. */
void value_merge(struct arena *arena, struct value *object, const struct value *from,
		 bool overwrite)
{
	uint32_t count = object->count;
	const struct member **collisions = add_new_members(arena, object, from);

	for (uint32_t i = 0; collisions && i < count; i++) {
		struct value *existing = &object->members[i].value;

		if (!collisions[i])
			continue;
		if (existing->type == VALUE_OBJECT && collisions[i]->value.type == VALUE_OBJECT)
			value_merge(arena, existing, &collisions[i]->value, overwrite);
		else if (overwrite)
			*existing = value_share(collisions[i]->value);
	}
}
