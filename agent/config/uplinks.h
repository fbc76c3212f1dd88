/* The `uplinks` section, and which uplink each output is a member of. */
#pragma once

#include "agent/config/config.h"

/* The keys of one uplink. */
extern const struct setting uplink_settings[];

/* Fills each output's destination.uplink. Needs the classes and the outputs. */
int uplinks_load(struct config *config, struct err *err);
