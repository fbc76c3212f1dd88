#include "library/record.h"

#include "core/event/json.h"

struct access {
	struct holdfast_record *record;
	const char *field;
	unsigned flags;
	struct str data;
};

static int perform(instance_work_fn work, struct access *access)
{
	int rc = call_in(access->record->instance, work, access);

	access->record->lacked_memory = access->record->lacked_memory || rc == -ENOMEM;
	return rc;
}

static int parse_field(struct path *path, const struct access *access, struct err *err)
{
	struct arena *arena = access->record->arena;

	if (!access->field || !*access->field)
		return err_set(err, -EINVAL, "no field is named");
	return path_parse(path, arena, arena_copy(arena, str_from(access->field)), err);
}

static int add_field(struct buf *text, const struct access *access, struct err *err)
{
	struct path path;
	struct value value;
	int rc = parse_field(&path, access, err);

	if (rc != 0)
		return rc;
	if (!event_get(access->record->event, access->record->arena, &path, &value))
		return err_set(err, -ENOENT, "there is no field %s", access->field);
	(access->flags & HOLDFAST_JSON ? json_add_value : value_add_text)(text, &value);
	return 0;
}

static int get(void *data, struct err *err)
{
	struct access *access = data;
	struct json_encoder encoder = {0};
	struct buf text = {0};
	int rc = call_check_flags(access->flags, HOLDFAST_JSON, err);

	if (rc == 0 && access->field)
		rc = add_field(&text, access, err);
	else if (rc == 0)
		json_add_event(&encoder, &text, access->record->event);
	json_encoder_free(&encoder);
	if (rc == 0)
		access->data = arena_take(access->record->arena, &text);
	return rc;
}

const char *holdfast_get(struct holdfast_record *record, const char *field, unsigned flags,
			 size_t *length)
{
	struct access access = {record, field, flags, STR_NONE};

	perform(get, &access);
	record->bytes_read += access.data.len;
	if (length)
		*length = access.data.len;
	return access.data.ptr;
}

static int set(void *data, struct err *err)
{
	const struct access *access = data;
	struct event *event = access->record->event;
	struct arena *arena = access->record->arena;
	struct path path;

	if (access->record->is_stored)
		return err_set(err, -EINVAL, "only a processor can change an event");
	int rc = call_check_flags(access->flags, HOLDFAST_JSON, err);
	if (rc == 0)
		rc = parse_field(&path, access, err);
	if (rc != 0)
		return rc;
	if (strcmp(access->field, "@tag") == 0)
		return err_set(err, -EINVAL, "the tag is set by the processor rewrite_tag");
	if (!access->data.ptr) {
		event_remove(event, arena, &path);
		return 0;
	}

	struct value value = value_string(arena_copy(arena, access->data));
	if ((access->flags & HOLDFAST_JSON) && json_parse(&value, arena, value.text, err) != 0)
		return err_prefix(err, -EINVAL, "the value for %s is not JSON", access->field);
	if (!event_set(event, arena, &path, value))
		return err_set(err, -EINVAL,
			       "cannot set %s: a field that is no object is in the way, or it "
			       "cannot have this value",
			       access->field);
	return 0;
}

int holdfast_set(struct holdfast_record *record, const char *field, unsigned flags,
		 const char *data, size_t length)
{
	return perform(set, &(struct access){record, field, flags, {data, length}});
}

static int reject(void *data, struct err *err)
{
	const struct access *access = data;

	if (!access->record->is_stored)
		return err_set(err, -EINVAL, "only an output can reject an event");
	access->record->rejection = arena_copy(access->record->arena, access->data).ptr;
	return 0;
}

int holdfast_reject(struct holdfast_record *record, const char *reason)
{
	struct access access = {.record = record, .data = str_from(reason ? reason : "rejected")};

	return perform(reject, &access);
}
