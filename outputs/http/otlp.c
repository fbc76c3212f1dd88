/* OTLP/HTTP with protobuf bodies. */
#include "outputs/http/http_transport.h"

#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/event/kinds.h"
#include "core/wire/otlp.h"

#include <inttypes.h>

enum { LONGEST_MESSAGE = 400 };

struct otlp {
	struct http_config shared;
	struct value resource;
	struct path_list body;
	struct log_fault *warning;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct otlp, shared, http_settings),
	SETTING("resource", as_object, struct otlp, resource, NULL,
		"Attributes of the resource. Unless given here, service.name is holdfast and "
		"host.name is the event's."),
	SETTING("body", as_fields, struct otlp, body, NULL,
		"Send no attributes, and as the body the first of these fields that the event has, "
		"or else all its fields."),
	SETTINGS_END,
};

static int check(void *self, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	static const struct http_defaults defaults = {.port = "4318",
						      .path = "/v1/logs",
						      .content_type = "application/x-protobuf",
						      .compression = COMPRESSION_GZIP,
						      .takes_zstd = true};
	struct otlp *config = self;

	if (config->resource.type != VALUE_OBJECT)
		config->resource = VALUE_EMPTY_OBJECT;

	struct value *name = path_slot(node->arena, &config->resource, PATH("service", "name"));
	if (name && name->type == VALUE_NULL)
		*name = value_string(STR("holdfast"));
	config->warning = ARENA_NEW(node->arena, struct log_fault);
	return http_check(&config->shared, node, &defaults, hosts, err);
}

/* The reply does not say which records were rejected, and the protocol forbids sending the request
 * again to find out. So all of it is kept as dead letters, rather than some of it lost. */
static void reject_all(struct http_exchange *exchange, const struct otlp_reply *reply)
{
	struct shipment *shipment = exchange->shipment;
	const char *reason =
		arena_printf(&shipment->arena,
			     "the receiver rejected %" PRIu64 " of %zu records sent together: %.*s",
			     reply->rejected, shipment->count, STR_ARG(reply->message));

	http_finish_each(exchange, VERDICT_REJECTED, reason);
}

static void on_reply(struct http_exchange *exchange, const struct http_response *response)
{
	const struct otlp *config = exchange->config;
	struct http_response readable = *response;
	struct otlp_reply reply;

	if (!http_is_success(response) || !otlp_read_reply(&reply, response->body)) {
		struct str message = otlp_read_status(response->body);

		readable.body = message.len ? message : response->body;
		http_finish_unsuccessful(exchange, &readable);
		return;
	}
	reply.message = utf8_head(reply.message, LONGEST_MESSAGE);
	if (reply.rejected) {
		reject_all(exchange, &reply);
		return;
	}
	if (reply.message.len)
		log_fault(config->warning, "an OTLP receiver took the events, and warns: %.*s",
			  STR_ARG(reply.message));
	http_finish(exchange, VERDICT_DELIVERED, NULL);
}

static void send_shipment(void *transport, struct shipment *shipment)
{
	struct http_exchange *exchange = http_transport_begin(transport, shipment);
	const struct otlp *config = exchange->config;

	otlp_add_request(&exchange->body, shipment->events, shipment->count, &config->resource,
			 &config->body);
	http_ask(exchange, "POST", "", "", on_reply);
}

const struct output_type otlp_output = {
	.name = "otlp",
	.summary = "Exports events as OpenTelemetry logs, in protobuf over HTTP.",
	.settings = settings,
	.size = sizeof(struct otlp),
	.window = 1,
	.batch_events = 1024,
	.batch_bytes = MIB,
	.schemes = CHOICES("otlp", "otlp+https"),
	.from_url = http_from_url,
	.check = check,
	.open = http_transport_open,
	.send = send_shipment,
	.close = http_transport_close,
};
