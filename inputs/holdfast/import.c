#include "inputs/holdfast/import.h"

#include "core/base/report.h"
#include "core/wire/relay_piece.h"

#include <inttypes.h>

static int name_sender(struct receipt *receipt, const struct import_rules *rules,
		       const cJSON *request, struct err *err)
{
	const char *name = report_get_text(request, "name");
	const char *certified = report_get_text(request, "certified_name");
	const char *output = report_get_text(request, "output");

	if (certified && rules->asks_for_certificates)
		name = certified;
	if (!name || !output || !relay_is_name(str_from(name)) || !relay_is_name(str_from(output)))
		return err_set(
			err, -EINVAL,
			"the names of a device and its output must be 1 to %d bytes of UTF-8 "
			"without control characters",
			RELAY_LONGEST_NAME);
	receipt->sender.device = str_from(name);
	receipt->sender.output = str_from(output);
	receipt->part =
		str_from(arena_printf(&receipt->events->arena, "%s%c%" PRIu64, output,
				      RELAY_PART_SEPARATOR, report_get_count(request, "part")));
	receipt->is_relay = report_get_flag(request, "is_relay");
	for (size_t i = 0; i < rules->relays.count; i++)
		if (strcmp(rules->relays.items[i], name) == 0)
			receipt->is_relay = true;
	return 0;
}

/* A connection would have them stored under the sender's name. Here there is someone to ask. */
static int check_sources(const struct receipt *receipt, struct err *err)
{
	for (size_t i = 0; !receipt->is_relay && i < receipt->events->count; i++) {
		const struct event_source *source = receipt->events->events[i].origin->source;

		if (source && !str_equal(source->device, receipt->sender.device))
			return err_set(
				err, -EACCES,
				"%.*s passes on the events of other devices, such as %.*s, but "
				"is not among the input's `relays`; give --relay to trust it",
				STR_ARG(receipt->sender.device), STR_ARG(source->device));
	}
	return 0;
}

static int take(struct receipt *receipt, struct receiver *receiver, struct str plain,
		struct err *err)
{
	struct relay_piece piece;
	int rc = relay_read_piece(&piece, receipt->events, plain, NULL, err);

	if (rc != 0)
		return rc;
	receipt->sender.class_name = piece.class_name;
	memcpy(receipt->sender.writer, piece.writer, WRITER_ID_SIZE);
	rc = check_sources(receipt, err);
	if (rc == 0 && intake_has_room(receiver->intake) && receipt_has_room(receipt, receiver))
		rc = receipt_take(receipt, receiver, err);
	return rc;
}

int import_piece(struct receiver *receiver, const struct import_rules *rules,
		 const struct input_import *import, struct err *err)
{
	uint64_t earlier_repeats = receiver->repeats;
	struct batch events = {0};
	struct receipt receipt = {.events = &events};

	report_count(import->result, "piece_limit", rules->piece_limit);
	if (import->piece.len == 0)
		return 0;
	if (import->piece.len > rules->piece_limit)
		return err_set(err, -EMSGSIZE, "a piece is larger than the input now allows");

	int rc = name_sender(&receipt, rules, import->request, err);
	if (rc == 0)
		rc = take(&receipt, receiver, import->piece, err);
	report_text(import->result, "device", receipt.sender.device.ptr);
	report_count(import->result, "taken", receipt.next);
	report_count(import->result, "repeats", receiver->repeats - earlier_repeats);
	cJSON_AddBoolToObject(import->result, "has_compared", receipt.has_compared);
	report_count(import->result, "uncompared", receipt.uncompared);
	batch_free(&events);
	return rc;
}
