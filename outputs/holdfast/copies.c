/* Copies of a running machine, and one that goes back to a snapshot of its memory, give the same
 * writer and numbers to different events. The receiver would take the later ones for repeats. So
 * the last event of each range that it tells is compared with the one in this spool. */
#include "outputs/holdfast/session.h"

#include "core/base/log.h"

enum { MOST_STOPPED_BYTES = 32 * WRITER_ID_SIZE };

struct comparison {
	const struct sent_state *state;
	const struct relay_range *range;
	bool is_known;	 /* which writer has the number here */
	bool has_writer; /* that is the range's */
	bool is_stored;
	bool is_alike;
	uint8_t writer[WRITER_ID_SIZE];
};

static void visit(void *data, const uint8_t *writer, const struct event *event)
{
	struct comparison *found = data;

	found->is_known = true;
	found->has_writer = memcmp(sent_state_writer(found->state, writer), found->range->writer,
				   WRITER_ID_SIZE) == 0;
	found->is_stored = event != NULL;
	found->is_alike = event && relay_may_end_with(found->range, event);
	memcpy(found->writer, writer, WRITER_ID_SIZE);
}

static int compare(struct socket_transport *transport, const char *class_name,
		   const struct relay_range *range, uint64_t seq, struct comparison *found,
		   struct err *err)
{
	const struct session *session = transport->state;

	*found = (struct comparison){.state = &session->state, .range = range};
	return transport->context->spool->find_event(transport->context, class_name, seq, visit,
						     found, err);
}

static int take_new_writer(struct socket_transport *transport, const char *class_name,
			   const uint8_t *writer, struct err *err)
{
	sent_state_add_alias(transport->context, writer);
	return err_set(err, -ESTALE,
		       "a copy of this running machine has sent other events of class %s with the "
		       "same ids, so this one's get new ids; give each copy its own name",
		       class_name);
}

static bool has_stopped(struct str stopped, const uint8_t *writer)
{
	for (size_t at = 0; at + WRITER_ID_SIZE <= stopped.len; at += WRITER_ID_SIZE)
		if (memcmp(stopped.ptr + at, writer, WRITER_ID_SIZE) == 0)
			return true;
	return false;
}

/* The range may go on where its writer has ended here. After a clean stop, that shows a copy.
 * Otherwise this is far more likely a backup of a live spool, whose events are the same. */
static int check_waiting(struct socket_transport *transport, const char *class_name,
			 const struct relay_range *range, struct err *err)
{
	struct progress_report progress;
	struct comparison first = {0};
	int rc = 0;

	progress_read(&progress, transport->context);

	const struct class_progress *now = progress_find(&progress, str_from(class_name));
	if (now && now->told.waiting > 0 && now->told.cursor < range->end)
		rc = compare(transport, class_name, range, MAX(range->first, now->told.cursor),
			     &first, err);
	progress_free(&progress);
	if (!first.has_writer || !first.is_stored)
		return rc;
	if (has_stopped(first.state->stopped, first.writer))
		return take_new_writer(transport, class_name, first.writer, err);
	log_warn(
		"output %s: this spool is a backup or a copy, whose original went on. The receiver "
		"has the numbers of class %s that were waiting in it, so those events are not sent",
		transport->context->output_id, class_name);
	return 0;
}

static int check_range(struct socket_transport *transport, const char *class_name,
		       const struct relay_range *range, struct err *err)
{
	struct comparison last;
	int rc = compare(transport, class_name, range, range->end - 1, &last, err);

	if (rc != 0 || !last.is_known || (last.has_writer && last.is_alike))
		return rc;
	return last.has_writer ? take_new_writer(transport, class_name, last.writer, err)
			       : check_waiting(transport, class_name, range, err);
}

int copies_check(struct socket_transport *transport, struct err *err)
{
	const struct session *session = transport->state;
	int rc = 0;

	ARRAY_EACH (cls, &session->classes)
		ARRAY_EACH (range, &cls->stored)
			if (rc == 0 && transport->context->spool)
				rc = check_range(transport, cls->name, range, err);
	return rc;
}

static void add_stopped(void *stopped, const uint8_t *writer, const struct event *event)
{
	if (!has_stopped(buf_str(stopped), writer))
		buf_add(stopped, writer, WRITER_ID_SIZE);
}

/* A reload counts too, which at worst repeats the backlog of a later backup. */
void copies_note_stop(struct socket_transport *transport)
{
	struct transport_context *context = transport->context;
	struct progress_report progress;
	struct sent_state state;
	struct buf stopped = {0};
	struct err ignored; /* nothing is read */

	sent_state_load(&state, context);
	progress_read(&progress, context);
	if (progress.waiting > 0)
		buf_add_str(&stopped, state.stopped);
	ARRAY_EACH (cls, &progress.classes)
		if (cls->told.waiting > 0)
			context->spool->find_event(context, cls->told.name.ptr, UINT64_MAX,
						   add_stopped, &stopped, &ignored);
	state.stopped =
		str_skip(buf_str(&stopped), stopped.len - MIN(stopped.len, MOST_STOPPED_BYTES));
	sent_state_save(&state, context);
	buf_free(&stopped);
	progress_free(&progress);
	sent_state_free(&state);
}
