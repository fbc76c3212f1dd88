/* What the network inputs do alike to make events of what they receive. */
#pragma once

#include "core/base/zone.h"
#include "core/net/address.h"
#include "inputs/input.h"

/* About how much is gathered before intake_emit. */
#define RECORD_BATCH_BYTES (256 * KIB)

/* The input's origin with the sender's address as `log.source.address`. */
struct origin *record_origin(struct arena *arena, const struct intake *intake, const char *peer);

/* Makes a decoded value the content of the event. One that is not an object is its `message`. */
void record_absorb(struct event *event, struct arena *arena, struct value *record);

/* The same for the JSON object in the event's message. With a `target`, the object is an
 * application's, not a shipper's: it goes there, or if that is empty is merged as by event_absorb.
 * Any other text stays where it is, and the event is tagged `_jsonparsefailure`. */
bool record_absorb_json(struct event *event, struct arena *arena, const struct path *target);

/* For an input's `sample`: emits each JSON object as a record, and any other line as text. */
int record_sample(struct intake *intake, struct str bytes, const struct path *target,
		  struct err *err);

/* Adds the event of a syslog message, unless that is empty. */
void record_add_syslog(struct batch *batch, const struct origin *origin, const struct zone *zone,
		       struct str message);

/* For an input's `sample`: emits each line as a syslog message. */
void record_sample_syslog(struct intake *intake, struct str bytes, const struct zone *zone);

/* 0, or -EMSGSIZE if the spool does not take an event of this size. */
int record_check_size(const struct intake *intake, size_t size, struct err *err);
