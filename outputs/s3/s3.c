/* The s3 output. A writer's manifests are numbered, so shipments wait here for their turn. */
#include "core/base/array.h"
#include "core/base/log.h"
#include "outputs/s3/position.h"
#include "outputs/s3/upload.h"

struct transport {
	struct transport_context *context;
	struct uploader *uploader;	    /* NULL once it is closing */
	ARRAY(struct shipment *) shipments; /* the first is being stored */
};

static void finish_first(void *self, enum verdict verdict, const char *reason)
{
	struct transport *transport = self;
	struct shipment *shipment = transport->shipments.items[0];

	array_remove(&transport->shipments, 0, 1);
	if (transport->uploader && transport->shipments.count)
		uploader_start(transport->uploader, transport->shipments.items[0]);
	shipment_finish(shipment, verdict, reason);
}

static void begin(const void *self, struct transport_context *context)
{
	position_note_output(context, &((const struct s3_output *)self)->bucket);
}

static int open_transport(void **opened, const void *self, struct transport_context *context,
			  struct err *err)
{
	const struct s3_output *config = self;
	struct transport *transport = mem_alloc(sizeof(*transport));
	int rc = uploader_open(&transport->uploader, config, context, finish_first, transport, err);

	if (rc != 0) {
		free(transport);
		return rc;
	}
	if (!config->signing_key)
		log_warn("output %s: the manifests are not signed; set spool.signing_key",
			 context->output_id);
	transport->context = context;
	*opened = transport;
	return 0;
}

static void send_shipment(void *self, struct shipment *shipment)
{
	struct transport *transport = self;

	*array_add(&transport->shipments) = shipment;
	if (transport->shipments.count == 1)
		uploader_start(transport->uploader, shipment);
}

static void on_closed(void *self)
{
	struct transport *transport = self;
	struct transport_context *context = transport->context;

	while (transport->shipments.count)
		finish_first(transport, VERDICT_TRY_LATER, "the output is stopping");
	free(transport->shipments.items);
	free(transport);
	context->closed(context);
}

static void close_transport(void *self)
{
	struct transport *transport = self;
	struct uploader *uploader = transport->uploader;

	transport->uploader = NULL;
	uploader_close(uploader, on_closed);
}

static int from_url(struct conf_node *node, const char *url, struct err *err)
{
	conf_set(conf_reach(node, "url"), url);
	return 0;
}

const struct output_type s3_output = {
	.name = "s3",
	.summary = "Archives events in a bucket, as compressed JSON lines with signed manifests; "
		   "batch.max_wait is 1m unless it is set.",
	.settings = s3_output_settings,
	.size = sizeof(struct s3_output),
	.window = 1,
	.batch_events = 50000,
	.batch_bytes = 8 * MIB,
	.batch_wait = "1m",
	.schemes = CHOICES("s3"),
	.from_url = from_url,
	.check = s3_output_check,
	.check_spool = s3_output_check_spool,
	.begin = begin,
	.open = open_transport,
	.send = send_shipment,
	.close = close_transport,
};
