#include "inputs/holdfast/receipt.h"

#include "core/event/merge.h"
#include "inputs/holdfast/device_summary.h"

enum { MOST_UNTIMED = 8192 }; /* events between two looks at the time */

int receiver_open(struct receiver *receiver, struct intake *intake, uint64_t most_devices,
		  struct err *err)
{
	receiver->intake = intake;
	receiver->added = value_share(intake->origin.fields);
	path_remove(&receiver->arena, &receiver->added, PATH("host", "name"));
	return device_table_open(&receiver->table, intake, most_devices, err);
}

void receiver_close(struct receiver *receiver)
{
	device_table_close(&receiver->table);
	free(receiver->recent.slots);
	batch_free(&receiver->batch);
	arena_free(&receiver->arena);
}

/* A relay keeps what it has no class for in `default`. Any other class is one that it chose. */
static struct str class_of(const struct receipt *receipt, const struct origin *origin)
{
	return origin->source && str_equal(receipt->sender.class_name, STR(DEFAULT_CLASS_NAME))
		       ? origin->source->class_name
		       : receipt->sender.class_name;
}

bool receipt_has_room(const struct receipt *receipt, struct receiver *receiver)
{
	const struct origin *origin = NULL;
	struct str asked = STR("");

	for (size_t i = 0; i < receipt->events->count; i++) {
		if (receipt->events->events[i].origin == origin)
			continue;
		origin = receipt->events->events[i].origin;
		if (str_equal(asked, class_of(receipt, origin)))
			continue;
		asked = arena_copy(&receipt->events->arena, class_of(receipt, origin));
		if (!intake_has_room_in(receiver->intake, asked.ptr))
			return false;
	}
	return true;
}

/* Fields */

static bool is_named(const struct value *fields, struct str device)
{
	const struct value *id = path_get(fields, PATH("device", "id"));

	return id && id->type == VALUE_STRING && str_equal(id->text, device);
}

static bool has_key_from(const struct value *fields, struct str prefix)
{
	for (uint32_t i = 0; i < fields->count; i++)
		if (str_starts_with(fields->members[i].key, prefix))
			return true;
	return false;
}

/* Whatever else claims to be device.id, in any spelling, gives way to it. */
static void name_device(struct event *event, struct arena *arena, struct str device)
{
	struct value own = VALUE_EMPTY_OBJECT;

	if (is_named(event->fields, device) && !has_key_from(event->fields, STR("device.")))
		return;
	*path_slot(arena, &own, PATH("device", "id")) = value_string(device);
	if (has_key_from(event->fields, STR("device")))
		event_impose(event, arena, &own);
	else
		value_append(arena, event->fields, STR("device"), own.members[0].value);
}

static void add_fields(const struct receiver *receiver, struct event *event, struct arena *arena,
		       struct str device)
{
	if (receiver->added.count > 0) {
		struct value added = value_share(receiver->added);
		const struct value *tags = value_get(&receiver->added, STR("tags"));

		if (value_remove(arena, &added, STR("tags")))
			event_add_tags(event, arena, value_share(*tags));
		event_add_fields(event, arena, &added, false);
	}
	name_device(event, arena, device);
}

static const struct origin *make_origin(const struct receipt *receipt, struct receiver *receiver,
					const struct origin *given,
					const struct event_source *sender)
{
	struct arena *arena = &receipt->events->arena;
	struct origin *origin = origin_derive(arena, given);
	struct event_source *source = ARENA_NEW(arena, struct event_source);
	struct event shared = {.origin = given, .fields = &origin->fields};

	*source = given->source ? *given->source : *sender;
	if (!receipt->is_relay && !str_equal(source->device, receipt->sender.device)) {
		log_fault(&receiver->unlisted_relay,
			  "input %s: %.*s passes on the events of other devices, but is not among "
			  "`relays`; they are stored under its own name",
			  receiver->intake->id, STR_ARG(receipt->sender.device));
		source->device = receipt->sender.device;
	}
	origin->source = source;
	origin->class_name = arena_copy(arena, class_of(receipt, given)).ptr;
	/* The agent looks for a sender's choice of id only among an event's own fields. */
	path_remove(arena, &origin->fields, PATH("@metadata", "_id"));
	add_fields(receiver, &shared, arena, source->device);
	return origin;
}

/* False once the input's time is up. Events that are only routed go through the pipeline together.
 */
static bool take_event(struct receiver *receiver, const struct origin *origin,
		       const struct event *given, bool only_routes)
{
	struct batch *batch = &receiver->batch;
	struct str device = origin->source->device;
	size_t index = batch->count;
	struct event *event = batch_add_copy(batch, given);

	event->origin = origin;
	if (!given->origin->source) {
		event->source_seq = given->seq;
		event->source_skipped = given->skipped;
	}
	if (event->fields)
		add_fields(receiver, event, &batch->arena, device);
	if (only_routes && batch->count - batch->processed < MOST_UNTIMED)
		return true;

	bool has_time = intake_process(receiver->intake, batch);
	/* A processor may have decoded a message that names a device. */
	for (event = batch->events + index; event < batch->events + batch->count; event++)
		if (event->fields && has_key_from(event->fields, STR("device")))
			name_device(event, &batch->arena, device);
	return has_time;
}

/* Numbers */

/* One of an event's two numberings. */
struct numbering {
	const struct event_source *source;
	bool is_at_source;
	struct device *device;
	uint64_t until; /* below it, the table's answer is that for the first event */
	bool is_known;	/* that answer */
};

static uint64_t seq_in(const struct numbering *numbering, const struct event *event)
{
	return numbering->is_at_source ? event->source_seq : event->seq;
}

/* Where the numbers begin that the event accounts for. */
static uint64_t start_in(const struct numbering *numbering, const struct event *event)
{
	uint32_t skipped = numbering->is_at_source ? event->source_skipped : event->skipped;

	return seq_in(numbering, event) - (numbering->source->output.len ? skipped : 0);
}

static inline bool continues(const struct numbering *numbering, const struct event *event)
{
	return start_in(numbering, event) == seq_in(numbering, event - 1) + 1 &&
	       seq_in(numbering, event) < numbering->until;
}

static void check_renumbering(struct receiver *receiver, const struct numbering *numbering,
			      const struct event *event)
{
	if (!device_is_renumbering(numbering->device, numbering->source, seq_in(numbering, event)))
		return;
	numbering->device->renumbered++;
	log_fault(&receiver->renumbering,
		  "input %s: %s uses sequence numbers again: its spool is new or restored, or two "
		  "senders have this name; all of their events are stored",
		  receiver->intake->id, numbering->device->name.ptr);
}

static void record(struct receiver *receiver, const struct numbering *numbering,
		   const struct event *first, size_t count, const struct receipt *receipt)
{
	const struct event *last = first + count - 1;
	const struct event_source *source = numbering->source;
	struct relay_range range = {.first = start_in(numbering, first),
				    .end = seq_in(numbering, last) + 1};

	/* To a renamed output all earlier events are skipped ones. As holes, they would keep its
	 * range from counting under the next name. */
	if (range.first < seq_in(numbering, first))
		range.first = MAX(range.first, MIN(device_output_start(numbering->device, source),
						   seq_in(numbering, first)));
	if (!numbering->is_known)
		range.fingerprint = relay_fingerprint(last);
	if (!numbering->is_at_source)
		range.connection = receipt->connection;
	range.has_holes = range.end - range.first > count;
	memcpy(range.writer, source->writer, WRITER_ID_SIZE);
	device_add_range(&receiver->table, numbering->device, source->class_name, source->output,
			 range);
	if (receipt->part.len && source->output.len && !numbering->is_at_source)
		device_add_range(&receiver->table, numbering->device, source->class_name,
				 receipt->part, range);
}

/* Repeats */

/* Sets *other to the range that differs, if it is one that does. */
static enum likeness compare(const struct receiver *receiver, const struct numbering *numbering,
			     const struct event *event, const struct relay_range **other)
{
	const struct event_source *source = numbering->source;
	uint64_t seq = seq_in(numbering, event);
	enum likeness likeness = device_compare(numbering->device, source, seq, event, other);

	return likeness != LIKENESS_UNKNOWN
		       ? likeness
		       : recent_events_compare(&receiver->recent, source->writer, seq, event);
}

/* Checks events whose numbers at the sender are known. */
static int check_repeats(struct receipt *receipt, const struct receiver *receiver,
			 const struct numbering *numbering, const struct event *first, size_t count,
			 struct err *err)
{
	const struct event *last = first + count - 1;
	const struct relay_range *range =
		device_find_range(numbering->device, numbering->source, first->seq);
	enum likeness likeness = compare(receiver, numbering, last, &range);

	if (likeness == LIKENESS_SAME) {
		receipt->has_compared = true;
		receipt->uncompared = 0;
		return 0;
	}
	receipt->uncompared += count;
	if (!receipt->connection && likeness == LIKENESS_OTHER)
		return err_set(err, -EEXIST,
			       "other events of %s have the same ids, so this is from a copy of a "
			       "running machine; give --device with a name of its own",
			       numbering->device->name.ptr);
	if (receipt->connection && range && range->added_at > receipt->welcomed_at &&
	    range->connection != receipt->connection)
		return err_set(err, -ESTALE,
			       "events with these numbers have meanwhile come by another way; the "
			       "sender will compare them when it connects again");
	return 0;
}

static bool is_of_writer(const struct event *event, const struct event_source *source)
{
	const struct event_source *own = event->origin->source;

	return own && memcmp(own->writer, source->writer, WRITER_ID_SIZE) == 0;
}

/* Compares the last of this writer's known events that follow, which proves the others. */
static enum likeness compare_at_source(struct receipt *receipt, const struct receiver *receiver,
				       const struct numbering *numbering)
{
	const struct batch *batch = receipt->events;
	size_t at = receipt->next;

	if (at < receipt->compared_to)
		return receipt->likeness;
	while (at + 1 < batch->count && is_of_writer(&batch->events[at + 1], numbering->source) &&
	       batch->events[at + 1].source_seq > batch->events[at].source_seq &&
	       batch->events[at + 1].source_seq < numbering->until)
		at++;
	receipt->compared_to = at + 1;
	receipt->likeness = compare(receiver, numbering, &batch->events[at],
				    &(const struct relay_range *){NULL});
	return receipt->likeness;
}

/* They get this agent's ids, or whoever drops repeats further on would drop them. */
static const struct origin *without_source_id(struct arena *arena, const struct origin *given)
{
	struct origin *origin = origin_derive(arena, given);
	struct event_source *source = ARENA_NEW(arena, struct event_source);

	*source = *given->source;
	memset(source->writer, 0, WRITER_ID_SIZE);
	origin->source = source;
	return origin;
}

/* For events of which only the numbers at their source are known. Returns the origin to store them
 * with, or NULL if they are repeats. */
static const struct origin *judge_relayed(struct receipt *receipt, struct receiver *receiver,
					  const struct numbering *numbering,
					  const struct origin *origin)
{
	enum likeness likeness = compare_at_source(receipt, receiver, numbering);
	struct device *device = numbering->device;

	if (likeness == LIKENESS_SAME || (likeness == LIKENESS_UNKNOWN && !receipt->connection))
		return NULL;
	device->twins += likeness == LIKENESS_OTHER;
	log_fault(&receiver->second_way,
		  device->twins ? "input %s: copies of %s use the same ids for different events, "
				  "which are stored with new ones; give each copy its own name"
				: "input %s: events of %s have ids that have arrived before, and "
				  "cannot be compared, so they are stored again",
		  receiver->intake->id, device->name.ptr);
	return device->twins ? without_source_id(&receipt->events->arena, origin) : origin;
}

/* Takes events that share an origin, leave no number unaccounted for, and are all new or all
 * repeats. -EAGAIN if they are to be the last for now. */
static int take_run(struct receipt *receipt, struct receiver *receiver, struct err *err)
{
	const struct event *first = &receipt->events->events[receipt->next];
	size_t most = receipt->is_heavy ? 1 : receipt->events->count - receipt->next;
	const struct origin **made = &receipt->made[first->is_unrouted];
	struct event_source sender = receipt->sender;

	if (first->is_unrouted)
		sender.output = STR("");
	if (first->origin != receipt->given)
		receipt->made[false] = receipt->made[true] = NULL;
	receipt->given = first->origin;
	if (!*made)
		*made = make_origin(receipt, receiver, first->origin, &sender);

	struct numbering numberings[] = {{&sender, false, NULL, UINT64_MAX, false},
					 {(*made)->source, true, NULL, UINT64_MAX, false}};
	struct numbering *last = &numberings[event_is_numbered_at_source(first)];
	for (struct numbering *one = numberings; one <= last; one++) {
		int rc = device_table_reach(&receiver->table, one->source->device, &one->device,
					    err);

		if (rc != 0)
			return rc;
		/* What a relay had waiting is no sign of life, but the best there is without one.
		 */
		if (!one->is_at_source || !device_reports(one->device))
			device_hear(&receiver->table, one->device, 0);
		one->is_known =
			device_has(one->device, one->source, seq_in(one, first), &one->until);
	}

	const struct origin *origin = numberings->is_known ? NULL : *made;
	if (origin && last->is_known) {
		origin = judge_relayed(receipt, receiver, last, origin);
		most = MIN(most, receipt->compared_to - receipt->next);
	}

	bool only_routes = intake_only_routes(receiver->intake, (*made)->tag);
	bool has_time = true;
	size_t count = 0;
	do {
		if (!origin)
			continue;
		recent_events_add(&receiver->recent, last->source->writer,
				  seq_in(last, &first[count]), &first[count]);
		has_time = take_event(receiver, origin, &first[count], only_routes);
	} while (++count < most && has_time && first[count].origin == first->origin &&
		 first[count].is_unrouted == first->is_unrouted &&
		 continues(numberings, &first[count]) && continues(last, &first[count]));

	int rc = numberings->is_known
			 ? check_repeats(receipt, receiver, numberings, first, count, err)
			 : 0;
	if (rc != 0)
		return rc;
	if (!origin && !numberings->is_known && receipt->likeness != LIKENESS_SAME)
		receipt->uncompared += count;

	/* An unlisted relay's name stands for several spools, whose numbers overlap. */
	bool is_mixed = last != numberings && last->device == numberings->device;
	for (struct numbering *one = numberings; one <= last; one++) {
		if (!is_mixed)
			check_renumbering(receiver, one, first);
		record(receiver, one, first, count, receipt);
	}
	if (last->device != numberings->device && !device_reports(last->device))
		device_set_text(&receiver->table, last->device, DEVICE_VIA, receipt->sender.device);
	*(origin ? &last->device->events : &receiver->repeats) += count;
	receipt->next += count;
	return has_time && !receipt->is_heavy ? 0 : -EAGAIN;
}

int receipt_take(struct receipt *receipt, struct receiver *receiver, struct err *err)
{
	int rc = 0;

	/* Repeats go through no pipeline, so the time is asked for here as well. */
	while (rc == 0 && !receipt_is_done(receipt) && (rc = take_run(receipt, receiver, err)) == 0)
		rc = intake_process(receiver->intake, &receiver->batch) ? 0 : -EAGAIN;
	intake_emit(receiver->intake, &receiver->batch);
	device_table_save(&receiver->table);
	return rc == -EAGAIN ? 0 : rc;
}
