#include "outputs/s3/position.h"

#include "core/base/bytes.h"
#include "core/base/report.h"

#include <inttypes.h>
#include <xxhash.h>

const char *position_key(struct arena *arena, const struct s3_config *bucket,
			 const char *class_name)
{
	const char *place = arena_printf(arena, "%s/%s", bucket->bucket, bucket->prefix);

	return arena_printf(arena, "s3/%016" PRIx64 "/%s", XXH3_64bits(place, strlen(place)),
			    class_name);
}

static void take_object(struct byte_reader *in, struct object_id *id, struct hash *hash,
			int64_t *time_ns)
{
	id->number = bytes_varint(in);
	if (id->number == 0)
		return;
	bytes_copy(in, id->writer, WRITER_ID_SIZE);
	bytes_copy(in, hash->bytes, HASH_SIZE);
	*time_ns = (int64_t)bytes_le(in, 8);
}

static void add_object(struct buf *out, const struct object_id *id, const struct hash *hash,
		       int64_t time_ns)
{
	buf_add_varint(out, id->number);
	if (id->number == 0)
		return;
	buf_add(out, id->writer, WRITER_ID_SIZE);
	buf_add(out, hash->bytes, HASH_SIZE);
	buf_add_le(out, (uint64_t)time_ns, 8);
}

struct position position_load(struct transport_context *context, const char *key)
{
	struct byte_reader in = {.rest = context->spool->load_state(context, key)};
	struct position position = {0};
	struct manifest_link *last = &position.last.link;
	struct pending_object *pending = &position.pending;

	take_object(&in, &last->id, &last->hash, &last->needed_until_ns);
	take_object(&in, &pending->id, &pending->hash, &pending->key_time_ns);
	position.last.end_seq = bytes_varint(&in);
	position.gaps_end_seq = bytes_varint(&in);
	position.gap_count = bytes_varint(&in);
	return in.failed ? (struct position){0} : position;
}

void position_save(struct transport_context *context, const char *key,
		   const struct position *position)
{
	const struct manifest_link *last = &position->last.link;
	const struct pending_object *pending = &position->pending;
	struct buf out = {0};

	add_object(&out, &last->id, &last->hash, last->needed_until_ns);
	add_object(&out, &pending->id, &pending->hash, pending->key_time_ns);
	buf_add_varint(&out, position->last.end_seq);
	buf_add_varint(&out, position->gaps_end_seq);
	buf_add_varint(&out, position->gap_count);
	context->spool->save_state(context, key, buf_str(&out));
	buf_free(&out);
}

void position_pass_pending(struct position *position, const struct chain_end *end)
{
	position->last = *end;
	position->pending = (struct pending_object){0};
	position->gaps_end_seq = MAX(position->gaps_end_seq, end->end_seq);
}

/* No class has such a name. */
static const char *output_key(struct arena *arena, const struct s3_config *bucket, const char *id)
{
	return position_key(arena, bucket, arena_printf(arena, "outputs/%s", id));
}

void position_note_output(struct transport_context *context, const struct s3_config *bucket)
{
	struct arena arena = {0};

	context->spool->save_state(context, output_key(&arena, bucket, context->output_id),
				   STR("1"));
	arena_free(&arena);
}

static bool is_lost_to(struct transport_context *context, const struct s3_config *bucket,
		       const char *class_name, const cJSON *gap)
{
	const char *its_class = report_get_text(gap, "class");
	const char *output = report_get_text(gap, "output");
	struct arena arena = {0};
	bool is_lost = !output ||
		       context->spool->load_state(context, output_key(&arena, bucket, output)).len;

	arena_free(&arena);
	return is_lost && (!its_class || strcmp(its_class, class_name) == 0);
}

/* A gap waits until an object has passed it, since until then it may grow. But a replay, or the
 * output under a new id, may have passed it before it was recorded. */
cJSON *position_new_gaps(const struct position *position, struct transport_context *context,
			 const struct s3_config *bucket, const struct manifest *manifest,
			 uint64_t *gap_count)
{
	cJSON *status = context->spool->status(context);
	cJSON *gaps = cJSON_CreateArray();

	*gap_count = report_get_count(report_get(status, "spool"), "gap_count");

	uint64_t number = *gap_count - (uint64_t)cJSON_GetArraySize(report_get(status, "gaps"));
	REPORT_EACH (gap, status, "gaps") {
		uint64_t last_seq = report_get_count(gap, "last_seq");
		bool is_new = ++number > position->gap_count;
		bool is_due =
			last_seq < position->gaps_end_seq ? is_new : last_seq < manifest->end_seq;

		if (last_seq && is_due && is_lost_to(context, bucket, manifest->class_name, gap))
			cJSON_AddItemToArray(gaps, cJSON_Duplicate(gap, true));
	}
	cJSON_Delete(status);
	return gaps;
}
