#include "core/event/json.h"

#include "core/base/clock.h"
#include "core/base/escape.h"
#include "core/base/json_scan.h"
#include "core/event/identity.h"
#include "core/event/packed.h"

#define NO_HOLE SIZE_MAX

static void add_member(struct buf *out, const struct member *member)
{
	json_add_string(out, member->key);
	buf_add_char(out, ':');
	json_add_value(out, &member->value);
}

static void add_container(struct buf *out, const struct value *container)
{
	bool is_object = container->type == VALUE_OBJECT;

	buf_add_char(out, is_object ? '{' : '[');
	for (uint32_t i = 0; i < container->count; i++) {
		if (i > 0)
			buf_add_char(out, ',');
		if (is_object)
			add_member(out, &container->members[i]);
		else
			json_add_value(out, &container->members[i].value);
	}
	buf_add_char(out, is_object ? '}' : ']');
}

void json_add_value(struct buf *out, const struct value *value)
{
	switch (value->type) {
	case VALUE_NULL:
		buf_add_str(out, STR("null"));
		break;
	case VALUE_BOOL:
		buf_add_str(out, value->boolean ? STR("true") : STR("false"));
		break;
	case VALUE_INT:
		buf_add_i64(out, value->integer);
		break;
	case VALUE_NUMBER:
		buf_add_str(out, value->text);
		break;
	case VALUE_STRING:
		json_add_string(out, value->text);
		break;
	case VALUE_ARRAY:
	case VALUE_OBJECT:
		add_container(out, value);
		break;
	}
}

void value_add_text(struct buf *out, const struct value *value)
{
	if (value->type == VALUE_STRING)
		buf_add_str(out, value->text);
	else
		json_add_value(out, value);
}

/* `before` is the punctuation that precedes it. */
static ALWAYS_INLINE void add_packed_string(struct buf *out, char before, struct byte_reader *in)
{
	struct str text = bytes_sized(in);

	/* Most are shorter than a vector, and have enough bytes after them to fill one. */
	if (text.len > LANES || text.len + in->rest.len < LANES ||
	    json_first_special(text.ptr, JSON_WRITER) < text.len) {
		buf_add_char(out, before);
		json_add_string(out, text);
		return;
	}
	char *to = buf_reserve(out, LANES + 3);
	out->len += text.len + 3;
	memcpy(to + 2, text.ptr, LANES);
	to[0] = before;
	to[1] = to[text.len + 2] = '"';
}

/* With a comma for `opener`, it continues an object that has members. Returns the bytes after it.
 */
static struct str add_packed_container(struct buf *out, struct str bytes, bool is_object,
				       char opener)
{
	struct byte_reader in = {.rest = bytes};
	uint64_t count = bytes_varint(&in);

	if (count == 0 && opener != ',')
		buf_add_char(out, opener);
	for (char before = opener; count > 0; count--, before = ',') {
		if (is_object) {
			add_packed_string(out, before, &in);
			before = ':';
		}

		uint64_t type = bytes_le(&in, 1);
		if (type == PACKED_STRING) {
			add_packed_string(out, before, &in);
			continue;
		}
		buf_add_char(out, before);
		if (type == PACKED_OBJECT)
			in.rest = add_packed_container(out, in.rest, true, '{');
		else if (type == PACKED_INT)
			buf_add_i64(out, zigzag_decode(bytes_varint(&in)));
		else if (type == PACKED_ARRAY)
			in.rest = add_packed_container(out, in.rest, false, '[');
		else if (type == PACKED_NUMBER)
			buf_add_str(out, bytes_sized(&in));
		else
			buf_add_str(out, type == PACKED_NULL   ? STR("null")
					 : type == PACKED_TRUE ? STR("true")
							       : STR("false"));
	}
	buf_add_char(out, is_object ? '}' : ']');
	return in.rest;
}

/* Ends an object that was opened with a member of ours; `own` may be NULL. */
static void finish_object(struct buf *out, const struct value *own)
{
	for (uint32_t i = 0; own && i < own->count; i++) {
		buf_add_char(out, ',');
		add_member(out, &own->members[i]);
	}
	buf_add_char(out, '}');
}

static bool has_room_for_offset(const struct event *event, const struct value *log)
{
	return !event_has_own_fields(event) && event->offset != EVENT_NO_OFFSET &&
	       (!log || (log->type == VALUE_OBJECT && !value_get(log, STR("offset"))));
}

static void render_fields(struct json_encoder *encoder, const struct event *event)
{
	const struct value *fields = event->packed ? &VALUE_EMPTY_OBJECT : event_view(event);
	const struct value *log = event->fields ? NULL : value_get(fields, STR("log"));
	enum id_place place = event_id_place(event);
	bool adds_offset = has_room_for_offset(event, log);
	struct buf *out = &encoder->fields;

	out->len = 0;
	encoder->seq_at = encoder->offset_at = NO_HOLE;
	if (place != ID_NOWHERE) {
		buf_add_str(out, place == ID_IN_EVENT ? STR(",\"event\":{\"id\":\"")
						      : STR(",\"holdfast_id\":\""));
		buf_add_hex(out, str_of(event_id_writer(event), WRITER_ID_SIZE));
		buf_add_char(out, '-');
		encoder->seq_at = out->len;
		buf_add_char(out, '"');
		if (place == ID_IN_EVENT)
			finish_object(out, value_get(fields, STR("event")));
	}
	for (uint32_t i = 0; i < fields->count; i++) {
		struct str key = fields->members[i].key;

		if (str_equal(key, STR("@metadata")) || str_equal(key, STR("@timestamp")) ||
		    (event->message.ptr && str_equal(key, STR("message"))) ||
		    (place == ID_IN_EVENT && str_equal(key, STR("event"))) ||
		    (adds_offset && str_equal(key, STR("log"))))
			continue;
		buf_add_char(out, ',');
		add_member(out, &fields->members[i]);
	}
	if (adds_offset) {
		buf_add_str(out, STR(",\"log\":{\"offset\":"));
		encoder->offset_at = out->len;
		finish_object(out, log);
	}
	if (!event->packed)
		buf_add_char(out, '}');
	encoder->origin = event->fields ? NULL : event->origin;
	encoder->is_for_packed = event->packed != NULL;
	encoder->has_message = event->message.ptr != NULL;
}

static bool fits_rendered_fields(const struct json_encoder *encoder, const struct event *event)
{
	return !event->fields && event->origin == encoder->origin &&
	       (event->message.ptr != NULL) == encoder->has_message &&
	       (event->packed != NULL) == encoder->is_for_packed &&
	       (event->packed ||
		(event->offset != EVENT_NO_OFFSET) == (encoder->offset_at != NO_HOLE));
}

/* Adds the rendered fields from `from` up to a hole, and a number in it. Returns where it got. */
static size_t fill_hole(struct buf *out, const struct buf *fields, size_t from, size_t hole,
			uint64_t number)
{
	if (hole == NO_HOLE)
		return from;
	buf_add(out, fields->data + from, hole - from);
	buf_add_u64(out, number);
	return hole;
}

void json_add_event(struct json_encoder *encoder, struct buf *out, const struct event *event)
{
	if (encoder->stamp.len == 0 || event->time_ns != encoder->stamp_time_ns) {
		encoder->stamp.len = 0;
		encoder->stamp_time_ns = event->time_ns;
		buf_add_str(&encoder->stamp, STR("{\"@timestamp\":\""));
		time_add_rfc3339(&encoder->stamp, event->time_ns);
		buf_add_char(&encoder->stamp, '"');
	}
	buf_add_str(out, buf_str(&encoder->stamp));
	if (event->message.ptr) {
		buf_add_str(out, STR(",\"message\":"));
		json_add_string(out, event->message);
	}
	if (!fits_rendered_fields(encoder, event))
		render_fields(encoder, event);

	size_t done = fill_hole(out, &encoder->fields, 0, encoder->seq_at, event_id_seq(event));
	done = fill_hole(out, &encoder->fields, done, encoder->offset_at, event->offset);
	buf_add_str(out, str_skip(buf_str(&encoder->fields), done));
	if (event->packed)
		add_packed_container(out, str_skip(event->packed->bytes, 1), true, ',');
}

void json_encoder_free(struct json_encoder *encoder)
{
	buf_free(&encoder->stamp);
	buf_free(&encoder->fields);
	encoder->origin = NULL;
}

void json_add_lines(struct buf *out, const struct event *events, size_t count)
{
	struct json_encoder encoder = {0};

	for (size_t i = 0; i < count; i++) {
		json_add_event(&encoder, out, &events[i]);
		buf_add_char(out, '\n');
	}
	json_encoder_free(&encoder);
}
