/* Where the control socket is, for both of its ends. */
#pragma once

#include "core/net/address.h"

#define CONTROL_SOCKET_NAME "control.sock"
#define CONTROL_LONGEST_ATTACHMENT (64 * MIB)

/* Shows that an agent listens, even if its socket is removed, until the returned descriptor is
 * closed. The spool's own lock cannot: testing it takes it, which could fail a starting agent. */
int control_advertise(const char *folder, struct err *err);
bool control_is_advertised(int folder_fd);
