/* Finds the valid name nearest to a mistyped one, or to another shipper's word. */
#pragma once

#include "core/config/node.h"

struct suggestion {
	const char *typed; /* set this, and zero the rest */
	char nearest[128];
	size_t distance;
};

void suggest_consider(struct suggestion *suggestion, const char *valid);

/* Writes `unknown <what> "typed"; did you mean "nearest"?` and returns -EINVAL.
 * With a node, the message starts with its place. */
int suggest_error(const struct suggestion *suggestion, const struct conf_node *node,
		  const char *what, struct err *err);
