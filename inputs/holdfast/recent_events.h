/* The fingerprints of the events that arrived last, by their numbers at the source. A range can be
 * compared only at its end, which what comes later by a second way need not reach. Nothing of this
 * is saved, and what is forgotten only cannot be compared. */
#pragma once

#include "core/wire/relay_ranges.h"

/* A zeroed one is empty and ready; free(slots) releases it. */
struct recent_events {
	struct recent_slot *slots;
};

void recent_events_add(struct recent_events *recent, const uint8_t *writer, uint64_t seq,
		       const struct event *event);

enum likeness recent_events_compare(const struct recent_events *recent, const uint8_t *writer,
				    uint64_t seq, const struct event *event);
