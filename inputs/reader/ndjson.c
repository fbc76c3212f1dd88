/* Decodes a line that is one JSON object. Any other line stays text, and is tagged. */
#include "core/event/dotted_keys.h"
#include "core/event/identity.h"
#include "core/event/json.h"
#include "core/event/kinds.h"
#include "core/event/merge.h"
#include "inputs/reader/stage.h"

struct ndjson_config {
	struct path target;
	struct path message_key;
	struct path document_id;
	bool overwrite_keys;
	bool expand_keys;
	bool add_error_key;
	bool ignore_decoding_error;

	struct path text_field; /* message_key, below the target */
	struct path displaced_text_field;
};

static const struct setting settings[] = {
	SETTING("target", as_field, struct ndjson_config, target, NULL,
		"The field that takes the object. Left out or empty, it is the top level."),
	SETTING("message_key", as_field, struct ndjson_config, message_key, NULL,
		"The member whose text is the message, and is what later parsers and filters see."),
	SETTING("document_id", as_field, struct ndjson_config, document_id, NULL,
		"The member to move to @metadata._id, by which receivers drop repeats."),
	SETTING("overwrite_keys", as_bool, struct ndjson_config, overwrite_keys, "false",
		"Let the object's members replace fields of the same type that the input sets."),
	SETTING("expand_keys", as_bool, struct ndjson_config, expand_keys, "false",
		"Turn dotted keys into nested objects."),
	SETTING("add_error_key", as_bool, struct ndjson_config, add_error_key, "false",
		"Say in error.message why a line could not be decoded."),
	SETTING("ignore_decoding_error", as_bool, struct ndjson_config, ignore_decoding_error,
		"false", "Do not warn about lines that cannot be decoded."),
	SETTINGS_END,
};

static int check(void *self, struct conf_node *node, struct err *err)
{
	struct ndjson_config *config = self;
	size_t count = config->target.count + config->message_key.count;
	struct str *parts = arena_array(node->arena, count, sizeof(*parts));

	for (size_t i = 0; i < count; i++)
		parts[i] = i < config->target.count
				   ? config->target.parts[i]
				   : config->message_key.parts[i - config->target.count];
	config->text_field =
		config->target.count ? (struct path){STR(""), parts, count} : config->message_key;
	config->displaced_text_field = conflict_path(node->arena, &config->text_field);
	return 0;
}

static void keep_as_text(struct stage *stage, struct line *line, const char *reason)
{
	const struct ndjson_config *config = stage->config;
	struct arena *arena = stage_arena(stage);

	event_add_tag(&line->event, arena, "_jsonparsefailure");
	if (config->add_error_key) {
		event_set(&line->event, arena, PATH("error", "message"),
			  value_string(arena_copy(arena, str_from(reason))));
		event_set(&line->event, arena, PATH("error", "type"), value_string(STR("json")));
	}
	if (!config->ignore_decoding_error)
		log_fault(&stage->reader->plan->not_json,
			  "some lines are not JSON objects; they are sent as text with the tag "
			  "_jsonparsefailure");
}

/* The field in which the text of message_key has ended up. */
static const struct path *find_text(const struct ndjson_config *config, struct arena *arena,
				    struct event *event, struct str text)
{
	static const struct str name = {"message", sizeof("message") - 1};
	static const struct path message = {{"", 0}, &name, 1};
	const struct value *displaced = path_get(event->fields, &config->displaced_text_field);

	if (!displaced || displaced->type != VALUE_STRING || displaced->text.ptr != text.ptr)
		return &config->text_field;
	if (event->message.ptr || config->overwrite_keys)
		return &config->displaced_text_field;
	/* Nothing expects it under its own name, and a copy would escape what masks the message. */
	path_remove(arena, event->fields, &config->displaced_text_field);
	event->message = text;
	return &message;
}

static bool store(const struct ndjson_config *config, struct arena *arena, struct event *event,
		  struct value *record)
{
	struct merge_rules rules = {.describes_event = true,
				    .overwrite = config->overwrite_keys,
				    .reserves_error = config->add_error_key};
	struct value nested = VALUE_EMPTY_OBJECT;
	struct value own;

	if (config->target.count == 0) {
		/* An id in a log line must not make a receiver drop the event unasked. */
		if (!config->overwrite_keys && value_get(record, STR("@metadata")))
			path_remove(arena, record, PATH("@metadata", "_id"));
		event_absorb(event, arena, record, rules);
		return true;
	}
	if (!event_get(event, arena, &config->target, &own) || own.type != VALUE_OBJECT)
		return event_set(event, arena, &config->target, *record);
	/* A target such as `log` or `fields` keeps what Holdfast has put there. */
	*path_slot(arena, &nested, &config->target) = *record;
	event_absorb(event, arena, &nested, rules);
	return true;
}

static void apply(struct stage *stage, struct line *line, struct value *record)
{
	const struct ndjson_config *config = stage->config;
	struct arena *arena = stage_arena(stage);

	if (config->expand_keys)
		value_expand_keys(arena, record);
	const struct value *text =
		config->message_key.count ? path_get(record, &config->message_key) : NULL;
	bool has_text = text && text->type == VALUE_STRING;
	struct str found_text = has_text ? text->text : line->text;
	struct str id = record_take_id(arena, record, &config->document_id);

	if (!store(config, arena, &line->event, record)) {
		keep_as_text(stage, line, "a field that is not an object is in the target's way");
		return;
	}
	if (id.len)
		event_set(&line->event, arena, PATH("@metadata", "_id"), value_string(id));
	line->text = found_text;
	line->is_decoded = true;
	line->text_field = has_text ? find_text(config, arena, &line->event, found_text) : NULL;
}

static void push(struct stage *stage, struct line *line)
{
	struct value record;
	struct err err;

	if (line->flags & LINE_PIECE)
		keep_as_text(stage, line, "the line is longer than message_max_bytes");
	else if (str_trim(line->text).len == 0)
		line->text.len = 0;
	else if (json_parse(&record, stage_arena(stage), line->text, &err) != 0)
		keep_as_text(stage, line, err.text);
	else if (record.type != VALUE_OBJECT)
		keep_as_text(stage, line, "the JSON is not an object");
	else
		apply(stage, line, &record);
	stage_pass(stage, line);
}

const struct stage_type ndjson_stage = {
	.name = "ndjson",
	.summary = "Decodes each line as one JSON object.",
	.settings = settings,
	.config_size = sizeof(struct ndjson_config),
	.size = sizeof(struct stage),
	.check = check,
	.push = push,
};
