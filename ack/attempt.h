/* One shipment from the consumer loop's side, and what follows from its verdicts:
 *   delivered   settled
 *   try later   sent again after the host's backoff, or to another host
 *   too large   halved; a lone event becomes a dead letter if that is plausible, else a suspect
 *   rejected    halved; a lone event becomes a dead letter
 *   refused     halved; a lone event becomes a suspect (refusal_check.h) */
#pragma once

#include "ack/lane.h"

struct attempt {
	struct shipment shipment;
	struct send_batch batch;
	enum purpose purpose;
	struct lane *lane; /* NULL for a health probe */
	struct host *host;
	unsigned failure_epoch; /* the host's, when this was sent */
	bool is_excused;	/* its failure is not held against the host */
	STAILQ_ENTRY(attempt) entry;
};

/* Acts on a shipment that has finished. Returns the newest event that was accepted, or 0. */
uint64_t attempt_settle(struct attempt *attempt, uint64_t now_ms);
