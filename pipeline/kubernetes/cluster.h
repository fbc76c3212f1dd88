/* What one API server says of a node's pods, their namespaces and the node. Answers come from
 * memory, at once; the watches keep that up to date. */
#pragma once

#include "core/base/cjson.h"
#include "pipeline/kubernetes/access.h"
#include "pipeline/kubernetes/store.h"

#include <uv.h>

struct cluster;

/* All who have the same can share a cluster. */
struct cluster_settings {
	struct access_settings access;
	const char *node;
	const char *namespace;
	int scope; /* enum cluster_scope */
};

enum cluster_scope { SCOPE_NODE, SCOPE_CLUSTER };

extern const struct setting cluster_settings[];

/* The same for the same settings, from one run to the next. */
uint64_t cluster_settings_hash(const struct cluster_settings *settings);

struct cluster_owner {
	uv_loop_t *loop;
	/* Keeps a record with the positions; STR_NONE forgets it. */
	void (*save)(void *context, struct str identity, struct str text);
	void (*answered)(void *context); /* or it has failed to */
	void *context;
};

/* The settings must outlive it. It follows nothing until it is told to. */
struct cluster *cluster_open(const struct cluster_settings *settings, struct cluster_owner owner);
void cluster_restore(struct cluster *cluster, struct str text);
void cluster_follow(struct cluster *cluster, enum resource resource);

/* Whether the server has had no chance yet to bring the restored records up to date. */
bool cluster_is_starting(const struct cluster *cluster);

/* The entry is valid until the loop runs again. NULL if there is none. */
const struct entry *cluster_find(struct cluster *cluster, struct str key);

/* Why it cannot know of a change to the resource now, or NULL. */
const char *cluster_failure(const struct cluster *cluster, enum resource resource);

/* Why cluster_find has nothing for a key. */
enum absence {
	ABSENCE_NEW,	   /* the watch may be a moment behind */
	ABSENCE_UNSETTLED, /* the server fails, or is slow */
	ABSENCE_CONFIRMED, /* by a list that began well after the key was first asked for */
};

/* Call it again and again; it makes the server confirm. `path` is for the log. */
enum absence cluster_explain(struct cluster *cluster, struct str key, const char *path);

/* Forgets what is deleted or absent, unless it was asked for since the sweep before. */
void cluster_sweep(struct cluster *cluster);
void cluster_report(const struct cluster *cluster, cJSON *entry);
void cluster_close(struct cluster *cluster);
