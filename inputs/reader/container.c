/* Unwraps the records that Docker and CRI runtimes write, and joins those that are parts of one
 * line. A line that is no record is passed on as it is, with a tag. */
#include "core/base/clock.h"
#include "core/event/json.h"
#include "inputs/reader/stage.h"

enum { FORMAT_AUTO, FORMAT_DOCKER, FORMAT_CRI };
enum { STREAM_ALL }; /* then the stdio streams */

struct container_config {
	int stream;
	int format;
	uint64_t timeout_ms;
};

static const struct setting settings[] = {
	SETTING("stream", as_choice, struct container_config, stream, "all", "The streams to read.",
		.choices = CHOICES("all", "stdout", "stderr")),
	SETTING("format", as_choice, struct container_config, format, "auto",
		"The format of the records; auto takes a leading { for Docker's.",
		.choices = CHOICES("auto", "docker", "cri")),
	SETTING("timeout", as_duration, struct container_config, timeout_ms, "5s",
		"Send a partial line when nothing has been added to it for this long."),
	SETTINGS_END,
};

struct container {
	struct stage stage;
	struct joined partial[STDIO_COUNT];
	bool is_continuing[STDIO_COUNT]; /* the line's start was too long and has been passed on */
};

struct record {
	struct str time;
	struct str stream;
	struct str text;
	struct str logtag; /* of CRI */
	bool is_partial;
	const struct value *attributes;
};

static bool parse_docker(struct record *record, struct arena *arena, struct str text)
{
	struct value object;
	struct err ignored;

	if (json_parse(&object, arena, text, &ignored) != 0)
		return false;
	record->time = value_text(value_get(&object, STR("time")));
	record->stream = value_text(value_get(&object, STR("stream")));
	record->text = value_text(value_get(&object, STR("log")));
	record->attributes = value_get(&object, STR("attrs"));
	record->is_partial = !str_ends_with(record->text, STR("\n"));
	if (!record->is_partial)
		record->text.len--;
	if (!record->is_partial && str_ends_with(record->text, STR("\r")))
		record->text.len--;
	return record->text.ptr != NULL;
}

static bool parse_cri(struct record *record, struct str text)
{
	struct str tags;
	struct str tag;

	str_cut(&text, ' ', &record->time);
	str_cut(&text, ' ', &record->stream);
	str_cut(&text, ' ', &tags);
	str_cut(&tags, ':', &tag);
	record->logtag = tag;
	record->text = text.len ? text : STR("");
	record->is_partial = str_equal(tag, STR("P"));
	return record->is_partial || str_equal(tag, STR("F"));
}

/* For a verbatim input, the rest of the record stays under its own names. */
static void keep_members(struct event *event, struct arena *arena, const struct record *record)
{
	event_set(event, arena, PATH("time"), value_string(record->time));
	if (record->logtag.ptr)
		event_set(event, arena, PATH("logtag"), value_string(record->logtag));
	if (record->attributes)
		event_set(event, arena, PATH("attrs"), *record->attributes);
}

/* Changes the line only if it is a record. */
static bool unwrap(struct stage *stage, struct line *line, bool *is_partial)
{
	const struct container_config *config = stage->config;
	struct record record = {0};
	bool is_docker = config->format == FORMAT_AUTO ? str_starts_with(line->text, STR("{"))
						       : config->format == FORMAT_DOCKER;
	bool is_parsed = is_docker ? parse_docker(&record, stage_arena(stage), line->text)
				   : parse_cri(&record, line->text);
	bool is_stdout = str_equal(record.stream, STR("stdout"));
	int64_t time_ns;

	if (!is_parsed || (!is_stdout && !str_equal(record.stream, STR("stderr"))) ||
	    !time_parse_iso8601(record.time, &time_ns))
		return false;
	line->text = record.text;
	line->stdio = is_stdout ? STDIO_OUT : STDIO_ERR;
	event_set_time(&line->event, time_ns);
	line->event.origin = reader_origin(stage->reader, line->stdio);
	if (line->event.origin->is_verbatim)
		keep_members(&line->event, stage_arena(stage), &record);
	else if (record.attributes)
		event_set(&line->event, stage_arena(stage), PATH("docker", "attrs"),
			  *record.attributes);
	*is_partial = record.is_partial;
	return true;
}

static void pass_partial(struct container *container, enum stdio_stream stdio, unsigned flags)
{
	if (container->is_continuing[stdio])
		flags |= LINE_PIECE | LINE_SPLIT | LINE_CONTINUED;
	container->is_continuing[stdio] = false;
	joined_pass(&container->partial[stdio], &container->stage, flags);
}

static void join(struct container *container, struct line *line, bool is_partial)
{
	struct stage *stage = &container->stage;
	const struct container_config *config = stage->config;
	struct joined *partial = &container->partial[line->stdio];
	struct pending_event *pending = &stage->pending[line->stdio];

	if (pending->is_active && line->text.len &&
	    partial->text.len + line->text.len > stage->reader->limit) {
		pass_partial(container, line->stdio, LINE_PIECE | LINE_SPLIT);
		container->is_continuing[line->stdio] = true;
	}
	if (pending->is_active)
		buf_add_str(&partial->text, line->text);
	else
		joined_open(partial, stage, line);
	pending->deadline_ms = config->timeout_ms ? stage->reader->now_ms + config->timeout_ms : 0;
	if (!is_partial)
		pass_partial(container, line->stdio, line->flags);
}

static void push(struct stage *stage, struct line *line)
{
	const struct container_config *config = stage->config;
	bool is_partial = false;
	bool is_record = !(line->flags & LINE_PIECE) && unwrap(stage, line, &is_partial);

	/* Reading resumed further back for the sake of another stdio stream. */
	if (line->offset < stage->reader->resumed.from[line->stdio])
		return;
	if (!is_record && line->text.len)
		event_add_tag(&line->event, stage_arena(stage), "_containerparsefailure");

	if (is_record && config->stream != STREAM_ALL && config->stream != (int)line->stdio) {
		stage->reader->plan->filtered_lines++;
	} else if (is_partial || stage->pending[line->stdio].is_active) {
		join((struct container *)stage, line, is_partial);
	} else {
		if (line->text.len > stage->reader->limit)
			line->flags |= LINE_PIECE;
		stage_pass(stage, line);
	}
}

static void release(struct stage *stage, enum stdio_stream stdio)
{
	pass_partial((struct container *)stage, stdio, LINE_UNTERMINATED);
}

static void free_container(struct stage *stage)
{
	for (size_t stdio = 0; stdio < STDIO_COUNT; stdio++)
		joined_free(&((struct container *)stage)->partial[stdio]);
}

const struct stage_type container_stage = {
	.name = "container",
	.summary = "Reads the log formats of Docker and CRI, and joins partial lines.",
	.settings = settings,
	.config_size = sizeof(struct container_config),
	.size = sizeof(struct container),
	.push = push,
	.release = release,
	.free = free_container,
};
