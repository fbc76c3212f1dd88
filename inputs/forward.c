/* Receives from Fluentd, Fluent Bit and their client libraries. A message is checked whole before
 * any of it is stored, because a sender repeats one that was refused. */
#include "core/wire/forward.h"
#include "core/base/random.h"
#include "core/base/utf8.h"
#include "core/wire/forward_handshake.h"
#include "core/wire/forward_json.h"
#include "inputs/network/server.h"
#include "inputs/network/udp_heartbeat.h"

#include <ctype.h>

enum { DEFAULT_PORT = 24224, MOST_METADATA = 65536 };

struct forward {
	struct server server;
	struct forward_identity identity;
	bool answers_heartbeats;
	struct udp_heartbeat heartbeat;
};

struct session {
	struct msgpack_scan scan;
	struct forward_json_scan json_scan;
	bool speaks_json;
	struct forward_challenge challenge;
	bool must_ping;

	/* Of the message being unpacked. */
	struct buf tag;
	struct buf ack;
	struct buf metadata; /* of its one entry */
	bool is_single;
	int64_t time_ns;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct forward, server, server_inflating_settings),
	SETTING_GROUP("", struct forward, identity, forward_identity_settings),
	SETTING("udp_heartbeat", as_bool, struct forward, answers_heartbeats, "false",
		"Answer on the same UDP port too, for a Fluentd that has `heartbeat_type udp`."),
	SETTINGS_END,
};

static const struct forward_identity *identity_of(const struct sender *sender)
{
	return &CONTAINER_OF(sender->server, struct forward, server)->identity;
}

static void greet(struct sender *sender)
{
	struct session *session = sender->state;
	struct buf helo = {0};

	session->must_ping = identity_of(sender)->shared_key != NULL;
	if (!session->must_ping)
		return;
	random_fill(&session->challenge, sizeof(session->challenge));
	forward_add_helo(&helo, &session->challenge);
	sender_reply_now(sender, buf_str(&helo));
	buf_free(&helo);
}

static int answer_ping(struct sender *sender, struct str ping, struct err *err)
{
	struct session *session = sender->state;
	struct buf pong = {0};
	int rc = forward_answer_ping(&pong, ping, identity_of(sender), &session->challenge, err);

	sender_reply_now(sender, buf_str(&pong));
	buf_free(&pong);
	session->must_ping = rc != 0;
	return rc;
}

static int keep_metadata(struct event *event, struct arena *arena, struct str bytes,
			 struct err *err)
{
	struct value metadata;
	int rc = msgpack_take_value(&(struct byte_reader){.rest = arena_copy(arena, bytes)}, arena,
				    &metadata, err);

	if (rc == 0 && metadata.type == VALUE_OBJECT && metadata.count > 0)
		event_set(event, arena, PATH("@metadata", "fluent"), metadata);
	return rc;
}

static int take_whole(struct sender *sender, struct event *event, struct byte_reader *bytes,
		      struct err *err)
{
	struct arena *arena = &sender_batch(sender)->arena;
	struct value record;
	int rc = msgpack_take_value(bytes, arena, &record, err);

	if (rc == 0)
		record_absorb(event, arena, &record);
	return rc;
}

static int take_piece(struct sender *sender, struct event *event, struct byte_reader *bytes,
		      struct err *err)
{
	struct pieces *pieces = &sender->server->pieces;
	struct byte_reader whole = {.rest = msgpack_take_raw(bytes)};

	if (!pieces_remain(pieces)) {
		struct value record;
		int rc = msgpack_take_value(&whole, &pieces->arena, &record, err);

		if (rc != 0)
			return rc;
		pieces_begin(pieces, record);
	}
	pieces_take(pieces, sender_piece_size(sender), event, &sender_batch(sender)->arena);
	return 0;
}

static bool is_long(const struct sender *sender, struct byte_reader record)
{
	size_t limit = sender->server->intake->max_event_size;

	return record.rest.len > limit && msgpack_take_raw(&record).len > limit;
}

static int add_event(struct sender *sender, const struct forward_entry *entry,
		     struct byte_reader *record, struct err *err)
{
	const struct session *session = sender->state;
	struct str metadata =
		session->metadata.len > 0 ? buf_str(&session->metadata) : entry->metadata;
	struct batch *batch = sender_batch(sender);
	struct event *event =
		batch_add(batch, sender_origin(sender, buf_str(&session->tag)),
			  entry->has_time ? entry->time_ns : session->time_ns, STR_NONE);

	event->has_read_time = !entry->has_time;
	int rc = is_long(sender, *record) ? take_piece(sender, event, record, err)
					  : take_whole(sender, event, record, err);

	return rc == 0 && metadata.len > 1 ? keep_metadata(event, &batch->arena, metadata, err)
					   : rc;
}

static void acknowledge(struct sender *sender)
{
	const struct session *session = sender->state;

	buf_add_str(sender_replies(sender), buf_str(&session->ack));
}

static int receive_packed(struct sender *sender, struct str *contents, struct err *err)
{
	const struct session *session = sender->state;
	struct byte_reader in = {.rest = *contents};
	struct forward_entry entry;
	int rc = forward_take_entry(&in, session->is_single, &entry, err);

	if (rc == 0 && entry.is_marker)
		msgpack_take_raw(&in);
	else if (rc == 0)
		rc = add_event(sender, &entry, &in, err);
	if (rc != 0 || pieces_remain(&sender->server->pieces))
		return rc;
	*contents = in.rest;
	if (contents->len == 0)
		acknowledge(sender);
	return 0;
}

static int check_metadata(struct str metadata, struct err *err)
{
	if (metadata.len > MOST_METADATA)
		return err_set(err, -EMSGSIZE, "the option `metadata` is longer than %d bytes",
			       MOST_METADATA);
	return metadata.len > 0 ? msgpack_check_value(&(struct byte_reader){.rest = metadata}, err)
				: 0;
}

static int receive_message(struct sender *sender, struct str whole, struct err *err)
{
	struct session *session = sender->state;
	struct forward_message message;
	struct str entries;
	int rc = forward_parse_message(whole, &message, err);

	if (rc == 0 && message.signal != 0)
		rc = err_set(err, -EBADMSG, "it sent metrics or traces, and only logs are taken");
	if (rc == 0)
		rc = check_metadata(message.metadata, err);
	if (rc == 0)
		rc = sender_inflate(sender, message.compression, message.entries, &entries, err);
	if (rc == 0)
		rc = forward_check_entries(entries, message.is_single,
					   sender->server->intake->max_event_size, err);
	if (rc != 0)
		return rc;

	session->tag.len = session->ack.len = session->metadata.len = 0;
	session->time_ns = event_read_time();
	session->is_single = message.is_single;
	buf_add_str(&session->tag, message.tag);
	buf_add_str(&session->metadata, message.metadata);
	if (message.chunk.ptr)
		(session->speaks_json ? forward_add_json_ack : forward_add_ack)(&session->ack,
										message.chunk);
	if (entries.len == 0)
		acknowledge(sender);
	sender_unpack(sender, entries);
	return 0;
}

static int receive_json(struct sender *sender, struct str *bytes, struct err *err)
{
	struct session *session = sender->state;
	struct buf whole = {0};

	if (isspace((unsigned char)bytes->ptr[0])) {
		*bytes = str_skip(*bytes, 1);
		return 0;
	}
	int rc = forward_take_json(bytes, &session->json_scan,
				   (size_t)sender->server->max_message_size, &whole, err);
	if (rc == -EMSGSIZE)
		return err_prefix(err, rc, "max_message_size");
	if (rc == 0)
		rc = receive_message(sender, buf_str(&whole), err);
	if (rc == 0)
		sender_keep_contents(sender);
	buf_free(&whole);
	return rc;
}

static int receive(struct sender *sender, struct str *bytes, struct err *err)
{
	struct session *session = sender->state;
	size_t limit = (size_t)sender->server->max_message_size;
	struct str whole;

	session->speaks_json |= !session->must_ping && forward_is_json(*bytes);
	if (session->speaks_json)
		return receive_json(sender, bytes, err);
	int rc = msgpack_take_whole(bytes, &session->scan,
				    session->must_ping ? FORWARD_MAX_GREETING : limit, &whole, err);

	if (rc == -EMSGSIZE)
		return err_prefix(err, rc, "%s",
				  session->must_ping ? "before the handshake" : "max_message_size");
	if (rc != 0)
		return rc;
	if (session->must_ping)
		return answer_ping(sender, whole, err);
	return str_equal(whole, STR(FORWARD_HEARTBEAT)) ? 0 : receive_message(sender, whole, err);
}

static void release(void *state)
{
	struct session *session = state;

	buf_free(&session->tag);
	buf_free(&session->ack);
	buf_free(&session->metadata);
}

static const struct server_protocol protocol = {
	.default_port = DEFAULT_PORT,
	.state_size = sizeof(struct session),
	.greet = greet,
	.receive = receive,
	.receive_packed = receive_packed,
	.release = release,
};

static int check(void *self, struct conf_node *node, struct err *err)
{
	struct forward *forward = self;
	int rc = forward_identity_check(&forward->identity, node, ".server", err);

	if (rc == 0)
		rc = server_check(&forward->server, node, &protocol, err);
	if (rc == 0 && forward->answers_heartbeats && forward->server.listening.address.is_unix)
		rc = conf_error(conf_at(node, "udp_heartbeat"), err,
				"a Unix socket has no UDP port");
	return rc;
}

static int start(void *self, struct intake *intake, struct err *err)
{
	struct forward *forward = self;
	int rc = server_start(&forward->server, intake, err);

	if (rc == 0 && forward->answers_heartbeats)
		rc = udp_heartbeat_open(&forward->heartbeat, intake->loop,
					&forward->server.listening.address, err);
	return rc;
}

static void stop(void *self)
{
	struct forward *forward = self;

	udp_heartbeat_close(&forward->heartbeat);
	server_stop(&forward->server);
}

static int sample_message(struct intake *intake, struct str whole, struct err *err)
{
	struct origin origin = intake->origin;
	struct forward_message message = {0};
	struct batch batch = {0};
	int rc = forward_parse_message(whole, &message, err);

	if (message.tag.len > 0)
		origin.tag = message.tag;
	for (struct byte_reader entries = {.rest = message.entries};
	     rc == 0 && entries.rest.len > 0;) {
		struct forward_entry entry;
		struct value record;

		rc = forward_take_entry(&entries, message.is_single, &entry, err);
		if (rc == 0)
			rc = msgpack_take_value(&entries, &batch.arena, &record, err);
		if (rc != 0 || entry.is_marker)
			continue;

		struct event *event = batch_add(&batch, &origin, event_read_time(), STR_NONE);
		if (entry.has_time)
			event_set_time(event, entry.time_ns);
		record_absorb(event, &batch.arena, &record);
	}
	intake_emit(intake, &batch);
	batch_free(&batch);
	return rc;
}

/* Takes bare records, or whole messages in JSON: ["tag", time, record]. */
static int sample(void *self, struct intake *intake, struct str bytes, struct err *err)
{
	struct str text = str_trim(utf8_without_bom(bytes));
	struct buf whole = {0};
	int rc = 0;

	if (!forward_is_json(text) || !str_starts_with(str_trim(str_skip(text, 1)), STR("\"")))
		return record_sample(intake, bytes, NULL, err);
	for (; rc == 0 && text.len > 0; text = str_trim(text)) {
		whole.len = 0;
		rc = forward_take_json(&text, &(struct forward_json_scan){0}, SIZE_MAX, &whole,
				       err);
		if (rc == 0)
			rc = sample_message(intake, buf_str(&whole), err);
	}
	buf_free(&whole);
	return rc == -EAGAIN ? err_set(err, -EBADMSG, "the last message is not whole") : rc;
}

const struct input_type forward_input = {
	.name = "forward",
	.summary = "Receives from Fluentd and Fluent Bit over Forward, on port 24224 unless set, "
		   "and acknowledges after the commit.",
	.settings = settings,
	.size = sizeof(struct forward),
	.listens = true,
	.sets_tags = true,
	.check = check,
	.start = start,
	.resume = server_resume,
	.committed = server_committed,
	.stop = stop,
	.report = server_report,
	.sample = sample,
};
