#include "core/wire/otlp.h"

#include "core/base/map.h"
#include "core/base/version.h"
#include "core/event/identity.h"
#include "core/event/json.h"
#include "core/event/merge.h"
#include "core/wire/protobuf.h"
#include "core/wire/syslog.h"

#include <math.h>
#include <strings.h>

/* Field numbers, by message. */
enum { REQUEST_RESOURCE_LOGS = 1 };
enum { RESOURCE_LOGS_RESOURCE = 1, RESOURCE_LOGS_SCOPE_LOGS };
enum { RESOURCE_ATTRIBUTES = 1 };
enum { SCOPE_LOGS_SCOPE = 1, SCOPE_LOGS_RECORDS };
enum { SCOPE_NAME = 1, SCOPE_VERSION };
enum { RECORD_TIME = 1, RECORD_SEVERITY, RECORD_SEVERITY_TEXT, RECORD_BODY = 5, RECORD_ATTRIBUTES };
enum { RECORD_TRACE_ID = 9, RECORD_SPAN_ID };
enum { PAIR_KEY = 1, PAIR_VALUE };
enum { ANY_STRING = 1, ANY_BOOL, ANY_INT, ANY_DOUBLE, ANY_ARRAY, ANY_PAIRS };
enum { LIST_VALUES = 1 };
enum { RESPONSE_PARTIAL_SUCCESS = 1 };
enum { PARTIAL_REJECTED = 1, PARTIAL_MESSAGE };
enum { STATUS_MESSAGE = 2 };

enum {
	/* Readers refuse 100 levels of messages, and an object takes three. Deeper is JSON text. */
	DEEPEST_VALUE = 24,
	/* A name is repeated for each field below it, so a long one is not made longer. */
	LONGEST_PREFIX = 200,
	TRACE_ID_SIZE = 16,
	SPAN_ID_SIZE = 8,
};

static void add_any(struct buf *out, unsigned field, const struct value *value, unsigned depth);

static void add_pairs(struct buf *out, unsigned field, const struct value *object, unsigned depth)
{
	for (uint32_t i = 0; i < object->count; i++) {
		size_t pair = protobuf_begin(out, field);

		protobuf_add_string(out, PAIR_KEY, object->members[i].key);
		add_any(out, PAIR_VALUE, &object->members[i].value, depth);
		protobuf_end(out, pair);
	}
}

static void add_container(struct buf *out, const struct value *value, unsigned depth)
{
	size_t begun;

	if (depth >= DEEPEST_VALUE) {
		begun = protobuf_begin(out, ANY_STRING);
		json_add_value(out, value);
	} else if (value->type == VALUE_OBJECT) {
		begun = protobuf_begin(out, ANY_PAIRS);
		add_pairs(out, LIST_VALUES, value, depth + 1);
	} else {
		begun = protobuf_begin(out, ANY_ARRAY);
		for (uint32_t i = 0; i < value->count; i++)
			add_any(out, LIST_VALUES, &value->members[i].value, depth + 1);
	}
	protobuf_end(out, begun);
}

/* An integer beyond 64 bits stays text, where a double would change its digits. */
static void add_number(struct buf *out, const struct value *value)
{
	struct str text = value->text;
	bool is_whole =
		!str_find(text, STR(".")) && !str_find(text, STR("e")) && !str_find(text, STR("E"));
	double number;
	uint64_t bits;

	if (is_whole || !value_to_double(value, &number) || !isfinite(number)) {
		protobuf_add_string(out, ANY_STRING, text);
		return;
	}
	memcpy(&bits, &number, sizeof(bits));
	protobuf_add_fixed64(out, ANY_DOUBLE, bits);
}

static void add_any(struct buf *out, unsigned field, const struct value *value, unsigned depth)
{
	size_t any = protobuf_begin(out, field);

	switch (value->type) {
	case VALUE_NULL:
		break;
	case VALUE_BOOL:
		protobuf_add_varint(out, ANY_BOOL, value->boolean);
		break;
	case VALUE_INT:
		protobuf_add_varint(out, ANY_INT, (uint64_t)value->integer);
		break;
	case VALUE_NUMBER:
		add_number(out, value);
		break;
	case VALUE_STRING:
		protobuf_add_string(out, ANY_STRING, value->text);
		break;
	case VALUE_ARRAY:
	case VALUE_OBJECT:
		add_container(out, value, depth);
		break;
	}
	protobuf_end(out, any);
}

static struct str join_names(struct arena *arena, struct str prefix, struct str key)
{
	char *name = arena_alloc(arena, prefix.len + 1 + key.len);

	memcpy(name, prefix.ptr, prefix.len);
	name[prefix.len] = '.';
	if (key.len)
		memcpy(name + prefix.len + 1, key.ptr, key.len);
	return str_of(name, prefix.len + 1 + key.len);
}

/* Tells whether any key had a dot of its own. */
static bool add_flattened(struct arena *arena, struct value *flat, struct str prefix,
			  const struct value *object)
{
	bool has_dots = false;

	for (uint32_t i = 0; i < object->count; i++) {
		const struct member *member = &object->members[i];
		struct str name = prefix.len ? join_names(arena, prefix, member->key) : member->key;

		has_dots = has_dots || str_find(member->key, STR("."));
		if (member->value.type != VALUE_OBJECT || member->value.count == 0 ||
		    name.len == 0 || name.len > LONGEST_PREFIX)
			value_append(arena, flat, name, member->value);
		else if (add_flattened(arena, flat, name, &member->value))
			has_dots = true;
	}
	return has_dots;
}

static bool repeats_a_key(struct value *object)
{
	struct map seen = {0};
	bool repeats = false;

	for (uint32_t i = 0; i < object->count && !repeats; i++)
		repeats = map_put(&seen, object->members[i].key, object) != NULL;
	map_free(&seen, NULL);
	return repeats;
}

/* The object as it is if "a.b" and {"a": {"b"}} would meet, since a reader keeps only one. */
static struct value flatten(struct arena *arena, const struct value *object)
{
	struct value flat = VALUE_EMPTY_OBJECT;

	if (add_flattened(arena, &flat, STR(""), object) && repeats_a_key(&flat))
		return value_share(*object);
	return flat;
}

static struct str level_of(const struct value *attributes)
{
	struct str level = value_text(value_get(attributes, STR("log.level")));
	const struct value *code = value_get(attributes, STR("log.syslog.severity.code"));

	if (level.len == 0 && code && code->type == VALUE_INT &&
	    (uint64_t)code->integer < SYSLOG_SEVERITIES)
		return str_from(syslog_severities[code->integer]);
	return level;
}

static void add_severity(struct buf *out, struct str level)
{
	static const struct {
		const char *name;
		unsigned number;
	} levels[] = {
		{"trace", 1},	{"debug", 5},  {"info", 9},   {"informational", 9},
		{"notice", 10}, {"note", 10},  {"warn", 13},  {"warning", 13},
		{"err", 17},	{"error", 17}, {"crit", 18},  {"critical", 18},
		{"alert", 19},	{"fatal", 21}, {"emerg", 21}, {"emergency", 21},
		{"panic", 21},
	};

	if (level.len == 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		if (level.len == strlen(levels[i].name) &&
		    strncasecmp(level.ptr, levels[i].name, level.len) == 0)
			protobuf_add_varint(out, RECORD_SEVERITY, levels[i].number);
	}
	protobuf_add_string(out, RECORD_SEVERITY_TEXT, level);
}

static void add_hex_id(struct buf *out, unsigned field, struct str hex, size_t size)
{
	char id[TRACE_ID_SIZE];

	if (str_from_hex(hex, id, size))
		protobuf_add_bytes(out, field, str_of(id, size));
}

static void add_record(struct buf *out, const struct event *event, struct arena *arena)
{
	struct value fields = event_emitted(event, arena);
	const struct value *message = value_get(&fields, STR("message"));
	size_t record = protobuf_begin(out, SCOPE_LOGS_RECORDS);

	protobuf_add_fixed64(out, RECORD_TIME, (uint64_t)MAX(event->time_ns, 0));
	if (message) {
		add_any(out, RECORD_BODY, message, 0);
		value_remove(arena, &fields, STR("message"));
	}

	struct value attributes = flatten(arena, &fields);
	add_severity(out, level_of(&attributes));
	add_hex_id(out, RECORD_TRACE_ID, value_text(value_get(&attributes, STR("trace.id"))),
		   TRACE_ID_SIZE);
	add_hex_id(out, RECORD_SPAN_ID, value_text(value_get(&attributes, STR("span.id"))),
		   SPAN_ID_SIZE);
	add_pairs(out, RECORD_ATTRIBUTES, &attributes, 0);
	protobuf_end(out, record);
}

static void add_body_alone(struct buf *out, const struct event *event, const struct path_list *body,
			   struct arena *arena)
{
	struct value whole = event_as_record(event, arena);
	const struct value *chosen = NULL;
	size_t record = protobuf_begin(out, SCOPE_LOGS_RECORDS);

	for (size_t i = 0; !chosen && i < body->count; i++)
		chosen = path_get(&whole, &body->items[i]);
	protobuf_add_fixed64(out, RECORD_TIME, (uint64_t)MAX(event->time_ns, 0));
	add_any(out, RECORD_BODY, chosen ? chosen : &whole, 0);
	protobuf_end(out, record);
}

static struct str host_of(const struct event *event, struct arena *arena)
{
	const struct value *fields = event_peek(event, arena, STR("host"));

	return value_text(value_get(value_get(fields, STR("host")), STR("name")));
}

static void add_resource(struct buf *out, const struct value *configured, struct str host,
			 struct arena *arena)
{
	struct value attributes = flatten(arena, configured);
	size_t resource = protobuf_begin(out, RESOURCE_LOGS_RESOURCE);

	if (host.len && !value_get(&attributes, STR("host.name")))
		value_append(arena, &attributes, STR("host.name"), value_string(host));
	add_pairs(out, RESOURCE_ATTRIBUTES, &attributes, 0);
	protobuf_end(out, resource);
}

static void add_scope(struct buf *out)
{
	size_t scope = protobuf_begin(out, SCOPE_LOGS_SCOPE);

	protobuf_add_string(out, SCOPE_NAME, STR("holdfast"));
	protobuf_add_string(out, SCOPE_VERSION, STR(HOLDFAST_VERSION));
	protobuf_end(out, scope);
}

void otlp_add_request(struct buf *out, const struct event *events, size_t count,
		      const struct value *resource, const struct path_list *body)
{
	struct arena arena = {0};

	for (size_t next = 0; next < count;) {
		struct str host = host_of(&events[next], &arena);
		size_t resource_logs = protobuf_begin(out, REQUEST_RESOURCE_LOGS);

		add_resource(out, resource, host, &arena);
		size_t scope_logs = protobuf_begin(out, RESOURCE_LOGS_SCOPE_LOGS);
		add_scope(out);
		for (; next < count && str_equal(host_of(&events[next], &arena), host); next++) {
			if (body->count)
				add_body_alone(out, &events[next], body, &arena);
			else
				add_record(out, &events[next], &arena);
			arena_reset(&arena);
		}
		protobuf_end(out, scope_logs);
		protobuf_end(out, resource_logs);
	}
	arena_free(&arena);
}

/* The last length-delimited field of that number, or STR_NONE. Bad bytes fail the reader. */
static struct str find_sized(struct byte_reader *in, unsigned number)
{
	struct str found = STR_NONE;

	for (struct protobuf_field field; protobuf_next(in, &field);) {
		if (field.number == number && field.type == PROTOBUF_SIZED)
			found = field.bytes;
	}
	return in->failed ? STR_NONE : found;
}

bool otlp_read_reply(struct otlp_reply *reply, struct str bytes)
{
	struct byte_reader response = {bytes, false};
	struct byte_reader partial = {find_sized(&response, RESPONSE_PARTIAL_SUCCESS), false};

	*reply = (struct otlp_reply){0, STR("")};
	/* Some plain text happens to be a run of unknown fields. */
	if (bytes.len && !partial.rest.ptr)
		return false;
	for (struct protobuf_field field; protobuf_next(&partial, &field);) {
		if (field.number == PARTIAL_REJECTED)
			reply->rejected = field.integer;
		else if (field.number == PARTIAL_MESSAGE)
			reply->message = field.bytes;
	}
	return !partial.failed;
}

struct str otlp_read_status(struct str bytes)
{
	return find_sized(&(struct byte_reader){bytes, false}, STATUS_MESSAGE);
}
