/* Makes an event when a device falls silent or returns, or when two senders share its name.
 *
 * Silence is measured on the monotonic clock, and only while the input could have heard the device:
 * after a start, or a time in which it read nothing, each device has the whole period again. */
#pragma once

#include "core/base/log.h"
#include "inputs/holdfast/device_table.h"

struct device_watch {
	struct device_table *table;
	uint64_t expect_every_ms;
	uv_timer_t *timer;
	uint64_t listening_since_ms;
	uint64_t listened_at_ms; /* the latest check at which the input could read */
	struct log_fault silence;
};

void device_watch_start(struct device_watch *watch, struct device_table *table,
			uint64_t expect_every_ms);

/* Accepts one that is zeroed. */
void device_watch_stop(struct device_watch *watch);
