/* An event as a program's processor or output sees it. */
#pragma once

#include "core/event/event.h"
#include "library/call.h"

struct holdfast_record {
	struct instance *instance;
	struct event *event;
	struct arena *arena; /* for all that it is given or gives out */
	bool is_stored;	     /* so it can be rejected, and not changed */
	const char *rejection;
	size_t bytes_read;

	/* The program may then have taken a field for absent, so its verdict must not count. */
	bool lacked_memory;
};
