/* Receives from other Holdfasts over the relay protocol. Every answer waits for its commit, and a
 * class without room is answered as full, so that the others go on over the same connection. */
#include "core/base/report.h"
#include "inputs/holdfast/device_news.h"
#include "inputs/holdfast/device_summary.h"
#include "inputs/holdfast/import.h"
#include "inputs/holdfast/session.h"

static const struct setting settings[] = {
	SETTING_GROUP("", struct holdfast, server, server_settings),
	SETTING("relays", as_list, struct holdfast, relays, NULL,
		"The names of the senders that may speak for other devices. Events that any other "
		"sender passes on are stored under its own name."),
	SETTING("expect_every", as_duration, struct holdfast, expect_every_ms, "1h",
		"How long a device may be silent before an event says so. Connected devices are "
		"asked for a sign of life three times as often, and before `timeout` runs out.",
		.min = 1),
	SETTING("max_devices", as_count, struct holdfast, max_devices, "100000",
		"Refuse new devices once so many are known.", .min = 1),
	SETTINGS_END,
};

/* The sender's operator, too, should learn why the connection ends. */
static int refuse_if_failed(struct sender *sender, int rc, const struct err *err)
{
	if (rc != 0 && rc != -EAGAIN)
		relay_add_frame(sender_replies(sender), RELAY_REFUSAL, str_from(err->text));
	return rc;
}

static int receive_packed(struct sender *sender, struct str *contents, struct err *err)
{
	return refuse_if_failed(sender, session_take_events(sender, contents, err), err);
}

static int receive_frame(struct sender *sender, const struct relay_frame *frame, struct err *err)
{
	const struct session *session = sender->state;

	if (!session->input)
		return frame->type == RELAY_HELLO
			       ? session_receive_hello(sender, frame->body, err)
			       : err_set(err, -EBADMSG, "its first frame is not a hello");
	switch (frame->type) {
	case RELAY_PIECE:
		return session_receive_piece(sender, frame->body, err);
	case RELAY_LIFE:
		return session_receive_life(sender, frame->body, err);
	case RELAY_GAP:
		return session_receive_gap(sender, frame->body, err);
	case RELAY_FETCHED:
		return session_receive_fetched(sender, frame->body, err);
	case RELAY_PONG:
		return session_receive_pong(sender, err);
	default:
		return frame->type >= RELAY_FIRST_OPTIONAL
			       ? 0
			       : err_set(err, -EBADMSG, "a frame of type %u is out of place",
					 frame->type);
	}
}

static int receive(struct sender *sender, struct str *bytes, struct err *err)
{
	struct session *session = sender->state;
	bool is_piece = session->input && bytes->ptr[0] == RELAY_PIECE;
	struct relay_frame frame;

	if (!session->has_magic) {
		int rc = relay_take_magic(bytes, err);

		session->has_magic = rc == 0;
		return rc;
	}
	/* A commit that is under way is waited for. Only a class that is full is refused. */
	if (is_piece && !intake_has_room(sender->server->intake))
		return -EAGAIN;

	int rc = relay_take_frame(bytes,
				  is_piece ? ZSTD_compressBound(piece_limit(sender->server))
					   : RELAY_LONGEST_FRAME,
				  &frame, err);
	if (rc == 0)
		rc = receive_frame(sender, &frame, err);
	if (!sender->server->unpacking)
		device_table_save(&input_of(sender)->receiver.table);
	return refuse_if_failed(sender, rc, err);
}

static void greet(struct sender *sender)
{
	sender_reply_now(sender, STR(RELAY_MAGIC));
}

static void release(void *state)
{
	struct session *session = state;

	if (session->history.limit > RELAY_SHORT_HISTORY)
		session->input->long_histories--;
	buf_free(&session->name);
	buf_free(&session->output);
	buf_free(&session->history.bytes);
	free(session->full_classes.items);
}

static void close_input(struct server *server)
{
	struct holdfast *input = CONTAINER_OF(server, struct holdfast, server);

	receiver_close(&input->receiver);
	batch_free(&input->events);
	ZSTD_freeDCtx(input->inflater);
	frames_free(&input->frames);
	input->inflater = NULL;
}

static const struct server_protocol protocol = {
	.default_port = RELAY_PORT,
	.state_size = sizeof(struct session),
	.greet = greet,
	.receive = receive,
	.receive_packed = receive_packed,
	.release = release,
	.close = close_input,
	.keepalive = {(const char[]){RELAY_WAIT, 0}, 2},
};

static int check(void *self, struct conf_node *node, struct err *err)
{
	struct holdfast *input = self;
	struct tls_config *tls = &input->server.listening.tls;
	int rc = server_check(&input->server, node, &protocol, err);

	tls->resumes_sessions = true;
	if (rc == 0 && tls->enabled && tls->client_check == TLS_CLIENT_OPTIONAL)
		return conf_error(conf_at(node, "ssl.client_authentication"), err,
				  "optional would let a sender without a certificate take any "
				  "device's name; use required, and a second input for the others");
	return rc;
}

static int start(void *self, struct intake *intake, struct err *err)
{
	struct holdfast *input = self;
	int rc = intake->only_imports ? 0 : server_start(self, intake, err);

	input->server.intake = intake;
	if (rc == 0)
		rc = receiver_open(&input->receiver, intake, input->max_devices, err);
	if (rc == 0 && !intake->only_imports)
		device_watch_start(&input->watch, &input->receiver.table, input->expect_every_ms);
	return rc;
}

static void stop(void *self)
{
	struct holdfast *input = self;

	device_watch_stop(&input->watch);
	server_stop(self);
}

static void changed(void *self)
{
	struct holdfast *input = self;

	device_table_load_forgotten(&input->receiver.table);
	sessions_ask_for_fetches(input);
}

static void collect_news(void *self, struct relay_news *news)
{
	const struct holdfast *input = self;

	devices_add_news(&input->receiver.table, news);
}

static int import(void *self, const struct input_import *import, struct err *err)
{
	struct holdfast *input = self;
	const struct tls_config *tls = &input->server.listening.tls;
	const struct import_rules rules = {
		.relays = input->relays,
		.asks_for_certificates = tls->enabled && tls->client_check == TLS_CLIENT_REQUIRED,
		.piece_limit = piece_limit(&input->server)};

	return import_piece(&input->receiver, &rules, import, err);
}

static void each_device(void *self, device_fn visit, void *context)
{
	const struct holdfast *input = self;
	const struct map *devices = &input->receiver.table.devices;

	for (const struct map_entry *next = NULL; (next = map_next(devices, next));) {
		struct device_figures figures = device_figures(next->value);

		if (!device_is_forgotten(next->value))
			visit(context, input->server.intake->id, &figures);
	}
}

static void report(void *self, cJSON *entry)
{
	const struct holdfast *input = self;
	const struct map *devices = &input->receiver.table.devices;
	uint64_t known = 0;
	uint64_t shared_names = 0;
	uint64_t silent = 0;
	uint64_t with_gaps = 0;
	int64_t silent_since_ns = 0;

	for (const struct map_entry *next = NULL; (next = map_next(devices, next));) {
		const struct device *device = next->value;

		if (device_is_forgotten(device))
			continue;
		known++;
		shared_names += device->twins > 0;
		if (device->is_silent && (silent++ == 0 || device->last_seen_ns < silent_since_ns))
			silent_since_ns = device->last_seen_ns;
		with_gaps += device_figures(device).gaps > 0;
	}
	server_report(self, entry);
	report_count(entry, "known_devices", known);
	report_count(entry, "silent_devices", silent);
	report_time(entry, "silent_since", silent_since_ns);
	report_count(entry, "devices_with_gaps", with_gaps);
	report_count(entry, "shared_names", shared_names);
	report_count(entry, "repeats", input->receiver.repeats);
	report_count(entry, "refused_pieces", input->refused_pieces);
}

const struct input_type holdfast_input = {
	.name = "holdfast",
	.summary = "Receives from other Holdfasts, on port 7044 unless set, and stores each event "
		   "once under its device's name.",
	.settings = settings,
	.size = sizeof(struct holdfast),
	.listens = true,
	.sets_tags = true,
	.names_classes = true,
	.check = check,
	.start = start,
	.resume = server_resume,
	.committed = server_committed,
	.changed = changed,
	.stop = stop,
	.report = report,
	.each_device = each_device,
	.collect_news = collect_news,
	.import = import,
};
