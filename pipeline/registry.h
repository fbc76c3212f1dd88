/* Every type of processor. */
#pragma once

#include "pipeline/processor.h"

/* For a walk from 0 until it gives NULL. */
const struct processor_type *processor_type_at(size_t index);

/* A program's own types, then NULL, for the configurations that this thread reads. They are
 * borrowed, and outrank built-in ones, so that a name that a later release takes breaks no program.
 */
void processor_types_extend(const struct processor_type *const *types);

/* The type that the node's key names. The error gives the nearest name. */
int processor_type_find(const struct processor_type **type, const struct conf_node *node,
			struct err *err);
