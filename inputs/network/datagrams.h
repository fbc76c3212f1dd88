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

	struct intake *intake;
	struct backpressure backpressure;
	uv_poll_t *poll; /* NULL unless the socket is open */
	int fd;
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

/* These fit struct input_type. The last three do nothing if the socket was never opened. */
int datagrams_start(void *self, struct intake *intake, struct err *err);
void datagrams_resume(void *self);
void datagrams_report(void *self, cJSON *entry);

/* Emits what the kernel still holds, or logs it as dropped.  */
void datagrams_stop(struct datagrams *datagrams);
