/* Receives lines over TCP, TLS or a Unix socket. Each connection has its own reader chain. */
#include "inputs/network/server.h"
#include "inputs/reader/reader.h"

struct tcp {
	struct server server;
	struct reader_config reading;
};

struct lines {
	struct reader *reader;
	uint64_t fed;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct tcp, server.listening, listener_settings),
	SETTING_GROUP("", struct tcp, reading, reader_settings),
	SETTINGS_END,
};

static void count_retained(struct sender *sender)
{
	const struct lines *lines = sender->state;
	struct reader_position position = reader_position(lines->reader);
	const struct tcp *tcp = CONTAINER_OF(sender->server, struct tcp, server);

	/* What the reader has passed over, such as the end of a truncated line, takes no memory. */
	sender->retained = (size_t)MIN(lines->fed - reader_position_offset(&position),
				       tcp->reading.message_max_bytes);
}

static int receive(struct sender *sender, struct str *bytes, struct err *err)
{
	const struct tcp *tcp = CONTAINER_OF(sender->server, struct tcp, server);
	struct lines *lines = sender->state;
	size_t len = bytes->len;

	if (!lines->reader)
		lines->reader =
			reader_new(&tcp->reading, tcp->server.intake->max_event_size, false);
	int rc = reader_feed_some(lines->reader, tcp->server.intake, bytes,
				  sender_origin(sender, STR_NONE), sender_batch(sender), err);
	lines->fed += len - bytes->len;
	count_retained(sender);
	return rc;
}

static void tick(struct sender *sender)
{
	const struct lines *lines = sender->state;

	if (!lines->reader || reader_deadline(lines->reader) == 0)
		return;
	reader_expire(lines->reader, sender_origin(sender, STR_NONE), sender_batch(sender));
	count_retained(sender);
}

static int finish(struct sender *sender, struct str rest, struct err *err)
{
	const struct lines *lines = sender->state;
	int rc = 0;

	while (rc == 0 && rest.len > 0)
		rc = receive(sender, &rest, err);
	if (lines->reader)
		reader_finish(lines->reader, sender_origin(sender, STR_NONE), sender_batch(sender));
	return rc;
}

static void release(void *state)
{
	struct lines *lines = state;

	reader_free(lines->reader);
}

static const struct server_protocol protocol = {
	.state_size = sizeof(struct lines),
	.names_source = true,
	.receive = receive,
	.finish = finish,
	.tick = tick,
	.release = release,
};

static int check(void *self, struct conf_node *node, struct err *err)
{
	struct tcp *tcp = self;
	int rc = reader_config_check(&tcp->reading, node, err);

	return rc != 0 ? rc : server_check(&tcp->server, node, &protocol, err);
}

static void report(void *self, cJSON *entry)
{
	struct tcp *tcp = self;

	server_report(&tcp->server, entry);
	reader_config_report(&tcp->reading, entry);
}

static int sample(void *self, struct intake *intake, struct str bytes, struct err *err)
{
	const struct tcp *tcp = self;

	return reader_sample(&tcp->reading, intake, &intake->origin, false, bytes, err);
}

const struct input_type tcp_input = {
	.name = "tcp",
	.summary = "Receives lines over TCP, TLS or a Unix socket, without acknowledgements.",
	.settings = settings,
	.size = sizeof(struct tcp),
	.listens = true,
	.check = check,
	.start = server_start,
	.resume = server_resume,
	.stop = server_stop,
	.report = report,
	.sample = sample,
};
