/* All the ways that a source's events may take through the tables of routes: through a label for
 * some of them, a new tag, or @ERROR. */
#pragma once

#include "agent/convert/directive.h"
#include "core/config/node.h"

struct detours {
	const struct directive *root;
	unsigned steps; /* of all searches, which share a limit */
};

/* Whether events that enter the label, NULL for the root, with these tags may come to the route.
 * In doubt they may. */
bool detours_lead_to(struct detours *detours, const char *label, const struct conf_node *tags,
		     const struct directive *route);
