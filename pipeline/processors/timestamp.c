#include "core/base/clock.h"
#include "core/config/zone_kind.h"
#include "core/event/json.h"
#include "pipeline/parsing/time_layout.h"
#include "pipeline/processor.h"

struct timestamp {
	struct path field;
	struct path target;
	struct text_list layout_texts;
	const struct zone *zone;
	const char *locale;
	struct text_list tests;
	bool keep_field;
	bool ignore_missing;
	const char *id;

	const struct time_layout **layouts;
	bool sets_event_time;
};

static const struct setting settings[] = {
	SETTING("field", as_field, struct timestamp, field, NULL, "The text or number to read.",
		.required = true),
	SETTING("layouts", as_list, struct timestamp, layout_texts, NULL,
		"How the time is written, tried in order: Go layouts, strptime formats, ISO8601, "
		"UNIX, UNIX_MS, UNIX_US or UNIX_NS.",
		.required = true),
	SETTING("target_field", as_field, struct timestamp, target, "@timestamp",
		"Where the time goes."),
	SETTING("timezone", as_zone, struct timestamp, zone, "UTC",
		"The zone of a time that has no offset: UTC, Local, an offset like +0200, or a "
		"name "
		"like Europe/Berlin."),
	SETTING("locale", as_text, struct timestamp, locale, "en",
		"The language of the names of months and days, such as de, fr-CA or pt_BR. English "
		"names are always understood."),
	SETTING("test", as_list, struct timestamp, tests, NULL,
		"Sample times. The configuration is refused unless each fits a layout."),
	KEEP_FIELD_SETTING(struct timestamp),
	SETTING("ignore_missing", as_bool, struct timestamp, ignore_missing, "false",
		"Pass over an event that lacks the field."),
	SETTING("id", as_text, struct timestamp, id, NULL,
		"A name for this processor in the messages about its failures."),
	SETTINGS_END,
};

static bool parse_as_written(const struct timestamp *timestamp, struct str text, int64_t now_ns,
			     int64_t *time_ns)
{
	for (size_t i = 0; i < timestamp->layout_texts.count; i++)
		if (time_layout_parse(timestamp->layouts[i], text, timestamp->zone, now_ns,
				      time_ns))
			return true;
	return false;
}

/* JSON may spell 1700000000 as 1.7E9, and 20240701 as 20240701.0. */
static bool parse(const struct timestamp *timestamp, struct str text, struct arena *arena,
		  int64_t now_ns, int64_t *time_ns)
{
	return parse_as_written(timestamp, text, now_ns, time_ns) ||
	       parse_as_written(timestamp, number_as_decimal(arena, str_trim(text)), now_ns,
				time_ns);
}

static int check(void *self, struct conf_node *node, struct err *err)
{
	struct timestamp *timestamp = self;
	const struct text_list *texts = &timestamp->layout_texts;
	struct time_names names;
	int64_t time_ns;

	if (time_names_find(&names, str_from(timestamp->locale), err) != 0)
		return conf_error(conf_at(node, "locale"), err, "%s", err->text);
	if (texts->count == 0)
		return conf_error(conf_at(node, "layouts"), err, "must not be empty");
	timestamp->layouts = arena_array(node->arena, texts->count, sizeof(*timestamp->layouts));
	for (size_t i = 0; i < texts->count; i++)
		if (time_layout_compile(&timestamp->layouts[i], node->arena,
					str_from(texts->items[i]), names, err) != 0)
			return conf_error(conf_at(node, "layouts"), err, "%s", err->text);
	for (size_t i = 0; i < timestamp->tests.count; i++)
		if (!parse(timestamp, str_from(timestamp->tests.items[i]), node->arena,
			   clock_wall_ns(), &time_ns))
			return conf_error(conf_at(node, "test"), err, "no layout fits \"%.100s\"",
					  timestamp->tests.items[i]);
	timestamp->sets_event_time = timestamp->target.count == 1 &&
				     str_equal(timestamp->target.parts[0], STR("@timestamp"));
	return 0;
}

static enum processor_result set_target(const struct timestamp *timestamp, struct event *event,
					struct workspace *work, int64_t time_ns)
{
	if (timestamp->sets_event_time) {
		event_set_time(event, time_ns);
		return PROCESSOR_DONE;
	}
	work->scratch.len = 0;
	time_add_rfc3339(&work->scratch, time_ns);
	return processor_set(work, event, &timestamp->target,
			     value_string(arena_copy(work->arena, buf_str(&work->scratch))));
}

static enum processor_result run(void *self, struct event *event, struct workspace *work)
{
	const struct timestamp *timestamp = self;
	struct value found;
	int64_t time_ns;

	if (!event_get(event, work->arena, &timestamp->field, &found))
		return processor_missing(work, &timestamp->field, timestamp->ignore_missing);
	if (found.type != VALUE_STRING) {
		work->scratch.len = 0;
		json_add_value(&work->scratch, &found);
		found = value_string(buf_str(&work->scratch));
	}
	if (!parse(timestamp, found.text, work->arena, event->time_ns, &time_ns))
		return processor_fail(work, "no layout%s%s fits %.*s", timestamp->id ? " of " : "",
				      timestamp->id ? timestamp->id : "",
				      STR_ARG(timestamp->field.text));

	enum processor_result result = set_target(timestamp, event, work, time_ns);
	if (result == PROCESSOR_DONE && !timestamp->keep_field &&
	    !str_equal(timestamp->field.text, timestamp->target.text))
		event_remove(event, work->arena, &timestamp->field);
	return result;
}

const struct processor_type timestamp_processor = {
	.name = "timestamp",
	.summary = "Reads a time from a field, by default as the time of the event.",
	.settings = settings,
	.size = sizeof(struct timestamp),
	.failure_tag = "_timestampparsefailure",
	.check = check,
	.run = run,
};
