/* A program's output sends off the loop, so it may block. It gets copies of the events, because a
 * stop does not wait for it, and takes the shipment away. */
#include "library/custom.h"
#include "library/record.h"
#include "outputs/registry.h"

struct custom_output {
	struct holdfast_component *component;
	struct transport_context *context;
	struct shipment *shipment; /* or NULL */
	struct blocking_job *job;
	bool is_closing;
};

struct sending {
	struct custom_output *output; /* only for the loop */
	struct holdfast_component *component;
	struct arena arena;
	struct holdfast_record **records;
	size_t count;
	int rc;
	struct err failure;
};

static int check(void *self, struct conf_node *node, struct text_list *hosts, struct err *err)
{
	const struct output_type *type;
	int rc = output_type_find(&type, conf_find(node, "type"), err);

	return rc != 0 ? rc : component_prepare(self, custom_type_of(type), node, err);
}

static int open_output(void **transport, const void *self, struct transport_context *context,
		       struct err *err)
{
	struct custom_output *output = *transport = mem_alloc(sizeof(*output));

	output->component = ((const struct custom_self *)self)->component;
	output->context = context;
	return 0;
}

static const struct origin *copy_origin(struct arena *arena, const struct origin *from)
{
	struct origin *origin = ARENA_NEW(arena, struct origin);

	origin->tag = arena_copy(arena, from->tag);
	origin->fields = value_copy(arena, &from->fields);
	if (from->writer)
		origin->writer =
			(const uint8_t *)arena_copy(arena, str_of(from->writer, WRITER_ID_SIZE))
				.ptr;
	if (from->class_name)
		origin->class_name = arena_copy(arena, str_from(from->class_name)).ptr;
	if (from->source) {
		struct event_source *source = ARENA_NEW(arena, struct event_source);

		*source = *from->source;
		source->device = arena_copy(arena, source->device);
		source->class_name = arena_copy(arena, source->class_name);
		source->output = arena_copy(arena, source->output);
		origin->source = source;
	}
	return origin;
}

static void copy_events(struct sending *sending, const struct event *from)
{
	struct arena *arena = &sending->arena;
	struct event *events = arena_array(arena, sending->count, sizeof(*events));

	sending->records = arena_array(arena, sending->count, sizeof(struct holdfast_record *));
	for (size_t i = 0; i < sending->count; i++) {
		events[i] = from[i];
		events[i].origin = i > 0 && from[i].origin == from[i - 1].origin
					   ? events[i - 1].origin
					   : copy_origin(arena, from[i].origin);
		if (from[i].message.ptr)
			events[i].message = arena_copy(arena, from[i].message);
		if (event_has_own_fields(&from[i])) {
			const struct value *fields = event_fields(&events[i], arena);

			events[i].fields = ARENA_NEW(arena, struct value);
			*events[i].fields = value_copy(arena, fields);
		}
		sending->records[i] = ARENA_NEW(arena, struct holdfast_record);
		*sending->records[i] =
			(struct holdfast_record){.instance = sending->component->instance,
						 .event = &events[i],
						 .arena = arena,
						 .is_stored = true};
	}
}

static void send_off_loop(void *self)
{
	struct sending *sending = self;
	struct holdfast_component *component = sending->component;

	call_out_begin();
	int rc = component->type->given.send(component, sending->records, sending->count);
	/* Such as a count of bytes, or a library's own code for an error. */
	if (rc > 0)
		rc = holdfast_fail(-EINVAL, "its send returned %d, not 0 or a negative errno", rc);
	sending->rc = call_out_end(rc, &sending->failure);
	component_end_call(component);
}

static void free_sending(void *self)
{
	struct sending *sending = self;

	arena_free(&sending->arena);
	free(sending);
}

static void judge(const struct sending *sending, struct shipment *shipment)
{
	for (size_t i = 0; i < sending->count; i++) {
		const struct holdfast_record *record = sending->records[i];

		if (record->lacked_memory)
			mem_exhausted();
		meter_count_sent(sending->output->context->meter, record->bytes_read);
		if (record->rejection && sending->rc == 0)
			shipment_judge(shipment, i, VERDICT_REJECTED, str_from(record->rejection));
	}
	if (sending->rc == 0)
		shipment_finish(shipment, VERDICT_DELIVERED, NULL);
	else
		shipment_finish(shipment, VERDICT_TRY_LATER, sending->failure.text);
}

static void free_output(struct custom_output *output)
{
	struct transport_context *context = output->context;

	free(output);
	context->closed(context);
}

static void on_sent(void *self, int rc)
{
	struct sending *sending = self;
	struct custom_output *output = sending->output;
	struct shipment *shipment = output->shipment;
	bool is_closing = output->is_closing; /* finishing may close and free it */

	output->shipment = NULL;
	if (rc == -ETIMEDOUT) {
		log_warn("output %s: a send has not returned; its events will be sent again",
			 output->context->output_id);
		shipment_finish(shipment, VERDICT_TRY_LATER, "the output was closed");
	} else {
		if (rc != 0)
			sending->rc = blocking_job_failure(&sending->failure);
		judge(sending, shipment);
		free_sending(sending);
	}
	if (is_closing)
		free_output(output);
}

static void send_shipment(void *transport, struct shipment *shipment)
{
	static const struct blocking_job_ops ops = {send_off_loop, on_sent,
						    .discard = free_sending};
	struct custom_output *output = transport;
	struct sending *sending = mem_alloc(sizeof(*sending));

	sending->output = output;
	sending->component = output->component;
	sending->count = shipment->count;
	copy_events(sending, shipment->events);
	output->shipment = shipment;
	output->job = component_start_call(output->component, output->context->loop, &ops, sending);
}

static void close_output(void *transport)
{
	struct custom_output *output = transport;

	output->is_closing = true;
	if (output->shipment)
		blocking_job_abandon_after(output->job, CLOSE_PATIENCE_MS);
	else
		free_output(output);
}

void custom_output_describe(struct custom_type *type)
{
	type->output = (struct output_type){
		.name = type->given.name,
		.summary = type->given.summary,
		.settings = type->settings,
		.size = type->self_size,
		.window = 1,
		.batch_events = 1000,
		.batch_bytes = MIB,
		.check = check,
		.open = open_output,
		.send = send_shipment,
		.close = close_output,
	};
}
