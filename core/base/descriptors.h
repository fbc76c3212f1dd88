/* An agent's descriptors. Log files and accepted connections come in any number, so each kind
 * is held to a share, and the spool, the outputs and the control socket always find one free. */
#pragma once

#include "core/base/err.h"

#include <stddef.h>

/* Raises the limit as far as is useful, and keeps `count` out of the shares. Fails, and changes no
 * share, if the limit is too low for that. A guest leaves the limit alone, and most of it to its
 * program. */
int descriptors_reserve(size_t count, struct err *err);

/* How many log files may be open, and as many connections. */
size_t descriptors_share(void);
