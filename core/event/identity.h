/* The ids of a stored event, which differ between events and stay the same when one is sent again.
 */
#pragma once

#include "core/base/buf.h"
#include "core/event/event.h"
#include "core/event/path.h"

/* `@metadata._id`, which `trust_ids` and `document_id` set; or empty. */
struct str event_trusted_id(const struct event *event);

/* The text of the id that an event arrived with, or NULL: `@metadata._id`, else `holdfast_id`,
 * which a sender adds when `event.id` is an application's, else `event.id`. */
const struct value *event_sender_id(const struct event *event);

/* For `document_id`: removes the text or integer at the path from a decoded record, and returns it
 * as text. STR_NONE if there is none, or if the path is empty. */
struct str record_take_id(struct arena *arena, struct value *record, const struct path *path);

/* Adds the id by which a receiver should drop repeats: the trusted one, or else ours. */
void event_add_delivery_id(struct buf *out, const struct event *event);

/* Where an emitted event carries the id. */
enum id_place {
	ID_NOWHERE,	 /* not stored yet, or it brought an id that is trusted */
	ID_IN_EVENT,	 /* event.id */
	ID_AT_TOP_LEVEL, /* holdfast_id, because the event's own data is in the way */
};

enum id_place event_id_place(const struct event *event);

/* All that an output emits, as one object: `message`, the id and the fields, without `@timestamp`
 * and `@metadata`. For formats other than JSON. The event is not changed. */
struct value event_emitted(const struct event *event, struct arena *arena);
