/* As much of XML as the replies of S3 use: elements and character references. No element may hold
 * another of its own name. */
#pragma once

#include "core/base/arena.h"

/* Passes over the next element, and gives its name and contents. False if there is none, and then
 * *rest is empty unless the text was malformed. */
bool xml_take(struct str *rest, struct str *name, struct str *contents);

/* The contents of the first element of this name; STR_NONE if there is none. */
struct str xml_find(struct str elements, const char *name);

/* The same as text, in the arena; NULL if there is none. */
const char *xml_text(struct arena *arena, struct str elements, const char *name);
