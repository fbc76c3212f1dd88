#include "inputs/program/submission.h"

#include "core/base/units.h"
#include "core/base/utf8.h"
#include "core/event/json.h"
#include "inputs/network/record.h"
#include "pipeline/class_names.h"

static int check_json(struct str text, struct err *err)
{
	struct arena arena = {0};
	struct value value;
	int rc = json_parse(&value, &arena, utf8_without_bom(text), err);

	arena_free(&arena);
	if (rc != 0)
		return -EINVAL;
	return value.type == VALUE_OBJECT ? 0 : err_set(err, -EINVAL, "the JSON is not an object");
}

int submission_check(const struct submission *submission, const struct submission_limits *limits,
		     struct err *err)
{
	uint8_t class_index;

	if (submission->content.len > limits->max_event_size)
		return err_set(err, -EMSGSIZE,
			       "an event of %s is longer than the %s that the spool takes",
			       units_size(submission->content.len).text,
			       units_size(limits->max_event_size).text);
	if (submission->tag.len > LONGEST_SUBMITTED_TAG)
		return err_set(err, -EINVAL, "the tag is longer than %d bytes",
			       LONGEST_SUBMITTED_TAG);
	if (submission->class_name &&
	    class_names_find(limits->class_names, submission->class_name, NULL, &class_index, err))
		return -EINVAL;
	return submission->is_json ? check_json(submission->content, err) : 0;
}

static const struct origin *origin_for(struct submission_batch *pending,
				       const struct intake *intake,
				       const struct submission *submission)
{
	struct arena *arena = &pending->batch.arena;
	struct str tag = submission->tag.len ? submission->tag : intake->origin.tag;
	const char *class_name =
		submission->class_name ? submission->class_name : DEFAULT_CLASS_NAME;

	if (pending->origin && str_equal(pending->origin->tag, tag) &&
	    strcmp(pending->origin->class_name, class_name) == 0)
		return pending->origin;

	struct origin *origin = origin_derive(arena, &intake->origin);
	origin->tag = arena_copy(arena, tag);
	origin->class_name = arena_copy(arena, str_from(class_name)).ptr;
	return pending->origin = origin;
}

void submission_add_to(struct batch *batch, const struct origin *origin,
		       const struct submission *submission)
{
	struct str content =
		submission->is_json ? utf8_without_bom(submission->content) : submission->content;
	struct event *event = batch_add(batch, origin, event_read_time(), content);

	if (submission->is_json)
		record_absorb_json(event, &batch->arena, &(struct path){0});
	if (submission->time_ns)
		event_set_time(event, submission->time_ns);
}

bool submission_add(struct submission_batch *pending, struct intake *intake,
		    const struct submission *submission)
{
	struct batch *batch = &pending->batch;

	submission_add_to(batch, origin_for(pending, intake, submission), submission);
	pending->borrowed += submission->content.len + sizeof(struct event);
	return intake_process(intake, batch) &&
	       pending->borrowed + batch->arena.size < RECORD_BATCH_BYTES;
}

void submission_emit(struct submission_batch *pending, struct intake *intake)
{
	intake_emit(intake, &pending->batch);
	pending->origin = NULL;
	pending->borrowed = 0;
}
