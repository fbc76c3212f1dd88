#include "outputs/local/blocking_transport.h"

#include "core/base/log.h"

#define KEPT_BUFFER_SIZE (4 * MIB)

static void write_off_loop(void *self)
{
	struct blocking_transport *transport = self;

	transport->lines.len = 0;
	pthread_mutex_lock(&transport->encoding);
	if (!transport->is_abandoned)
		codec_add_lines(transport->codec, &transport->lines, transport->current);
	pthread_mutex_unlock(&transport->encoding);
	transport->result =
		transport->ops->write(transport, buf_str(&transport->lines), &transport->err);
}

static void finish_first(struct blocking_transport *transport, enum verdict verdict,
			 const char *reason)
{
	struct shipment *shipment = transport->queue.items[0];

	array_remove(&transport->queue, 0, 1);
	shipment_finish(shipment, verdict, reason);
}

static void fail_all(struct blocking_transport *transport, const char *reason)
{
	while (transport->queue.count)
		finish_first(transport, VERDICT_TRY_LATER, reason);
}

static void free_transport(void *self)
{
	struct blocking_transport *transport = self;

	free(transport->queue.items);
	buf_free(&transport->lines);
	pthread_mutex_destroy(&transport->encoding);
	free(transport);
}

static void close_off_loop(void *self)
{
	struct blocking_transport *transport = self;

	transport->ops->close(transport);
}

static void close_and_free(void *transport)
{
	close_off_loop(transport);
	free_transport(transport);
}

static void on_closed(void *self, int rc)
{
	struct blocking_transport *transport = self;
	struct transport_context *context = transport->context;

	if (rc == 0)
		free_transport(transport);
	else if (rc != -ETIMEDOUT)
		close_and_free(transport);
	context->closed(context);
}

/* Even closing a file waits for the server of a network mount. */
static void start_closing(struct blocking_transport *transport)
{
	static const struct blocking_job_ops closing = {close_off_loop, on_closed,
							.discard = free_transport};

	fail_all(transport, "the output was closed");
	blocking_job_abandon_after(
		blocking_job_start(transport->context->loop, &closing, transport),
		CLOSE_PATIENCE_MS);
}

static void abandon(struct blocking_transport *transport)
{
	pthread_mutex_lock(&transport->encoding);
	transport->is_abandoned = true;
	pthread_mutex_unlock(&transport->encoding);
	log_warn("output %s: a write has not returned; its events will be sent again",
		 transport->context->output_id);
	fail_all(transport, "the output was closed");
	transport->context->closed(transport->context);
}

static void start_next(struct blocking_transport *transport);

static void on_written(void *self, int rc)
{
	struct blocking_transport *transport = self;

	if (rc == -ETIMEDOUT) {
		abandon(transport);
		return;
	}
	if (rc != 0)
		transport->result = blocking_job_failure(&transport->err);
	if (transport->result == 0) {
		meter_count_sent(transport->context->meter, transport->lines.len);
		finish_first(transport, VERDICT_DELIVERED, NULL);
	} else {
		if (transport->ops->is_failure_final)
			transport->context->fail(transport->context, transport->err.text);
		fail_all(transport, transport->err.text);
	}
	if (transport->lines.capacity > KEPT_BUFFER_SIZE)
		buf_free(&transport->lines);
	if (transport->is_closing)
		start_closing(transport);
	else if (transport->queue.count)
		start_next(transport);
}

static void start_next(struct blocking_transport *transport)
{
	static const struct blocking_job_ops writing = {write_off_loop, on_written,
							.discard = close_and_free};

	transport->current = transport->queue.items[0];
	transport->job = blocking_job_start(transport->context->loop, &writing, transport);
}

void *blocking_transport_new(size_t size, const struct blocking_transport_ops *ops,
			     const struct codec *codec, struct transport_context *context)
{
	struct blocking_transport *transport = mem_alloc(size);
	pthread_mutexattr_t robust;

	*transport = (struct blocking_transport){.ops = ops, .codec = codec, .context = context};
	/* In a guest, a thread that runs out of memory while encoding ends with the lock held. */
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&transport->encoding, &robust);
	pthread_mutexattr_destroy(&robust);
	return transport;
}

void blocking_transport_send(void *self, struct shipment *shipment)
{
	struct blocking_transport *transport = self;

	*array_add(&transport->queue) = shipment;
	if (transport->queue.count == 1)
		start_next(transport);
}

void blocking_transport_close(void *self)
{
	struct blocking_transport *transport = self;

	transport->is_closing = true;
	if (transport->queue.count)
		blocking_job_abandon_after(transport->job, CLOSE_PATIENCE_MS);
	else
		start_closing(transport);
}
