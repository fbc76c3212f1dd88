/* Tells a bad event from a bad destination.
 *
 * An event that is refused on its own is only a suspect. If the destination then accepts a later
 * event, and refuses the suspect again, the event is at fault. If it accepts nothing, everything
 * is kept. Usually the next events in line settle the matter. When they are refused too, or there
 * are none, the check probes with single events from further on, and from time to time tries
 * the oldest suspect again.
 *
 * A probe that is accepted is a witness. It convicts only the suspects of that moment, so a long
 * run of bad events needs several: the witness's neighbours if they are good, or else the same
 * event again, which repeats it. */
#pragma once

#include "ack/window.h"
#include "outputs/output.h"

struct lane;

/* A zeroed one is ready. */
struct refusal_check {
	struct span witnesses; /* neighbours, each delivered out of turn */
	unsigned testimonies;  /* their acceptances, with none in line between them */
	enum { CALL_AFTER, CALL_BEFORE, CALL_AGAIN, CALLED_ALL } call; /* the next to try */
	unsigned rounds; /* rechecks since anything was accepted */
	uint64_t recheck_at_ms;
	uint64_t reach; /* how far beyond the oldest suspect the first sweep has probed */
	uint64_t newest_probed;
	bool probes_witness; /* the probe in flight is one, or next to them */
	bool is_swept;
	bool is_probe_due;
	bool is_in_flight;
	struct spool_page probe_page;
	struct slot probe_slot;

	/* The furthest batch that was refused as a whole. */
	struct {
		struct span events;
		const struct host *host;
		size_t uncleared; /* those that this host has not accepted since */
	} batch;
};

/* There are so many suspects that the next events in line are not worth trying. */
bool refusal_check_blocks(const struct refusal_check *check, const struct window *window);

/* Each adds one event to the batch if that step is due. The lane must have a suspect. */
bool refusal_check_load_probe(struct lane *lane, struct send_batch *batch, bool is_blocked);
bool refusal_check_load_recheck(struct lane *lane, struct send_batch *batch, uint64_t now_ms);

void refusal_check_add_suspect(struct lane *lane, struct slot *slot, uint64_t now_ms);

/* Hears of each shipment that has finished, probes aside. */
void refusal_check_note_batch(struct refusal_check *check, const struct shipment *shipment,
			      const struct host *host);

/* Whether the host refused a batch that ended with event `seq`, and has since accepted all the
 * rest of it. That stands in for a later event where none will come. */
bool refusal_check_singles_out(const struct refusal_check *check, uint64_t seq,
			       const struct host *host);

/* The host accepted event `seq`, which ends the check. */
void refusal_check_close(struct lane *lane, uint64_t seq, bool was_probe, struct host *host);

void refusal_check_free(struct refusal_check *check); /* leaves it ready */
