/* libcurl's URLs, in an arena. */
#pragma once

#include "core/base/arena.h"
#include "core/net/libcurl.h"

/* libcurl must be loaded. */
CURLU *url_new(struct arena *arena);

/* "" if the URL has no such part. */
const char *url_part(struct arena *arena, CURLU *url, CURLUPart part);

/* Registers as secrets its credentials, as written and as sent, and the values in its query. */
void url_register_secrets(struct arena *arena, CURLU *url);
