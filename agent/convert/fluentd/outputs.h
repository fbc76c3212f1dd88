/* Fluentd's outputs that send events somewhere. */
#pragma once

#include "agent/convert/converter.h"

/* Returns the new output's id, or NULL after a failure. `steps` gets the processors that must run
 * just before it; they change nothing that another output would send. */
const char *output_convert(struct converter *converter, struct directive *section, const char *type,
			   struct conf_node *steps);
