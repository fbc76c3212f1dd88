/* The receiver's requests for stored events. The spool runs each as a replay and remembers it; this
 * connection only asks how far they are, and tells the receiver. */
#include "outputs/holdfast/session.h"

#include "core/base/log.h"
#include "core/net/socket.h"

#include <inttypes.h>

enum { POLL_MS = 250 };

/* False if it has yet to end. An outcome waits for its commit, but not at a stop, which makes one.
 */
static bool answer(struct socket_transport *transport, struct open_fetch *open, bool is_leaving)
{
	struct transport_context *context = transport->context;
	struct fetch_outcome outcome = {0};
	struct buf out = {0};
	struct err err;
	int rc = context->spool->fetch(context, open->id, open->selection, &outcome, &err);
	bool has_ended = rc != -EINPROGRESS && (rc != 0 || outcome.is_saved || is_leaving);
	struct relay_fetch fetch = {open->id, RELAY_FETCH_DONE, STR(""), outcome.delivered,
				    outcome.is_partial};

	if (!has_ended && open->is_told)
		return false;
	open->is_told = true;
	if (!has_ended) {
		fetch.state = RELAY_FETCH_BEGUN;
	} else if (rc != 0) {
		log_warn("output %s: the receiver's fetch %" PRIu64 " is refused: %s",
			 context->output_id, open->id, err.text);
		fetch.state = RELAY_FETCH_REFUSED;
		fetch.text = str_from(err.text);
	}
	relay_add_fetch(&out, RELAY_FETCHED, &fetch);
	socket_transport_write(transport, buf_str(&out));
	buf_free(&out);
	return has_ended;
}

void fetches_answer(struct socket_transport *transport, bool is_leaving)
{
	struct session *session = transport->state;

	for (size_t i = session->fetches.count; i-- > 0;) {
		if (!answer(transport, &session->fetches.items[i], is_leaving))
			continue;
		free(session->fetches.items[i].selection);
		array_remove(&session->fetches, i, 1);
	}
	if (session->fetch_timer && session->fetches.count == 0)
		uv_timer_stop(session->fetch_timer);
}

static void on_poll(uv_timer_t *timer)
{
	fetches_answer(timer->data, false);
}

void fetches_note_receiver(struct socket_transport *transport)
{
	struct transport_context *context = transport->context;
	const struct session *session = transport->state;
	struct buf key = {0};
	struct buf value = {0};

	buf_printf(&key, FETCH_RECEIVER_KEY "%s", context->output_id);
	buf_add_le(&value, session->receiver, sizeof(session->receiver));
	if (context->spool)
		context->spool->save_state(context, buf_cstr(&key), buf_str(&value));
	buf_free(&key);
	buf_free(&value);
}

int fetches_receive(struct socket_transport *transport, struct str body, struct err *err)
{
	struct session *session = transport->state;
	struct relay_fetch fetch;
	int rc = relay_read_fetch(&fetch, body, err);

	if (rc != 0 || !transport->context->spool)
		return rc;
	ARRAY_EACH (open, &session->fetches)
		if (open->id == fetch.id)
			return 0;

	/* The spool refuses more than a few at once, which bounds this list. */
	struct open_fetch open = {fetch.id, mem_check(strndup(fetch.text.ptr, fetch.text.len)),
				  false};
	if (answer(transport, &open, false)) {
		free(open.selection);
		return 0;
	}
	*array_add(&session->fetches) = open;
	if (!session->fetch_timer)
		session->fetch_timer = timer_new(transport->context->loop, transport);
	uv_timer_start(session->fetch_timer, on_poll, POLL_MS, POLL_MS);
	return 0;
}

void fetches_release(struct session *session)
{
	ARRAY_EACH (open, &session->fetches)
		free(open->selection);
	free(session->fetches.items);
	handle_free(session->fetch_timer);
}
