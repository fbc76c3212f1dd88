#include "core/wire/lumberjack.h"

#include "core/base/bytes.h"
#include "core/base/escape.h"
#include "core/base/units.h"
#include "core/base/version.h"
#include "core/event/identity.h"

enum { VERSION = '2', WIDTH = 4 };

static bool has_number(enum lumberjack_type type)
{
	return type != LUMBERJACK_COMPRESSED;
}

static bool has_payload(enum lumberjack_type type)
{
	return type == LUMBERJACK_EVENT || type == LUMBERJACK_COMPRESSED;
}

int lumberjack_take_frame(struct str *bytes, size_t limit, struct lumberjack_frame *frame,
			  struct err *err)
{
	struct byte_reader in = {.rest = *bytes};
	unsigned version = (unsigned)bytes_be(&in, 1);
	unsigned type = (unsigned)bytes_be(&in, 1);

	if (in.failed)
		return -EAGAIN;
	if (version == '1' && type == LUMBERJACK_WINDOW)
		return err_set(err, -EBADMSG, "Lumberjack version 1 is not supported, only 2");
	if (version != VERSION ||
	    (type != LUMBERJACK_WINDOW && type != LUMBERJACK_ACK && !has_payload(type)))
		return err_set(err, -EBADMSG, "not Lumberjack: a frame starts with 0x%02x 0x%02x",
			       version, type);

	*frame = (struct lumberjack_frame){.type = type};
	if (has_number(type))
		frame->number = (uint32_t)bytes_be(&in, WIDTH);
	if (has_payload(type)) {
		uint64_t len = bytes_be(&in, WIDTH);

		if (len > limit)
			return err_set(err, -EMSGSIZE, "a frame of %s is longer than %s",
				       units_size(len).text, units_size(limit).text);
		frame->payload = bytes_take(&in, len);
	}
	if (in.failed)
		return -EAGAIN;
	*bytes = in.rest;
	return 0;
}

void lumberjack_add_frame(struct buf *out, const struct lumberjack_frame *frame)
{
	buf_add_char(out, VERSION);
	buf_add_char(out, (char)frame->type);
	if (has_number(frame->type))
		buf_add_be(out, frame->number, WIDTH);
	if (has_payload(frame->type)) {
		buf_add_be(out, frame->payload.len, WIDTH);
		buf_add_str(out, frame->payload);
	}
}

static void add_default(struct buf *out, const struct value *own, struct str key, struct str text)
{
	if (value_get(own, key))
		return;
	buf_add_char(out, ',');
	json_add_string(out, key);
	buf_add_char(out, ':');
	json_add_string(out, text);
}

/* What a relayed event brought, such as the name and version of its Beat, is kept. */
static void add_metadata(struct buf *out, const struct event *event, struct str beat,
			 struct buf *id)
{
	const struct value *own = event_metadata(event);

	id->len = 0;
	event_add_delivery_id(id, event);
	buf_add_str(out, STR(",\"@metadata\":{\"_id\":"));
	json_add_string(out, buf_str(id));
	add_default(out, own, STR("beat"), beat);
	add_default(out, own, STR("type"), STR("_doc"));
	add_default(out, own, STR("version"), STR(HOLDFAST_VERSION));
	for (uint32_t i = 0; own && own->type == VALUE_OBJECT && i < own->count; i++) {
		if (str_equal(own->members[i].key, STR("_id")))
			continue;
		buf_add_char(out, ',');
		json_add_string(out, own->members[i].key);
		buf_add_char(out, ':');
		json_add_value(out, &own->members[i].value);
	}
	buf_add_char(out, '}');
}

struct str lumberjack_encode_event(struct lumberjack_encoder *encoder, const struct event *event)
{
	struct buf *out = &encoder->payload;

	out->len = 0;
	json_add_event(&encoder->json, out, event);
	out->len--; /* opens the object again */
	arena_reset(&encoder->scratch);
	add_default(out, event_peek(event, &encoder->scratch, STR("@version")), STR("@version"),
		    STR("1"));
	add_metadata(out, event, encoder->beat, &encoder->id);
	buf_add_char(out, '}');
	return buf_str(out);
}

void lumberjack_encoder_free(struct lumberjack_encoder *encoder)
{
	json_encoder_free(&encoder->json);
	buf_free(&encoder->payload);
	buf_free(&encoder->id);
	arena_free(&encoder->scratch);
}
