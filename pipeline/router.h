/* Tables of routes: `routes`, which is @ROOT, and one for each of `labels`.
 * Routing always ends: labels form no loop, and a table is only ever walked forward. */
#pragma once

#include "pipeline/chain.h"
#include "pipeline/pipeline.h"

struct router;
struct table;

enum routing { ROUTING_MATCHED, ROUTING_UNMATCHED, ROUTING_DROPPED };

/* The router lives in the arena. */
int router_build(struct router **router, struct arena *arena, const struct pipeline_config *config,
		 struct err *err);

/* The table that an input's `label` names; @ROOT if that is NULL. */
int router_find_entry(struct router *router, const struct conf_node *label, struct table **table,
		      struct err *err);

/* Runs the filters that match the event and sets its outputs. If anything has failed on it by
 * then, @ERROR may give it other outputs. */
enum routing router_route(struct router *router, struct table *table, struct event *event,
			  struct chain_context *context);

/* True if all events with this tag go to *outputs unchanged. */
bool router_is_direct(struct table *table, struct str tag, uint64_t *outputs);
