#include "archive/line.h"

#include "core/base/clock.h"
#include "core/base/escape.h"
#include "core/base/utf8.h"
#include "core/event/json.h"

#include <inttypes.h>

#define LONGEST_LINE (256 * MIB)

static void add_id(struct buf *out, const uint8_t *writer, uint64_t seq)
{
	buf_add_str(out, STR(",\"id\":\""));
	buf_add_hex(out, str_of(writer, WRITER_ID_SIZE));
	buf_add_char(out, '-');
	buf_add_u64(out, seq);
	buf_add_char(out, '"');
}

static void add_skipped(struct buf *out, uint32_t skipped)
{
	if (skipped == 0)
		return;
	buf_add_str(out, STR(",\"skipped\":"));
	buf_add_u64(out, skipped);
}

static void add_source(struct buf *out, const struct event *event)
{
	const struct event_source *source = event->origin->source;

	buf_add_str(out, STR(",\"source\":{\"device\":"));
	json_add_string(out, source->device);
	buf_add_str(out, STR(",\"class\":"));
	json_add_string(out, source->class_name);
	buf_add_str(out, STR(",\"output\":"));
	json_add_string(out, source->output);
	add_id(out, source->writer, event->source_seq);
	add_skipped(out, event->source_skipped);
	buf_add_char(out, '}');
}

static void add_metadata(struct buf *out, const struct event *event)
{
	const struct value *original = event_metadata(event);
	const struct origin *origin = event->origin;

	buf_add_str(out, STR(",\"@metadata\":{\"class\":"));
	json_add_string(out, str_from(origin->class_name));
	buf_add_str(out, STR(",\"tag\":"));
	json_add_string(out, origin->tag);
	add_id(out, origin->writer, event->seq);
	add_skipped(out, event->skipped);
	if (event->is_unrouted)
		buf_add_str(out, STR(",\"unrouted\":true"));
	if (origin->source)
		add_source(out, event);
	if (original) {
		buf_add_str(out, STR(",\"original\":"));
		json_add_value(out, original);
	}
	if (!utf8_is_valid(event->message)) {
		buf_add_str(out, STR(",\"message_base64\":\""));
		buf_add_base64(out, event->message);
		buf_add_char(out, '"');
	}
	buf_add_char(out, '}');
}

void lines_add(struct buf *out, const struct event *events, size_t count)
{
	struct json_encoder encoder = {0};

	for (size_t i = 0; i < count; i++) {
		json_add_event(&encoder, out, &events[i]);
		out->len -= strlen("}");
		add_metadata(out, &events[i]);
		buf_add_str(out, STR("}\n"));
	}
	json_encoder_free(&encoder);
}

/* STR_NONE unless the object has this member, and it is text. */
static struct str text_of(const struct value *object, struct str key)
{
	const struct value *member = value_get(object, key);

	return member && member->type == VALUE_STRING ? member->text : STR_NONE;
}

static bool parse_id(struct str id, uint8_t *writer, uint64_t *seq)
{
	struct str hex;

	return str_cut(&id, '-', &hex) && str_from_hex(hex, writer, WRITER_ID_SIZE) &&
	       str_to_u64(id, seq);
}

static bool restore_skipped(uint32_t *skipped, const struct value *object, uint64_t seq)
{
	const struct value *count = value_get(object, STR("skipped"));

	if (!count)
		return true;
	if (count->type != VALUE_INT || (uint64_t)count->integer > MIN(seq, UINT32_MAX))
		return false;
	*skipped = (uint32_t)count->integer;
	return true;
}

static bool restore_id(struct event *event, struct origin *origin, struct arena *arena,
		       struct str id)
{
	uint8_t *writer = arena_alloc(arena, WRITER_ID_SIZE);

	if (parse_id(id, writer, &event->seq))
		origin->writer = writer;
	return origin->writer != NULL;
}

static bool restore_source(struct event *event, struct origin *origin, struct arena *arena,
			   const struct value *json)
{
	struct event_source *source = ARENA_NEW(arena, struct event_source);

	source->device = text_of(json, STR("device"));
	source->class_name = text_of(json, STR("class"));
	source->output = text_of(json, STR("output"));
	origin->source = source;
	return source->device.ptr && source->class_name.ptr &&
	       parse_id(text_of(json, STR("id")), source->writer, &event->source_seq) &&
	       restore_skipped(&event->source_skipped, json, event->source_seq);
}

/* The id is not one of the fields: whatever emits the event adds it. */
static void remove_id(struct value *fields, struct arena *arena, struct str id)
{
	if (str_equal(text_of(fields, STR("holdfast_id")), id))
		value_remove(arena, fields, STR("holdfast_id"));
	else if (str_equal(text_of(value_get(fields, STR("event")), STR("id")), id))
		path_remove(arena, fields, PATH("event", "id"));
}

static bool decode_message(struct str *message, struct arena *arena, struct str base64)
{
	struct buf bytes = {0};
	bool is_base64 = buf_add_from_base64(&bytes, base64);

	*message = arena_copy(arena, buf_str(&bytes));
	buf_free(&bytes);
	return is_base64;
}

static bool restore_metadata(struct event *event, struct origin *origin, struct arena *arena)
{
	const struct value *metadata = value_get(event->fields, STR("@metadata"));
	const struct value *original = value_get(metadata, STR("original"));
	const struct value *source = value_get(metadata, STR("source"));
	struct str base64 = text_of(metadata, STR("message_base64"));
	struct str class_name = text_of(metadata, STR("class"));
	struct str id = text_of(metadata, STR("id"));

	origin->tag = text_of(metadata, STR("tag"));
	if (!origin->tag.ptr || !class_name.len || !restore_id(event, origin, arena, id) ||
	    !restore_skipped(&event->skipped, metadata, event->seq) ||
	    (source && !restore_source(event, origin, arena, source)) ||
	    (base64.ptr && !decode_message(&event->message, arena, base64)))
		return false;
	origin->class_name = arena_copy(arena, class_name).ptr;
	event->is_unrouted = value_get(metadata, STR("unrouted")) != NULL;
	if (original)
		*value_slot(arena, event->fields, STR("@metadata")) = *original;
	else
		value_remove(arena, event->fields, STR("@metadata"));
	remove_id(event->fields, arena, source ? text_of(source, STR("id")) : id);
	return true;
}

/* An event that was stored under a sender's id shows only that, and so gets no id of ours. */
static void restore_format_1(struct event *event, struct origin *origin, struct arena *arena)
{
	struct str id = text_of(event->fields, STR("holdfast_id"));

	if (!id.ptr)
		id = text_of(value_get(event->fields, STR("event")), STR("id"));
	if (restore_id(event, origin, arena, id))
		remove_id(event->fields, arena, id);
}

static int parse_line(struct event *event, struct arena *arena, struct str line, bool is_format_1,
		      struct err *err)
{
	struct origin *origin = ARENA_NEW(arena, struct origin);
	struct value *fields = ARENA_NEW(arena, struct value);
	int rc = json_parse_stored(fields, arena, line, err);

	if (rc != 0)
		return rc;
	*origin = (struct origin){
		.tag = STR(""), .fields = VALUE_EMPTY_OBJECT, .class_name = DEFAULT_CLASS_NAME};
	*event = (struct event){.message = text_of(fields, STR("message")),
				.origin = origin,
				.fields = fields,
				.offset = EVENT_NO_OFFSET};
	if (!time_parse_iso8601(text_of(fields, STR("@timestamp")), &event->time_ns))
		return err_set(err, -EBADMSG, "it has no @timestamp");
	value_remove(arena, fields, STR("@timestamp"));
	if (event->message.ptr)
		value_remove(arena, fields, STR("message"));
	if (is_format_1)
		restore_format_1(event, origin, arena);
	else if (!restore_metadata(event, origin, arena))
		return err_set(err, -EBADMSG, "it has no @metadata with a class, a tag and an id");
	return 0;
}

/* The arena stays, since the event that follows is in it already. */
static int visit_gathered(struct line_reader *reader)
{
	struct spool_page *page = &reader->page;
	int rc = page->batch.count ? reader->visit(reader->context, page) : 0;

	page->batch.count = 0;
	return rc;
}

static int read_line(struct line_reader *reader, struct str line, struct err *err)
{
	struct batch *batch = &reader->page.batch;
	struct matcher *matcher = reader->matcher;
	struct event event;
	int rc = parse_line(&event, &batch->arena, line, reader->is_format_1, err);

	reader->lines++;
	if (rc != 0)
		return err_prefix(err, rc, "line %" PRIu64, reader->lines);
	if (matcher && (!selection_has_class(&matcher->selection, event.origin->class_name) ||
			!matcher_matches(matcher, &event, event.time_ns)))
		return 0;
	if (matcher && matcher->undecided_seq)
		return err_set(err, -E2BIG,
			       "the pattern backtracks too much to tell whether event %" PRIu64
			       " matches; avoid nested repeats such as (a+)+",
			       event.seq);
	if (batch->count &&
	    strcmp(batch->events[0].origin->class_name, event.origin->class_name) != 0)
		rc = visit_gathered(reader);
	*batch_add(batch, NULL, 0, STR_NONE) = event;
	return rc;
}

int line_reader_feed(struct line_reader *reader, struct str bytes, struct err *err)
{
	struct str rest;
	int rc = 0;

	buf_add_str(&reader->unread, bytes);
	if (reader->unread.len > LONGEST_LINE)
		return err_set(err, -EBADMSG, "a line is longer than 256 MiB");
	if (!str_cut_last(&bytes, '\n', &rest))
		return 0;

	size_t whole = reader->unread.len - rest.len;
	for (struct str lines = str_of(reader->unread.data, whole), line;
	     rc == 0 && str_cut(&lines, '\n', &line);)
		rc = read_line(reader, line, err);
	if (rc == 0)
		rc = visit_gathered(reader);
	batch_clear(&reader->page.batch);
	buf_consume(&reader->unread, whole);
	return rc;
}

int line_reader_end(const struct line_reader *reader, struct err *err)
{
	return reader->unread.len ? err_set(err, -EBADMSG, "its last line is cut short") : 0;
}

void line_reader_free(struct line_reader *reader)
{
	buf_free(&reader->unread);
	spool_page_free(&reader->page);
}
