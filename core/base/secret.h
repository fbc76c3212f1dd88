/* The secrets that an instance has seen, so that text can be rid of them whoever wrote it: a
 * receiver may echo a credential, and a library quote a URL. They are kept until the instance ends,
 * since a reply may outlive a reload. Any thread may call these. */
#pragma once

#include "core/base/buf.h"

struct instance;

#define SECRET_MASK "********"

void secret_register(struct str value);

/* For the value of a header or parameter, which may as well be an ordinary word. Unless its name
 * speaks of a credential, it is taken for one if it is under 4 bytes long, or has no capital and at
 * most one digit. */
void secret_register_named(const char *name, struct str value);

/* Adds text with each secret masked, as it is or escaped for JSON, a URL or HTML. One of under 8
 * bytes counts only as a whole word. A long text that was cut in a secret loses that start too. */
void secret_add_masked(struct buf *out, struct str text);

/* Once no thread works for the instance any more. */
void secret_forget_all(struct instance *instance);
