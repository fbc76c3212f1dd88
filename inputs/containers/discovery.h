/* Finds containers by their logs. A container here is one log with its rotated files, so each
 * restart of a pod's container is a new one. */
#pragma once

#include "core/base/buf.h"
#include "core/base/err.h"

enum runtime { RUNTIME_DOCKER, RUNTIME_KUBERNETES, RUNTIME_COUNT };

/* Adds what a container is known by for as long as it exists, such as "docker/<id>". False if the
 * path is not that of a log, live or rotated, in the runtime's folder. */
bool discovery_add_key(struct buf *key, enum runtime runtime, const char *folder, const char *path);

/* The runtime whose key this is, or RUNTIME_COUNT. */
enum runtime discovery_key_runtime(struct str key);

struct found_container {
	enum runtime runtime;
	struct str key;
	const char *path;     /* of the file that it was found by */
	const char *log_path; /* the live log, which is missing for a moment when it is rotated */
};

typedef void (*discovery_fn)(void *context, const struct found_container *found);

/* Visits every container once for each of its files. After a failure some may have been missed.
 * -ENOENT if there is no such folder. */
int discovery_scan(enum runtime runtime, const char *folder, discovery_fn visit, void *context,
		   struct err *err);

/* Visits the container that has, or had, a log at this path, if there is one. */
void discovery_visit(enum runtime runtime, const char *folder, const char *path, discovery_fn visit,
		     void *context);
