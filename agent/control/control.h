/* The control socket: control.sock in the spool folder, through which commands reach the agent
 * that holds the spool. Only its own user and root can connect. Everything runs on the loop.
 *
 * A client sends one JSON object and shuts down its side; it gets one object back, with either
 * "result" or "error". A change is answered only once it is committed. A NUL after the object
 * begins an attachment. */
#pragma once

#include "inputs/input.h"
#include "spool/spool.h"

struct control;

struct control_ops {
	/* The live status document, which the caller deletes. */
	cJSON *(*status)(struct control_ops *ops);
	/* Has an output, or with NULL all, send without waiting. The result is the status with a
	 * commit's "ticket". Asked again with that, it tells whether that is "committed", and if so
	 * has its events sent too. */
	cJSON *(*flush)(struct control_ops *ops, const char *output_id, uint64_t ticket);
	/* A cursor, a replay, a pause or a fetch changed: tell the consumers and the inputs. */
	void (*changed)(struct control_ops *ops);
	void (*each_device)(struct control_ops *ops, device_fn visit, void *context);
	/* As input_type.import; nothing is taken during a reload. The result also names this "run"
	 * of the agent. It has a "ticket" if asked to "commit", and says whether a given one is
	 * "committed". */
	int (*import)(struct control_ops *ops, const struct input_import *import, struct err *err);
};

/* The spool is open, and `folder` is its path. The socket keeps the loop alive until stopped. */
int control_start(struct control **control, uv_loop_t *loop, struct spool *spool,
		  const char *folder, struct control_ops *ops, struct err *err);

/* Pass on every spool_listener.committed. Accepts NULL. */
void control_committed(struct control *control, uint64_t ticket);

/* Call before spool_close. Neither the spool nor `ops` is used afterwards, and the control
 * frees itself as the loop runs on. Accepts NULL. */
void control_stop(struct control *control);
