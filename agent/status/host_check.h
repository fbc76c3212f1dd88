/* A web site can point its own name at this machine, and a visitor's browser then lets it read
 * what is served here. Such a request has that name in its Host header. */
#pragma once

#include "core/net/listener.h"

/* Whether no web site can be behind a request with this header, which may be NULL. */
bool host_is_trusted(const char *header, const struct listener_config *listener,
		     struct text_list allowed);

bool listener_is_on_loopback(const struct listener_config *listener);
