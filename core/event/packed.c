#include "core/event/packed.h"

#include "core/event/event.h"

#include <ctype.h>

/* Most keys and many values are too short to be worth a call of memcpy. */
static inline char *put_sized(char *to, struct str text)
{
	to = put_varint(to, text.len);
	if (text.len > 16) {
		memcpy(to, text.ptr, text.len);
	} else if (text.len >= 8) {
		memcpy(to, text.ptr, 8);
		memcpy(to + text.len - 8, text.ptr + text.len - 8, 8);
	} else if (text.len >= 4) {
		memcpy(to, text.ptr, 4);
		memcpy(to + text.len - 4, text.ptr + text.len - 4, 4);
	} else {
		for (size_t i = 0; i < text.len; i++)
			to[i] = text.ptr[i];
	}
	return to + text.len;
}

static void pack_members(struct buf *out, const struct value *container);

/* `key` may be NULL. */
static ALWAYS_INLINE void pack_value(struct buf *out, const struct str *key,
				     const struct value *value)
{
	enum value_type type = value->type;
	bool is_text = type == VALUE_STRING || type == VALUE_NUMBER;
	char *to = buf_reserve(out, (key ? key->len : 0) + (is_text ? value->text.len : 0) +
					    2 * LONGEST_VARINT + 1);

	if (key)
		to = put_sized(to, *key);
	if (is_text) {
		*to = type == VALUE_STRING ? PACKED_STRING : PACKED_NUMBER;
		to = put_sized(to + 1, value->text);
	} else if (type == VALUE_OBJECT || type == VALUE_ARRAY) {
		*to = type == VALUE_OBJECT ? PACKED_OBJECT : PACKED_ARRAY;
		to = put_varint(to + 1, value->count);
	} else if (type == VALUE_INT) {
		*to = PACKED_INT;
		to = put_varint(to + 1, zigzag_encode(value->integer));
	} else if (type == VALUE_BOOL) {
		*to++ = value->boolean ? PACKED_TRUE : PACKED_FALSE;
	} else {
		*to++ = PACKED_NULL;
	}
	out->len = (size_t)(to - out->data);
	if (type == VALUE_OBJECT || type == VALUE_ARRAY)
		pack_members(out, value);
}

static void pack_members(struct buf *out, const struct value *container)
{
	const struct member *members = container->members;
	bool is_object = container->type == VALUE_OBJECT;

	for (size_t i = 0, count = container->count; i < count; i++)
		pack_value(out, is_object ? &members[i].key : NULL, &members[i].value);
}

void value_pack(struct buf *out, const struct value *value)
{
	pack_value(out, NULL, value);
}

static bool is_json_number(struct str text)
{
	str_take_char(&text, '-');
	if (!str_take_char(&text, '0') && str_take_while(&text, isdigit).len == 0)
		return false;
	if (str_take_char(&text, '.') && str_take_while(&text, isdigit).len == 0)
		return false;
	if (!str_take_char(&text, 'e') && !str_take_char(&text, 'E'))
		return text.len == 0;
	if (!str_take_char(&text, '+'))
		str_take_char(&text, '-');
	return str_take_while(&text, isdigit).len > 0 && text.len == 0;
}

/* Of a container's members. */
static inline size_t take_count(struct unpacker *unpacker, struct byte_reader *in, unsigned depth)
{
	uint64_t count = bytes_varint(in);

	if (count > unpacker->members_left || count > SIZE_MAX / sizeof(struct member) ||
	    depth > VALUE_MAX_STORED_DEPTH) {
		in->failed = true;
		return 0;
	}
	unpacker->members_left -= (size_t)count;
	return (size_t)count;
}

static void take_members(struct unpacker *unpacker, struct byte_reader *in, struct value *container,
			 unsigned depth);

/* Values are built in their place: a copy of one that was just written stalls the processor. */
static inline void take_value(struct unpacker *unpacker, struct byte_reader *in,
			      struct value *value, unsigned depth)
{
	uint64_t type = bytes_le(in, 1);

	if (type == PACKED_STRING || type == PACKED_NUMBER) {
		value->type = type == PACKED_STRING ? VALUE_STRING : VALUE_NUMBER;
		value->text = bytes_sized(in);
		if (type == PACKED_NUMBER && unpacker->is_foreign && !is_json_number(value->text))
			value->type = VALUE_STRING;
	} else if (type == PACKED_OBJECT || type == PACKED_ARRAY) {
		*value = type == PACKED_OBJECT ? VALUE_EMPTY_OBJECT : VALUE_EMPTY_ARRAY;
		take_members(unpacker, in, value, depth);
	} else if (type == PACKED_INT) {
		*value = value_int(zigzag_decode(bytes_varint(in)));
	} else if (type == PACKED_FALSE || type == PACKED_TRUE) {
		*value = value_bool(type == PACKED_TRUE);
	} else {
		*value = (struct value){.type = VALUE_NULL};
		in->failed |= type != PACKED_NULL;
	}
}

static void take_members(struct unpacker *unpacker, struct byte_reader *in, struct value *container,
			 unsigned depth)
{
	size_t count = take_count(unpacker, in, depth);

	container->members = arena_alloc(unpacker->arena, count * sizeof(struct member));
	while (container->count < count && !in->failed) {
		struct member *member = &container->members[container->count++];

		member->key = container->type == VALUE_OBJECT ? bytes_sized(in) : STR_NONE;
		take_value(unpacker, in, &member->value, depth + 1);
	}
	if (unpacker->is_foreign && !in->failed)
		value_drop_repeated_keys(container);
}

void unpack_object(struct unpacker *unpacker, struct byte_reader *in, struct value *object)
{
	take_value(unpacker, in, object, 0);
	if (object->type != VALUE_OBJECT)
		*object = VALUE_EMPTY_OBJECT;
}

/* Fields that stay packed */

/* Whether the writing of an event, or event_get, looks for a member of this name. */
static inline bool has_a_say(struct str key)
{
	switch (key.len ? *key.ptr : 0) {
	case '@':
		return str_equal(key, STR("@metadata")) || str_equal(key, STR("@timestamp"));
	case '_':
		return str_equal(key, STR(EVENT_CONFLICTS));
	case 'e':
		return str_equal(key, STR("event")) || str_equal(key, STR("event.id"));
	case 'h':
		return str_equal(key, STR("holdfast_id"));
	case 'm':
		return str_equal(key, STR("message"));
	default:
		return false;
	}
}

/* Checks `count` values, or members if they have keys, as take_value would. Returns their weight.
 * It works on a copy of the reader, which can stay in registers. */
static size_t pass_values(struct unpacker *unpacker, struct byte_reader *from, size_t count,
			  bool has_keys, unsigned depth)
{
	struct byte_reader in = *from;
	size_t weight = count * MEMBER_WEIGHT;

	for (; count > 0 && !in.failed; count--) {
		struct str key = has_keys ? bytes_sized(&in) : STR_NONE;
		uint64_t type = bytes_le(&in, 1);

		in.failed |= (depth == 1 && has_a_say(key)) || type > PACKED_OBJECT;
		weight += key.len;
		if (type == PACKED_STRING || type == PACKED_NUMBER) {
			weight += bytes_sized(&in).len;
		} else if (type == PACKED_OBJECT || type == PACKED_ARRAY) {
			size_t members = take_count(unpacker, &in, depth);

			*from = in;
			weight += pass_values(unpacker, from, members, type == PACKED_OBJECT,
					      depth + 1);
			in = *from;
		} else {
			weight += SCALAR_WEIGHT;
			if (type == PACKED_INT)
				bytes_varint(&in);
		}
	}
	*from = in;
	return weight;
}

const struct packed_fields *packed_fields_take(struct unpacker *unpacker, struct byte_reader *in)
{
	struct unpacker trial = *unpacker;
	struct byte_reader ahead = *in;

	if (bytes_le(&ahead, 1) != PACKED_OBJECT)
		return NULL;
	size_t weight = pass_values(&trial, &ahead, take_count(&trial, &ahead, 0), true, 1);
	if (ahead.failed)
		return NULL;

	struct packed_fields *fields = arena_alloc(unpacker->arena, sizeof(*fields));
	*fields = (struct packed_fields){bytes_take(in, in->rest.len - ahead.rest.len), weight};
	unpacker->members_left = trial.members_left;
	return fields;
}

struct value *packed_fields_unpack(const struct packed_fields *fields, struct arena *arena,
				   struct str prefix)
{
	struct unpacker unpacker = {.arena = arena, .members_left = SIZE_MAX};
	struct byte_reader in = {.rest = str_skip(fields->bytes, 1)};
	struct value *object = arena_alloc(arena, sizeof(*object));
	size_t count = take_count(&unpacker, &in, 0);

	*object = VALUE_EMPTY_OBJECT;
	if (prefix.len == 0)
		value_reserve(arena, object, count);
	while (count-- > 0) {
		struct str key = bytes_sized(&in);

		if (str_starts_with(key, prefix))
			take_value(&unpacker, &in,
				   value_append(arena, object, key, (struct value){0}), 1);
		else
			pass_values(&unpacker, &in, 1, false, 1);
	}
	return object;
}
