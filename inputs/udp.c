/* Makes an event of each datagram. */
#include "inputs/network/datagrams.h"

struct udp {
	struct datagrams datagrams;
	const char *host;
};

static const struct setting settings[] = {
	SETTING("host", as_text, struct udp, host, NULL,
		"Listen on host:port, :port for loopback, or unix:/path.", .required = true),
	SETTING("max_message_size", as_size, struct udp, datagrams.max_size, "64KiB",
		"Keep only this much of a datagram, and flag its event as truncated.", .min = 1),
	SETTING_GROUP("", struct udp, datagrams, datagram_settings),
	SETTINGS_END,
};

static int check(void *self, struct conf_node *node, struct err *err)
{
	struct udp *udp = self;

	if (address_from_text(&udp->datagrams.address, udp->host, 0, err) != 0)
		return conf_error(conf_at(node, "host"), err, "%s", err->text);
	return 0;
}

static void stop(void *self)
{
	struct datagrams *datagrams = self;

	datagrams_stop(datagrams);
	intake_closed(datagrams->intake);
}

const struct input_type udp_input = {
	.name = "udp",
	.summary = "Makes an event of each datagram, and counts those that the kernel drops.",
	.settings = settings,
	.size = sizeof(struct udp),
	.listens = true,
	.check = check,
	.start = datagrams_start,
	.resume = datagrams_resume,
	.stop = stop,
	.report = datagrams_report,
};
