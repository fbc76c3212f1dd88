/* What is kept of a pod, namespace or node. As JSON it is saved in the spool, so a later release
 * may add members but must read these:
 *
 *	keys         by which it is found, each "<index>/<value>"; the first is its identity
 *	name, uid, labels, annotations
 *	hostname     of a node
 *	namespace, node, ip
 *	owners       such as {"replicaset": NAME, "deployment": NAME}
 *	containers   each with name, image, runtime, and keys of its own */
#pragma once

#include "core/event/value.h"

enum resource { RESOURCE_PODS, RESOURCE_NAMESPACES, RESOURCE_NODES, RESOURCE_COUNT };

/* Those of pods have Filebeat's names for its indexers. */
#define INDEX_CONTAINER "container"
#define INDEX_IP_PORT "ip_port"
#define INDEX_POD_NAME "pod_name"
#define INDEX_POD_UID "pod_uid"
#define INDEX_NAMESPACE "namespace"
#define INDEX_NODE "node"

/* STR_NONE for an empty value. */
struct str record_key(struct arena *arena, const char *index, struct str value);
enum resource record_key_resource(struct str key);

/* The record borrows from the server's object. */
struct value record_make(struct arena *arena, enum resource resource, const struct value *object);

/* These take anything, NULL too, and give what is empty for what is not as described above. */
struct str record_text(const struct value *record, const char *name);
struct value record_members(const struct value *record, const char *name);
struct str record_identity(const struct value *record);

/* The container with this name, or else with this key; or NULL. */
const struct value *record_container(const struct value *pod, struct str name, struct str key);

#define RECORD_EACH(item, container)                          \
	for (const struct member *item = (container).members; \
	     (container).count && (item) < (container).members + (container).count; (item)++)
