#include "outputs/local/blocking_link.h"

#include "core/base/log.h"

#define KEPT_BUFFER_SIZE (4 * MIB)

static void write_off_loop(void *self)
{
	struct blocking_link *link = self;

	link->lines.len = 0;
	pthread_mutex_lock(&link->encoding);
	if (!link->is_abandoned)
		codec_add_lines(link->codec, &link->lines, link->current);
	pthread_mutex_unlock(&link->encoding);
	link->result = link->ops->write(link, buf_str(&link->lines), &link->err);
}

static void finish_first(struct blocking_link *link, enum verdict verdict, const char *reason)
{
	struct shipment *shipment = link->queue[0];

	memmove(link->queue, link->queue + 1, --link->queued * sizeof(struct shipment *));
	shipment_finish(shipment, verdict, reason);
}

static void fail_all(struct blocking_link *link, const char *reason)
{
	while (link->queued)
		finish_first(link, VERDICT_TRY_LATER, reason);
}

static void free_link(void *self)
{
	struct blocking_link *link = self;

	free(link->queue);
	buf_free(&link->lines);
	pthread_mutex_destroy(&link->encoding);
	free(link);
}

static void close_off_loop(void *self)
{
	struct blocking_link *link = self;

	link->ops->close(link);
}

static void close_and_free(void *link)
{
	close_off_loop(link);
	free_link(link);
}

static void on_closed(void *self, int rc)
{
	struct blocking_link *link = self;
	struct link_context *context = link->context;

	if (rc == 0)
		free_link(link);
	else if (rc != -ETIMEDOUT)
		close_and_free(link);
	context->closed(context);
}

/* Even closing a file waits for the server of a network mount. */
static void start_closing(struct blocking_link *link)
{
	static const struct blocking_job_ops closing = {close_off_loop, on_closed,
							.discard = free_link};

	fail_all(link, "the output was closed");
	blocking_job_abandon_after(blocking_job_start(link->context->loop, &closing, link),
				   CLOSE_PATIENCE_MS);
}

static void abandon(struct blocking_link *link)
{
	pthread_mutex_lock(&link->encoding);
	link->is_abandoned = true;
	pthread_mutex_unlock(&link->encoding);
	log_warn("output %s: a write has not returned; its events will be sent again",
		 link->context->output_id);
	fail_all(link, "the output was closed");
	link->context->closed(link->context);
}

static void start_next(struct blocking_link *link);

static void on_written(void *self, int rc)
{
	struct blocking_link *link = self;

	if (rc == -ETIMEDOUT) {
		abandon(link);
		return;
	}
	if (rc != 0)
		link->result = blocking_job_failure(&link->err);
	if (link->result == 0) {
		meter_count_sent(link->context->meter, link->lines.len);
		finish_first(link, VERDICT_DELIVERED, NULL);
	} else {
		if (link->ops->is_failure_final)
			link->context->fail(link->context, link->err.text);
		fail_all(link, link->err.text);
	}
	if (link->lines.capacity > KEPT_BUFFER_SIZE)
		buf_free(&link->lines);
	if (link->is_closing)
		start_closing(link);
	else if (link->queued)
		start_next(link);
}

static void start_next(struct blocking_link *link)
{
	static const struct blocking_job_ops writing = {write_off_loop, on_written,
							.discard = close_and_free};

	link->current = link->queue[0];
	link->job = blocking_job_start(link->context->loop, &writing, link);
}

void *blocking_link_new(size_t size, const struct blocking_link_ops *ops, const struct codec *codec,
			struct link_context *context)
{
	struct blocking_link *link = mem_alloc(size);

	*link = (struct blocking_link){.ops = ops, .codec = codec, .context = context};
	pthread_mutex_init(&link->encoding, NULL);
	return link;
}

void blocking_link_send(void *self, struct shipment *shipment)
{
	struct blocking_link *link = self;

	link->queue =
		mem_grow(link->queue, &link->capacity, link->queued + 1, sizeof(struct shipment *));
	link->queue[link->queued++] = shipment;
	if (link->queued == 1)
		start_next(link);
}

void blocking_link_close(void *self)
{
	struct blocking_link *link = self;

	link->is_closing = true;
	if (link->queued)
		blocking_job_abandon_after(link->job, CLOSE_PATIENCE_MS);
	else
		start_closing(link);
}
