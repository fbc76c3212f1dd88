/* Where the control socket is, for both of its ends. */
#pragma once

#include "core/net/address.h"

#define CONTROL_SOCKET_NAME "control.sock"
#define CONTROL_LONGEST_ATTACHMENT (64 * MIB)

/* A socket's path is limited to 107 bytes and a spool's is not, so the address goes through a
 * descriptor of the folder. Returns that descriptor, to be closed after the last use of the
 * address, or -errno. */
int control_address(struct address *address, const char *folder, struct err *err);

/* Shows that an agent listens, even if its socket is removed, until the returned descriptor is
 * closed. The spool's own lock cannot: testing it takes it, which could fail a starting agent. */
int control_advertise(const char *folder, struct err *err);
bool control_is_advertised(int folder_fd);
