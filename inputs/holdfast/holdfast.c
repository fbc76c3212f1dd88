/* Receives from other Holdfasts over the relay protocol. Every answer waits for its commit, and a
 * class without room is answered as full, so that the others go on over the same connection. */
#include "core/base/report.h"
#include "core/wire/relay_piece.h"
#include "inputs/holdfast/device_summary.h"
#include "inputs/holdfast/device_watch.h"
#include "inputs/holdfast/fetch_list.h"
#include "inputs/holdfast/import.h"
#include "inputs/network/server.h"

#include <inttypes.h>

#define PIECE_MARGIN (64 * KIB) /* for what goes with an event of the largest size */

enum { MOST_LONG_HISTORIES = 64, LIVES_PER_EXPECTATION = 3 };

/* Past it, /metrics has only the sums: a page is made in one turn of the loop. */
enum { MOST_MEASURED_DEVICES = 20000 };

struct holdfast {
	struct server server;
	struct text_list relays;
	uint64_t expect_every_ms;
	uint64_t max_devices;

	struct receiver receiver;
	struct device_watch watch;
	ZSTD_DCtx *inflater;
	struct batch events; /* of the piece that the server is unpacking */
	struct receipt receipt;
	size_t long_histories;
	uint64_t refused_pieces;
	struct log_fault twins;
	struct log_fault gaps;
};

struct class_name {
	char text[LONGEST_CLASS_NAME + 1];
};

struct session {
	struct holdfast *input; /* NULL until the hello */
	bool has_magic;
	struct buf name;
	struct buf output;
	uint8_t run[RELAY_ID_SIZE];
	struct tls_fingerprint certificate; /* empty if the name is not proven */
	bool is_relay;
	bool has_reported; /* and so is more than `check --connect` */
	bool is_pinged;
	struct relay_history history;
	ARRAY(struct class_name) full_classes;
};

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

static struct holdfast *input_of(const struct sender *sender)
{
	return CONTAINER_OF(sender->server, struct holdfast, server);
}

static size_t piece_limit(const struct server *server)
{
	return (size_t)MIN(server->max_message_size, server->intake->max_event_size + PIECE_MARGIN);
}

/* Two senders with one name. A device that has restarted also leaves a connection behind, so only
 * an answer over the older connection proves it. */

static void note_run(struct sender *newest, struct device *device)
{
	static const uint8_t none[RELAY_ID_SIZE];
	const struct session *session = newest->state;
	bool had_other = memcmp(device->run, none, RELAY_ID_SIZE) != 0 &&
			 memcmp(device->run, session->run, RELAY_ID_SIZE) != 0;
	struct sender *sender;

	memcpy(device->run, session->run, RELAY_ID_SIZE);
	if (!had_other)
		return;
	TAILQ_FOREACH (sender, &newest->server->senders, in_list) {
		struct session *other = sender->state;

		if (other->has_reported && sender->phase < SENDER_LEAVING && !other->is_pinged &&
		    memcmp(other->run, session->run, RELAY_ID_SIZE) != 0 &&
		    str_equal(buf_str(&other->name), device->name)) {
			other->is_pinged = true;
			sender_reply_now(sender, RELAY_EMPTY_FRAME(RELAY_PING));
		}
	}
}

static int see_sender(struct sender *sender, struct device **device, struct err *err)
{
	struct session *session = sender->state;
	struct device_table *table = &session->input->receiver.table;
	int rc = device_table_see(table, buf_str(&session->name), device, err);

	if (rc != 0 || session->has_reported)
		return rc;
	session->has_reported = true;
	device_set_text(table, *device, DEVICE_CERTIFICATE, str_from(session->certificate.hex));
	note_run(sender, *device);
	fetch_list_ask(sender->server->intake, (*device)->name, sender_replies(sender));
	return 0;
}

static int receive_pong(struct sender *sender, struct err *err)
{
	struct session *session = sender->state;
	struct device *device;

	if (!session->is_pinged)
		return err_set(err, -EBADMSG, "it answers a ping that was not sent");
	session->is_pinged = false;

	int rc = see_sender(sender, &device, err);
	if (rc != 0)
		return rc;
	device->twins++;
	log_fault(
		&session->input->twins,
		"input %s: two senders have the name %s; the events of both are stored. Give each "
		"its own %s",
		sender->server->intake->id, device->name.ptr,
		session->certificate.hex[0] ? "certificate" : "`name`");
	return 0;
}

/* The greeting */

static bool is_asked_for(const struct relay_hello *hello, struct str class_name,
			 const struct relay_range *range)
{
	for (size_t i = 0; i < hello->question_count; i++) {
		const struct relay_question *question = &hello->questions[i];

		if (range->end > question->first &&
		    (question->count == 0 || range->first <= question->first ||
		     range->first - question->first < question->count) &&
		    str_equal(question->class_name, class_name))
			return true;
	}
	return false;
}

/* The last range of a class is always told: it is where a restored receiver left off. */
static void add_ranges(struct buf *out, const struct device *device,
		       const struct relay_hello *hello)
{
	ARRAY_EACH (item, &device->streams) {
		const struct device_stream *stream = *item;

		if (!stream->output || !str_equal(str_from(stream->output), hello->output))
			continue;
		ARRAY_EACH (range, &stream->ranges) {
			if (range != array_last(&stream->ranges) &&
			    (out->len > RELAY_LONGEST_FRAME / 2 ||
			     !is_asked_for(hello, str_from(stream->class_name), range)))
				continue;
			buf_add_sized(out, str_from(stream->class_name));
			relay_add_range(out, range);
		}
	}
}

static uint64_t life_every_ms(const struct holdfast *input)
{
	uint64_t idle_ms = input->server.listening.timeout_ms;

	return MAX(MIN(input->expect_every_ms / LIVES_PER_EXPECTATION,
		       idle_ms ? idle_ms - idle_ms / 5 : UINT64_MAX),
		   1);
}

/* It waits for a commit like any answer, since the ranges that it tells may be only staged. */
static void welcome(struct sender *sender, const struct relay_hello *hello)
{
	const struct session *session = sender->state;
	const struct device_table *table = &session->input->receiver.table;
	const struct device *device = device_table_find(table, buf_str(&session->name));
	struct buf ranges = {0};

	if (device)
		add_ranges(&ranges, device, hello);

	struct relay_welcome welcome = {.device = buf_str(&session->name),
					.is_proven = session->certificate.hex[0] != '\0',
					.history = session->history.limit,
					.piece_limit = piece_limit(sender->server),
					.life_every_ms = life_every_ms(session->input),
					.ranges = buf_str(&ranges)};
	memcpy(welcome.receiver, table->id, RELAY_ID_SIZE);
	relay_add_welcome(sender_replies(sender), &welcome);
	buf_free(&ranges);
}

static int learn_name(struct sender *sender, struct str claimed, struct err *err)
{
	struct session *session = sender->state;
	const X509 *certificate = stream_peer_certificate(sender->stream);

	if (certificate) {
		tls_add_name(&session->name, certificate);
		session->certificate = tls_fingerprint(certificate);
	} else {
		buf_add_str(&session->name, claimed);
	}
	if (relay_is_name(buf_str(&session->name)))
		return 0;
	return err_set(err, -EACCES, "%s must be 1 to %d bytes of UTF-8 without control characters",
		       certificate ? "the common name in the sender's certificate"
				   : "the sender's `name`",
		       RELAY_LONGEST_NAME);
}

static int receive_hello(struct sender *sender, struct str body, struct err *err)
{
	struct holdfast *input = input_of(sender);
	struct session *session = sender->state;
	struct relay_hello hello;
	int rc = relay_read_hello(&hello, body, err);

	if (rc == 0)
		rc = learn_name(sender, hello.name, err);
	if (rc != 0)
		return rc;
	session->input = input;
	memcpy(session->run, hello.run, RELAY_ID_SIZE);
	buf_add_str(&session->output, hello.output);
	for (size_t i = 0; i < input->relays.count; i++)
		if (str_equal(str_from(input->relays.items[i]), buf_str(&session->name)))
			session->is_relay = true;
	session->history.limit = (size_t)MIN(
		hello.history, input->long_histories < MOST_LONG_HISTORIES ? RELAY_LONG_HISTORY
									   : RELAY_SHORT_HISTORY);
	input->long_histories += session->history.limit > RELAY_SHORT_HISTORY;
	welcome(sender, &hello);
	return 0;
}

/* Signs of life and gaps */

/* `name` is empty for the sender itself. */
static int see_subject(struct sender *sender, struct str name, struct device **device,
		       struct err *err)
{
	struct session *session = sender->state;
	int rc = see_sender(sender, device, err);

	if (rc != 0 || name.len == 0)
		return rc;
	if (!session->is_relay)
		return err_set(err, -EACCES, "%s is not among the receiver's `relays`",
			       buf_cstr(&session->name));
	return device_table_see(&session->input->receiver.table, name, device, err);
}

static int receive_life(struct sender *sender, struct str body, struct err *err)
{
	struct device_table *table = &input_of(sender)->receiver.table;
	struct relay_life life;
	struct device *device;
	int rc = relay_read_life(&life, body, err);

	if (rc == 0)
		rc = see_subject(sender, life.device, &device, err);
	if (rc != 0)
		return rc;
	if (life.device.len == 0)
		device_set_text(table, device, DEVICE_VIA, STR(""));
	if (life.version.len)
		device_set_text(table, device, DEVICE_VERSION, life.version);
	if (life.head.len)
		device_set_text(table, device, DEVICE_HEAD, life.head);

	/* Written anew, without those two and whatever a later release adds. */
	struct buf frame = {0};
	struct relay_frame bare;
	life.device = life.version = life.head = STR("");
	relay_add_life(&frame, &life);
	rc = relay_take_frame(&(struct str){frame.data, frame.len}, frame.len, &bare, err);
	if (rc == 0) {
		device_set_text(table, device, DEVICE_LIFE, bare.body);
		relay_add_answer(sender_replies(sender), RELAY_STORED);
	}
	buf_free(&frame);
	return rc;
}

static int receive_gap(struct sender *sender, struct str body, struct err *err)
{
	struct relay_gap gap;
	struct device *device;
	int rc = relay_read_gap(&gap, body, err);

	if (rc == 0)
		rc = see_subject(sender, gap.device, &device, err);
	if (rc != 0)
		return rc;
	log_fault(&input_of(sender)->gaps,
		  "input %s: %s has lost events of class %.*s, from %" PRIu64 " to %" PRIu64,
		  sender->server->intake->id, device->name.ptr, STR_ARG(gap.class_name), gap.first,
		  gap.end - 1);
	device_add_range(&input_of(sender)->receiver.table, device, gap.class_name, STR_NONE,
			 (struct relay_range){.first = gap.first, .end = gap.end});
	relay_add_answer(sender_replies(sender), RELAY_STORED);
	return 0;
}

/* Fetches. Those that are unfinished are asked for on each connection, and after each command. */

static void changed(void *self)
{
	struct holdfast *input = self;
	struct buf frames = {0};
	struct sender *sender;

	TAILQ_FOREACH (sender, &input->server.senders, in_list) {
		const struct session *session = sender->state;

		frames.len = 0;
		if (session->has_reported && sender->phase < SENDER_LEAVING)
			fetch_list_ask(input->server.intake, buf_str(&session->name), &frames);
		if (frames.len > 0)
			sender_reply_now(sender, buf_str(&frames));
	}
	buf_free(&frames);
}

static int receive_fetched(struct sender *sender, struct str body, struct err *err)
{
	const struct session *session = sender->state;
	struct relay_fetch answer;
	int rc = relay_read_fetch(&answer, body, err);

	if (rc == 0)
		fetch_list_note(sender->server->intake, buf_str(&session->name), &answer);
	return rc;
}

/* Pieces */

/* To keep a class in order, those that were sent behind a refused piece are refused too. */
static int admit(struct session *session, const struct relay_piece *piece, bool *is_admitted,
		 struct err *err)
{
	struct holdfast *input = session->input;
	struct class_name *full = NULL;

	ARRAY_EACH (name, &session->full_classes)
		if (str_equal(str_from(name->text), piece->class_name))
			full = name;
	*is_admitted =
		!(full && piece->follows) && receipt_has_room(&input->receipt, &input->receiver);
	if (*is_admitted && full)
		array_remove(&session->full_classes, array_index(&session->full_classes, full), 1);
	if (*is_admitted || full)
		return 0;
	if (session->full_classes.count == RELAY_MOST_CLASSES)
		return err_set(err, -EBADMSG, "it has more than %d classes", RELAY_MOST_CLASSES);
	memcpy(array_add(&session->full_classes)->text, piece->class_name.ptr,
	       piece->class_name.len);
	return 0;
}

static int begin_receipt(struct session *session, const struct relay_piece *piece, struct err *err)
{
	struct receipt *receipt = &session->input->receipt;

	if (piece->device.len && session->certificate.hex[0])
		return err_set(err, -EACCES, "it may use only the name in its certificate, %s",
			       buf_cstr(&session->name));
	*receipt = (struct receipt){
		.sender = {.device = piece->device.len ? piece->device : buf_str(&session->name),
			   .class_name = piece->class_name,
			   .output = buf_str(&session->output)},
		.is_relay = session->is_relay,
		.events = &session->input->events,
		.is_heavy = piece->shared_size > COLUMNS_TARGET / 2};
	memcpy(receipt->sender.writer, piece->writer, WRITER_ID_SIZE);
	return 0;
}

static int receive_piece(struct sender *sender, struct str body, struct err *err)
{
	struct holdfast *input = input_of(sender);
	struct session *session = sender->state;
	struct buf *plain = &sender->server->inflated;
	struct relay_piece piece;
	struct device *device;
	bool is_admitted = false;
	int rc = see_sender(sender, &device, err);

	batch_clear(&input->events);
	if (rc == 0)
		rc = relay_inflate_piece(plain, &input->inflater, &session->history, body,
					 piece_limit(sender->server), err);
	if (rc == 0)
		rc = relay_read_piece(&piece, &input->events, buf_str(plain), err);
	if (rc == 0)
		rc = begin_receipt(session, &piece, err);
	if (rc == 0)
		rc = admit(session, &piece, &is_admitted, err);
	if (rc == 0 && is_admitted) {
		sender_unpack(sender, buf_str(plain));
	} else if (rc == 0) {
		input->refused_pieces++;
		relay_add_answer(sender_replies(sender), RELAY_FULL);
	}
	return rc;
}

/* The sender's operator, too, should learn why the connection ends. */
static int refuse_if_failed(struct sender *sender, int rc, const struct err *err)
{
	if (rc != 0 && rc != -EAGAIN)
		relay_add_frame(sender_replies(sender), RELAY_REFUSAL, str_from(err->text));
	return rc;
}

static int receive_packed(struct sender *sender, struct str *contents, struct err *err)
{
	struct holdfast *input = input_of(sender);
	int rc = receipt_take(&input->receipt, &input->receiver, err);

	if (rc == 0 && receipt_is_done(&input->receipt)) {
		contents->len = 0;
		relay_add_answer(sender_replies(sender), RELAY_STORED);
	}
	return refuse_if_failed(sender, rc, err);
}

static int receive_frame(struct sender *sender, const struct relay_frame *frame, struct err *err)
{
	const struct session *session = sender->state;

	if (!session->input)
		return frame->type == RELAY_HELLO
			       ? receive_hello(sender, frame->body, err)
			       : err_set(err, -EBADMSG, "its first frame is not a hello");
	switch (frame->type) {
	case RELAY_PIECE:
		return receive_piece(sender, frame->body, err);
	case RELAY_LIFE:
		return receive_life(sender, frame->body, err);
	case RELAY_GAP:
		return receive_gap(sender, frame->body, err);
	case RELAY_FETCHED:
		return receive_fetched(sender, frame->body, err);
	case RELAY_PONG:
		return receive_pong(sender, err);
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

	if (devices->count > MOST_MEASURED_DEVICES)
		return;
	for (const struct map_entry *next = NULL; (next = map_next(devices, next));) {
		struct device_figures figures = device_figures(next->value);

		visit(context, input->server.intake->id, &figures);
	}
}

static void report(void *self, cJSON *entry)
{
	const struct holdfast *input = self;
	const struct map *devices = &input->receiver.table.devices;
	uint64_t shared_names = 0;
	uint64_t silent = 0;
	uint64_t with_gaps = 0;

	for (const struct map_entry *next = NULL; (next = map_next(devices, next));) {
		const struct device *device = next->value;

		shared_names += device->twins > 0;
		silent += device->is_silent;
		with_gaps += device_figures(device).gaps > 0;
	}
	server_report(self, entry);
	report_count(entry, "known_devices", devices->count);
	report_count(entry, "silent_devices", silent);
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
	.import = import,
};
