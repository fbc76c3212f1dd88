/* Sends to another Holdfast over the relay protocol. A shipment is one piece or a few, perhaps
 * behind a sign of life. The receiver answers each frame in order, and a request's `awaited` counts
 * the answers that it still needs. */
#include "outputs/holdfast/session.h"

#include "core/base/units.h"
#include "core/base/utf8.h"
#include "core/net/socket.h"

enum { HISTORY_PER_BYTE = 16 };

/* What the answers to a request mean. It lives in the shipment's arena. */
struct sending {
	unsigned life_frames; /* still unanswered; they come first */
	bool has_pieces;
	bool is_refused;
	const struct event *first_own; /* routed, and stored under this sender's name; or NULL */
	const struct event *last_own;
};

static const struct setting settings[] = {
	SETTING_GROUP("", struct holdfast, socket, socket_settings),
	SETTING("compression_level", as_count, struct holdfast, compression_level, NULL,
		"From 1, the fastest, to 19, the smallest. By default it is 8 while Holdfast takes "
		"under 5% of a core, and otherwise 1.",
		.min = 1, .max = 19),
	SETTING("heartbeat", as_duration, struct holdfast, life_every_ms, "1h",
		"The longest time between two signs of life. The receiver may ask for a shorter "
		"one.",
		.min = 1, .max = UINT64_C(365) * 24 * 3600 * 1000),
	SETTINGS_END,
};

static struct class_session *class_of(struct session *session, const struct shipment *shipment)
{
	return session_class(session, str_from(shipment->events[0].origin->class_name));
}

static const uint8_t *writer_of(const struct session *session, const struct event *event)
{
	return sent_state_writer(&session->state, event->origin->writer);
}

/* Encoding */

static void add_piece(struct socket_transport *transport, bool is_whole_shipment, struct buf *out)
{
	const struct holdfast *config = transport->config;
	struct session *session = transport->state;
	struct peer *peer = transport->lasting;
	struct relay_effort effort = {FAST_LEVEL, RELAY_SHORT_HISTORY, !config->socket.tls.enabled};
	size_t size = session->plain.bytes.len;

	if (config->compression_level)
		effort.level = (int)config->compression_level;
	else if (cpu_is_spare(&peer->cpu))
		effort.level = THOROUGH_LEVEL;
	/* Large shipments mean a fast link, where a long history costs more than it saves. */
	if (effort.level != FAST_LEVEL || is_whole_shipment)
		effort.history =
			MAX(effort.history, MIN(size, RELAY_LONG_HISTORY) * HISTORY_PER_BYTE);
	/* A device could make a frame that our zstd takes and the receiver's refuses. That ends the
	 * connection, and the next one gets past it with frames of our own. */
	if (effort.level != FAST_LEVEL || !session->has_stored)
		frames_clear(&session->plain.frames);
	relay_add_piece(out, &session->compressor, &session->history, effort, &session->plain);
}

/* Events that are alike in all that a piece says of them. */
struct stretch {
	size_t end;
	const struct inheritance *inheritance;
	bool is_stored; /* at the receiver already */
};

static const struct inheritance *inheritance_of(const struct session *session,
						const struct shipment *shipment, size_t index)
{
	const struct inheritance *found =
		sent_state_inheritance(&session->state, &shipment->events[index]);

	/* `replay --dead` is how an operator adopts what cannot go under its former name. */
	if (!found || (session->is_proven && shipment->is_dead_letters))
		return NULL;

	struct str former = session->is_proven && found->names.certified.len
				    ? found->names.certified
				    : found->names.configured;
	return relay_is_name(former) && !str_equal(former, buf_str(&session->device)) ? found
										      : NULL;
}

static struct stretch find_stretch(struct session *session, const struct shipment *shipment,
				   size_t start)
{
	const struct event *first = &shipment->events[start];
	struct stretch stretch = {start + 1, inheritance_of(session, shipment, start), false};
	uint64_t until = UINT64_MAX;

	/* The welcome's ranges are about what was to come in turn. */
	if (!stretch.inheritance && !shipment->is_replay)
		stretch.is_stored = relay_ranges_hold(&class_of(session, shipment)->stored,
						      writer_of(session, first), first->seq,
						      !first->is_unrouted, &until);
	for (; stretch.end < shipment->count; stretch.end++) {
		const struct event *next = &shipment->events[stretch.end];

		if (next->seq >= until || next->seq < first->seq ||
		    (next->is_unrouted != first->is_unrouted && !shipment->is_replay) ||
		    (next->origin != next[-1].origin &&
		     memcmp(next->origin->writer, first->origin->writer, WRITER_ID_SIZE) != 0) ||
		    (session->state.inheritances.count &&
		     inheritance_of(session, shipment, stretch.end) != stretch.inheritance))
			break;
	}
	return stretch;
}

static void reject(struct shipment *shipment, size_t start, size_t end, const char *reason)
{
	for (size_t i = start; i < end; i++)
		shipment_judge(shipment, i, VERDICT_REJECTED, str_from(reason));
}

static void add_pieces(struct socket_transport *transport, struct request *request, size_t start,
		       const struct stretch *stretch, struct buf *out)
{
	struct session *session = transport->state;
	struct shipment *shipment = request->shipment;
	struct sending *sending = request->context;
	struct class_session *cls = class_of(session, shipment);
	struct relay_piece piece = {
		.device = stretch->inheritance ? stretch->inheritance->names.configured : STR(""),
		.class_name = str_from(cls->name)};

	memcpy(piece.writer, writer_of(session, &shipment->events[start]), WRITER_ID_SIZE);
	for (size_t count; start < stretch->end; start += count) {
		piece.follows = cls->unanswered > 0;
		count = relay_write_piece(&session->plain, &session->columns, &piece,
					  &shipment->events[start], stretch->end - start,
					  session->piece_limit);
		if (session->plain.bytes.len > session->piece_limit) {
			reject(shipment, start, start + count,
			       arena_printf(&shipment->arena,
					    "the event is larger than the receiver's limit of %s; "
					    "raise its spool.max_size or max_message_size",
					    units_size(session->piece_limit).text));
			continue;
		}
		add_piece(transport, count == shipment->count, out);
		request->awaited++;
		cls->unanswered += !sending->has_pieces;
		sending->has_pieces = true;
	}
}

/* The receiver closes such a gap once the dead letters arrive by a replay or an import. */
static void add_rejected_as_gaps(struct request *request, struct buf *out)
{
	const struct shipment *shipment = request->shipment;
	const struct event *events = shipment->events;

	for (size_t first = 0, end; first < shipment->count; first = end) {
		end = first + 1;
		if (shipment_outcome(shipment, first)->verdict != VERDICT_REJECTED)
			continue;
		while (end < shipment->count && events[end].seq == events[end - 1].seq + 1 &&
		       shipment_outcome(shipment, end)->verdict == VERDICT_REJECTED)
			end++;
		relay_add_gap(out,
			      &(struct relay_gap){STR(""), str_from(events->origin->class_name),
						  events[first].seq, events[end - 1].seq + 1});
		request->awaited++;
	}
}

static void note_own(struct sending *sending, const struct shipment *shipment, size_t start,
		     size_t end)
{
	for (size_t i = start; i < end && !sending->first_own; i++)
		if (shipment_outcome(shipment, i)->verdict != VERDICT_REJECTED)
			sending->first_own = &shipment->events[i];
	while (end > start && shipment_outcome(shipment, end - 1)->verdict == VERDICT_REJECTED)
		end--;
	if (end > start)
		sending->last_own = &shipment->events[end - 1];
}

static void note_acknowledged(struct socket_transport *transport, const struct sending *sending)
{
	const struct session *session = transport->state;
	struct peer *peer = transport->lasting;

	if (sending->first_own) {
		sent_state_acknowledge(transport->context, session->receiver, sending->first_own,
				       sending->last_own, writer_of(session, sending->last_own));
		peer->rewind_count = 0; /* the receiver may be restored again */
	}
	life_note_progress(transport);
}

static void encode(struct socket_transport *transport, struct request *request, struct buf *out)
{
	struct session *session = transport->state;
	struct shipment *shipment = request->shipment;
	struct sending *sending = request->context = ARENA_NEW(&shipment->arena, struct sending);
	struct stretch stretch;

	if (life_is_due(session, shipment))
		request->awaited = sending->life_frames = life_add(transport, out);
	if (shipment->count > 0)
		copies_renew_writers(transport, class_of(session, shipment), shipment);
	for (size_t start = 0; start < shipment->count; start = stretch.end) {
		stretch = find_stretch(session, shipment, start);
		if (stretch.inheritance && session->is_proven)
			reject(shipment, start, stretch.end,
			       "the event was stored under another name than that in this device's "
			       "certificate; `holdfast replay --dead` sends it under the present "
			       "one");
		else if (!stretch.is_stored)
			add_pieces(transport, request, start, &stretch, out);
		if (!stretch.inheritance && !shipment->is_replay &&
		    !shipment->events[start].is_unrouted)
			note_own(sending, shipment, start, stretch.end);
	}
	if (!shipment->is_replay)
		add_rejected_as_gaps(request, out);
	if (request->awaited == 0 && shipment->count > 0)
		note_acknowledged(transport, sending);
}

/* Replies */

static void postpone(struct shipment *shipment)
{
	struct str reason =
		str_from(arena_printf(&shipment->arena, "the receiver has no room for class %s",
				      shipment->events[0].origin->class_name));

	shipment->postpones_class = true;
	for (size_t i = 0; i < shipment->count; i++)
		if (shipment_outcome(shipment, i)->verdict != VERDICT_REJECTED)
			shipment_judge(shipment, i, VERDICT_TRY_LATER, reason);
}

static int take_answer(struct socket_transport *transport, struct str body, struct err *err)
{
	struct request *request = socket_transport_oldest(transport);
	enum relay_answer answer;
	int rc = relay_read_answer(&answer, body, err);

	if (rc != 0 || !request)
		return rc != 0 ? rc : err_set(err, -EBADMSG, "it answers what was not sent");

	struct session *session = transport->state;
	struct sending *sending = request->context;
	if (sending->life_frames == 0)
		sending->is_refused = sending->is_refused || answer == RELAY_FULL;
	else if (--sending->life_frames == 0)
		life_answered(transport);
	if (--request->awaited > 0)
		return 0;
	if (sending->has_pieces)
		class_of(session, request->shipment)->unanswered--;
	if (sending->is_refused) {
		postpone(request->shipment);
		life_note_refusal(transport);
	} else if (request->shipment->count > 0) {
		session->has_stored = true;
		note_acknowledged(transport, sending);
	}
	socket_transport_finish_oldest(transport);
	return 0;
}

static int take_refusal(struct str body, struct err *err)
{
	struct buf reason = {0};

	utf8_add_printable(&reason, utf8_head(body, sizeof(err->text)));
	err_set(err, -ECONNREFUSED, "the receiver refused: %s", buf_cstr(&reason));
	buf_free(&reason);
	return -ECONNREFUSED;
}

static int take_frame(struct socket_transport *transport, const struct relay_frame *frame,
		      struct err *err)
{
	const struct session *session = transport->state;

	if (frame->type == RELAY_REFUSAL)
		return take_refusal(frame->body, err);
	if (frame->type == RELAY_WAIT || frame->type >= RELAY_FIRST_OPTIONAL)
		return 0;
	if (frame->type == RELAY_WELCOME && !session->is_welcome)
		return greeting_receive(transport, frame->body, err);
	if (frame->type == RELAY_ANSWER)
		return take_answer(transport, frame->body, err);
	if (frame->type == RELAY_FETCH && session->is_welcome)
		return fetches_receive(transport, frame->body, err);
	if (frame->type != RELAY_PING)
		return err_set(err, -EBADMSG, "a frame of type %u is out of place", frame->type);
	socket_transport_write(transport, RELAY_EMPTY_FRAME(RELAY_PONG));
	return 0;
}

static int take_reply(struct socket_transport *transport, struct str *bytes, struct err *err)
{
	struct session *session = transport->state;
	struct relay_frame frame;
	int rc;

	if (session->has_magic) {
		rc = relay_take_frame(bytes, RELAY_LONGEST_FRAME, &frame, err);
		return rc != 0 ? rc : take_frame(transport, &frame, err);
	}
	rc = relay_take_magic(bytes, err);
	session->has_magic = rc == 0;
	return rc;
}

/* The life cycle */

/* Else the receiver would go on showing events as waiting that it has. */
static void say_goodbye(struct socket_transport *transport)
{
	const struct session *session = transport->state;
	struct buf out = {0};

	fetches_answer(transport, true);
	if (session->has_news)
		life_add(transport, &out);
	socket_transport_write(transport, buf_str(&out));
	buf_free(&out);
}

static void release(void *state)
{
	struct session *session = state;

	ARRAY_EACH (cls, &session->classes) {
		free(cls->name);
		free(cls->stored.items);
		free(cls->uncompared.items);
	}
	free(session->classes.items);
	free(session->losses.items);
	fetches_release(session);
	handle_free(session->news_timer);
	sent_state_free(&session->state);
	buf_free(&session->device);
	buf_free(&session->history.bytes);
	relay_plain_free(&session->plain);
	columns_free(&session->columns);
	ZSTD_freeCCtx(session->compressor);
}

static const struct socket_protocol protocol = {
	.default_port = RELAY_PORT,
	.state_size = sizeof(struct session),
	.lasting_size = sizeof(struct peer),
	.stays_connected = true,
	.sends_apart = true,
	.greet = greeting_send,
	.encode = encode,
	.take_reply = take_reply,
	.say_goodbye = say_goodbye,
	.release = release,
};

static int from_url(struct conf_node *node, const char *url, struct err *err)
{
	if (strncasecmp(url, "holdfasts:", strlen("holdfasts:")) == 0)
		conf_set(conf_reach(node, "ssl.enabled"), "true");
	return socket_from_url(node, url, err);
}

static int check(void *config, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	struct holdfast *holdfast = config;

	holdfast->socket.tls.resumes_sessions = true;
	return socket_check(&holdfast->socket, node, &protocol, hosts, err);
}

const struct output_type holdfast_output = {
	.name = "holdfast",
	.summary =
		"Sends to another Holdfast, on port 7044 unless set, which stores each event once.",
	.settings = settings,
	.size = sizeof(struct holdfast),
	.window = 4,
	.batch_events = 8192,
	.batch_bytes = 2 * MIB,
	.first_queue = 64 * KIB,
	.keeps_blocks = true,
	.schemes = CHOICES("holdfast", "holdfasts"),
	.from_url = from_url,
	.check = check,
	.begin = greeting_begin,
	.open = socket_transport_open,
	.send = socket_transport_send,
	.close = socket_transport_close,
};
