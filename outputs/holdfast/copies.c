/* Copies of a running machine, and one that goes back to a snapshot of its memory, give the same
 * writer and numbers to different events. The receiver would take the later ones for repeats. So
 * the last event of each range that it tells is compared with the one in this spool: copies do not
 * grow together again, so if that is the same, so are all before it. */
#include "outputs/holdfast/session.h"

#include "core/base/log.h"

struct comparison {
	const struct sent_state *state;
	const struct relay_range *range;
	bool is_known;	 /* which writer has the number here */
	bool has_writer; /* that is the range's */
	bool is_alike;
	uint8_t writer[WRITER_ID_SIZE];
};

static void visit(void *data, const uint8_t *writer, const struct event *event)
{
	struct comparison *found = data;

	found->is_known = true;
	found->has_writer = memcmp(sent_state_writer(found->state, writer), found->range->writer,
				   WRITER_ID_SIZE) == 0;
	found->is_alike =
		event && (!found->range->fingerprint ||
			  relay_compare(found->range->fingerprint, event) == LIKENESS_SAME);
	memcpy(found->writer, writer, WRITER_ID_SIZE);
}

int copies_check(struct socket_transport *transport, struct class_session *cls,
		 const struct relay_range *range, struct err *err)
{
	struct transport_context *context = transport->context;
	const struct session *session = transport->state;
	struct comparison last = {.state = &session->state, .range = range};
	int rc = context->spool->find_event(context, cls->name, range->end - 1, visit, &last, err);

	if (rc != 0 || !last.is_known || (last.has_writer && last.is_alike))
		return rc;
	if (!last.has_writer) {
		*array_add(&cls->uncompared) = *range;
		return 0;
	}
	sent_state_add_alias(context, last.writer);
	return err_set(err, -ESTALE,
		       "a copy of this running machine has sent other events of class %s with the "
		       "same ids, so this one's get new ids; give each copy its own name",
		       cls->name);
}

/* A backup of a live spool has the same events there, and a copy that ran on has others. */
void copies_renew_writers(struct socket_transport *transport, const struct class_session *cls,
			  const struct shipment *shipment)
{
	struct session *session = transport->state;
	const struct event *events = shipment->events;

	for (size_t i = 0; cls->uncompared.count && i < shipment->count; i++) {
		const uint8_t *writer = events[i].origin->writer;

		if (!relay_ranges_hold(&cls->uncompared, sent_state_writer(&session->state, writer),
				       events[i].seq, true, &(uint64_t){0}))
			continue;
		*array_add(&session->state.aliases) =
			sent_state_add_alias(transport->context, writer);
		log_warn("output %s: this spool is a backup or a copy of a running machine, whose "
			 "original went on. Its events of class %s may differ from those that the "
			 "receiver has under their ids, so they are sent with new ones",
			 transport->context->output_id, cls->name);
	}
}
