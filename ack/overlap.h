/* Holds the cursor back over a protocol without acknowledgements.
 * What the peer's system has confirmed may still sit unread in a receiver that is about to die,
 * so it counts as delivered only once the connection has outlived it for a while. */
#pragma once

#include "ack/hosts.h"

/* A zeroed one is empty and ready. */
struct overlap {
	struct overlap_entry *entries; /* oldest first */
	size_t count;
	size_t capacity;
};

/* The events that were passed have been written to the transports. */
void overlap_add(struct overlap *overlap, const struct hosts *hosts,
		 const struct progress *progress);

/* Takes out, as one step, all that a working connection has outlived by `overlap_ms`, or that
 * is too far back for a socket buffer to hold. False if there is none. */
bool overlap_release(struct overlap *overlap, struct hosts *hosts, uint64_t overlap_ms,
		     uint64_t now_ms, struct progress *progress);

/* Whether all that is held had reached the peer by then. */
bool overlap_arrived_by(const struct overlap *overlap, uint64_t time_ms);

void overlap_free(struct overlap *overlap); /* leaves it empty and ready */
