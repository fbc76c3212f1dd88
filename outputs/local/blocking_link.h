/* A link whose writes may block: shipments are encoded and written off the loop, one at a time
 * and in order. A failure fails those that queue behind it too. */
#pragma once

#include "core/base/blocking_job.h"
#include "outputs/codec.h"

#include <pthread.h>
#include <stdatomic.h>

struct blocking_link;

/* Both run off the loop, and may outlive the configuration and the context. */
struct blocking_link_ops {
	/* Makes whole lines durable; none at all asks only whether it could. */
	int (*write)(struct blocking_link *link, struct str lines, struct err *err);

	/* Releases what the type's own link holds. */
	void (*close)(struct blocking_link *link);

	bool is_failure_final;
};

/* The first member of the type's own link. */
struct blocking_link {
	const struct blocking_link_ops *ops;
	const struct codec *codec;
	struct link_context *context;

	struct shipment **queue;
	size_t queued;
	size_t capacity;
	bool is_closing;
	struct blocking_job *job;

	/* Once abandoned, the worker must not touch the shipment or the codec. */
	pthread_mutex_t encoding;
	atomic_bool is_abandoned;

	/* These belong to the worker while the queue is not empty. */
	struct shipment *current;
	struct buf lines;
	int result;
	struct err err;
};

/* Makes the type's own link, which is `size` bytes long and otherwise zeroed. */
void *blocking_link_new(size_t size, const struct blocking_link_ops *ops, const struct codec *codec,
			struct link_context *context);

/* For output_type. */
void blocking_link_send(void *self, struct shipment *shipment);
void blocking_link_close(void *self);
