/* Receives from Filebeat and the other Beats. A window is acknowledged once it is committed. */
#include "core/wire/lumberjack.h"
#include "inputs/network/server.h"

struct window {
	uint32_t awaited; /* events */
	int64_t time_ns;  /* for events that bring none */
};

static void acknowledge(struct sender *sender, uint32_t sequence)
{
	lumberjack_add_frame(
		sender_replies(sender),
		&(struct lumberjack_frame){.type = LUMBERJACK_ACK, .number = sequence});
}

static int check_event(const struct lumberjack_frame *frame, uint32_t awaited, struct err *err)
{
	if (frame->type != LUMBERJACK_EVENT)
		return err_set(err, -EBADMSG, "a frame of type %c stands where an event belongs",
			       frame->type);
	if (awaited == 0)
		return err_set(err, -EBADMSG, "there are more events than the window announced");
	return 0;
}

static bool is_long(const struct sender *sender, const struct lumberjack_frame *frame)
{
	return frame->payload.len > sender->server->intake->max_event_size;
}

/* False while pieces of it remain. */
static bool add_event(struct sender *sender, const struct lumberjack_frame *frame)
{
	struct window *window = sender->state;
	struct pieces *pieces = &sender->server->pieces;
	struct batch *batch = sender_batch(sender);
	struct event *event =
		batch_add(batch, sender_origin(sender, STR_NONE), window->time_ns, STR_NONE);

	if (is_long(sender, frame)) {
		if (!pieces_remain(pieces))
			pieces_begin_json(pieces, frame->payload, sender_piece_size(sender));
		pieces_take(pieces, sender_piece_size(sender), event, &batch->arena);
	} else {
		event->message = frame->payload;
		record_absorb_json(event, &batch->arena, NULL);
	}
	if (pieces_remain(pieces))
		return false;
	if (--window->awaited == 0)
		acknowledge(sender, frame->number);
	return true;
}

/* A sender repeats a window that was refused, so none of it may be stored. */
static int check_contents(const struct sender *sender, struct str contents, struct err *err)
{
	const struct window *window = sender->state;
	int rc = 0;

	for (uint32_t awaited = window->awaited; rc == 0 && contents.len > 0; awaited--) {
		struct lumberjack_frame frame;

		rc = lumberjack_take_frame(&contents, SIZE_MAX, &frame, err);
		if (rc == -EAGAIN)
			return err_set(err, -EBADMSG, "a compressed frame ends inside an event");
		if (rc == 0)
			rc = check_event(&frame, awaited, err);
	}
	return rc;
}

static int receive_packed(struct sender *sender, struct str *contents, struct err *err)
{
	struct lumberjack_frame frame;
	struct str rest = *contents;
	int rc = lumberjack_take_frame(&rest, SIZE_MAX, &frame, err);

	if (rc == 0 && add_event(sender, &frame))
		*contents = rest;
	return rc;
}

static int unpack(struct sender *sender, struct str compressed, struct err *err)
{
	struct str contents;
	int rc = sender_inflate(sender, COMPRESSION_ZLIB, compressed, &contents, err);

	if (rc == 0)
		rc = check_contents(sender, contents, err);
	if (rc == 0)
		sender_unpack(sender, contents);
	return rc;
}

static int open_window(struct sender *sender, uint32_t count, struct err *err)
{
	struct window *window = sender->state;

	if (window->awaited > 0)
		return err_set(err, -EBADMSG, "a window begins before the last one is complete");
	*window = (struct window){count, event_read_time()};
	if (count == 0)
		acknowledge(sender, 0);
	return 0;
}

static int receive(struct sender *sender, struct str *bytes, struct err *err)
{
	const struct window *window = sender->state;
	struct str start = *bytes;
	struct lumberjack_frame frame;
	int rc =
		lumberjack_take_frame(bytes, (size_t)sender->server->max_message_size, &frame, err);

	if (rc != 0)
		return rc == -EMSGSIZE ? err_prefix(err, rc, "max_message_size") : rc;
	if (frame.type == LUMBERJACK_WINDOW)
		return open_window(sender, frame.number, err);
	if (frame.type == LUMBERJACK_COMPRESSED)
		return unpack(sender, frame.payload, err);
	rc = check_event(&frame, window->awaited, err);
	if (rc == 0 && is_long(sender, &frame))
		sender_unpack(sender, str_head(start, start.len - bytes->len));
	else if (rc == 0)
		add_event(sender, &frame);
	return rc;
}

static const struct server_protocol protocol = {
	.default_port = 5044,
	.state_size = sizeof(struct window),
	.receive = receive,
	.receive_packed = receive_packed,
	.keepalive = {LUMBERJACK_KEEPALIVE, sizeof(LUMBERJACK_KEEPALIVE) - 1},
};

static int check(void *self, struct conf_node *node, struct err *err)
{
	return server_check(self, node, &protocol, err);
}

static int sample(void *self, struct intake *intake, struct str bytes, struct err *err)
{
	return record_sample(intake, bytes, NULL, err);
}

const struct input_type beats_input = {
	.name = "beats",
	.summary = "Receives from Beats over Lumberjack v2, on port 5044 unless set, and "
		   "acknowledges after the commit.",
	.settings = server_inflating_settings,
	.size = sizeof(struct server),
	.listens = true,
	.check = check,
	.start = server_start,
	.resume = server_resume,
	.committed = server_committed,
	.stop = server_stop,
	.report = server_report,
	.sample = sample,
};
