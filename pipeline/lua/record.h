/* An event as the one object that a script works on. */
#pragma once

#include "core/event/event.h"

struct script_record {
	struct value fields; /* with the message, and without the two below */
	struct value metadata;
	struct value hidden; /* Holdfast's objects, such as `log`, whose names the record uses */
	struct str message_key;
};

/* Shares with the event, which it does not change. */
struct script_record record_of_event(const struct event *event, struct arena *arena,
				     struct str message_key);

/* Gives the event these objects, which are consumed, in place of all that the script was shown. */
void record_to_event(const struct script_record *shown, struct value *fields,
		     const struct value *metadata, struct event *event, struct arena *arena);
