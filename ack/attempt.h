/* One shipment from the consumer loop's side, and what follows from its verdicts. What is to be
 * tried later goes again after the host's backoff, or to another host. Any other failure halves
 * the batch until an event is alone. That is a dead letter if the reply blames it, and otherwise
 * a matter for refusal_check.h. */
#pragma once

#include "ack/lane.h"

struct attempt {
	struct shipment shipment;
	struct send_batch batch;
	enum purpose purpose;
	struct lane *lane; /* NULL for a shipment of no events */
	struct host *host;
	unsigned failure_epoch; /* the host's, when this was sent */
	uint64_t bytes_before;	/* what the output had moved by then */
	bool is_excused;	/* its failure is not held against the host */
	STAILQ_ENTRY(attempt) entry;
};

/* The pause that the destination asked for, within reason. */
uint64_t attempt_retry_after_ms(const struct attempt *attempt);

/* Notes and logs that the host has failed. */
void attempt_report_fault(struct lane_context *context, const struct host *host, const char *reason,
			  uint64_t now_ms);

/* Acts on a shipment of events that has finished. True if the host accepted any. */
bool attempt_settle(struct attempt *attempt, uint64_t now_ms);
