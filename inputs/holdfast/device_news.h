/* What a relay tells its own receiver of the devices that send to it. */
#pragma once

#include "inputs/holdfast/device_table.h"

void devices_add_news(const struct device_table *table, struct relay_news *news);
