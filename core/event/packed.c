#include "core/event/packed.h"

#include "core/event/event.h"

#include <ctype.h>

void value_pack(struct buf *out, const struct value *value)
{
	switch (value->type) {
	case VALUE_NULL:
		buf_add_char(out, PACKED_NULL);
		break;
	case VALUE_BOOL:
		buf_add_char(out, value->boolean ? PACKED_TRUE : PACKED_FALSE);
		break;
	case VALUE_INT:
		buf_add_char(out, PACKED_INT);
		buf_add_varint(out, zigzag_encode(value->integer));
		break;
	case VALUE_NUMBER:
	case VALUE_STRING:
		buf_add_char(out, value->type == VALUE_NUMBER ? PACKED_NUMBER : PACKED_STRING);
		buf_add_sized(out, value->text);
		break;
	case VALUE_ARRAY:
	case VALUE_OBJECT:
		buf_add_char(out, value->type == VALUE_ARRAY ? PACKED_ARRAY : PACKED_OBJECT);
		buf_add_varint(out, value->count);
		for (uint32_t i = 0; i < value->count; i++) {
			if (value->type == VALUE_OBJECT)
				buf_add_sized(out, value->members[i].key);
			value_pack(out, &value->members[i].value);
		}
		break;
	}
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

static size_t pass_members(struct unpacker *unpacker, struct byte_reader *in, bool is_object,
			   unsigned depth);

/* Checks what take_value would, and returns the weight. */
static inline size_t pass_value(struct unpacker *unpacker, struct byte_reader *in, unsigned depth)
{
	uint64_t type = bytes_le(in, 1);

	if (type == PACKED_STRING || type == PACKED_NUMBER)
		return bytes_sized(in).len;
	if (type == PACKED_OBJECT || type == PACKED_ARRAY)
		return pass_members(unpacker, in, type == PACKED_OBJECT, depth);
	if (type == PACKED_INT)
		bytes_varint(in);
	in->failed |= type > PACKED_OBJECT;
	return SCALAR_WEIGHT;
}

static size_t pass_members(struct unpacker *unpacker, struct byte_reader *in, bool is_object,
			   unsigned depth)
{
	size_t weight = 0;

	for (size_t left = take_count(unpacker, in, depth); left > 0 && !in->failed; left--) {
		struct str key = is_object ? bytes_sized(in) : STR_NONE;

		in->failed |= depth == 0 && has_a_say(key);
		weight += MEMBER_WEIGHT + key.len + pass_value(unpacker, in, depth + 1);
	}
	return weight;
}

const struct packed_fields *packed_fields_take(struct unpacker *unpacker, struct byte_reader *in)
{
	struct unpacker trial = *unpacker;
	struct byte_reader ahead = *in;

	if (bytes_le(&ahead, 1) != PACKED_OBJECT)
		return NULL;
	size_t weight = pass_members(&trial, &ahead, true, 0);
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
			pass_value(&unpacker, &in, 1);
	}
	return object;
}
