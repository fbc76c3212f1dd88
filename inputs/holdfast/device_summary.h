/* What a device's reports add up to. */
#pragma once

#include "inputs/holdfast/device_table.h"

/* False for a device that is known only by its events, which came through a relay or in a file.
 * Nothing then says what it has waiting or has lost, nor when it should next be heard. */
bool device_reports(const struct device *device);

struct device_figures device_figures(const struct device *device);

/* Adds the members of a line of `devices --json`. */
void device_describe(const struct device *device, cJSON *entry);
