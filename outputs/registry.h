/* Every type of output. A new one is one file, and one line in registry.c. */
#pragma once

#include "outputs/output.h"

/* For a walk from 0 until it gives NULL. */
const struct output_type *output_type_at(size_t index);

/* A program's own types, then NULL, for the configurations that this thread reads. They are
 * borrowed, and outrank built-in ones, so that a name that a later release takes breaks no program.
 */
void output_types_extend(const struct output_type *const *types);

/* The type that a scalar names. The error gives the nearest name, or says that this build left
 * the type out. */
int output_type_find(const struct output_type **type, const struct conf_node *name,
		     struct err *err);
