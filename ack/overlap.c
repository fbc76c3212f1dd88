#include "ack/overlap.h"

/* Recent Linux kernels let a socket buffer 32 MiB on its way in. */
#define LONGEST_OVERLAP (64 * MIB)

struct overlap_entry {
	struct progress progress;
	uint64_t *written;   /* by each host, when the entry was made */
	uint64_t arrived_ms; /* when all of that had been confirmed, or NEVER */
};

void overlap_add(struct overlap *overlap, const struct hosts *hosts,
		 const struct progress *progress)
{
	uint64_t *written = mem_resize(NULL, hosts->count, sizeof(*written));

	for (size_t i = 0; i < hosts->count; i++)
		written[i] = hosts->items[i].context.written;
	overlap->entries = mem_grow(overlap->entries, &overlap->capacity, overlap->count + 1,
				    sizeof(struct overlap_entry));
	overlap->entries[overlap->count++] = (struct overlap_entry){*progress, written, NEVER};
}

static bool has_arrived(const struct overlap_entry *entry, const struct hosts *hosts)
{
	for (size_t i = 0; i < hosts->count; i++) {
		const struct host *host = &hosts->items[i];

		if (host->in_transit &&
		    host->in_transit + entry->written[i] > host->context.written)
			return false;
	}
	return true;
}

bool overlap_release(struct overlap *overlap, struct hosts *hosts, uint64_t overlap_ms,
		     uint64_t now_ms, struct progress *progress)
{
	/* A receiver that has stopped reading proves nothing by staying connected. */
	uint64_t flowed_ms = overlap->count ? hosts_watch_transit(hosts, now_ms) : now_ms;
	uint64_t weight_behind = 0;
	size_t released = 0;

	for (size_t i = 0; i < overlap->count; i++) {
		struct overlap_entry *entry = &overlap->entries[i];

		if (entry->arrived_ms == NEVER && !has_arrived(entry, hosts))
			break;
		entry->arrived_ms = MIN(entry->arrived_ms, now_ms);
		weight_behind += entry->progress.weight;
	}
	*progress = (struct progress){0};
	for (; released < overlap->count && overlap->entries[released].arrived_ms != NEVER;
	     released++) {
		const struct overlap_entry *entry = &overlap->entries[released];

		weight_behind -= entry->progress.weight;
		if (entry->arrived_ms + overlap_ms > flowed_ms && entry->progress.weight > 0 &&
		    weight_behind < LONGEST_OVERLAP * hosts->count)
			break;
		progress->position = entry->progress.position;
		progress->delivered += entry->progress.delivered;
		free(entry->written);
	}
	if (released == 0)
		return false;
	overlap->count -= released;
	memmove(overlap->entries, overlap->entries + released,
		overlap->count * sizeof(struct overlap_entry));
	return true;
}

bool overlap_arrived_by(const struct overlap *overlap, uint64_t time_ms)
{
	return overlap->count == 0 || overlap->entries[overlap->count - 1].arrived_ms <= time_ms;
}

void overlap_free(struct overlap *overlap)
{
	for (size_t i = 0; i < overlap->count; i++)
		free(overlap->entries[i].written);
	free(overlap->entries);
	*overlap = (struct overlap){0};
}
