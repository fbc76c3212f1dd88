/* Values and events as JSON. Integers, number text and NULs survive both ways. */
#pragma once

#include "core/base/buf.h"
#include "core/event/event.h"

/* As a tree, a value can take twenty times the bytes of its text. */
enum { JSON_MAX_VALUES = 250000 };

/* Parses one document of at most VALUE_MAX_DEPTH levels. The value borrows from text. */
int json_parse(struct value *value, struct arena *arena, struct str text, struct err *err);

/* The same for documents that share that limit: each takes its values from *remaining. */
int json_parse_within(struct value *value, struct arena *arena, struct str text, size_t *remaining,
		      struct err *err);

/* The same for an event that was stored, which processors may have taken past both limits. It may
 * have one level around it. The caller limits the text's size. */
int json_parse_stored(struct value *value, struct arena *arena, struct str text, struct err *err);

void json_add_value(struct buf *out, const struct value *value);

/* Adds a string as it is and anything else as JSON: a value as part of a text. */
void value_add_text(struct buf *out, const struct value *value);

/* Remembers how the previous event's shared parts were rendered. Start with a zeroed one, and
 * use it only while the events that it has seen still exist. */
struct json_encoder {
	struct buf stamp; /* up to the end of @timestamp */
	int64_t stamp_time_ns;
	struct buf fields; /* all after the message, without the sequence number and offset */
	size_t seq_at;
	size_t offset_at;
	const struct origin *origin; /* whose plain events `fields` fits */
	bool has_message;
	bool is_for_packed; /* then `fields` ends after the id */
};

/* Adds the event as one object, on one line, without a newline. `@metadata` is left out. */
void json_add_event(struct json_encoder *encoder, struct buf *out, const struct event *event);
void json_encoder_free(struct json_encoder *encoder);

/* Adds each event and a newline. */
void json_add_lines(struct buf *out, const struct event *events, size_t count);
