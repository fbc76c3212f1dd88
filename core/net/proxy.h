/* Which proxy an HTTP request goes through. The rules are those of Go, and so of Filebeat. */
#pragma once

#include "core/base/arena.h"
#include "core/base/err.h"

/* Checks a proxy's URL and gives it with scheme and port. The error does not repeat it. */
int proxy_parse(const char **proxy, struct arena *arena, const char *text, struct err *err);

/* The same for the proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY name for a whole URL, or else
 * their forms in lower case. "" if there is none, as for loopback. */
int proxy_from_environment(const char **proxy, struct arena *arena, const char *url,
			   struct err *err);
