#include "inputs/holdfast/recent_events.h"

enum { SLOT_BITS = 18, SLOT_COUNT = 1 << SLOT_BITS };

struct recent_slot {
	uint32_t rest_of_key;
	uint32_t fingerprint;
};

/* A writer is random, so it needs no hash, and its events are neighbours in memory. */
static uint64_t key_of(const uint8_t *writer, uint64_t seq)
{
	uint64_t start;

	memcpy(&start, writer, sizeof(start));
	return start + seq;
}

void recent_events_add(struct recent_events *recent, const uint8_t *writer, uint64_t seq,
		       const struct event *event)
{
	uint64_t key = key_of(writer, seq);

	if (!recent->slots)
		recent->slots = mem_alloc(SLOT_COUNT * sizeof(*recent->slots));
	recent->slots[key % SLOT_COUNT] =
		(struct recent_slot){(uint32_t)(key >> SLOT_BITS), relay_fingerprint(event)};
}

enum likeness recent_events_compare(const struct recent_events *recent, const uint8_t *writer,
				    uint64_t seq, const struct event *event)
{
	uint64_t key = key_of(writer, seq);
	const struct recent_slot *slot = recent->slots ? &recent->slots[key % SLOT_COUNT] : NULL;

	return slot && slot->rest_of_key == (uint32_t)(key >> SLOT_BITS)
		       ? relay_compare(slot->fingerprint, event)
		       : LIKENESS_UNKNOWN;
}
