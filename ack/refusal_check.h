/* Tells a bad event from a bad destination, by one rule: an event is at fault if it fails alone,
 * a host then accepts another event, and it fails at that host again. Between its first failure
 * and that acceptance it is a suspect. If nothing is accepted, everything is kept, and after
 * what looks like an outage all this must happen twice.
 *
 * Usually the next events in line bring the acceptance. When they fail too, single events from
 * further on are sent as probes, and after each backoff the oldest suspect is rechecked. A probe
 * settles only the suspects of that moment, so a long run of bad events needs several: the
 * accepted probe's neighbours if they are good, or else the same event again, which repeats it. */
#pragma once

#include "ack/hosts.h"

/* A zeroed one is ready. */
struct refusal_check {
	struct span accepted_probes; /* neighbours, each delivered out of turn */
	unsigned acceptances;	     /* of those, with no event accepted in turn between them */
	enum { PROBE_AFTER, PROBE_BEFORE, PROBE_SAME, PROBE_ELSEWHERE } next_probe;
	bool probes_neighbour; /* the latest probe was one of the first three */
	uint64_t distance;     /* how far beyond the oldest suspect the search has probed */
	bool has_searched;
	bool is_probe_due;
	unsigned rechecks; /* since there were no suspects */
	uint64_t recheck_at_ms;
	bool is_recheck_next; /* nothing may overtake the oldest suspect: an outage may be over */
	bool awaits_steady_host; /* the last acceptance left suspects, as its host is flaky */

	/* The latest batch that failed as a whole. */
	struct span failed;
	const struct host *failed_at;
	size_t unaccepted; /* those of its events that this host has not accepted since */
};

/* What becomes of an event that failed alone: it waits for another try, or is a suspect or a dead
 * letter. With `has_evidence`, the host need not have accepted another event. */
enum slot_state refusal_check_decide(const struct window *window, struct slot *slot,
				     enum verdict verdict, const struct host *host,
				     bool has_evidence);

/* There are so many suspects that the next events in line are not worth trying. */
bool refusal_check_blocks(const struct refusal_check *check, const struct window *window);

/* Where to read the next probe, or 0 if none is due. `is_stuck`: no event can go in its turn. */
uint64_t refusal_check_next_probe(struct refusal_check *check, size_t suspects, uint64_t oldest,
				  uint64_t newest, bool is_stuck);

/* Whether the oldest suspect is to be sent now. */
bool refusal_check_start_recheck(struct refusal_check *check, uint64_t now_ms);

/* The host accepted these events in their turn. True if it has now accepted all of a batch that
 * had failed there, so that no event was at fault. */
bool refusal_check_clears(struct refusal_check *check, const struct shipment *shipment,
			  const struct host *host);

/* Whether a batch failed at the host, which has since accepted all of it but event `seq`. */
bool refusal_check_singles_out(const struct refusal_check *check, uint64_t seq,
			       const struct host *host);

/* Follows window_release_suspects. `probe` is the accepted event if it was one, or 0. */
void refusal_check_accepted(struct refusal_check *check, const struct window *window,
			    uint64_t probe);
