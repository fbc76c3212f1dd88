/* The devices that a spool's `holdfast` inputs know. They are read from the disk, which has all
 * that a running agent has answered, so that agent is not disturbed. */
#pragma once

#include "inputs/holdfast/device_table.h"
#include "spool/view.h"
#include "tools/cli/command.h"

struct known_device {
	const struct device *device;
	struct intake *intake; /* of its input; it can only read */
};

typedef ARRAY(struct known_device) known_devices;

/* In the order of their names, and all of them if `name` is NULL; a name that no device has is a
 * failure. All lives in the arena. A result other than EXIT_DONE has been explained. */
enum exit_status known_devices_read(const struct spool_choice *where, const char *name,
				    struct arena *arena, known_devices **devices);
