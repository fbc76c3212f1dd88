/* Follows the objects of one kind: a list, page by page, and then a watch from where that ended.
 * After any failure it waits and lists again, so nothing is missed. It never gives up. */
#pragma once

#include "core/base/log.h"
#include "core/event/value.h"
#include "pipeline/kubernetes/access.h"

#include <uv.h>

struct watch;

/* What it points to must outlive the watch. The callbacks may not close it, but for `settled`. */
struct watch_options {
	uv_loop_t *loop;
	const struct access_settings *access;
	const char *resource;  /* such as "pods" */
	const char *namespace; /* or NULL for all */
	const char *selector;  /* of fields, or NULL */
	bool only_metadata;

	void (*seen)(void *owner, const struct value *object, bool is_deleted);

	/* A request has failed, or a list is complete: what was not seen since its start is gone.
	 */
	void (*settled)(void *owner, bool is_listed);
	void *owner;
};

struct watch_state {
	uint64_t list_number;	  /* of the latest that was begun, from 1 */
	uint64_t listed_since_ms; /* when the latest complete list began; 0 before the first */
	struct err failure;	  /* empty unless it is failing */
};

struct watch *watch_open(const struct watch_options *options);
const struct watch_state *watch_state(const struct watch *watch);

/* Lists soon, unless it is doing so or failing. */
void watch_list_again(struct watch *watch);
void watch_close(struct watch *watch); /* accepts NULL */
