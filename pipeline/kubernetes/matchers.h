/* Filebeat's `indexers` and `matchers`: by what an event is joined with a pod. */
#pragma once

#include "core/event/format.h"
#include "pipeline/kubernetes/lookup.h"

struct matchers {
	struct conf_node *indexer_list;
	struct conf_node *matcher_list;
	bool has_default_indexers;
	bool has_default_matchers;

	/* Worked out by the check. */
	bool goes_by_path;
	struct text_list indexes;
	struct field_matcher *by_fields;
	size_t by_fields_count;
};

extern const struct setting matchers_settings[];

/* Tells the lookup of the folders that logs_path names. */
int matchers_check(struct matchers *matchers, struct pod_lookup *lookup, struct conf_node *node,
		   struct err *err);

/* What the first `fields` or `field_format` matcher that fits makes of the event, or STR_NONE. */
struct str matchers_value(const struct matchers *matchers, const struct event *event,
			  struct arena *arena);
