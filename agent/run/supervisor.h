/* systemd's notification protocol, which is one datagram for each message. Without a
 * NOTIFY_SOCKET in the environment these do nothing. */
#pragma once

#include <stdint.h>

void supervisor_notify(const char *message);

/* How often to send "WATCHDOG=1"; 0 if nobody watches. */
uint64_t supervisor_watchdog_interval_ms(void);
