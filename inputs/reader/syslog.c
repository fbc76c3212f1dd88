/* Moves a line's syslog header into its time and fields, as the syslog input does. */
#include "core/wire/syslog.h"
#include "core/config/zone_kind.h"
#include "core/event/merge.h"
#include "inputs/reader/stage.h"

struct syslog_config {
	const struct zone *zone;
};

static const struct setting settings[] = {
	SETTING("timezone", as_zone, struct syslog_config, zone, "Local", SYSLOG_TIMEZONE_HELP),
	SETTINGS_END,
};

/* The text stays the line's own, so that later stages can match, join and cut it. */
static void decode(struct stage *stage, struct line *line)
{
	const struct syslog_config *config = stage->config;
	struct event *event = &line->event;
	const struct origin blank = {.fields = VALUE_EMPTY_OBJECT};
	struct event header = *event;

	if (line->is_decoded)
		header = (struct event){.time_ns = event->time_ns,
					.origin = &blank,
					.offset = EVENT_NO_OFFSET,
					.has_read_time = event->has_read_time};
	header.message = line->text;
	syslog_decode_stored(&header, stage_arena(stage), config->zone);
	line->text = header.message;
	event->time_ns = header.time_ns;
	event->has_read_time = header.has_read_time;
	if (!line->is_decoded)
		event->fields = header.fields;
	else if (header.fields)
		event_impose(event, stage_arena(stage), header.fields);

	if (line->text_field) {
		event_set(event, stage_arena(stage), line->text_field, value_string(line->text));
	} else if (line->text.len == 0) { /* a header alone is not an empty line */
		event->message = line->text;
		line->is_decoded = true;
	}
}

static void push(struct stage *stage, struct line *line)
{
	bool has_text = line->text.len > 0 && (!line->is_decoded || line->text_field);

	if (has_text && !(line->flags & (LINE_PIECE | LINE_CONTINUED)))
		decode(stage, line);
	stage_pass(stage, line);
}

const struct stage_type syslog_stage = {
	.name = "syslog",
	.summary = "Moves an RFC 3164 or RFC 5424 header into fields.",
	.settings = settings,
	.config_size = sizeof(struct syslog_config),
	.size = sizeof(struct stage),
	.push = push,
};
