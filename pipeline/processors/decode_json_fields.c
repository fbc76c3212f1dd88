#include "core/event/dotted_keys.h"
#include "core/event/identity.h"
#include "core/event/json.h"
#include "core/event/merge.h"
#include "pipeline/conversion.h"
#include "pipeline/processor.h"

struct decode_json {
	struct path_list fields;
	struct path target;
	struct path document_id;
	uint64_t max_depth;
	bool keep_field;
	bool process_array;
	bool overwrite_keys;
	bool expand_keys;
	bool add_error_key;
};

static const struct setting settings[] = {
	SETTING("fields", as_fields, struct decode_json, fields, NULL,
		"The fields that hold JSON. One that is missing or is not text is skipped.",
		.required = true),
	SETTING("target", as_field, struct decode_json, target, NULL,
		"The field for the result; \"\" is the top level. Left out, it replaces the text."),
	SETTING("max_depth", as_count, struct decode_json, max_depth, "1",
		"How many times JSON inside a string is decoded, counting the field itself.",
		.min = 1),
	SETTING("process_array", as_bool, struct decode_json, process_array, "false",
		"Look for JSON inside strings in arrays too."),
	SETTING("overwrite_keys", as_bool, struct decode_json, overwrite_keys, "false",
		"At the top level, let members replace fields, `message` and @timestamp included."),
	SETTING("expand_keys", as_bool, struct decode_json, expand_keys, "false",
		"Turn dotted keys into nested objects."),
	SETTING("add_error_key", as_bool, struct decode_json, add_error_key, "false",
		"Say in error.message why a field could not be decoded."),
	SETTING("document_id", as_field, struct decode_json, document_id, NULL,
		"The member to move to @metadata._id, by which receivers drop repeats."),
	KEEP_FIELD_SETTING(struct decode_json),
	SETTINGS_END,
};

/* Decodes the strings in a value that are objects or arrays themselves. `level` is how deep the
 * value lies, so that the whole nests at most twice as deep as one document may. */
static void decode_inner(const struct decode_json *self, struct value *value, uint64_t rounds,
			 unsigned level, size_t *remaining, struct arena *arena)
{
	struct value inner;
	struct err ignored;

	if (rounds == 0 || level >= VALUE_MAX_DEPTH)
		return;
	if (value->type == VALUE_STRING) {
		struct str text = str_trim(value->text);

		if (text.len == 0 || (text.ptr[0] != '{' && text.ptr[0] != '[') ||
		    json_parse_within(&inner, arena, text, remaining, &ignored) != 0)
			return;
		*value = inner;
		rounds--;
	}
	if (value->type == VALUE_OBJECT || (value->type == VALUE_ARRAY && self->process_array))
		for (uint32_t i = 0; i < value->count; i++)
			decode_inner(self, &value->members[i].value, rounds, level + 1, remaining,
				     arena);
}

static void merge_at_top(const struct decode_json *self, struct event *event, struct value *record,
			 struct arena *arena)
{
	bool may_omit = !self->overwrite_keys && !event->origin->is_verbatim;

	/* What the event has already is not kept twice: the text still holds it. */
	if (may_omit && self->keep_field) {
		if (event->message.ptr)
			value_remove(arena, record, STR("message"));
		value_remove(arena, record, STR("@timestamp"));
	}
	if (may_omit)
		value_remove(arena, record, STR("@metadata"));
	event_absorb(event, arena, record,
		     (struct merge_rules){.describes_event = self->overwrite_keys,
					  .overwrite = self->overwrite_keys,
					  .is_only_copy = !self->keep_field,
					  .reserves_error = self->add_error_key});
}

static enum processor_result decode(const struct decode_json *self, const struct path *field,
				    struct str text, struct event *event, struct workspace *work)
{
	const struct path *target = self->target.text.ptr ? &self->target : field;
	size_t remaining = JSON_MAX_VALUES;
	struct value record;
	struct err cause;

	if (json_parse_within(&record, work->arena, text, &remaining, &cause) != 0)
		return processor_fail(work, "cannot decode %.*s: %s", STR_ARG(field->text),
				      cause.text);
	if (target->count == 0 && record.type != VALUE_OBJECT)
		return processor_fail(work, "%.*s is not a JSON object", STR_ARG(field->text));
	if (value_has_members(&record))
		decode_inner(self, &record, self->max_depth - 1, 0, &remaining, work->arena);
	if (self->expand_keys)
		value_expand_keys(work->arena, &record);

	struct str id = record_take_id(work->arena, &record, &self->document_id);
	struct event before = processor_take_source(work, event, field, self->keep_field);
	if (target->count == 0) {
		merge_at_top(self, event, &record, work->arena);
	} else if (processor_set(work, event, target, record) != PROCESSOR_DONE) {
		*event = before;
		return PROCESSOR_FAILED;
	}
	if (id.ptr)
		return processor_set(work, event, PATH("@metadata", "_id"), value_string(id));
	return PROCESSOR_DONE;
}

static enum processor_result run(void *state, struct event *event, struct workspace *work)
{
	const struct decode_json *self = state;
	enum processor_result result = PROCESSOR_DONE;

	for (size_t i = 0; i < self->fields.count; i++) {
		const struct path *field = &self->fields.items[i];
		struct value value;

		if (event_get(event, work->arena, field, &value) && value.type == VALUE_STRING &&
		    decode(self, field, value.text, event, work) != PROCESSOR_DONE)
			result = PROCESSOR_FAILED;
	}
	if (result == PROCESSOR_FAILED && self->add_error_key) {
		processor_explain(work, event, work->reason.text);
		event_set(event, work->arena, PATH("error", "type"), value_string(STR("json")));
	}
	return result;
}

const struct processor_type decode_json_fields_processor = {
	.name = "decode_json_fields",
	.summary = "Decodes fields that hold JSON as text.",
	.settings = settings,
	.size = sizeof(struct decode_json),
	.failure_tag = "_jsonparsefailure",
	.run = run,
};
