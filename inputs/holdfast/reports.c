/* What a sender says besides its events: signs of life, gaps, and the outcomes of fetches. */
#include "inputs/holdfast/device_summary.h"
#include "inputs/holdfast/fetch_list.h"
#include "inputs/holdfast/session.h"

#include <inttypes.h>

/* Signs of life and gaps */

/* A relay's time on its way makes a report that is told again look a little newer. */
enum { MOST_TRANSIT_MS = 1000 };

/* `name` is empty for the sender itself. */
static int reach_subject(struct sender *sender, struct str name, struct device **device,
			 struct err *err)
{
	struct session *session = sender->state;
	int rc = session_see_sender(sender, device, err);

	if (rc != 0 || name.len == 0)
		return rc;
	if (!session->is_relay)
		return err_set(err, -EACCES, "%s is not among the receiver's `relays`",
			       buf_cstr(&session->name));
	return device_table_reach(&session->input->receiver.table, name, device, err);
}

/* It is written anew, without what is kept apart and whatever a later release adds. */
static int keep_life(struct device_table *table, struct device *device, struct relay_life *life,
		     struct err *err)
{
	struct buf frame = {0};
	struct relay_frame bare;

	device_set_text(table, device, DEVICE_VIA, life->via);
	if (life->version.len)
		device_set_text(table, device, DEVICE_VERSION, life->version);
	if (life->head.len)
		device_set_text(table, device, DEVICE_HEAD, life->head);
	life->device = life->version = life->head = life->via = STR("");
	life->quiet_ms = 0;
	relay_add_life(&frame, life);

	int rc = relay_take_frame(&(struct str){frame.data, frame.len}, frame.len, &bare, err);
	if (rc == 0)
		device_set_text(table, device, DEVICE_LIFE, bare.body);
	device_note_news(table, device);
	buf_free(&frame);
	return rc;
}

/* False if it is old, and the device has since been heard by another way. */
static bool take_relayed(const struct session *session, struct device *device,
			 struct relay_life *life)
{
	struct device_table *table = &session->input->receiver.table;
	uint64_t known_ms = device_quiet_ms(device);
	bool was_silent = device->is_silent;

	if (life->via.len == 0)
		life->via = buf_str(&session->name);
	life->hops = MIN(life->hops + 1, RELAY_MOST_HOPS);
	if (life->quiet_ms < known_ms - MIN(known_ms, MOST_TRANSIT_MS) || !device_reports(device)) {
		device_hear(table, device, life->quiet_ms);
		device->is_silent =
			was_silent &&
			life->quiet_ms > MAX(life->period_ms, session->input->expect_every_ms);
		return true;
	}
	return life->quiet_ms < known_ms ||
	       str_equal(life->via, buf_str(&device->texts[DEVICE_VIA]));
}

int session_receive_life(struct sender *sender, struct str body, struct err *err)
{
	const struct session *session = sender->state;
	struct relay_life life;
	struct device *device;
	int rc = relay_read_life(&life, body, err);

	if (rc == 0)
		rc = reach_subject(sender, life.device, &device, err);
	if (rc != 0)
		return rc;
	if (life.device.len == 0) {
		life.output = buf_str(&session->output);
		life.via = STR("");
		life.hops = 0;
		life.period_ms = LIVES_PER_EXPECTATION * session_life_every_ms(session->input);
	}
	if (life.device.len == 0 || take_relayed(session, device, &life))
		rc = keep_life(&session->input->receiver.table, device, &life, err);
	if (rc == 0)
		relay_add_answer(sender_replies(sender), RELAY_STORED);
	return rc;
}

static bool is_known(const struct device *device, const struct relay_gap *gap)
{
	ARRAY_EACH (range, device_gaps(device, gap->class_name))
		if (range->first <= gap->first && gap->end <= range->end)
			return true;
	return false;
}

int session_receive_gap(struct sender *sender, struct str body, struct err *err)
{
	struct holdfast *input = input_of(sender);
	struct relay_gap gap;
	struct device *device;
	int rc = relay_read_gap(&gap, body, err);

	if (rc == 0)
		rc = reach_subject(sender, gap.device, &device, err);
	if (rc != 0)
		return rc;
	relay_add_answer(sender_replies(sender), RELAY_STORED);
	if (is_known(device, &gap))
		return 0;
	log_fault(&input->gaps,
		  "input %s: %s has lost events of class %.*s, from %" PRIu64 " to %" PRIu64,
		  sender->server->intake->id, device->name.ptr, STR_ARG(gap.class_name), gap.first,
		  gap.end - 1);
	device_add_range(&input->receiver.table, device, gap.class_name, STR_NONE,
			 (struct relay_range){.first = gap.first, .end = gap.end});
	return 0;
}

/* Fetches. Those that are unfinished are asked for on each connection, and after each command. */

void sessions_ask_for_fetches(struct holdfast *input)
{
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
