/* Copies of a running machine, and one that goes back to a snapshot of its memory, give the same
 * writer and numbers to different events. The receiver would take the later ones for repeats. So
 * the last event of each range that it tells is compared with the one in this spool. */
#include "outputs/holdfast/session.h"

#include "core/base/log.h"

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
	uint32_t told = found->range->fingerprint;

	found->is_known = true;
	found->has_writer = memcmp(sent_state_writer(found->state, writer), found->range->writer,
				   WRITER_ID_SIZE) == 0;
	found->is_stored = event != NULL;
	found->is_alike = event && (!told || told == relay_fingerprint(event, true) ||
				    told == relay_fingerprint(event, false));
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

/* The range goes on where its writer has ended here. A backup of a live spool looks the same as a
 * copy that was restarted before it connected, and only the first is common. */
static int warn_if_skipping(struct socket_transport *transport, const char *class_name,
			    const struct relay_range *range, struct err *err)
{
	struct progress_report progress;
	struct comparison found = {0};
	int rc = 0;

	progress_read(&progress, transport->context);

	const struct class_progress *now = progress_find(&progress, str_from(class_name));
	if (now && now->told.waiting > 0 && now->told.cursor < range->end)
		rc = compare(transport, class_name, range, MAX(range->first, now->told.cursor),
			     &found, err);
	if (found.has_writer && found.is_stored)
		log_warn("output %s: this spool is a backup or a copy, whose original went on. The "
			 "receiver has the numbers of class %s that were waiting in it, so those "
			 "events are not sent",
			 transport->context->output_id, class_name);
	progress_free(&progress);
	return rc;
}

static int check_range(struct socket_transport *transport, const char *class_name,
		       const struct relay_range *range, struct err *err)
{
	struct comparison last;
	int rc = compare(transport, class_name, range, range->end - 1, &last, err);

	if (rc != 0 || !last.is_known || (last.has_writer && last.is_alike))
		return rc;
	if (!last.has_writer)
		return warn_if_skipping(transport, class_name, range, err);
	sent_state_add_alias(transport->context, last.writer);
	return err_set(err, -ESTALE,
		       "a copy of this running machine has sent other events of class %s with the "
		       "same ids, so this one's get new ids; give each copy its own name",
		       class_name);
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
