/* Seeded values that are awkward to read and write. */
#pragma once

#include "core/event/value.h"

/* Text with controls, quotes, characters of each length and stray bytes, around a vector's size. */
struct str random_text(struct arena *arena, uint64_t *seed);

/* Its keys do not repeat. Some are names that mean something in an event. */
struct value random_object(struct arena *arena, uint64_t *seed);
