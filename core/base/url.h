/* Showing addresses that may hold credentials. */
#pragma once

#include "core/base/secret.h"

/* As secret_add_masked; if the text is a URL, its user, password and query are masked too. */
void url_add_masked(struct buf *out, struct str text);

/* The same, and a URL ends with its port, since its path may be a secret too. */
void url_add_origin(struct buf *out, struct str text);
