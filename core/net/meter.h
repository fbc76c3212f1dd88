/* Counts the bytes that one output puts on the wire, and paces them. It only ever delays. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A rate that several meters may share. They take turns at it. */
struct pacer {
	uint64_t rate;		  /* bytes a second; 0 is no limit */
	uint64_t busy_until_us;	  /* monotonic: when the bytes so far have been paid for */
	const struct meter *last; /* which sent last; only ever compared */
};

/* A zeroed meter counts and does not pace. */
struct meter {
	struct pacer *pacer;
	uint64_t sent;
	uint64_t received;
};

/* How many of `wanted` bytes may be written now. If none, meter_wait_ms says when to ask again. */
size_t meter_allowance(const struct meter *meter, size_t wanted);
uint64_t meter_wait_ms(const struct meter *meter);

/* Bytes beyond the allowance, such as handshakes, are a debt that later writes wait for. */
void meter_count_sent(struct meter *meter, size_t bytes);
void meter_count_received(struct meter *meter, size_t bytes);
