/* Lumberjack version 2, the protocol of the Beats. Integers are 32 bits, big-endian.
 *
 *	| '2' | 'W' | count |				so many events follow
 *	| '2' | 'J' | sequence | length | JSON |	one event
 *	| '2' | 'C' | length | zlib stream |		'J' frames, compressed
 *	| '2' | 'A' | sequence |			the window is kept up to here; 0: still busy
 */
#pragma once

#include "core/event/json.h"

#define LUMBERJACK_KEEPALIVE "2A\0\0\0\0"

enum lumberjack_type {
	LUMBERJACK_WINDOW = 'W',
	LUMBERJACK_EVENT = 'J',
	LUMBERJACK_COMPRESSED = 'C',
	LUMBERJACK_ACK = 'A',
};

struct lumberjack_frame {
	enum lumberjack_type type;
	uint32_t number; /* a count or a sequence number */
	struct str payload;
};

/* Moves one frame out of *bytes. -EAGAIN if it is not all there; -EMSGSIZE as soon as its payload
 * is known to be longer than `limit`. */
int lumberjack_take_frame(struct str *bytes, size_t limit, struct lumberjack_frame *frame,
			  struct err *err);

void lumberjack_add_frame(struct buf *out, const struct lumberjack_frame *frame);

/* For the events of one shipment. Set `beat` and zero the rest. */
struct lumberjack_encoder {
	struct str beat;
	struct json_encoder json;
	struct buf payload;
	struct buf id;
	struct arena scratch;
};

/* The event's JSON, with the `@version` and `@metadata` that Logstash expects; `@metadata._id` is
 * the id by which to drop repeats. Valid until the next call. */
struct str lumberjack_encode_event(struct lumberjack_encoder *encoder, const struct event *event);
void lumberjack_encoder_free(struct lumberjack_encoder *encoder);
