/* A transport whose writes may block: shipments are encoded and written off the loop, one at a time
 * and in order. A failure fails those that queue behind it too. */
#pragma once

#include "core/base/array.h"
#include "core/base/blocking_job.h"
#include "outputs/codec.h"

#include <pthread.h>
#include <stdatomic.h>

struct blocking_transport;

/* Both run off the loop, and may outlive the configuration and the context. */
struct blocking_transport_ops {
	/* Makes whole lines durable; none at all asks only whether it could. */
	int (*write)(struct blocking_transport *transport, struct str lines, struct err *err);

	/* Releases what the type's own transport holds. */
	void (*close)(struct blocking_transport *transport);

	bool is_failure_final;
};

/* The first member of the type's own transport. */
struct blocking_transport {
	const struct blocking_transport_ops *ops;
	const struct codec *codec;
	struct transport_context *context;

	ARRAY(struct shipment *) queue;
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

/* Makes the type's own transport, which is `size` bytes long and otherwise zeroed. */
void *blocking_transport_new(size_t size, const struct blocking_transport_ops *ops,
			     const struct codec *codec, struct transport_context *context);

/* For output_type. */
void blocking_transport_send(void *self, struct shipment *shipment);
void blocking_transport_close(void *self);
