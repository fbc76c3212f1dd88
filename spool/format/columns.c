#include "spool/format/columns.h"

#include "core/base/bytes.h"

/* A run is the events that share an origin, an arrival and their outputs. */
enum run_flag {
	RUN_ORIGIN = 1,	 /* a tag and fields follow; else they are the previous run's */
	RUN_RESTART = 2, /* the predictor starts afresh, and the arrival is not a difference */
};

/* An event's first number is its message's length plus one, or 0 for none, above these bits. */
enum { EVENT_FIELDS = 1, EVENT_TIME = 2, EVENT_OFFSET = 4, EVENT_FLAG_BITS = 3 };

enum stored_type {
	STORED_NULL,
	STORED_FALSE,
	STORED_TRUE,
	STORED_INT,
	STORED_NUMBER,
	STORED_STRING,
	STORED_ARRAY,
	STORED_OBJECT,
};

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

static void add_value(struct buf *out, const struct value *value)
{
	switch (value->type) {
	case VALUE_NULL:
		buf_add_char(out, STORED_NULL);
		break;
	case VALUE_BOOL:
		buf_add_char(out, value->boolean ? STORED_TRUE : STORED_FALSE);
		break;
	case VALUE_INT:
		buf_add_char(out, STORED_INT);
		buf_add_varint(out, zigzag_encode(value->integer));
		break;
	case VALUE_NUMBER:
	case VALUE_STRING:
		buf_add_char(out, value->type == VALUE_NUMBER ? STORED_NUMBER : STORED_STRING);
		buf_add_sized(out, value->text);
		break;
	case VALUE_ARRAY:
	case VALUE_OBJECT:
		buf_add_char(out, value->type == VALUE_ARRAY ? STORED_ARRAY : STORED_OBJECT);
		buf_add_varint(out, value->count);
		for (uint32_t i = 0; i < value->count; i++) {
			if (value->type == VALUE_OBJECT)
				buf_add_sized(out, value->members[i].key);
			add_value(out, &value->members[i].value);
		}
		break;
	}
}

size_t columns_size(const struct columns *columns)
{
	size_t size = 0;

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		size += columns->bytes[i].len;
	return size;
}

/* Whether the origin differs from the latest, which it then becomes. */
static bool change_origin(struct columns *columns, const struct origin *origin)
{
	struct buf encoded = columns->next_origin;

	encoded.len = 0;
	buf_add_sized(&encoded, origin->tag);
	add_value(&encoded, &origin->fields);
	columns->next_origin = columns->origin;
	columns->origin = encoded;
	return !str_equal(buf_str(&columns->origin), buf_str(&columns->next_origin));
}

static void add_run(struct columns *columns, const struct event *first, size_t count,
		    bool may_change_origin, int64_t arrival_ns)
{
	struct buf *runs = &columns->bytes[COLUMN_RUNS];
	bool is_first = columns->count == 0;
	bool has_origin = may_change_origin && (change_origin(columns, first->origin) || is_first);

	buf_add_varint(runs, (has_origin ? RUN_ORIGIN : 0U) | (is_first ? RUN_RESTART : 0U));
	buf_add_varint(runs, count);
	buf_add_varint(runs, first->outputs);
	add_difference(runs, (uint64_t)arrival_ns, is_first ? 0 : (uint64_t)columns->arrival_ns);
	if (has_origin)
		buf_add_str(runs, buf_str(&columns->origin));
	for (uint64_t bits = first->outputs; bits; bits &= bits - 1)
		columns->owed[__builtin_ctzll(bits)] += count;
	columns->arrival_ns = arrival_ns;
	columns->count += (uint32_t)count;
	time_range_widen(&columns->arrivals, (struct time_range){arrival_ns, arrival_ns});
}

static inline void add_event(struct columns *columns, const struct event *event)
{
	struct buf *numbers = &columns->bytes[COLUMN_NUMBERS];
	struct predictor *predictor = &columns->predictor;
	uint64_t head = event->message.ptr ? (uint64_t)event->message.len + 1 : 0;

	head = head << EVENT_FLAG_BITS | (event->fields ? EVENT_FIELDS : 0U) |
	       ((uint64_t)event->time_ns != predictor->time ? EVENT_TIME : 0U) |
	       (event->offset != expected_offset(predictor) ? EVENT_OFFSET : 0U);
	buf_add_varint(numbers, head);
	if (head & EVENT_TIME)
		add_difference(numbers, (uint64_t)event->time_ns, predictor->time);
	if (head & EVENT_OFFSET)
		add_difference(numbers, event->offset, predictor->message_end);
	if (event->fields)
		add_value(&columns->bytes[COLUMN_FIELDS], event->fields);
	if (event->message.ptr)
		buf_add_str(&columns->bytes[COLUMN_MESSAGES], event->message);
	time_range_widen(&columns->times, (struct time_range){event->time_ns, event->time_ns});
	update_predictor(predictor, event);
}

static inline bool has_room_for(const struct columns *columns, const struct event *event)
{
	enum { USUAL_OVERHEAD = 1024 };

	return columns_size(columns) + event->message.len + USUAL_OVERHEAD <= BLOCK_TARGET;
}

size_t columns_add(struct columns *columns, const struct event *events, size_t count,
		   int64_t arrival_ns)
{
	size_t taken = 0;

	if (columns->count == 0) {
		columns->predictor = FIRST_PREDICTOR;
		columns->times = columns->arrivals = NO_TIME_RANGE;
	}
	while (taken < count && (columns->count == 0 || has_room_for(columns, &events[taken]))) {
		const struct event *first = &events[taken];
		size_t start = taken;

		do
			add_event(columns, &events[taken++]);
		while (taken < count && events[taken].origin == first->origin &&
		       events[taken].outputs == first->outputs &&
		       has_room_for(columns, &events[taken]));
		add_run(columns, first, taken - start,
			start == 0 || first->origin != events[start - 1].origin, arrival_ns);
	}
	return taken;
}

static void add_outputs(struct buf *clear, const struct block_outputs *owed)
{
	buf_add_varint(clear, owed->count);
	for (size_t i = 0; i < owed->count; i++) {
		buf_add_sized(clear, owed->names[i]);
		buf_add_varint(clear, owed->events[i]);
	}
}

struct block *columns_take(struct columns *columns, char *const *outputs, size_t output_count)
{
	struct block *block = mem_alloc(sizeof(*block));
	struct block_outputs owed = {.count = output_count};

	block->header = (struct block_header){.kind = BLOCK_EVENTS,
					      .count = columns->count,
					      .times = columns->times,
					      .arrivals = columns->arrivals};
	for (size_t i = 0; i < output_count; i++) {
		owed.names[i] = str_from(outputs[i]);
		owed.events[i] = columns->owed[i];
	}
	add_outputs(&block->clear, &owed);
	buf_grow(&block->plain, columns_size(columns) + COLUMN_COUNT * 10);
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		buf_add_sized(&block->plain, buf_str(&columns->bytes[i]));
		scratch_reset(&columns->bytes[i]);
	}
	memset(columns->owed, 0, sizeof(columns->owed));
	columns->count = 0;
	return block;
}

void columns_free(struct columns *columns)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		buf_free(&columns->bytes[i]);
	buf_free(&columns->origin);
	buf_free(&columns->next_origin);
}

/* Joining */

bool block_outputs_parse(struct block_outputs *owed, struct str clear)
{
	struct byte_reader in = {.rest = clear};
	uint64_t count = bytes_varint(&in);

	owed->count = count <= EVENT_MAX_OUTPUTS ? (size_t)count : 0;
	for (size_t i = 0; i < owed->count; i++) {
		owed->names[i] = bytes_sized(&in);
		owed->events[i] = bytes_varint(&in);
	}
	return !in.failed && owed->count == count;
}

bool columns_can_join(const struct block *block, const struct block *next)
{
	struct block_outputs ours;
	struct block_outputs theirs;

	if (block_end_seq(&block->header) != next->header.first_seq ||
	    memcmp(block->header.writer, next->header.writer, WRITER_ID_SIZE) != 0 ||
	    !block_outputs_parse(&ours, buf_str(&block->clear)) ||
	    !block_outputs_parse(&theirs, buf_str(&next->clear)) || ours.count != theirs.count)
		return false;
	for (size_t i = 0; i < ours.count; i++)
		if (!str_equal(ours.names[i], theirs.names[i]))
			return false;
	return true;
}

static struct str column_of(const struct block *block, size_t column)
{
	struct byte_reader in = {.rest = buf_str(&block->plain)};

	while (column-- > 0)
		bytes_sized(&in);
	return bytes_sized(&in);
}

void columns_join(struct block *joined, struct block *const *blocks, size_t count)
{
	struct block_outputs total;
	struct block_outputs owed;

	joined->header = blocks[0]->header;
	joined->clear.len = joined->plain.len = 0;
	block_outputs_parse(&total, buf_str(&blocks[0]->clear));
	for (size_t i = 1; i < count; i++) {
		joined->header.count += blocks[i]->header.count;
		time_range_widen(&joined->header.times, blocks[i]->header.times);
		time_range_widen(&joined->header.arrivals, blocks[i]->header.arrivals);
		block_outputs_parse(&owed, buf_str(&blocks[i]->clear));
		for (size_t output = 0; output < MIN(total.count, owed.count); output++)
			total.events[output] += owed.events[output];
	}
	add_outputs(&joined->clear, &total);
	for (size_t column = 0; column < COLUMN_COUNT; column++) {
		size_t size = 0;

		for (size_t i = 0; i < count; i++)
			size += column_of(blocks[i], column).len;
		buf_add_varint(&joined->plain, size);
		for (size_t i = 0; i < count; i++)
			buf_add_str(&joined->plain, column_of(blocks[i], column));
	}
}

/* Decoding */

struct decoder {
	struct byte_reader in[COLUMN_COUNT];
	struct arena *arena;
	size_t members_left; /* each takes a byte, so a block cannot ask for more than its size */
	struct predictor predictor;
	const struct origin *origin;
	const uint8_t *writer;
	uint64_t arrival;
};

static uint64_t take_difference(struct byte_reader *in, uint64_t base)
{
	return base + (uint64_t)zigzag_decode(bytes_varint(in));
}

static void take_members(struct decoder *decoder, struct byte_reader *in, struct value *container,
			 unsigned depth);

/* Values are built in their place: a copy of one that was just written stalls the processor. */
static inline void take_value(struct decoder *decoder, struct byte_reader *in, struct value *value,
			      unsigned depth)
{
	uint64_t type = bytes_le(in, 1);

	if (type == STORED_STRING || type == STORED_NUMBER) {
		value->type = type == STORED_STRING ? VALUE_STRING : VALUE_NUMBER;
		value->text = bytes_sized(in);
	} else if (type == STORED_OBJECT || type == STORED_ARRAY) {
		*value = type == STORED_OBJECT ? VALUE_EMPTY_OBJECT : VALUE_EMPTY_ARRAY;
		take_members(decoder, in, value, depth);
	} else if (type == STORED_INT) {
		*value = value_int(zigzag_decode(bytes_varint(in)));
	} else if (type == STORED_FALSE || type == STORED_TRUE) {
		*value = value_bool(type == STORED_TRUE);
	} else {
		*value = (struct value){.type = VALUE_NULL};
		in->failed |= type != STORED_NULL;
	}
}

static void take_members(struct decoder *decoder, struct byte_reader *in, struct value *container,
			 unsigned depth)
{
	uint64_t count = bytes_varint(in);

	if (count > decoder->members_left || count > SIZE_MAX / sizeof(struct member) ||
	    depth > VALUE_MAX_STORED_DEPTH) {
		in->failed = true;
		return;
	}
	decoder->members_left -= (size_t)count;
	container->members = arena_alloc(decoder->arena, (size_t)count * sizeof(struct member));
	while (container->count < count && !in->failed) {
		struct member *member = &container->members[container->count++];

		member->key = container->type == VALUE_OBJECT ? bytes_sized(in) : STR_NONE;
		take_value(decoder, in, &member->value, depth + 1);
	}
}

static void take_fields(struct decoder *decoder, struct byte_reader *in, struct value *fields)
{
	take_value(decoder, in, fields, 0);
	if (fields->type != VALUE_OBJECT)
		*fields = VALUE_EMPTY_OBJECT;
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
	event->origin = decoder->origin;
	event->fields = NULL;
	if (head & EVENT_FIELDS) {
		event->fields = arena_alloc(decoder->arena, sizeof(struct value));
		take_fields(decoder, &decoder->in[COLUMN_FIELDS], event->fields);
	}
	update_predictor(predictor, event);
}

static bool take_run(struct decoder *decoder, const struct block_header *header,
		     struct spool_page *page)
{
	struct byte_reader *runs = &decoder->in[COLUMN_RUNS];
	struct batch *batch = &page->batch;
	uint64_t flags = bytes_varint(runs);
	uint64_t count = bytes_varint(runs);
	uint64_t outputs = bytes_varint(runs);

	if (flags & RUN_RESTART) {
		decoder->predictor = FIRST_PREDICTOR;
		decoder->arrival = 0;
	}
	decoder->arrival = take_difference(runs, decoder->arrival);
	if (flags & RUN_ORIGIN) {
		struct origin *origin = arena_alloc(decoder->arena, sizeof(*origin));

		origin->tag = bytes_sized(runs);
		take_fields(decoder, runs, &origin->fields);
		origin->writer = decoder->writer;
		decoder->origin = origin;
	}
	if (runs->failed || !decoder->origin || count > header->count - batch->count)
		return false;
	for (size_t i = batch->count; i < batch->count + count; i++) {
		take_event(decoder, &batch->events[i]);
		batch->events[i].outputs = outputs;
		batch->events[i].seq = header->first_seq + i;
		page->arrivals_ns[i] = (int64_t)decoder->arrival;
	}
	batch->count += (size_t)count;
	return true;
}

bool columns_decode(const struct block_header *header, struct str plain, struct spool_page *page)
{
	struct batch *batch = &page->batch;
	struct decoder decoder = {.arena = &batch->arena, .members_left = plain.len};
	struct byte_reader in = {.rest = plain};

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		decoder.in[i].rest = bytes_sized(&in);
	if (in.failed || header->count > decoder.in[COLUMN_NUMBERS].rest.len)
		return false;
	decoder.writer =
		memcpy(arena_alloc(decoder.arena, WRITER_ID_SIZE), header->writer, WRITER_ID_SIZE);
	batch->events = mem_resize(NULL, header->count, sizeof(struct event));
	batch->capacity = header->count;
	page->arrivals_ns = arena_array(decoder.arena, header->count, sizeof(int64_t));
	page->next_seq = block_end_seq(header);
	page->size = plain.len;

	bool is_sound = true;
	while (is_sound && batch->count < header->count)
		is_sound = take_run(&decoder, header, page);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		is_sound = is_sound && !decoder.in[i].failed && decoder.in[i].rest.len == 0;
	return is_sound;
}

void page_filter(struct spool_page *page, event_filter_fn keep, void *context)
{
	struct batch *batch = &page->batch;
	size_t kept = 0;

	for (size_t i = 0; i < batch->count; i++) {
		if (keep(context, &batch->events[i], page->arrivals_ns[i])) {
			batch->events[kept] = batch->events[i];
			page->arrivals_ns[kept++] = page->arrivals_ns[i];
		}
	}
	if (kept < batch->count)
		page->size = (size_t)((uint64_t)page->size * kept / batch->count);
	batch->count = kept;
}

void spool_page_free(struct spool_page *page)
{
	batch_free(&page->batch);
	*page = (struct spool_page){0};
}
