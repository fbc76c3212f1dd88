/* A signature is too dear for every commit, and so leaves the latest events and the cursors open.
 * These codes cover them instead. Only the holder of the signing key can make or check one: by them
 * the agent knows its own last commit when it starts again. */
#pragma once

#include "spool/format/class.h"

/* `current` is the hash of the ledger's current state; `ends` are the classes', by their ids. */
struct hash mac_of_state(const struct signing_key *key, const struct hash *current,
			 const struct class_end *ends, size_t count);

/* Of a provisional block of events, which keeps it in place of the previous block's hash. */
struct hash mac_of_events(const struct signing_key *key, const struct block *block);

/* States that the chain from the segment's start to its end has only events of its numbers and
 * times. With it, a reader may pass over a segment and still know that nothing was hidden. */
struct segment_code mac_of_segment(const struct signing_key *key, const struct segment *segment);
bool segment_has_code(const struct signing_key *key, const struct segment *segment);
