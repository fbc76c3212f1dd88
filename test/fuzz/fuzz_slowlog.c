/* Redis's replies: whatever passes for a slow log becomes events, and then holds no more update. */
#include "inputs/redis_slowlog.h"
#include "test/fuzz/fuzz.h"

static void read_slowlog(const redisReply *reply)
{
	const struct origin origin = {.fields = VALUE_EMPTY_OBJECT};
	struct slowlog_position last = {.id = -1};
	struct slowlog_update update;
	struct batch batch = {0};
	struct err err;

	if (slowlog_compare(reply, &last, &update, &err) != 0)
		return;
	for (size_t i = update.count; i-- > 0;) /* the newest comes first */
		last = slowlog_add_event(&batch, &origin, reply->element[i]);
	if (batch.count != reply->elements || slowlog_compare(reply, &last, &update, &err) != 0 ||
	    update.count != 0)
		abort();
	batch_free(&batch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct redis_replies replies = {0};
	redisReply *reply = NULL;
	struct err err;

	if (shared_library_load(&libhiredis.library, &err) != 0)
		abort();
	if (redis_replies_feed(&replies, str_of(data, size), &err) == 0 &&
	    redis_replies_next(&replies, &reply, &err) == 0 && reply) {
		read_slowlog(reply);
		libhiredis.freeReplyObject(reply);
	}
	redis_replies_free(&replies);
	return 0;
}
