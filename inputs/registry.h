/* Every type of input. A new one is one file, and one line in registry.c. */
#pragma once

#include "inputs/input.h"

/* For a walk from 0 until it gives NULL. */
const struct input_type *input_type_at(size_t index);

/* A program's own types, then NULL, for the configurations that this thread reads. They are
 * borrowed, and outrank built-in ones, so that a name that a later release takes breaks no program.
 */
void input_types_extend(const struct input_type *const *types);

/* The type that a scalar names. The error gives the nearest name, or says that this build left
 * the type out. */
int input_type_find(const struct input_type **type, const struct conf_node *name, struct err *err);
