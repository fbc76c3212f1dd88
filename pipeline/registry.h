/* Every type of processor. */
#pragma once

#include "pipeline/processor.h"

/* Ends with NULL. */
extern const struct processor_type *const processor_types[];
extern const size_t processor_type_count;

/* The type that the node's key names. The error gives the nearest name. */
int processor_type_find(const struct processor_type **type, const struct conf_node *node,
			struct err *err);
