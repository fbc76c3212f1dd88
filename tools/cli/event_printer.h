/* Stored events on standard output, safe for a terminal. */
#pragma once

#include "core/event/event.h"

struct event_printer {
	bool is_raw; /* set these two, and zero the rest */
	bool is_terminal;
	struct buf out;
};

/* Both write at once. -EPIPE if the reader has left. */
int print_events(struct event_printer *printer, const struct event *events, size_t count,
		 struct err *err);
int print_dead_letter(struct event_printer *printer, const struct event *event,
		      const struct value *refusal, struct err *err);

void event_printer_free(struct event_printer *printer);
