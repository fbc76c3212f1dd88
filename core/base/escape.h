/* JSON string escaping, the hottest loop on the way out. */
#pragma once

#include "core/base/buf.h"

/* Adds text as a quoted JSON string. A byte that is not part of valid UTF-8 becomes U+FFFD. */
void json_add_string(struct buf *out, struct str text);
