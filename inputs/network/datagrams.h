/* Makes an event of each datagram on a UDP or Unix socket.
 *
 * When the intake has no room, nothing is read. A Unix sender then waits; UDP fills the kernel's
 * buffer and overflows, and what the kernel dropped is counted and logged. */
#pragma once

#include "core/base/log.h"
#include "inputs/network/backpressure.h"
#include "inputs/network/record.h"

struct datagrams {
	/* Set before the start. */
	struct address address;
	uint64_t read_buffer;
	uint64_t max_size;
	void (*decode)(struct datagrams *datagrams, struct event *event, struct arena *arena);
	void (*closed)(struct datagrams *datagrams);

	struct intake *intake;
	struct backpressure backpressure;
	uv_poll_t poll;
	int fd;
	bool is_open;
	char *space; /* for one datagram */
	struct batch batch;
	uint64_t received;
	uint64_t truncated;
	uint64_t dropped;
	uint32_t kernel_drops; /* as last read: it wraps */
	struct log_fault fault;
};

/* For SETTING_GROUP("", ...): read_buffer. */
extern const struct setting datagram_settings[];

/* Each of the others does nothing, but for `closed`, if the socket was never opened. */
int datagrams_start(struct datagrams *datagrams, struct intake *intake, struct err *err);
void datagrams_resume(struct datagrams *datagrams);
void datagrams_report(struct datagrams *datagrams, cJSON *entry);

/* Emits what the kernel still holds, or logs it as dropped. `closed` follows, now or later. */
void datagrams_stop(struct datagrams *datagrams);
