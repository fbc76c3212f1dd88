/* The events of a shipment that are not known to be in the bucket. A writer id and a sequence
 * number name an event. It may be used from any one thread at a time. */
#pragma once

#include "archive/bucket/layout.h"
#include "archive/bucket/object.h"

struct unstored {
	const struct event **events; /* in the shipment's order; NULL for one that is stored */
	size_t count;
	size_t first; /* all before it are stored */
};

void unstored_init(struct unstored *unstored, struct arena *arena, const struct event *events,
		   size_t count);

const struct event *unstored_first(struct unstored *unstored); /* or NULL */

/* Of all that have this writer. */
struct object_summary unstored_summary(const struct unstored *unstored, const uint8_t *writer);

/* Makes the next object, of the events with the first one's writer and day. Whatever the size of
 * the shipment, that object begins with the same event, and so has the same key. The hash is left
 * to the caller. */
struct object_summary unstored_encode_next(const struct unstored *unstored, struct buf *out);
void unstored_remove_next(struct unstored *unstored); /* the events of that object */

/* Removes those that an object from the bucket holds, and adds all its events to the summary. */
int unstored_remove_found(struct unstored *unstored, struct str object,
			  struct object_summary *summary, struct err *err);
