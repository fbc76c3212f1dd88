/* Receives syslog in datagrams, on a stream, or both. Neither has acknowledgements. */
#include "core/wire/syslog.h"
#include "core/config/zone_kind.h"
#include "inputs/network/datagrams.h"
#include "inputs/network/server.h"

#include <sys/stat.h>

enum { PLAIN_PORT = 514, TLS_PORT = 6514 };

struct syslog {
	struct server server;
	struct datagrams datagrams;
	struct conf_node *protocol;
	const struct zone *zone;
	bool is_socket_public;
	bool takes_streams;
	bool takes_datagrams;
};

struct frames {
	size_t searched;
};

static const struct setting settings[] = {
	SETTING("protocol", as_section, struct syslog, protocol, NULL,
		"udp for datagrams or tcp for a stream. By default a port takes both, a port with "
		"ssl takes streams, and a Unix socket takes datagrams. As in Filebeat, the other "
		"settings may also be written under protocol.udp or protocol.tcp."),
	SETTING_GROUP("", struct syslog, server, server_settings),
	SETTING_GROUP("", struct syslog, datagrams, datagram_settings),
	SETTING("timezone", as_zone, struct syslog, zone, "Local", SYSLOG_TIMEZONE_HELP),
	SETTING("public", as_bool, struct syslog, is_socket_public, "false",
		"Let every user of the machine write to the Unix socket, as to /dev/log."),
	SETTINGS_END,
};

static void add_received(struct sender *sender, struct str message)
{
	const struct syslog *syslog = CONTAINER_OF(sender->server, struct syslog, server);

	record_add_syslog(sender_batch(sender), sender_origin(sender, STR_NONE), syslog->zone,
			  message);
}

static int receive(struct sender *sender, struct str *bytes, struct err *err)
{
	struct frames *frames = sender->state;
	struct str message;
	int rc = syslog_take_frame(bytes, &frames->searched, sender_event_limit(sender), &message,
				   err);

	if (rc == 0)
		add_received(sender, message);
	return rc;
}

/* Nobody will send the rest again, so a last message without its end is kept too. */
static int finish(struct sender *sender, struct str rest, struct err *err)
{
	int rc = 0;

	while (rc == 0 && rest.len > 0)
		rc = receive(sender, &rest, err);
	if (rc != -EAGAIN)
		return rc;

	struct batch *batch = sender_batch(sender);
	uint64_t promised;
	bool is_cut = syslog_take_count(&rest, &promised);
	add_received(sender, rest);
	if (is_cut)
		event_add_flag(&batch->events[batch->count - 1], &batch->arena, "truncated");
	return 0;
}

static const struct server_protocol protocol = {
	.state_size = sizeof(struct frames),
	.names_source = true,
	.receive = receive,
	.finish = finish,
};

static int is_given(void *node, const char *name, const struct setting *setting, size_t offset)
{
	return conf_given(node, name);
}

/* Leaves *node at the section that holds the listener's settings. */
static int read_protocol(struct syslog *syslog, struct conf_node **node, struct err *err)
{
	struct conf_node *given = syslog->protocol;

	if (!given || given->kind == CONF_NULL)
		return 0;
	bool is_nested = given->kind == CONF_MAP && given->count == 1;
	const char *name = is_nested ? given->first->key : given->text;
	syslog->takes_streams = name && strcmp(name, "tcp") == 0;
	syslog->takes_datagrams = name && strcmp(name, "udp") == 0;
	if (!syslog->takes_streams && !syslog->takes_datagrams)
		return conf_error(given, err,
				  "expected udp or tcp; for a Unix socket, set host to unix:/path");
	if (!is_nested)
		return 0;

	const struct settings_target targets[] = {{server_settings, &syslog->server},
						  {datagram_settings, &syslog->datagrams}};
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		if (settings_each(targets[i].table, is_given, *node))
			return conf_error(given, err,
					  "move the listener's other settings under %s too", name);
	*node = given->first;
	return settings_load_many(*node, targets, ARRAY_SIZE(targets), err);
}

static int check(void *self, struct conf_node *node, struct err *err)
{
	struct syslog *syslog = self;
	struct listener_config *listening = &syslog->server.listening;
	int rc = read_protocol(syslog, &node, err);

	syslog->server.protocol = &protocol;
	if (rc == 0)
		rc = listener_check(listening, node,
				    listening->tls.certificate ? TLS_PORT : PLAIN_PORT, err);
	if (rc != 0)
		return rc;
	if (syslog->takes_datagrams && listening->tls.enabled)
		return conf_error(conf_at(node, "ssl"), err, "TLS needs protocol: tcp");
	if (syslog->is_socket_public && !listening->address.is_unix)
		return conf_error(conf_at(node, "public"), err, "this is for a Unix socket only");
	if (!syslog->takes_datagrams && !syslog->takes_streams) {
		syslog->takes_datagrams = !listening->tls.enabled;
		syslog->takes_streams = listening->tls.enabled || !listening->address.is_unix;
	}
	return 0;
}

static void decode_datagram(struct datagrams *datagrams, struct event *event, struct arena *arena)
{
	syslog_decode(event, arena, CONTAINER_OF(datagrams, struct syslog, datagrams)->zone);
}

static int start(void *self, struct intake *intake, struct err *err)
{
	struct syslog *syslog = self;
	struct datagrams *datagrams = &syslog->datagrams;
	int rc = 0;

	datagrams->intake = intake;
	datagrams->address = syslog->server.listening.address;
	datagrams->max_size = syslog->server.max_message_size;
	datagrams->decode = decode_datagram;
	if (syslog->takes_streams)
		rc = server_start(&syslog->server, intake, err);
	if (rc == 0 && syslog->takes_datagrams)
		rc = datagrams_start(datagrams, intake, err);
	if (rc == 0 && syslog->is_socket_public && chmod(datagrams->address.host, 0666) != 0)
		rc = err_errno(err, "make %s public", datagrams->address.host);
	return rc;
}

static void resume(void *self)
{
	struct syslog *syslog = self;

	datagrams_resume(&syslog->datagrams);
	if (syslog->takes_streams)
		server_resume(&syslog->server);
}

static void stop(void *self)
{
	struct syslog *syslog = self;

	datagrams_stop(&syslog->datagrams);
	if (syslog->takes_streams)
		server_stop(&syslog->server);
	else
		intake_closed(syslog->datagrams.intake);
}

static void report(void *self, cJSON *entry)
{
	struct syslog *syslog = self;

	datagrams_report(&syslog->datagrams, entry);
	if (syslog->takes_streams)
		server_report(&syslog->server, entry);
}

static int sample(void *self, struct intake *intake, struct str bytes, struct err *err)
{
	record_sample_syslog(intake, bytes, ((const struct syslog *)self)->zone);
	return 0;
}

const struct input_type syslog_input = {
	.name = "syslog",
	.summary =
		"Receives RFC 3164 and RFC 5424 over UDP, TCP, TLS or a Unix socket, on port 514 "
		"(6514 with TLS) unless set.",
	.settings = settings,
	.size = sizeof(struct syslog),
	.listens = true,
	.check = check,
	.start = start,
	.resume = resume,
	.stop = stop,
	.report = report,
	.sample = sample,
};
