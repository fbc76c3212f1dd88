/* {"a.b": 1} as {"a": {"b": 1}}. */
#pragma once

#include "core/event/value.h"

/* Changes a value that shares nothing, such as one just parsed, at every depth. A key stays as it
 * is if another is in its way, if its object has more than 1,024 members, or once objects with
 * 20,000 members and dots in all have been expanded. */
void value_expand_keys(struct arena *arena, struct value *value);
