/* Signs of life go ahead of the next piece when they are due, or alone if there is none. So they
 * wait only for what is already on its way, which the consumer loop keeps to a few seconds. */
#include "outputs/holdfast/session.h"

#include "core/base/clock.h"
#include "core/base/version.h"
#include "core/net/socket.h"

#include <xxhash.h>

/* While a backlog drains, and after each piece that may have been its last. */
enum { BUSY_EVERY_MS = 10 * 1000, SETTLE_MS = 1000, SHORTEST_EVERY_MS = 100 };

/* Events that wait this long are a backlog. Those of a trickle do not, and cost no report. */
enum { BACKLOG_MS = 4 * 1000 };

enum { MOST_RELAYED_AT_ONCE = 256 };

static void set_due(struct socket_transport *transport, uint64_t due_ms)
{
	struct session *session = transport->state;

	transport->context->contact_at_ms = session->life_due_ms = due_ms;
}

static unsigned add_gaps(const struct session *session, const struct progress_report *progress,
			 bool has_new_gaps, struct buf *out)
{
	ARRAY_EACH (gap, &session->losses)
		relay_add_gap(out, gap);
	if (has_new_gaps)
		ARRAY_EACH (gap, &progress->gaps)
			relay_add_gap(out, gap);
	return (unsigned)(session->losses.count + (has_new_gaps ? progress->gaps.count : 0));
}

/* The event that announces a gap brings one along, so the device does not pass for complete. */
bool life_is_due(const struct session *session, const struct shipment *shipment)
{
	if (shipment->count == 0 || clock_monotonic_ms() >= session->life_due_ms)
		return true;
	if (strcmp(shipment->events[0].origin->class_name, "holdfast") != 0)
		return false;
	for (size_t i = 0; i < shipment->count; i++)
		if (str_equal(shipment->events[i].origin->tag, STR("holdfast.gap")))
			return true;
	return false;
}

/* What a renamed output was owed stays under its old id, and the receiver still lacks it. */
static bool is_former_id(void *context, const char *output_id)
{
	struct socket_transport *transport = context;
	const struct session *session = transport->state;

	return strcmp(output_id, transport->context->output_id) != 0 &&
	       sent_state_may_concern(transport->context, output_id, session->receiver);
}

static uint64_t next_news(struct transport_context *context, uint64_t since)
{
	struct relay_news news = {.since = since};

	context->collect_news(context, &news);
	return news.next;
}

static void look_for_news(uv_timer_t *timer)
{
	struct socket_transport *transport = timer->data;
	const struct peer *peer = transport->lasting;

	if (!next_news(transport->context, peer->telling.news))
		return;
	set_due(transport, clock_monotonic_ms());
	transport->context->disconnected(transport->context, "");
}

void life_start_relaying(struct socket_transport *transport)
{
	struct session *session = transport->state;
	struct peer *peer = transport->lasting;

	peer->telling.news = peer->told.receiver == session->receiver ? peer->told.news : 0;
	session->news_timer = timer_new(transport->context->loop, transport);
	uv_timer_start(session->news_timer, look_for_news, RELAY_NEWS_EVERY_MS,
		       RELAY_NEWS_EVERY_MS);
}

/* They follow the relay's own, which says whether it still holds any of their events. */
static unsigned add_news(struct socket_transport *transport, struct buf *out)
{
	struct peer *peer = transport->lasting;
	uint64_t since = peer->telling.news;
	struct relay_news news = {since,
				  next_news(transport->context, since) + MOST_RELAYED_AT_ONCE, out,
				  .last = since};

	transport->context->collect_news(transport->context, &news);
	peer->telling.news = news.last;
	if (news.next)
		set_due(transport, clock_monotonic_ms());
	return news.frames;
}

unsigned life_add(struct socket_transport *transport, struct buf *out)
{
	struct session *session = transport->state;
	struct peer *peer = transport->lasting;
	bool is_stranger = peer->told.receiver != session->receiver;
	struct progress_report progress;

	if (!transport->context->spool)
		return 0;
	progress_read(&progress, transport->context);
	progress_add_removed(&progress, is_former_id, transport);

	char *head = progress.head ? cJSON_PrintUnformatted(progress.head) : NULL;
	struct relay_life life = {.device = STR(""),
				  .version = is_stranger ? STR(HOLDFAST_VERSION) : STR(""),
				  .head = str_from(head ? head : ""),
				  .unread_files = progress.unread_files};
	session->unanswered_lives++;
	peer->telling = (struct told){session->receiver, XXH3_64bits(life.head.ptr, life.head.len),
				      progress.gap_count, peer->telling.news};
	if (!is_stranger && peer->telling.head == peer->told.head)
		life.head.len = 0;
	ARRAY_EACH (cls, &progress.classes)
		if (cls->end_seq > 1 && life.class_count < RELAY_MOST_CLASSES)
			life.classes[life.class_count++] = cls->told;
	unsigned gaps = add_gaps(session, &progress,
				 is_stranger || progress.gap_count != peer->told.gap_count, out);
	relay_add_life(out, &life);

	session->told_of_backlog = progress.waiting > 0;
	session->has_news = false;
	session->checked_ms = session->life_sent_ms = clock_monotonic_ms();
	session->checked_owed = progress.owed;
	set_due(transport, session->life_sent_ms + MAX(session->life_every_ms, SHORTEST_EVERY_MS));
	cJSON_free(head);
	progress_free(&progress);
	return gaps + 1 + (session->news_timer ? add_news(transport, out) : 0);
}

/* The receiver has recorded its loss, so there is nothing more to look for there. */
static void forget_losses(struct socket_transport *transport)
{
	struct session *session = transport->state;
	struct sent_state state;

	sent_state_load(&state, transport->context);
	for (size_t i = state.acknowledged.count; i-- > 0;) {
		struct acknowledged *had = &state.acknowledged.items[i];

		ARRAY_EACH (gap, &session->losses)
			if (had->receiver == session->receiver &&
			    str_equal(had->class_name, gap->class_name))
				had->first = MAX(had->first, gap->end);
		if (had->first >= had->end)
			array_remove(&state.acknowledged, i, 1);
	}
	sent_state_save(&state, transport->context);
	sent_state_free(&state);
	session->losses.count = 0;
}

void life_answered(struct socket_transport *transport)
{
	struct session *session = transport->state;
	struct peer *peer = transport->lasting;

	if (--session->unanswered_lives > 0)
		return;
	peer->told = peer->telling;
	if (session->losses.count > 0)
		forget_losses(transport);
}

static bool finds_backlog(struct socket_transport *transport)
{
	struct session *session = transport->state;
	struct progress_report progress;

	if (clock_monotonic_ms() < session->checked_ms + BACKLOG_MS)
		return false;
	progress_read(&progress, transport->context);

	bool is_behind = progress.owed - progress.waiting < session->checked_owed;
	session->checked_ms = clock_monotonic_ms();
	session->checked_owed = progress.owed;
	progress_free(&progress);
	return is_behind;
}

void life_note_progress(struct socket_transport *transport)
{
	struct session *session = transport->state;

	session->has_news = true;
	if (!session->told_of_backlog && !finds_backlog(transport))
		return;
	session->life_due_ms = MIN(session->life_due_ms, session->life_sent_ms + BUSY_EVERY_MS);
	transport->context->contact_at_ms =
		MIN(session->life_due_ms, clock_monotonic_ms() + SETTLE_MS);
}

void life_note_refusal(struct socket_transport *transport)
{
	const struct session *session = transport->state;

	if (!session->told_of_backlog)
		set_due(transport, clock_monotonic_ms());
}
