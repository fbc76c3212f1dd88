#include "inputs/redis_slowlog.h"

#include "core/base/clock.h"

#define MOST_REPLY_BYTES (96 * MIB)

/* An entry is an array of these; before Redis 4.0 it ends at the command. */
enum { ID, SECONDS, DURATION, COMMAND, CLIENT_ADDRESS, CLIENT_NAME };

#if HIREDIS_MAJOR >= 1
typedef size_t item_count;
#else
typedef int item_count;
#endif

/* hiredis allocates for as many items as an array claims to have. */
static void *make_bounded_array(const redisReadTask *task, item_count count)
{
	const redisReplyObjectFunctions *builders = task->privdata;

	return count > SLOWLOG_MOST_ENTRIES ? NULL : builders->createArray(task, count);
}

int redis_replies_feed(struct redis_replies *replies, struct str bytes, struct err *err)
{
	if (!replies->reader) {
		replies->reader = mem_check(libhiredis.redisReaderCreate());
		replies->builders = *replies->reader->fn;
		replies->builders.createArray = make_bounded_array;
		replies->reader->privdata = replies->reader->fn;
		replies->reader->fn = &replies->builders;
	}
	replies->size += bytes.len;
	if (replies->size > MOST_REPLY_BYTES)
		return err_set(err, -EFBIG, "the reply is larger than 96 MiB");
	if (libhiredis.redisReaderFeed(replies->reader, bytes.ptr, bytes.len) != REDIS_OK)
		return err_set(err, -EBADMSG, "%s", replies->reader->errstr);
	return 0;
}

int redis_replies_next(struct redis_replies *replies, redisReply **reply, struct err *err)
{
	void *next = NULL;

	if (libhiredis.redisReaderGetReply(replies->reader, &next) != REDIS_OK)
		return err_set(err, -EBADMSG, "the reply is not that of a Redis server (%s)",
			       replies->reader->err == REDIS_ERR_OOM ? "an array is too long"
								     : replies->reader->errstr);
	*reply = next;
	return 0;
}

void redis_replies_free(struct redis_replies *replies)
{
	if (replies->reader)
		libhiredis.redisReaderFree(replies->reader);
	*replies = (struct redis_replies){0};
}

static bool is_entry(const redisReply *entry)
{
	if (entry->type != REDIS_REPLY_ARRAY || entry->elements <= COMMAND ||
	    entry->element[COMMAND]->type != REDIS_REPLY_ARRAY)
		return false;
	for (size_t i = ID; i <= DURATION; i++)
		if (entry->element[i]->type != REDIS_REPLY_INTEGER ||
		    entry->element[i]->integer < 0)
			return false;
	return entry->element[SECONDS]->integer < INT64_MAX / NS_PER_SECOND;
}

static struct slowlog_position position_of(const redisReply *entry)
{
	return (struct slowlog_position){entry->element[ID]->integer,
					 entry->element[SECONDS]->integer,
					 entry->element[DURATION]->integer};
}

int slowlog_compare(const redisReply *reply, const struct slowlog_position *last,
		    struct slowlog_update *update, struct err *err)
{
	bool is_slowlog = reply->type == REDIS_REPLY_ARRAY;

	for (size_t i = 0; is_slowlog && i < reply->elements; i++)
		is_slowlog = is_entry(reply->element[i]);
	if (!is_slowlog)
		return err_set(err, -EBADMSG, "the reply to SLOWLOG GET is not a slow log");
	*update = (struct slowlog_update){0};
	if (reply->elements == 0)
		return 0;
	for (; update->count < reply->elements; update->count++) {
		struct slowlog_position next = position_of(reply->element[update->count]);

		if (memcmp(&next, last, sizeof(next)) == 0)
			return 0;
	}
	/* The position is not there. Unless all ids are beyond it, the server has started again. */
	int64_t oldest = position_of(reply->element[reply->elements - 1]).id;
	update->missed = (uint64_t)(oldest > last->id ? oldest - 1 - last->id : oldest);
	return 0;
}

static struct value text_of(const redisReply *item)
{
	return value_string(item->type == REDIS_REPLY_STRING ? str_of(item->str, item->len)
							     : STR(""));
}

struct slowlog_position slowlog_add_event(struct batch *batch, const struct origin *origin,
					  const redisReply *entry)
{
	const struct slowlog_position own = position_of(entry);
	const redisReply *command = entry->element[COMMAND];
	struct arena *arena = &batch->arena;
	struct value slowlog = VALUE_EMPTY_OBJECT;
	struct value arguments = VALUE_EMPTY_ARRAY;
	struct buf message = {0};

	value_append(arena, &slowlog, STR("id"), value_int(own.id));
	for (size_t i = 0; i < command->elements; i++) {
		struct value word = text_of(command->element[i]);

		buf_add(&message, " ", i > 0);
		buf_add_str(&message, word.text);
		if (i < 2)
			value_append(arena, &slowlog, i == 0 ? STR("cmd") : STR("key"), word);
		else
			value_append(arena, &arguments, STR_NONE, word);
	}
	if (arguments.count)
		value_append(arena, &slowlog, STR("args"), arguments);
	*path_slot(arena, &slowlog, PATH("duration", "us")) = value_int(own.duration_us);
	for (size_t i = CLIENT_ADDRESS; i <= CLIENT_NAME && i < entry->elements; i++)
		if (text_of(entry->element[i]).text.len)
			*path_slot(arena, &slowlog,
				   i == CLIENT_NAME ? PATH("client", "name")
						    : PATH("client", "address")) =
				text_of(entry->element[i]);

	struct event *event = batch_add(batch, origin, own.seconds * NS_PER_SECOND,
					arena_copy(arena, buf_str(&message)));
	event->has_read_time = false;
	event_set(event, arena, PATH("redis", "slowlog"), slowlog);
	buf_free(&message);
	return own;
}
