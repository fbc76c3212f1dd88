/* A screenful of the devices that a centre knows: the silent first, then those with gaps, and each
 * kind by name. It takes one pass over the devices, and sorts only what it returns. */
#pragma once

#include "agent/control/control.h"

/* Of the devices that have `search` in their name, in any case, those that follow `after`. That is
 * "" or the "next" of an earlier list. The caller deletes the result. */
cJSON *device_list(struct control_ops *ops, const char *search, const char *after);
