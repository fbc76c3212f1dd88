/* Change notification for folders. It only makes things happen sooner: scans and polls find
 * whatever it misses. */
#pragma once

#include "core/base/map.h"

#include <uv.h>

struct watcher {
	/* The file with this path was written to; or, with STR_NONE, names have changed. */
	void (*changed)(struct watcher *watcher, struct str path);
	struct map watches; /* by folder */
};

/* Returns 0 or -errno. */
int watcher_add(struct watcher *watcher, uv_loop_t *loop, const char *folder);

/* Ends the watches that have not been added again since the last call. */
void watcher_prune(struct watcher *watcher);

void watcher_free(struct watcher *watcher);
