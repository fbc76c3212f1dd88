/* Receives syslog over RELP. Each message is acknowledged once it is committed. */
#include "core/wire/relp.h"
#include "core/config/zone_kind.h"
#include "core/wire/syslog.h"
#include "inputs/network/server.h"

struct relp {
	struct server server;
	const struct zone *zone;
};

struct session {
	bool is_open;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct relp, server, server_settings),
	SETTING("timezone", as_zone, struct relp, zone, "Local", SYSLOG_TIMEZONE_HELP),
	SETTINGS_END,
};

static void respond(struct sender *sender, const struct relp_frame *request, struct str data)
{
	relp_add_frame(sender_replies(sender), request->number, STR("rsp"), data);
}

/* This response promises nothing, so it does not wait for a commit. */
static int open_session(struct sender *sender, const struct relp_frame *request, struct err *err)
{
	struct session *session = sender->state;
	struct buf response = {0};

	session->is_open =
		str_equal(request->command, STR("open")) && relp_offers_syslog(request->data);
	relp_add_frame(&response, request->number, STR("rsp"),
		       session->is_open ? STR("200 OK\n" RELP_OFFERS)
					: STR("500 open a session for syslog first"));
	sender_reply_now(sender, buf_str(&response));
	buf_free(&response);
	if (!session->is_open)
		return err_set(err, -EBADMSG, "it did not open a RELP session for syslog");
	return 0;
}

/* A refusal lets the sender go on with its next message. */
static void store(struct sender *sender, const struct relp_frame *request)
{
	const struct relp *relp = CONTAINER_OF(sender->server, struct relp, server);
	struct batch *batch = sender_batch(sender);
	struct err err;

	if (record_check_size(relp->server.intake, request->data.len, &err) != 0) {
		sender_note_refusal(sender, err.text);
		respond(sender, request, str_from(arena_printf(&batch->arena, "500 %s", err.text)));
		return;
	}
	syslog_decode(batch_add(batch, sender_origin(sender, STR_NONE), event_read_time(),
				syslog_trim(request->data)),
		      &batch->arena, relp->zone);
	respond(sender, request, STR("200 OK"));
}

static int receive(struct sender *sender, struct str *bytes, struct err *err)
{
	const struct session *session = sender->state;
	struct relp_frame request;
	int rc = relp_take_frame(bytes, (size_t)sender->server->max_message_size, &request, err);

	if (rc != 0)
		return rc == -EMSGSIZE ? err_prefix(err, rc, "max_message_size") : rc;
	if (!session->is_open)
		return open_session(sender, &request, err);
	if (str_equal(request.command, STR("syslog"))) {
		store(sender, &request);
	} else if (str_equal(request.command, STR("close"))) {
		respond(sender, &request, STR(""));
		buf_add_str(sender_replies(sender), STR(RELP_SERVER_CLOSE));
		sender_leave(sender);
	} else {
		respond(sender, &request, STR("500 unknown command"));
	}
	return 0;
}

static const struct server_protocol protocol = {
	.default_port = 20514,
	.state_size = sizeof(struct session),
	.names_source = true,
	.receive = receive,
	.goodbye = {RELP_SERVER_CLOSE, sizeof(RELP_SERVER_CLOSE) - 1},
};

static int check(void *self, struct conf_node *node, struct err *err)
{
	return server_check(self, node, &protocol, err);
}

static int sample(void *self, struct intake *intake, struct str bytes, struct err *err)
{
	record_sample_syslog(intake, bytes, ((const struct relp *)self)->zone);
	return 0;
}

const struct input_type relp_input = {
	.name = "relp",
	.summary = "Receives syslog over RELP, on port 20514 unless set, and acknowledges after "
		   "the commit.",
	.settings = settings,
	.size = sizeof(struct relp),
	.listens = true,
	.check = check,
	.start = server_start,
	.resume = server_resume,
	.committed = server_committed,
	.stop = server_stop,
	.report = server_report,
	.sample = sample,
};
