/* The listener and its senders as a whole: start, stop, and the timer. While others wait for
 * memory, senders that have stalled are closed, and so is one over the budget that hardly moves.
 */
#include "inputs/network/server_parts.h"

#include "core/base/report.h"
#include "core/net/socket.h"

#define LEAST_PROGRESS_BETWEEN_CHECKS (64 * KIB)
#define STALLED "it stalled in a long message while others waited for memory"

enum { STALL_MS = 2000 };
enum { TICK_MS = 1000, TICKS_BETWEEN_CHECKS = 2, STOP_TICK_MS = 20, LONGEST_STOP_MS = 1000 };

const struct setting server_settings[] = {
	SETTING_GROUP("", struct server, listening, listener_settings),
	SETTING("max_message_size", as_size, struct server, max_message_size, "20MiB",
		"Close the connection of a sender whose message or frame is longer than this on "
		"the wire.",
		.min = KIB, .max = 1024 * MIB),
	SETTINGS_END,
};

const struct setting server_inflating_settings[] = {
	{.name = "", .group = server_settings},
	SETTING("max_inflated_size", as_size, struct server, max_inflated_size, "64MiB",
		"Close the connection of a sender whose compressed message holds more than this.",
		.min = KIB, .max = 1024 * MIB),
	SETTINGS_END,
};

static bool has_nothing_to_read(const struct sender *sender)
{
	return sender->needs_more && !stream_has_unread(sender->stream);
}

static bool is_anyone_waiting_for_memory(const struct server *server)
{
	const struct sender *sender;

	if (server->buffered <= BUFFER_BUDGET)
		return false;
	TAILQ_FOREACH (sender, &server->senders, in_list)
		if (sender->phase == SENDER_PAUSED && sender->buffered > SMALL_MESSAGE &&
		    !has_nothing_to_read(sender))
			return true;
	return false;
}

static bool has_stalled(const struct sender *sender)
{
	return sender->phase < SENDER_LEAVING && sender->buffered > SMALL_MESSAGE &&
	       uv_now(sender->server->intake->loop) - sender->progress_ms >= STALL_MS &&
	       has_nothing_to_read(sender);
}

static void check_over_budget(struct server *server)
{
	struct sender *holder = server->over_budget;

	if (!holder || holder->phase != SENDER_READING || !is_anyone_waiting_for_memory(server))
		server->over_budget_size = NOT_SAMPLED;
	else if (server->over_budget_size == NOT_SAMPLED ||
		 holder->buffered - server->over_budget_size >= LEAST_PROGRESS_BETWEEN_CHECKS)
		server->over_budget_size = holder->buffered;
	else
		sender_fail(holder, STALLED);
}

static void on_tick(uv_timer_t *timer)
{
	struct server *server = timer->data;
	bool is_check_due = ++server->ticks % TICKS_BETWEEN_CHECKS == 0;
	bool is_memory_wanted = is_anyone_waiting_for_memory(server);
	struct sender *sender;

	if (is_check_due)
		check_over_budget(server);
	TAILQ_FOREACH (sender, &server->senders, in_list) {
		if (is_memory_wanted && has_stalled(sender))
			sender_fail(sender, STALLED);
		sender_tick(sender, is_check_due);
	}
	/* Not after each message: a sender of large ones would pay for fresh pages every time. */
	if (!server->unpacking && server->inflated.capacity > 4 * RECORD_BATCH_BYTES)
		buf_free(&server->inflated);
	if (TAILQ_EMPTY(&server->senders))
		uv_timer_stop(timer);
}

static void *on_accepted(void *context, struct stream *stream)
{
	struct server *server = context;

	server->accepted++;
	if (!uv_is_active((uv_handle_t *)server->timer))
		uv_timer_start(server->timer, on_tick, TICK_MS, TICK_MS);
	return sender_new(server, stream);
}

int server_check(struct server *server, struct conf_node *node,
		 const struct server_protocol *protocol, struct err *err)
{
	server->protocol = protocol;
	return listener_check(&server->listening, node, protocol->default_port, err);
}

void server_init(struct server *server, struct intake *intake)
{
	server->intake = intake;
	server->timer = timer_new(intake->loop, server);
	TAILQ_INIT(&server->senders);
}

int server_listen(struct server *server, struct err *err)
{
	return listener_open(&server->listener, server->intake->loop, &server->listening,
			     &sender_handler, on_accepted, server, err);
}

int server_start(void *self, struct intake *intake, struct err *err)
{
	server_init(self, intake);
	return server_listen(self, err);
}

void server_resume(void *self)
{
	struct server *server = self;

	if (server->unpacking)
		sender_continue(server->unpacking);
	server_wake(server);
}

void server_committed(void *self, uint64_t ticket)
{
	struct server *server = self;
	struct sender *sender;

	TAILQ_FOREACH (sender, &server->senders, in_list)
		sender_committed(sender, ticket);
	server_wake(server);
}

static void close_at_stop(struct sender *sender)
{
	sender_reply_now(sender, sender->server->protocol->goodbye);
	if (!sender->is_acknowledged &&
	    (sender->phase == SENDER_PAUSED || sender->buffered > sender->retained))
		sender_fail(sender, "the input stopped before all that it sent was read");
	else
		sender_finish(sender, STR(""));
}

static void close_all(struct server *server)
{
	while (!TAILQ_EMPTY(&server->senders)) {
		struct sender *sender = TAILQ_FIRST(&server->senders);

		if (sender->phase < SENDER_LEAVING)
			close_at_stop(sender);
		sender_drop(sender);
	}
	listener_close(server->listener);
	server->listener = NULL;
	handle_free(server->timer);
	batch_free(&server->batch);
	buf_free(&server->inflated);
	if (server->protocol->close)
		server->protocol->close(server);
	intake_closed(server->intake);
}

static bool awaits_commit(const struct server *server)
{
	const struct sender *sender;

	TAILQ_FOREACH (sender, &server->senders, in_list)
		if (sender->pending.count > 0)
			return true;
	return false;
}

/* Reading goes on until the senders fall quiet and have their replies, or for a second. */
static void on_stop_tick(uv_timer_t *timer)
{
	struct server *server = timer->data;
	bool is_quiet = server->taken_at_stop == server->taken_by_last_tick;

	server->taken_by_last_tick =
		server->intake->is_out_of_time ? NOT_SAMPLED : server->taken_at_stop;
	if ((is_quiet && !awaits_commit(server)) || uv_now(timer->loop) >= server->stop_by_ms)
		close_all(server);
	else
		server_resume(server);
}

void server_stop(void *self)
{
	struct server *server = self;

	server->is_stopping = true;
	server->stop_by_ms = uv_now(server->intake->loop) + LONGEST_STOP_MS;
	server->taken_by_last_tick = NOT_SAMPLED;
	if (!server->listener) {
		close_all(server);
		return;
	}
	server->allowed_at_stop =
		backpressure_allowance_at_stop(&server->backpressure, server->intake);
	server_resume(server);
	uv_timer_start(server->timer, on_stop_tick, STOP_TICK_MS, STOP_TICK_MS);
}

void server_report(void *self, cJSON *entry)
{
	const struct server *server = self;
	const struct sender *sender;
	uint64_t open = 0;
	uint64_t paused = 0;

	TAILQ_FOREACH (sender, &server->senders, in_list) {
		open++;
		paused += sender->phase == SENDER_PAUSED;
	}
	cJSON *connections = cJSON_AddObjectToObject(entry, "connections");
	report_count(connections, "open", open);
	report_count(connections, "paused", paused);
	report_count(connections, "accepted", server->accepted);
	report_count(connections, "failures", server->failures);
	report_count(connections, "received_bytes", server->received_bytes);
	report_count(connections, "buffered_bytes", server->buffered);
	report_text(connections, "last_error", server->failures ? server->last_failure.text : NULL);
}
