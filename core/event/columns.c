#include "core/event/columns.h"

#include "core/base/clock.h"
#include "core/event/packed.h"

/* A run is the events that share an origin, an arrival and their outputs, and that follow one
 * another at their source if they have one. */
enum run_flag {
	RUN_ORIGIN = 1,	 /* a tag and fields follow; else they are the previous run's */
	RUN_RESTART = 2, /* the predictor starts afresh, and the arrival is not a difference */
	RUN_SOURCE = 4,	 /* its numbers at the source follow, and so does the source of an origin */
	RUN_UNDATED = 8, /* its times are read times, from a clock that was not set */
	RUN_PROMPT = 16, /* the arrival is in milliseconds, and stands for the previous time */
	RUN_KNOWN_FLAGS = 31,
};

/* An event's first number is its message's length plus one, or 0 for none, above these bits. */
enum { EVENT_FIELDS = 1, EVENT_TIME = 2, EVENT_OFFSET = 4, EVENT_FLAG_BITS = 3 };

enum { LONGEST_SEPARATOR = 8 };

#define FIRST_PREDICTOR ((struct predictor){.message_end = EVENT_NO_OFFSET})

static inline uint64_t expected_offset(const struct predictor *predictor)
{
	return predictor->message_end == EVENT_NO_OFFSET
		       ? EVENT_NO_OFFSET
		       : predictor->message_end + predictor->separator;
}

static inline void update_predictor(struct predictor *predictor, const struct event *event)
{
	if (event->offset - predictor->message_end <= LONGEST_SEPARATOR)
		predictor->separator = event->offset - predictor->message_end;
	predictor->message_end = event->offset == EVENT_NO_OFFSET
					 ? EVENT_NO_OFFSET
					 : event->offset + event->message.len;
	predictor->time = (uint64_t)event->time_ns;
}

/* Encoding */

static void add_difference(struct buf *out, uint64_t number, uint64_t base)
{
	buf_add_varint(out, zigzag_encode((int64_t)(number - base)));
}

size_t columns_size(const struct columns *columns)
{
	size_t size = columns->borrowed.len;

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		size += columns->bytes[i].len;
	return size;
}

static void add_source(struct buf *out, const struct event_source *source)
{
	buf_add_sized(out, source->device);
	buf_add_sized(out, source->class_name);
	buf_add(out, source->writer, WRITER_ID_SIZE);
	buf_add_sized(out, source->output);
}

/* Whether the origin differs from the latest, which it then becomes. */
static bool change_origin(struct columns *columns, const struct origin *origin)
{
	struct buf encoded = columns->next_origin;

	encoded.len = 0;
	buf_add_sized(&encoded, origin->tag);
	value_pack(&encoded, &origin->fields);
	if (origin->source)
		add_source(&encoded, origin->source);
	columns->next_origin = columns->origin;
	columns->origin = encoded;
	return !str_equal(buf_str(&columns->origin), buf_str(&columns->next_origin));
}

static int64_t arrival_step(const struct columns *columns, int64_t arrival_ns)
{
	return (int64_t)((uint64_t)arrival_ns -
			 (columns->count ? (uint64_t)columns->arrival_ns : 0));
}

/* In a trickle each event is a run, read as it arrives. Its moment would be stored twice, to the
 * nanosecond, for half of what its message takes. */
static inline bool is_prompt(const struct columns *columns, const struct event *first,
			     int64_t arrival_ns)
{
	uint64_t time = (uint64_t)first->time_ns;

	return zigzag_encode((int64_t)(time - (uint64_t)arrival_ns)) <
		       zigzag_encode((int64_t)(time - columns->predictor.time)) &&
	       arrival_step(columns, arrival_ns) % NS_PER_MS == 0;
}

static void add_run(struct columns *columns, const struct event *first, size_t count,
		    bool may_change_origin, bool prompt, int64_t arrival_ns)
{
	struct buf *runs = &columns->bytes[COLUMN_RUNS];
	bool is_first = columns->count == 0;
	bool has_origin = may_change_origin && (change_origin(columns, first->origin) || is_first);
	uint64_t outputs = columns->omits_outputs ? 0 : first->outputs;
	int64_t step = arrival_step(columns, arrival_ns);

	buf_add_varint(runs, (has_origin ? RUN_ORIGIN : 0U) | (is_first ? RUN_RESTART : 0U) |
				     (first->origin->source ? RUN_SOURCE : 0U) |
				     (event_is_undated(first) ? RUN_UNDATED : 0U) |
				     (prompt ? RUN_PROMPT : 0U));
	buf_add_varint(runs, count);
	buf_add_varint(runs, outputs);
	buf_add_varint(runs, zigzag_encode(prompt ? step / NS_PER_MS : step));
	if (has_origin)
		buf_add_str(runs, buf_str(&columns->origin));
	if (first->origin->source) {
		add_difference(runs, first->source_seq, columns->predictor.source_end);
		buf_add_varint(runs, first->source_skipped);
		columns->predictor.source_end = first->source_seq + count;
	}
	for (uint64_t bits = outputs; bits; bits &= bits - 1)
		columns->owed[__builtin_ctzll(bits)] += count;
	columns->arrival_ns = arrival_ns;
	columns->count += (uint32_t)count;
	time_range_widen(&columns->arrivals, (struct time_range){arrival_ns, arrival_ns});
}

static inline void copy_borrowed(struct columns *columns)
{
	if (columns->borrowed.ptr)
		buf_add_str(&columns->bytes[COLUMN_MESSAGES], columns->borrowed);
	columns->borrowed = STR_NONE;
}

static inline void add_message(struct columns *columns, struct str message)
{
	struct str *borrowed = &columns->borrowed;

	if (!columns->original) {
		buf_add_str(&columns->bytes[COLUMN_MESSAGES], message);
	} else if (borrowed->ptr && borrowed->ptr + borrowed->len == message.ptr) {
		borrowed->len += message.len;
	} else {
		copy_borrowed(columns);
		*borrowed = message;
	}
}

static inline void add_event(struct columns *columns, const struct event *event)
{
	struct buf *numbers = &columns->bytes[COLUMN_NUMBERS];
	struct predictor *predictor = &columns->predictor;
	uint64_t head = event->message.ptr ? (uint64_t)event->message.len + 1 : 0;

	head = head << EVENT_FLAG_BITS | (event_has_own_fields(event) ? EVENT_FIELDS : 0U) |
	       ((uint64_t)event->time_ns != predictor->time ? EVENT_TIME : 0U) |
	       (event->offset != expected_offset(predictor) ? EVENT_OFFSET : 0U);
	buf_add_varint(numbers, head);
	if (head & EVENT_TIME)
		add_difference(numbers, (uint64_t)event->time_ns, predictor->time);
	if (head & EVENT_OFFSET)
		add_difference(numbers, event->offset, predictor->message_end);
	if (event->fields)
		value_pack(&columns->bytes[COLUMN_FIELDS], event->fields);
	else if (event->packed)
		buf_add_str(&columns->bytes[COLUMN_FIELDS], event->packed->bytes);
	if (event->message.ptr)
		add_message(columns, event->message);
	time_range_widen(&columns->times, (struct time_range){event->time_ns, event->time_ns});
	update_predictor(predictor, event);
}

static inline bool has_room_for(const struct columns *columns, const struct event *event)
{
	enum { USUAL_OVERHEAD = 1024 };

	/* An original that was full has grown by what a receiver adds. */
	return columns_size(columns) + event->message.len + USUAL_OVERHEAD <=
	       COLUMNS_TARGET + (columns->original ? COLUMNS_TARGET / 4 : 0);
}

/* The original, if the events begin with all of it. */
static const struct original *whole_original(const struct event *events, size_t count)
{
	const struct original *original = count ? events->origin->original : NULL;

	return original && original->count <= count &&
			       events[original->count - 1].origin->original == original
		       ? original
		       : NULL;
}

static inline bool continues_run(const struct columns *columns, const struct event *event)
{
	const struct event *previous = event - 1;

	return event->origin == previous->origin &&
	       event_is_undated(event) == event_is_undated(previous) &&
	       (event->outputs == previous->outputs || columns->omits_outputs) &&
	       (!event->origin->source || event->source_seq == previous->source_seq + 1);
}

size_t columns_add(struct columns *columns, const struct event *events, size_t count,
		   int64_t arrival_ns)
{
	size_t taken = 0;

	if (columns->count == 0) {
		columns->predictor = FIRST_PREDICTOR;
		columns->times = columns->arrivals = NO_TIME_RANGE;
		columns->original = whole_original(events, count);
		count = columns->original ? columns->original->count : count;
	}
	while (taken < count &&
	       (columns->count == 0 || (has_room_for(columns, &events[taken]) &&
					!whole_original(&events[taken], count - taken)))) {
		const struct event *first = &events[taken];
		bool prompt = is_prompt(columns, first, arrival_ns);
		size_t start = taken;

		if (prompt)
			columns->predictor.time = (uint64_t)arrival_ns;
		do
			add_event(columns, &events[taken++]);
		while (taken < count && continues_run(columns, &events[taken]) &&
		       has_room_for(columns, &events[taken]));
		add_run(columns, first, taken - start,
			start == 0 || first->origin != events[start - 1].origin, prompt,
			arrival_ns);
	}
	return taken;
}

static struct str column_contents(struct columns *columns, enum column column)
{
	if (column == COLUMN_MESSAGES) {
		if (columns->bytes[column].len == 0 && columns->borrowed.ptr)
			return columns->borrowed;
		copy_borrowed(columns);
	}
	return buf_str(&columns->bytes[column]);
}

static bool is_unchanged(const struct original_column *before, struct str contents,
			 size_t plain_size)
{
	return before->plain_size == plain_size && before->contents.len == contents.len &&
	       (before->contents.ptr == contents.ptr || str_equal(before->contents, contents));
}

void columns_write(struct columns *columns, struct buf *plain, struct frames *frames)
{
	const struct original *original = columns->original;

	buf_grow(plain, columns_size(columns) + COLUMN_COUNT * 10);
	for (enum column i = 0; i < COLUMN_COUNT; i++) {
		struct str contents = column_contents(columns, i);
		size_t start = plain->len;

		buf_add_sized(plain, contents);
		if (original && is_unchanged(&original->columns[i], contents, plain->len - start))
			buf_add_str(&frames->of[i], original->columns[i].frame);
		scratch_reset(&columns->bytes[i]);
	}
	columns->original = NULL;
	columns->borrowed = STR_NONE;
	memset(columns->owed, 0, sizeof(columns->owed));
	columns->count = 0;
}

void columns_free(struct columns *columns)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		buf_free(&columns->bytes[i]);
	buf_free(&columns->origin);
	buf_free(&columns->next_origin);
}

/* Decoding */

struct decoder {
	struct byte_reader in[COLUMN_COUNT];
	struct arena *arena;
	const struct columns_context *context;
	struct unpacker unpacker;
	struct predictor predictor;
	const struct original *original;
	const struct origin *origin;
	uint64_t arrival;
};

static uint64_t take_difference(struct byte_reader *in, uint64_t base)
{
	return base + (uint64_t)zigzag_decode(bytes_varint(in));
}

/* A peer's events are on their way into the pipeline, which needs trees. */
static void take_fields(struct decoder *decoder, struct event *event)
{
	struct byte_reader *in = &decoder->in[COLUMN_FIELDS];

	if (!decoder->context->is_foreign)
		event->packed = packed_fields_take(&decoder->unpacker, in);
	if (event->packed)
		return;
	event->fields = arena_alloc(decoder->arena, sizeof(struct value));
	unpack_object(&decoder->unpacker, in, event->fields);
}

static inline void take_event(struct decoder *decoder, struct event *event)
{
	struct byte_reader *numbers = &decoder->in[COLUMN_NUMBERS];
	struct predictor *predictor = &decoder->predictor;
	uint64_t head = bytes_varint(numbers);
	uint64_t length = head >> EVENT_FLAG_BITS;

	event->time_ns = (int64_t)(head & EVENT_TIME ? take_difference(numbers, predictor->time)
						     : predictor->time);
	event->offset = head & EVENT_OFFSET ? take_difference(numbers, predictor->message_end)
					    : expected_offset(predictor);
	event->message = length ? bytes_take(&decoder->in[COLUMN_MESSAGES], length - 1) : STR_NONE;
	if (head & EVENT_FIELDS)
		take_fields(decoder, event);
	update_predictor(predictor, event);
}

static const struct origin *take_origin(struct decoder *decoder, bool has_source)
{
	struct byte_reader *runs = &decoder->in[COLUMN_RUNS];
	struct origin *origin = arena_alloc(decoder->arena, sizeof(*origin));

	*origin = decoder->context->origin;
	origin->original = decoder->original;
	origin->tag = bytes_sized(runs);
	unpack_object(&decoder->unpacker, runs, &origin->fields);
	if (has_source) {
		struct event_source *source = arena_alloc(decoder->arena, sizeof(*source));

		source->device = bytes_sized(runs);
		source->class_name = bytes_sized(runs);
		bytes_copy(runs, source->writer, WRITER_ID_SIZE);
		source->output = bytes_sized(runs);
		origin->source = source;
	}
	return origin;
}

static bool take_run(struct decoder *decoder, struct batch *batch)
{
	const struct columns_context *context = decoder->context;
	struct byte_reader *runs = &decoder->in[COLUMN_RUNS];
	uint64_t flags = bytes_varint(runs);
	uint64_t count = bytes_varint(runs);
	uint64_t outputs = bytes_varint(runs);
	bool has_source = flags & RUN_SOURCE;
	uint64_t source_seq = 0;
	uint64_t skipped = 0;

	if (flags & RUN_RESTART) {
		decoder->predictor = FIRST_PREDICTOR;
		decoder->arrival = 0;
	}
	decoder->arrival += take_difference(runs, 0) * (flags & RUN_PROMPT ? NS_PER_MS : 1U);
	if (flags & RUN_PROMPT)
		decoder->predictor.time = decoder->arrival;
	if (flags & RUN_ORIGIN)
		decoder->origin = take_origin(decoder, has_source);
	if (has_source) {
		source_seq = take_difference(runs, decoder->predictor.source_end);
		skipped = bytes_varint(runs);
		decoder->predictor.source_end = source_seq + count;
	}
	if (runs->failed || flags > RUN_KNOWN_FLAGS || !decoder->origin ||
	    has_source != (decoder->origin->source != NULL) || count == 0 ||
	    count > context->count - batch->count || skipped > MIN(source_seq, UINT32_MAX) ||
	    source_seq > UINT64_MAX - count)
		return false;
	for (size_t i = 0; i < count; i++) {
		struct event *event = &batch->events[batch->count + i];

		*event = blank_event;
		event->origin = decoder->origin;
		event->outputs = outputs;
		event->seq = context->first_seq + batch->count + i;
		event->source_seq = has_source ? source_seq + i : 0;
		event->has_read_time = flags & RUN_UNDATED;
		take_event(decoder, event);
		if (context->arrivals_ns)
			context->arrivals_ns[batch->count + i] = (int64_t)decoder->arrival;
	}
	batch->events[batch->count].source_skipped = (uint32_t)skipped;
	batch->count += (size_t)count;
	return true;
}

bool columns_read(struct batch *batch, struct str plain, const struct columns_context *context)
{
	struct decoder decoder = {
		.context = context,
		.arena = &batch->arena,
		.unpacker = {&batch->arena, context->most_members, context->is_foreign}};
	struct byte_reader in = {.rest = str_skip(plain, context->head_size)};

	if (frames_are_whole(context->frames)) {
		struct original *original = ARENA_NEW(&batch->arena, struct original);

		original->count = context->count;
		frames_describe(original, context->frames, plain, context->head_size);
		decoder.original = original;
	}
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		decoder.in[i].rest = bytes_sized(&in);
	if (in.failed || context->count > decoder.in[COLUMN_NUMBERS].rest.len)
		return false;
	if (batch->capacity < context->count) {
		batch->events = mem_resize(batch->events, context->count, sizeof(struct event));
		batch->capacity = context->count;
	}

	bool is_sound = true;
	while (is_sound && batch->count < context->count)
		is_sound = take_run(&decoder, batch);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		is_sound = is_sound && !decoder.in[i].failed && decoder.in[i].rest.len == 0;
	return is_sound;
}
