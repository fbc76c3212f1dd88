/* Fluentd's Forward protocol, version 1: MessagePack arrays, back to back.
 *
 *	[tag, time, record, options]		Message
 *	[tag, [entry, ...], options]		Forward
 *	[tag, bytes of entries, options]	PackedForward, which may be compressed
 *
 * An entry is [time, record], or Fluent Bit's [[time, metadata], record]. The options may be
 * absent. If they hold `chunk`, the receiver answers {"ack": chunk}.
 *
 * Each parser here takes one whole value, as msgpack_take_whole finds it, and borrows from it. */
#pragma once

#include "core/base/compress.h"
#include "core/event/event.h"
#include "core/event/msgpack.h"

#define FORWARD_HEARTBEAT "\xc0" /* nil, in place of a message */

struct forward_message {
	struct str tag;
	struct str entries; /* back to back */
	bool is_single;	    /* Message mode: `entries` is a time and a record, in no array */
	enum compression compression;
	struct str chunk;    /* ptr is NULL if no acknowledgement is wanted */
	struct str metadata; /* a map that goes with a single entry, or empty */
	uint64_t signal;     /* Fluent Bit's: 0 for logs; the rest are metrics, traces and so on */
};

struct forward_entry {
	bool is_marker; /* Fluent Bit's start or end of a group, not a log */
	bool has_time;
	int64_t time_ns;
	struct str metadata; /* MessagePack, or empty */
};

int forward_parse_message(struct str bytes, struct forward_message *message, struct err *err);

/* Takes what comes before an entry's record, which is then the reader's next value. */
int forward_take_entry(struct byte_reader *entries, bool is_single, struct forward_entry *entry,
		       struct err *err);

/* Succeeds if every entry can be decoded and has at most `limit` bytes, or at most half as many
 * besides its longest text. */
int forward_check_entries(struct str entries, bool is_single, size_t limit, struct err *err);

/* Adds an entry with the event's time. The arena is scratch. */
void forward_add_entry(struct buf *out, const struct event *event, struct value record,
		       struct arena *arena);

/* Adds `count` entries in PackedForward mode. */
void forward_add_message(struct buf *out, const struct forward_message *message, size_t count);

void forward_add_ack(struct buf *out, struct str chunk);
int forward_parse_ack(struct str bytes, struct str *chunk, struct err *err);
