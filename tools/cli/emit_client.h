/* The sending end of inputs/program/emit_protocol.h. It blocks, and is for `holdfast emit`. */
#pragma once

#include "core/base/buf.h"
#include "core/net/address.h"

struct emit_client {
	struct address address;
	const char *tag; /* NULL for the input's, as is the next */
	const char *class_name;
	bool is_json;
	uint64_t timeout_ms; /* for each answer, and for an agent that has left; 0 for none */

	int fd; /* -1 while it is not connected */
	size_t longest_event;
	struct buf events; /* added and not yet committed */
	uint32_t count;	   /* of those */
	struct buf received;

	uint64_t taken;	  /* events that the agent has committed, */
	uint64_t dropped; /* and those among them that it did not keep */
	bool is_in_doubt; /* the `count` events after them were sent, but not answered */
};

/* Failures: -ESRCH if no agent answers, -ENOSPC if its spool has no room, -EINVAL if it refuses
 * the request or the event after those taken. emit_close follows emit_connect in any case. */
int emit_connect(struct emit_client *client, struct err *err);
void emit_add(struct emit_client *client, struct str event);
int emit_commit(struct emit_client *client, struct err *err);
void emit_close(struct emit_client *client);
