/* What a device's reports add up to. */
#pragma once

#include "inputs/holdfast/device_table.h"

/* False for a device that is known only by its events, as from a file.
 * Nothing then says what it has waiting or has lost, nor when it should next be heard. */
bool device_reports(const struct device *device);

/* Its latest sign of life; false if there is none. */
bool device_read_life(const struct device *device, struct relay_life *life);

/* All that it has told of, filled or not. */
const struct relay_ranges *device_gaps(const struct device *device, struct str class_name);

struct device_figures device_figures(const struct device *device);

/* Adds the members of a line of `devices --json`. */
void device_describe(const struct device *device, cJSON *entry);
