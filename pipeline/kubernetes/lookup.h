/* Finds the pod behind a log, for add_kubernetes_metadata and for the containers input, and says
 * whether the log must wait for it. */
#pragma once

#include "pipeline/container_paths.h"
#include "pipeline/kubernetes/cluster.h"
#include "pipeline/kubernetes/fields.h"

enum unknown_pods { UNKNOWN_PODS_READ, UNKNOWN_PODS_WAIT };

struct pod_lookup {
	struct cluster_settings cluster_settings;
	struct field_settings fields;
	bool always_waits;
	int unknown_pods; /* enum unknown_pods */
	uint64_t cleanup_ms;

	/* Set by its user. */
	unsigned own_needs;  /* enum pod_field */
	bool goes_by_events; /* and not only by paths, so no event may come before the first list */
	struct container_paths paths;

	const struct conf_node *node;
	struct cluster *cluster; /* set by the agent if an API server is configured; else NULL */
};

extern const struct setting pod_lookup_settings[];
int pod_lookup_check(struct pod_lookup *lookup, const struct conf_node *node, struct err *err);

/* By a key of the pod or of one of its containers. False if there is no such pod. */
bool pod_lookup_by_key(const struct pod_lookup *lookup, struct str key, struct pod_facts *facts);

/* The same for the pod of a container. */
bool pod_lookup_find(const struct pod_lookup *lookup, const struct container_description *container,
		     struct pod_facts *facts);

/* Whether the API server ought to know the container, so that its events lack something if not. */
bool pod_lookup_expects(const struct pod_lookup *lookup,
			const struct container_description *container);

/* Whether the pod is in a namespace that the settings leave out. */
bool pod_lookup_excludes(const struct pod_lookup *lookup,
			 const struct container_description *container);

/* As intake_source_wait, for a log whose events meet rules that name these enum pod_field. */
int pod_lookup_wait(struct pod_lookup *lookup, unsigned needs, const char *path, struct err *why);
