/* Joining decoded members and an event's fields, so that no value is lost and each field of
 * Holdfast's keeps one value and one type, without which Elasticsearch refuses the event.
 *
 * A member that has to give way to such a field is kept as text in EVENT_CONFLICTS, under its
 * dotted name with underscores for the dots. */
#pragma once

#include "core/event/event.h"

struct merge_rules {
	bool describes_event; /* the record's `message`, `host` and `@timestamp` are the event's */
	bool overwrite;	      /* any member replaces a field of its own type */
	bool is_only_copy;    /* its text is gone, so every member that gives way is kept */
	bool reserves_error;  /* the caller sets error.message in other events */
};

/* Merges a decoded object, which is consumed, into the event. Its `tags` add to the event's. An
 * unusable `@timestamp` moves to `_@timestamp` and tags the event. */
void event_absorb(struct event *event, struct arena *arena, struct value *record,
		  struct merge_rules rules);

/* The same for a record that another shipper has shaped, and that is passed on as it is: every
 * member replaces the event's field, whatever its type. */
void event_adopt(struct event *event, struct arena *arena, struct value *record);

/* From a verbatim input, both of those take a record's members as they are, whatever their names
 * and types. Only its `@timestamp` and `@metadata` gain a leading underscore, which keeps them
 * apart from the event's. This gives such a record back: the message and fields under their own
 * names. */
struct value event_as_record(const struct event *event, struct arena *arena);

/* Adds fields as value_merge does, but what stands in the way of an object gives way. */
void event_add_fields(struct event *event, struct arena *arena, const struct value *added,
		      bool overwrite);

/* For a parser that comes after a record: every member that collides with its fields gives way. */
void event_impose(struct event *event, struct arena *arena, struct value *own);

/* Where the member with this name goes if it gives way. */
struct path conflict_path(struct arena *arena, const struct path *member);
