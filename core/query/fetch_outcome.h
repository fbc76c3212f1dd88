/* What came of a receiver's request for stored events. The spool tells it to an output. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* With an output's id, the key of a value that names the receiver that it last reached. An output
 * that is no longer configured, and has the same one, counts as its former id. */
#define FETCH_RECEIVER_KEY "receiver/"

struct fetch_outcome {
	uint64_t delivered;
	bool is_partial; /* events that might have been selected were gone */
	bool is_saved;	 /* it is on disk, and so is the record of the request */
};
