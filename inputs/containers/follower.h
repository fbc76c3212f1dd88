/* One container: a filestream behind an intake that adds the container's fields, runs the
 * processors of its hints, and keeps its positions apart from those of the others. */
#pragma once

#include "inputs/containers/choice.h"
#include "inputs/containers/discovery.h"
#include "inputs/containers/held_files.h"
#include "inputs/input.h"

#include <sys/queue.h>

/* Between a container's key and its filestream's in the key of a saved position. */
#define FOLLOWER_KEY_END '\0'

enum follower_state {
	FOLLOWER_WAITING, /* for what its pod says of it */
	FOLLOWER_READING,
	FOLLOWER_ENDED, /* only with `once` */
	FOLLOWER_STOPPING,
	FOLLOWER_CLOSED, /* also one that is not to be read */
};

/* What the followers of an input share. */
struct follower_group {
	struct intake *intake;
	const struct chooser *chooser;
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
	const char *log_path;
	struct container_description container; /* by its folder */
	const char *config_path;		/* Docker's, or NULL */
	uint64_t config_stamp;
	struct choice choice;
	struct arena plan_arena;
	struct plan plan;
	struct held_files held;
	enum follower_state state;
	char *problem; /* why it waits or could not be started, or NULL */
	uint64_t found_ms;
	bool is_excluded;    /* whatever its pod says */
	bool is_replacement; /* of a filestream that ran a moment ago */
	bool starts_again;   /* with another plan, once it is closed */
	bool is_present;     /* in the latest scan */
	bool is_retiring;    /* stopped because it was missing */

	struct intake intake;
	uint64_t counted_read; /* the follower's part of the input's progress */
	uint64_t counted_unread;
};

/* Waiting, and with nothing but its key and path. */
struct follower *follower_new(struct follower_group *group, struct str key, const char *log_path);

/* Needs `container`. Starts it once its pod is known, and from then on follows what that says. It
 * fails if it gives up on a container that should be read. */
int follower_review(struct follower *follower, struct err *err);
void follower_stop(struct follower *follower); /* in any state */
void follower_free(struct follower *follower); /* once closed */
