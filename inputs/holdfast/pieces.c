/* Admits a sender's pieces, or answers that their class is full. */
#include "inputs/holdfast/session.h"

/* To keep a class in order, those that were sent behind a refused piece are refused too. */
static int admit(struct session *session, const struct relay_piece *piece, bool *is_admitted,
		 struct err *err)
{
	struct holdfast *input = session->input;
	struct class_name *full = NULL;

	ARRAY_EACH (name, &session->full_classes)
		if (str_equal(str_from(name->text), piece->class_name))
			full = name;
	*is_admitted =
		!(full && piece->follows) && receipt_has_room(&input->receipt, &input->receiver);
	if (*is_admitted && full)
		array_remove(&session->full_classes, array_index(&session->full_classes, full), 1);
	if (*is_admitted || full)
		return 0;
	if (session->full_classes.count == RELAY_MOST_CLASSES)
		return err_set(err, -EBADMSG, "it has more than %d classes", RELAY_MOST_CLASSES);
	memcpy(array_add(&session->full_classes)->text, piece->class_name.ptr,
	       piece->class_name.len);
	return 0;
}

static int begin_receipt(struct session *session, const struct relay_piece *piece, struct err *err)
{
	struct receipt *receipt = &session->input->receipt;

	if (piece->device.len && session->certificate.hex[0])
		return err_set(err, -EACCES, "it may use only the name in its certificate, %s",
			       buf_cstr(&session->name));
	*receipt = (struct receipt){
		.sender = {.device = piece->device.len ? piece->device : buf_str(&session->name),
			   .class_name = piece->class_name,
			   .output = buf_str(&session->output)},
		.connection = session->number,
		.welcomed_at = session->welcomed_at,
		.is_relay = session->is_relay,
		.events = &session->input->events,
		.is_heavy = piece->shared_size > COLUMNS_TARGET / 2};
	memcpy(receipt->sender.writer, piece->writer, WRITER_ID_SIZE);
	return 0;
}

int session_receive_piece(struct sender *sender, struct str body, struct err *err)
{
	struct holdfast *input = input_of(sender);
	struct session *session = sender->state;
	struct buf *plain = &sender->server->inflated;
	struct relay_piece piece;
	struct device *device;
	bool is_admitted = false;
	int rc = session_see_sender(sender, &device, err);

	batch_clear(&input->events);
	if (rc == 0)
		rc = relay_inflate_piece(plain, &input->frames, &input->inflater, &session->history,
					 body, piece_limit(sender->server), err);
	if (rc == 0)
		rc = relay_read_piece(&piece, &input->events, buf_str(plain), &input->frames, err);
	if (rc == 0)
		rc = begin_receipt(session, &piece, err);
	if (rc == 0)
		rc = admit(session, &piece, &is_admitted, err);
	if (rc == 0 && is_admitted) {
		sender_unpack(sender, buf_str(plain));
	} else if (rc == 0) {
		input->refused_pieces++;
		relay_add_answer(sender_replies(sender), RELAY_FULL);
	}
	return rc;
}

int session_take_events(struct sender *sender, struct str *contents, struct err *err)
{
	struct holdfast *input = input_of(sender);
	int rc = receipt_take(&input->receipt, &input->receiver, err);

	if (rc == 0 && receipt_is_done(&input->receipt)) {
		contents->len = 0;
		relay_add_answer(sender_replies(sender), RELAY_STORED);
	}
	return rc;
}
