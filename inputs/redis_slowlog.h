/* Redis's replies, and the entries of its slow log among them.
 * Limits: 96 MiB of replies to one poll, and 16,384 items in an array. */
#pragma once

#include "core/event/event.h"
#include "inputs/redis_library.h"

enum { SLOWLOG_MOST_ENTRIES = 16384 };

/* A zeroed one is ready. */
struct redis_replies {
	redisReader *reader;
	redisReplyObjectFunctions builders;
	size_t size;
};

int redis_replies_feed(struct redis_replies *replies, struct str bytes, struct err *err);

/* *reply is NULL until one is whole; then the caller frees it with freeReplyObject. */
int redis_replies_next(struct redis_replies *replies, redisReply **reply, struct err *err);
void redis_replies_free(struct redis_replies *replies); /* leaves it ready */

/* Ids start again when the server does, so the times tell an entry from its namesake. */
struct slowlog_position {
	int64_t id; /* -1 for none */
	int64_t seconds;
	int64_t duration_us;
};

/* What a reply to SLOWLOG GET holds that is later than a position. */
struct slowlog_update {
	size_t count;	 /* these are the reply's first items, newest first */
	uint64_t missed; /* entries between the position and the oldest of them */
};

/* Fails unless the reply is a slow log. */
int slowlog_compare(const redisReply *reply, const struct slowlog_position *last,
		    struct slowlog_update *update, struct err *err);

/* Adds an item of a reply that slowlog_compare has taken, and returns its position. The event
 * borrows from it. */
struct slowlog_position slowlog_add_event(struct batch *batch, const struct origin *origin,
					  const redisReply *entry);
