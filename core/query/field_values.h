/* Every value that a field's name can mean in a stored event, for searching and counting. */
#pragma once

#include "core/event/event.h"

/* Returns whether to go on. */
typedef bool (*field_value_fn)(void *context, const struct value *value);

/* Finds what event_get finds, and more: a list stands for its items, at the end of the path or on
 * the way, and a key with dots for as many parts, wherever it is. `@metadata.class` is the event's
 * class. The arena is scratch. */
void field_each_value(const struct event *event, const struct path *field, struct arena *arena,
		      field_value_fn visit, void *context);

/* Whether the field is the same in all events that have one origin and no fields of their own. */
bool field_is_of_origin(const struct path *field);

bool field_is_event_time(const struct path *field);
