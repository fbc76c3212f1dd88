/* The typed values in an event's fields. A value owns nothing: its text and members are in an
 * arena or are borrowed from something that outlives it. */
#pragma once

#include "core/base/arena.h"

/* Every parser refuses deeper nesting, and every field path is shorter. Processors can stack the
 * two, so stored events may nest up to VALUE_MAX_STORED_DEPTH. */
enum { VALUE_MAX_DEPTH = 100, VALUE_MAX_STORED_DEPTH = 1000 };

enum value_type {
	VALUE_NULL,
	VALUE_BOOL,
	VALUE_INT,
	VALUE_NUMBER, /* any other JSON number, kept as its text */
	VALUE_STRING, /* bytes, usually UTF-8 */
	VALUE_ARRAY,
	VALUE_OBJECT,
};

struct value {
	enum value_type type;
	union {
		bool boolean;
		int64_t integer;
		struct str text;
		struct {
			struct member *members;
			uint32_t count;
			uint32_t capacity; /* 0: the members are shared, and copied before a change
					    */
		};
	};
};

struct member {
	struct str key; /* empty in an array */
	struct value value;
};

#define VALUE_EMPTY_OBJECT ((struct value){.type = VALUE_OBJECT})
#define VALUE_EMPTY_ARRAY ((struct value){.type = VALUE_ARRAY})

static inline struct value value_bool(bool boolean)
{
	return (struct value){.type = VALUE_BOOL, .boolean = boolean};
}

static inline struct value value_int(int64_t integer)
{
	return (struct value){.type = VALUE_INT, .integer = integer};
}

static inline struct value value_string(struct str text)
{
	return (struct value){.type = VALUE_STRING, .text = text};
}

static inline bool value_has_members(const struct value *value)
{
	return value->type == VALUE_ARRAY || value->type == VALUE_OBJECT;
}

/* The text of a string. STR_NONE for any other type, and for no value. */
static inline struct str value_text(const struct value *value)
{
	return value && value->type == VALUE_STRING ? value->text : STR_NONE;
}

/* Makes a copy of a value what value_share would return. It is for hot loops: a value that is
 * copied just after a part of it was written stalls the processor. */
static inline void value_mark_shared(struct value *copy)
{
	if (value_has_members(copy))
		copy->capacity = 0;
}

/* A view whose changes leave the original alone. The original must not change meanwhile. */
static inline struct value value_share(struct value original)
{
	value_mark_shared(&original);
	return original;
}

/* From the text of a JSON number: VALUE_INT if that prints the same, else VALUE_NUMBER. */
struct value value_number(struct str text);

/* The shortest text that reads back as the same double; null for NaN and infinity. */
struct value value_double(struct arena *arena, double number);

/* The same number in plain digits, exactly: 1.50e3 is 1500. Other text, and a number of over 60
 * digits, stays as it is. */
struct str number_as_decimal(struct arena *arena, struct str text);

/* False unless the value is a number. */
bool value_to_double(const struct value *value, double *number);

/* A deep copy, text and keys included. */
struct value value_copy(struct arena *arena, const struct value *value);

/* Roughly its size as JSON: its text, and so much for each member and each other value. */
enum { MEMBER_WEIGHT = 6, SCALAR_WEIGHT = 8 };
size_t value_weight(const struct value *value);

/* Among an object's first `count` members. The last one with the key counts, as in JSON readers. */
static inline struct member *value_find(const struct value *object, uint32_t count, struct str key)
{
	while (count-- > 0)
		if (str_equal(key, object->members[count].key))
			return &object->members[count];
	return NULL;
}

/* The member of an object, or NULL; also NULL for any other type and for no object. It is inline
 * because most keys are constants, which are then compared without a call. */
static inline const struct value *value_get(const struct value *object, struct str key)
{
	if (!object || object->type != VALUE_OBJECT)
		return NULL;
	const struct member *member = value_find(object, object->count, key);
	return member ? &member->value : NULL;
}

/* The position of a value that is one of the container's members. */
static inline size_t value_index(const struct value *container, const struct value *member)
{
	return (size_t)((const char *)member - (const char *)container->members) /
	       sizeof(struct member);
}

/* The functions below change a container, so pointers to its members do not survive them.
 * Keys and values are borrowed. */

/* Makes the members safe to change in place. */
void value_unshare(struct arena *arena, struct value *container);

/* The same, with room for so many more. */
void value_reserve(struct arena *arena, struct value *container, size_t extra);

/* Adds a member without looking for its key; for an array, pass STR_NONE. Returns its place. */
struct value *value_append(struct arena *arena, struct value *container, struct str key,
			   struct value value);

/* The member's place, for writing; it is added as null if absent. */
struct value *value_slot(struct arena *arena, struct value *object, struct str key);

/* Fills a place that is null. From the second value on, the place holds a list of them all. */
void value_collect(struct arena *arena, struct value *place, struct value value);

void value_remove_at(struct arena *arena, struct value *container, size_t index);
bool value_remove(struct arena *arena, struct value *object, struct str key);

/* For decoders, on members that are not shared. Of those with one key only the last stays: a
 * processor would miss the others, and Elasticsearch would refuse the event. */
void value_drop_repeated_keys(struct value *object);

/* Merges one object into another, at every depth. Where both have a key and the two are not both
 * objects, `overwrite` decides. */
void value_merge(struct arena *arena, struct value *object, const struct value *from,
		 bool overwrite);
