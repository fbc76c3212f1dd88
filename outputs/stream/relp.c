/* Sends syslog over RELP. Each event is a command with a response of its own, and responses come
 * in order. A request's `awaited` counts the responses to come. */
#include "core/wire/relp.h"
#include "core/base/utf8.h"
#include "outputs/socket_transport.h"
#include "outputs/stream/size_limit.h"
#include "outputs/stream/syslog_message.h"

enum { DEFAULT_PORT = 20514, LONGEST_RESPONSE = 4096, LONGEST_REASON = 200 };

struct relp {
	struct socket_config socket;
	struct syslog_style style;
	uint64_t max_message_bytes;
};

struct session {
	bool is_open;
	uint32_t sent; /* the numbers of the latest command and response */
	uint32_t answered;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct relp, socket, socket_settings),
	SETTING_GROUP("", struct relp, style, syslog_style_settings),
	SIZE_LIMIT_SETTING(struct relp, max_message_bytes, "0"),
	SETTINGS_END,
};

static void add_command(struct session *session, struct buf *out, struct str command,
			struct str data)
{
	session->sent = relp_next_number(session->sent);
	relp_add_frame(out, session->sent, command, data);
}

static void write_command(struct socket_transport *transport, struct str command, struct str data)
{
	struct buf frame = {0};

	add_command(transport->state, &frame, command, data);
	socket_transport_write(transport, buf_str(&frame));
	buf_free(&frame);
}

static void greet(struct socket_transport *transport)
{
	write_command(transport, STR("open"), STR(RELP_OFFERS));
}

static void say_goodbye(struct socket_transport *transport)
{
	write_command(transport, STR("close"), STR(""));
}

static void encode(struct socket_transport *transport, struct request *request, struct buf *out)
{
	const struct relp *relp = transport->config;
	struct shipment *shipment = request->shipment;
	struct syslog_encoder encoder = {.style = &relp->style};

	for (size_t i = 0; i < shipment->count; i++) {
		struct str message = syslog_encode_event(&encoder, &shipment->events[i]);

		if (!size_limit_admits(shipment, i, message.len, relp->max_message_bytes))
			continue;
		add_command(transport->state, out, STR("syslog"), message);
		request->awaited++;
	}
	syslog_encoder_free(&encoder);
}

static struct str reason_of(struct buf *reason, const struct relp_frame *response)
{
	buf_add_str(reason, STR("the receiver answered "));
	utf8_add_printable(reason, str_head(response->data, LONGEST_REASON));
	return buf_str(reason);
}

static int read_opening(struct socket_transport *transport, const struct relp_frame *response,
			struct err *err)
{
	struct session *session = transport->state;
	struct buf reason = {0};

	session->is_open = relp_is_accepted(response) && relp_offers_syslog(response->data);
	if (session->is_open) {
		socket_transport_ready(transport);
		return 0;
	}
	struct str shown = reason_of(&reason, response);
	err_set(err, -EACCES, "no session for syslog: %.*s", STR_ARG(shown));
	buf_free(&reason);
	return -EACCES;
}

/* Each event gets its verdict at once, so that a broken connection repeats only the unanswered
 * ones. */
static void judge_next(struct socket_transport *transport, struct request *request,
		       const struct relp_frame *response)
{
	struct buf reason = {0};

	if (relp_is_accepted(response))
		socket_transport_answer_next(request, VERDICT_DELIVERED, STR_NONE);
	else
		socket_transport_answer_next(request, VERDICT_REFUSED,
					     reason_of(&reason, response));
	buf_free(&reason);
	if (--request->awaited == 0)
		socket_transport_finish_oldest(transport);
}

static int take_response(struct socket_transport *transport, struct str *bytes, struct err *err)
{
	struct session *session = transport->state;
	struct request *oldest = socket_transport_oldest(transport);
	struct relp_frame response;
	int rc = relp_take_frame(bytes, LONGEST_RESPONSE, &response, err);

	if (rc != 0)
		return rc;
	if (str_equal(response.command, STR("serverclose")))
		return err_set(err, -ECONNRESET, "the receiver is closing the session");
	if (!str_equal(response.command, STR("rsp")) || session->answered == session->sent ||
	    response.number != relp_next_number(session->answered))
		return err_set(err, -EBADMSG, "it does not answer the oldest command");
	session->answered = response.number;
	if (!session->is_open)
		return read_opening(transport, &response, err);
	if (oldest)
		judge_next(transport, oldest, &response);
	return 0;
}

static int check(void *config, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	static const struct socket_protocol protocol = {
		.default_port = DEFAULT_PORT,
		.state_size = sizeof(struct session),
		.greet = greet,
		.encode = encode,
		.take_reply = take_response,
		.say_goodbye = say_goodbye,
	};

	return socket_check(config, node, &protocol, hosts, err);
}

const struct output_type relp_output = {
	.name = "relp",
	.summary = "Sends RFC 5424 over RELP, on port 20514 unless set, and waits for "
		   "acknowledgements.",
	.settings = settings,
	.size = sizeof(struct relp),
	.window = 4,
	.batch_events = 1024,
	.batch_bytes = 256 * KIB,
	.schemes = CHOICES("relp", "relp+tls"),
	.from_url = socket_from_url,
	.check = check,
	.open = socket_transport_open,
	.send = socket_transport_send,
	.close = socket_transport_close,
};
