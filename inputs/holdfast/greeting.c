/* Who a sender is, and what it is told of the events that are here already. */
#include "inputs/holdfast/fetch_list.h"
#include "inputs/holdfast/session.h"

enum { MOST_LONG_HISTORIES = 64 };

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

int session_see_sender(struct sender *sender, struct device **device, struct err *err)
{
	struct session *session = sender->state;
	struct device_table *table = &session->input->receiver.table;
	int rc = device_table_reach(table, buf_str(&session->name), device, err);

	if (rc == 0)
		device_hear(table, *device, 0);
	if (rc != 0 || session->has_reported)
		return rc;
	session->has_reported = true;
	device_set_text(table, *device, DEVICE_CERTIFICATE, str_from(session->certificate.hex));
	note_run(sender, *device);
	fetch_list_ask(sender->server->intake, (*device)->name, sender_replies(sender));
	return 0;
}

int session_receive_pong(struct sender *sender, struct err *err)
{
	struct session *session = sender->state;
	struct device *device;

	if (!session->is_pinged)
		return err_set(err, -EBADMSG, "it answers a ping that was not sent");
	session->is_pinged = false;

	int rc = session_see_sender(sender, &device, err);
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

static bool is_asked_for(const struct relay_hello *hello, struct str former_name,
			 struct str class_name, const struct relay_range *range)
{
	for (size_t i = 0; i < hello->question_count; i++) {
		const struct relay_question *question = &hello->questions[i];

		if (range->end > question->first &&
		    (question->count == 0 || range->first <= question->first ||
		     range->first - question->first < question->count) &&
		    str_equal(question->class_name, class_name) &&
		    str_equal(question->former_name, former_name))
			return true;
	}
	return false;
}

/* One of the welcome's two lists. */
struct told_ranges {
	struct buf bytes;
	unsigned streams;
};

/* The last range of a class is always told: it is where a restored receiver left off. */
static void add_stream(struct told_ranges *told, const struct device_stream *stream,
		       const struct relay_hello *hello, struct str former_name)
{
	struct str class_name = str_from(stream->class_name);

	if (told->streams++ >= RELAY_MOST_TOLD_STREAMS)
		return;
	ARRAY_EACH (range, &stream->ranges) {
		if (range != array_last(&stream->ranges) &&
		    (told->bytes.len > RELAY_LONGEST_FRAME / 3 ||
		     !is_asked_for(hello, former_name, class_name, range)))
			continue;
		buf_add_sized(&told->bytes, class_name);
		relay_add_range(&told->bytes, range);
	}
}

static void add_device(struct told_ranges *own, struct told_ranges *others,
		       const struct device *device, const struct relay_hello *hello,
		       struct str former_name)
{
	for (size_t i = 0; device && i < device->streams.count; i++) {
		const struct device_stream *stream = device->streams.items[i];

		if (stream->output && !strchr(stream->output, RELAY_PART_SEPARATOR))
			add_stream(str_equal(str_from(stream->output), hello->output) ? own
										      : others,
				   stream, hello, former_name);
	}
}

static void add_former_names(struct told_ranges *others, const struct device_table *table,
			     const struct relay_hello *hello)
{
	for (size_t i = 0; i < hello->question_count; i++) {
		struct str name = hello->questions[i].former_name;
		size_t first = 0;

		while (!str_equal(hello->questions[first].former_name, name))
			first++;
		if (name.len && first == i)
			add_device(others, others, device_table_find(table, name), hello, name);
	}
}

uint64_t session_life_every_ms(const struct holdfast *input)
{
	uint64_t idle_ms = input->server.listening.timeout_ms;

	return MAX(MIN(input->expect_every_ms / LIVES_PER_EXPECTATION,
		       idle_ms ? idle_ms - idle_ms / 5 : UINT64_MAX),
		   1);
}

/* It waits for a commit like any answer, since the ranges that it tells may be only staged. */
static void welcome(struct sender *sender, const struct relay_hello *hello)
{
	struct session *session = sender->state;
	const struct device_table *table = &session->input->receiver.table;
	const struct device *device = device_table_find(table, buf_str(&session->name));
	struct told_ranges own = {0};
	struct told_ranges others = {0};

	session->welcomed_at = table->clock;
	add_device(&own, &others, device, hello, STR(""));
	if (!session->certificate.hex[0])
		add_former_names(&others, table, hello);

	struct relay_welcome welcome = {.device = buf_str(&session->name),
					.is_proven = session->certificate.hex[0] != '\0',
					.history = session->history.limit,
					.piece_limit = piece_limit(sender->server),
					.life_every_ms = session_life_every_ms(session->input),
					.ranges = buf_str(&own.bytes),
					.is_relay = session->is_relay,
					.other_ranges = buf_str(&others.bytes)};
	memcpy(welcome.receiver, table->id, RELAY_ID_SIZE);
	relay_add_welcome(sender_replies(sender), &welcome);
	buf_free(&own.bytes);
	buf_free(&others.bytes);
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

int session_receive_hello(struct sender *sender, struct str body, struct err *err)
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
	session->number = ++input->sessions;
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
