/* An output that prints short messages, and turns down long ones. */
#include "outputs/output.h"

#include <stdio.h>

struct pager_config {
	uint64_t width;
};

static const struct setting settings[] = {
	SETTING("width", as_count, struct pager_config, width, "40", "The longest message."),
	SETTINGS_END,
};

struct pager {
	const struct pager_config *config;
	struct transport_context *context;
};

static int open_transport(void **transport, const void *config, struct transport_context *context,
			  struct err *err)
{
	struct pager *pager = mem_alloc(sizeof(*pager));

	*pager = (struct pager){config, context};
	*transport = pager;
	return 0;
}

static void send_shipment(void *transport, struct shipment *shipment)
{
	const struct pager *pager = transport;

	for (size_t i = 0; i < shipment->count; i++) {
		struct str message = shipment->events[i].message;

		if (message.len > pager->config->width)
			shipment_judge(shipment, i, VERDICT_REJECTED,
				       STR("too wide for the pager"));
		else
			printf("beep: %.*s\n", STR_ARG(message));
	}
	if (fflush(stdout) == 0)
		shipment_finish(shipment, VERDICT_DELIVERED, NULL);
	else
		shipment_finish(shipment, VERDICT_TRY_LATER, strerror(errno));
}

static void close_transport(void *transport)
{
	struct transport_context *context = ((struct pager *)transport)->context;

	free(transport);
	context->closed(context);
}

const struct output_type pager_output = {
	.name = "pager",
	.summary = "Prints short messages.",
	.settings = settings,
	.size = sizeof(struct pager_config),
	.window = 1,
	.batch_events = 100,
	.batch_bytes = 64 * KIB,
	.open = open_transport,
	.send = send_shipment,
	.close = close_transport,
};
