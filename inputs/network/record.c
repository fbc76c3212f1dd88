#include "inputs/network/record.h"

#include "core/base/units.h"
#include "core/event/json.h"
#include "core/event/merge.h"
#include "core/wire/documents.h"
#include "core/wire/syslog.h"

struct origin *record_origin(struct arena *arena, const struct intake *intake, const char *peer)
{
	struct origin *origin = origin_derive(arena, &intake->origin);
	struct value *address = path_slot(arena, &origin->fields,
					  origin->is_verbatim ? PATH("@metadata", "source")
							      : PATH("log", "source", "address"));

	if (address)
		*address = value_string(arena_copy(arena, str_from(peer)));
	return origin;
}

static bool is_plain_line(const struct value *record)
{
	return record->count == 1 && record->members[0].value.type == VALUE_STRING &&
	       str_equal(record->members[0].key, STR("message"));
}

void record_absorb(struct event *event, struct arena *arena, struct value *record)
{
	if (record->type != VALUE_OBJECT)
		event_set(event, arena, PATH("message"), *record);
	else if (is_plain_line(record))
		event->message = record->members[0].value.text;
	else
		event_adopt(event, arena, record);
}

static bool keep_as_text(struct event *event, struct arena *arena, struct str text)
{
	event->message = text;
	event_add_tag(event, arena, "_jsonparsefailure");
	return false;
}

bool record_absorb_json(struct event *event, struct arena *arena, const struct path *target)
{
	struct str text = event->message;
	struct value record;
	struct err ignored;

	if (json_parse(&record, arena, text, &ignored) != 0 || record.type != VALUE_OBJECT)
		return keep_as_text(event, arena, text);
	event->message = STR_NONE;
	if (!target || (target->count == 0 && is_plain_line(&record)))
		record_absorb(event, arena, &record);
	else if (target->count == 0)
		event_absorb(event, arena, &record,
			     (struct merge_rules){.describes_event = true, .overwrite = true});
	else if (!event_set(event, arena, target, record))
		return keep_as_text(event, arena, text);
	return true;
}

int record_sample(struct intake *intake, struct str bytes, const struct path *target,
		  struct err *err)
{
	struct documents documents;
	struct batch batch = {0};
	int rc = documents_open(&documents, bytes, BODY_UNKNOWN, err);

	for (struct str text; rc == 0 && documents_next(&documents, &text);) {
		struct event *event = batch_add(&batch, &intake->origin, event_read_time(), text);

		if (documents.are_json || str_starts_with(str_trim(text), STR("{")))
			record_absorb_json(event, &batch.arena, target);
		intake_emit(intake, &batch);
	}
	batch_free(&batch);
	return rc;
}

void record_add_syslog(struct batch *batch, const struct origin *origin, const struct zone *zone,
		       struct str message)
{
	message = syslog_trim(message);
	if (message.len > 0)
		syslog_decode(batch_add(batch, origin, event_read_time(), message), &batch->arena,
			      zone);
}

void record_sample_syslog(struct intake *intake, struct str bytes, const struct zone *zone)
{
	struct batch batch = {0};

	for (struct str line; bytes.len > 0;) {
		str_cut(&bytes, '\n', &line);
		record_add_syslog(&batch, &intake->origin, zone, line);
	}
	intake_emit(intake, &batch);
	batch_free(&batch);
}

int record_check_size(const struct intake *intake, size_t size, struct err *err)
{
	if (size <= intake->max_event_size)
		return 0;
	return err_set(err, -EMSGSIZE, "an event of %s is longer than the %s that the spool takes",
		       units_size(size).text, units_size(intake->max_event_size).text);
}
