#include "outputs/codec.h"

enum { INDENT = 2 };

const struct setting codec_settings[] = {
	SETTING("codec.json.pretty", as_bool, struct codec, is_pretty, "false",
		"Spread each event's JSON over indented lines."),
	SETTING("codec.json.include_metadata", as_bool, struct codec, includes_metadata, "false",
		"Write @metadata too, as Filebeat does."),
	SETTING("codec.prefix", as_format, struct codec, prefix, NULL,
		"Write this text before each event, such as \"%{@tag}: \"."),
	SETTING("codec.format.string", as_format, struct codec, format, NULL,
		"Write this text in place of JSON, such as \"%{[message]}\". An event that lacks "
		"one "
		"of its fields becomes a dead letter."),
	RECORD_SHAPE_SETTING(struct codec, shape),
	SETTINGS_END,
};

static void start_line(struct buf *out, size_t depth)
{
	buf_printf(out, "\n%*s", (int)(depth * INDENT), "");
}

/* The length of the string, or empty container, or other single character, that starts here. */
static size_t token_length(struct str json)
{
	size_t length = 1;

	if (str_starts_with(json, STR("{}")) || str_starts_with(json, STR("[]")))
		return 2;
	if (json.ptr[0] != '"')
		return 1;
	while (json.ptr[length] != '"')
		length += json.ptr[length] == '\\' ? 2 : 1;
	return length + 1;
}

/* Only adds white space to JSON that has none, so numbers and strings stay as they are. */
static void add_indented(struct buf *out, struct str json)
{
	for (size_t depth = 0; json.len > 0;) {
		struct str token = str_head(json, token_length(json));
		int mark = token.len == 1 ? (unsigned char)token.ptr[0] : 0;

		if (mark == '}' || mark == ']')
			start_line(out, --depth);
		buf_add_str(out, token);
		if (mark == '{' || mark == '[')
			start_line(out, ++depth);
		else if (mark == ',')
			start_line(out, depth);
		else if (mark == ':')
			buf_add_char(out, ' ');
		json = str_skip(json, token.len);
	}
}

/* Adds a member to the object that `out` ends with. */
static void add_metadata(struct buf *out, const struct event *event)
{
	const struct value *metadata = event_metadata(event);

	if (!metadata)
		return;
	out->len--;
	if (out->data[out->len - 1] != '{')
		buf_add_char(out, ',');
	buf_add_str(out, STR("\"@metadata\":"));
	json_add_value(out, metadata);
	buf_add_char(out, '}');
}

static bool add_format(struct buf *out, const struct format *format, const char *setting,
		       struct shipment *shipment, size_t index)
{
	struct err err;

	if (format_add(out, format, &shipment->events[index], &shipment->arena, &err) == 0)
		return true;
	err_prefix(&err, 0, "%s", setting);
	shipment_judge(shipment, index, VERDICT_REJECTED, str_from(err.text));
	return false;
}

static void add_json(const struct codec *codec, struct json_encoder *encoder, struct buf *out,
		     const struct event *event, struct arena *arena)
{
	size_t start = out->len;

	record_add_json(&codec->shape, encoder, out, event, arena);
	if (codec->includes_metadata)
		add_metadata(out, event);
	if (codec->is_pretty) {
		struct str compact = arena_copy(arena, str_skip(buf_str(out), start));

		out->len = start;
		add_indented(out, compact);
	}
}

bool codec_add(const struct codec *codec, struct json_encoder *encoder, struct buf *out,
	       struct shipment *shipment, size_t index)
{
	size_t start = out->len;

	if (codec->prefix.text.ptr &&
	    !add_format(out, &codec->prefix, "codec.prefix", shipment, index))
		return false;
	if (!codec->format.text.ptr) {
		add_json(codec, encoder, out, &shipment->events[index], &shipment->arena);
	} else if (!add_format(out, &codec->format, "codec.format.string", shipment, index)) {
		out->len = start;
		return false;
	}
	return true;
}

void codec_add_lines(const struct codec *codec, struct buf *out, struct shipment *shipment)
{
	struct json_encoder encoder = {0};

	for (size_t i = 0; i < shipment->count; i++)
		if (codec_add(codec, &encoder, out, shipment, i))
			buf_add_char(out, '\n');
	json_encoder_free(&encoder);
}
