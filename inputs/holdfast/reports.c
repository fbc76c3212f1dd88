/* What a sender says besides its events: signs of life, gaps, and the outcomes of fetches. */
#include "inputs/holdfast/fetch_list.h"
#include "inputs/holdfast/session.h"

#include <inttypes.h>

/* Signs of life and gaps */

/* `name` is empty for the sender itself. */
static int see_subject(struct sender *sender, struct str name, struct device **device,
		       struct err *err)
{
	struct session *session = sender->state;
	int rc = session_see_sender(sender, device, err);

	if (rc != 0 || name.len == 0)
		return rc;
	if (!session->is_relay)
		return err_set(err, -EACCES, "%s is not among the receiver's `relays`",
			       buf_cstr(&session->name));
	return device_table_see(&session->input->receiver.table, name, device, err);
}

int session_receive_life(struct sender *sender, struct str body, struct err *err)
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

int session_receive_gap(struct sender *sender, struct str body, struct err *err)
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

void sessions_ask_for_fetches(void *self)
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

int session_receive_fetched(struct sender *sender, struct str body, struct err *err)
{
	const struct session *session = sender->state;
	struct relay_fetch answer;
	int rc = relay_read_fetch(&answer, body, err);

	if (rc == 0)
		fetch_list_note(sender->server->intake, buf_str(&session->name), &answer);
	return rc;
}
