/* The API servers of Kubernetes that the configuration asks. Each is watched once, however many
 * inputs and processors use it, and stays so across a reload. What it has said is kept in the
 * spool, in the commits that hold the positions. */
#pragma once

#include "agent/run/state.h"

/* Gives each of an input's lookups its cluster, which it opens if need be. */
void running_clusters_attach(struct agent *agent, const struct pod_needs *pods);

/* Closes those that `config` does not use, and forgets what they had saved. With NULL it closes
 * all, and forgets nothing. No input that uses them may be running. */
void running_clusters_retire(struct agent *agent, const struct config *config);

/* As intake_source_wait. */
int running_clusters_wait(const struct pod_needs *pods, const char *path, struct err *why);

/* Whether an input should take no event yet, as any might need the first list. */
bool running_clusters_are_starting(const struct pod_needs *pods);

/* Forgets the deleted pods that no input has a log of, at once. For the end of `run --once`. */
void running_clusters_clean_up(struct agent *agent);

void running_clusters_report(const struct agent *agent, cJSON *status);
