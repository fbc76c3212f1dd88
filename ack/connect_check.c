#include "ack/connect_check.h"

struct attempt {
	struct transport_context context;
	struct shipment shipment;
	bool is_finished;
	struct err trouble; /* empty unless the transport had any */
};

static void on_finished(struct shipment *shipment)
{
	struct attempt *attempt = CONTAINER_OF(shipment, struct attempt, shipment);

	attempt->is_finished = true;
	uv_stop(attempt->context.loop);
}

/* It may come as late as the closing: a TLS 1.3 server refuses a certificate after the handshake.
 */
static void on_trouble(struct transport_context *context, const char *reason)
{
	err_set(&CONTAINER_OF(context, struct attempt, context)->trouble, 0, "%s", reason);
}

static void on_closed(struct transport_context *context)
{
}

static int try_host(const struct destination *destination, enum connect_check_kind kind,
		    uv_loop_t *loop, const char *host, struct err *err)
{
	const struct output_type *type = destination->type;
	struct meter meter = {0};
	struct attempt attempt = {.context = {.loop = loop,
					      .name = destination->name,
					      .output_id = destination->id,
					      .host = host,
					      .timeout_ms = destination->config.timeout_ms,
					      .meter = &meter,
					      .disconnected = on_trouble,
					      .fail = on_trouble,
					      .closed = on_closed},
				  .shipment.finished = on_finished};
	void *transport;
	int rc = type->open(&transport, destination->type_config, &attempt.context, err);

	if (rc == 0) {
		(kind == CHECK_SETUP ? type->setup : type->send)(transport, &attempt.shipment);
		do
			uv_run(loop, UV_RUN_DEFAULT);
		while (!attempt.is_finished);
		if (attempt.shipment.outcome.verdict != VERDICT_DELIVERED)
			rc = err_set(err, -EIO, "%s", attempt.shipment.outcome.reason);
		type->close(transport);
	}
	uv_run(loop, UV_RUN_DEFAULT);
	if (rc == 0 && *attempt.trouble.text)
		rc = err_set(err, -EIO, "%s", attempt.trouble.text);
	arena_free(&attempt.shipment.arena);
	return rc;
}

size_t connect_check_run(const struct destination *destination, enum connect_check_kind kind,
			 connect_check_fn heard, void *context)
{
	size_t failures = 0;

	for (size_t i = 0; i < MAX(destination->hosts.count, 1); i++) {
		const char *host = destination->hosts.count ? destination->hosts.items[i] : NULL;
		struct err err;
		uv_loop_t loop;
		int rc = uv_loop_init(&loop);

		if (rc == 0) {
			rc = try_host(destination, kind, &loop, host, &err);
			uv_loop_close(&loop);
		} else {
			err_set(&err, rc, "make an event loop: %s", uv_strerror(rc));
		}
		heard(context, host, rc == 0 ? NULL : err.text);
		failures += rc != 0;
	}
	return failures;
}
