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

/* Of all its filters. */
void router_each_pod_lookup(const struct router *router, pod_lookup_fn visit, void *context);

/* Runs the filters that match the event and sets its outputs, and its class if a match
 * names one. If anything has failed on it by then, @ERROR may give it others. An event whose
 * progress is past the processors goes on from there, and not from the start of `table`. */
enum routing router_route(struct router *router, struct table *table, struct event *event,
			  struct chain_context *context);

struct direct_route {
	uint64_t outputs;
	uint8_t class_index; /* left as it is unless a match names one */
};

/* True if all events with this tag take one route, unchanged. */
bool router_is_direct(struct table *table, struct str tag, struct direct_route *direct);

/* What can become of the class of an event that enters a table. */
struct class_reach {
	uint64_t given; /* bit i: a match can give it class_index i */
	bool may_keep;	/* it can keep the one that it came with */
};

/* For events with this tag, or with any if it is STR_NONE. `may_have_failed` says that processors
 * ran on them before. */
struct class_reach router_reach(struct router *router, struct table *table, struct str tag,
				bool may_have_failed);
