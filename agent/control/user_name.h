/* Who asked for a change, as the audit trail shows it: "alice", or "alice as root" behind sudo. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Returned by value, like a phrase. */
struct user_name {
	char text[520];
};

/* Names may come from a directory server, so `with_names` can block. Without them: "uid 1000". */
struct user_name user_name_of(const struct ucred *asker, bool with_names);
