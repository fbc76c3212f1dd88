/* One container: a filestream behind an intake that adds the container's fields, runs the
 * processors of its hints, and keeps its positions apart from those of the others. */
#pragma once

#include "inputs/containers/discovery.h"
#include "inputs/containers/plan.h"
#include "inputs/input.h"

#include <sys/queue.h>

/* Between a container's key and its filestream's in the key of a saved position. */
#define FOLLOWER_KEY_END '\0'

enum follower_state {
	FOLLOWER_READING,
	FOLLOWER_ENDED, /* only with `once` */
	FOLLOWER_STOPPING,
	FOLLOWER_CLOSED, /* also one that never started */
};

/* What the followers of an input share. */
struct follower_group {
	struct intake *intake;
	struct chain_context chain_context;
	uint64_t dropped; /* by the processors of hints and modules */
	uint64_t failed;
	/* A follower has ended, perhaps with a failure, or has closed. It must not be freed here.
	 */
	void (*changed)(struct follower_group *group, const struct err *failure);
};

struct follower {
	TAILQ_ENTRY(follower) in_list;
	struct arena arena;
	struct follower_group *group;
	struct str key;
	struct container_description container;
	struct plan plan;
	enum follower_state state;
	const char *problem; /* why it could not be started, or NULL */
	bool is_present;     /* in the latest scan */
	bool is_retiring;    /* stopped because it was missing */

	struct intake intake;
	uint64_t counted_read; /* the follower's part of the input's progress */
	uint64_t counted_unread;
};

/* Closed, and with nothing but its key. */
struct follower *follower_new(struct follower_group *group, struct str key);

/* Needs `container` and `plan`. After a failure the follower is stopping or closed. */
int follower_start(struct follower *follower, struct err *err);
void follower_stop(struct follower *follower); /* in any state */
void follower_free(struct follower *follower); /* once closed */
