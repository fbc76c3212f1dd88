/* An event as the bare record that a receiver set up for Fluentd or Fluent Bit expects: its message
 * and fields, with no id, and with the time and tag only where the shape puts them. */
#pragma once

#include "core/event/format.h"
#include "core/event/json.h"

struct record_shape {
	bool is_bare; /* false if the setting was left out */
	const char *time_field;
	const char *time_format;
	const char *tag_field;
	struct path_list exclude;
	bool dedots;

	enum { TIME_AS_TEXT, TIME_AS_SECONDS, TIME_AS_FRACTION, TIME_AS_MS } time_form;
	struct format time_text;
};

/* The setting `record`, of a struct record_shape. */
typedef struct record_shape as_record_shape_type;
extern const struct setting_kind as_record_shape;
extern const struct setting record_shape_settings[];

#define RECORD_SHAPE_SETTING(owner, member)                                               \
	SETTING("record", as_record_shape, owner, member, NULL,                           \
		"Send bare records, without @timestamp and event.id; see `holdfast help " \
		"record`.")

/* What an output sends, for formats other than JSON. Without a bare shape it is event_emitted. */
struct value record_of(const struct record_shape *shape, const struct event *event,
		       struct arena *arena);

/* The same as JSON. Without a bare shape it is json_add_event. The arena is scratch. */
void record_add_json(const struct record_shape *shape, struct json_encoder *encoder,
		     struct buf *out, const struct event *event, struct arena *arena);
