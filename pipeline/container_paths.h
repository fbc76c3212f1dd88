/* Remembers what the paths of logs say about their containers. */
#pragma once

#include "core/base/log.h"
#include "core/base/map.h"
#include "pipeline/container_fields.h"

/* A folder in which each entry is named after a container's id, or a pod's uid. */
struct log_folder {
	struct str path; /* ends in a slash */
	bool has_pods;
};

/* A sender may choose log.file.path, so what is remembered is bounded.
 * A zeroed one is ready. */
struct container_paths {
	const struct log_folder *folders; /* beside those of Docker and the kubelet */
	size_t folder_count;
	struct map known;
	struct arena arena;
	struct log_fault unreadable;
};

/* Both are valid until the next call, and have no fields for a path of another kind. The second
 * has only container.id and kubernetes.*, and a name only if it knows the pod's. */
const struct container_description *container_paths_describe_docker(struct container_paths *paths,
								    struct str path);
const struct container_description *container_paths_describe_pod(struct container_paths *paths,
								 struct str path);
void container_paths_free(void *pointer); /* as arena_defer wants it */
