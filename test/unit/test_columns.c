#include "core/base/clock.h"
#include "spool/format/columns.h"

#include "core/event/json.h"
#include "test/unit/support/unit.h"

static char first_output[] = "a";
static char second_output[] = "b";
static char *const outputs[] = {first_output, second_output};

static struct value parsed(struct arena *arena, const char *text)
{
	struct value value;
	struct err err;

	assert_int_equal(json_parse(&value, arena, str_from(text), &err), 0);
	return value;
}

static void add_random_events(struct batch *batch, uint64_t *seed, size_t count)
{
	static const char text[] = "nul\0 newline\n \xff and some more bytes to cut messages from";
	static const int64_t times[] = {INT64_MIN, -1, 0, 1767225600123456789, INT64_MAX};
	struct origin *origins = arena_array(&batch->arena, 2, sizeof(*origins));
	uint64_t offset = 0;

	origins[0] = (struct origin){
		.tag = STR("one"), .fields = parsed(&batch->arena, "{\"host\":{\"name\":\"h\"}}")};
	origins[1] = (struct origin){.tag = STR(""), .fields = VALUE_EMPTY_OBJECT};
	for (size_t i = 0; i < count; i++) {
		uint64_t dice = unit_random(seed);
		struct str message =
			dice % 9 ? str_of(text, (size_t)(dice % sizeof(text))) : STR_NONE;
		struct event *event =
			batch_add(batch, &origins[dice % 7 == 0], times[dice % 11 % 5], message);

		event->outputs = dice % 13 ? 1 : dice % 4;
		event->offset = dice % 17 == 0 ? EVENT_NO_OFFSET : dice % 19 == 0 ? dice : offset;
		offset += message.len + 1 + (dice % 23 == 0);
		if (dice % 5 == 0) {
			event->fields = ARENA_NEW(&batch->arena, struct value);
			*event->fields =
				parsed(&batch->arena, "{\"n\":[-9223372036854775808,1.50,1e400,"
						      "null,true,false,{},[]],\"\":\"\\u0000\"}");
		}
	}
}

static void assert_same_event(const struct event *actual, const struct event *expected)
{
	struct arena arena = {0};
	struct buf ours = {0};
	struct buf theirs = {0};

	assert_int_equal(actual->time_ns, expected->time_ns);
	assert_int_equal(actual->offset, expected->offset);
	assert_int_equal(actual->outputs, expected->outputs);
	assert_int_equal(!actual->message.ptr, !expected->message.ptr);
	assert_int_equal(event_has_own_fields(actual), event_has_own_fields(expected));
	assert_int_equal(actual->message.len, expected->message.len);
	assert_memory_equal(actual->message.ptr, expected->message.ptr, expected->message.len);
	assert_true(str_equal(actual->origin->tag, expected->origin->tag));
	json_add_value(&ours, event_peek(actual, &arena, STR("")));
	json_add_value(&theirs, event_peek(expected, &arena, STR("")));
	assert_string_equal(buf_cstr(&ours), buf_cstr(&theirs));
	buf_free(&ours);
	buf_free(&theirs);
	arena_free(&arena);
}

static void events_survive_being_cut_into_blocks_and_joined(void **state)
{
	for (uint64_t round = 0, seed = 1; round < 200; round++) {
		struct batch batch = {0};
		struct columns columns = {0};
		struct block joined = {0};
		struct spool_page page = {0};
		block_list blocks = {0};
		struct block_outputs owed;
		uint64_t owed_to_b = 0;

		add_random_events(&batch, &seed, 100);
		for (size_t i = 0; i < batch.count; i += 5) {
			assert_int_equal(columns_add(&columns, batch.events + i, 5, (int64_t)i), 5);
			if (unit_random(&seed) % 3 == 0 || i + 5 == batch.count)
				*array_add(&blocks) = columns_take(&columns, outputs, 2);
		}
		columns_join(&joined, blocks.items, blocks.count);
		assert_true(columns_decode(&joined.header, DEFAULT_CLASS_NAME,
					   buf_str(&joined.plain), NULL, &page));
		assert_int_equal(page.batch.count, batch.count);
		for (size_t i = 0; i < batch.count; i++) {
			assert_same_event(&page.batch.events[i], &batch.events[i]);
			assert_int_equal(page.arrivals_ns[i], i / 5 * 5);
			owed_to_b += batch.events[i].outputs >> 1;
		}
		assert_true(block_outputs_parse(&owed, buf_str(&joined.clear)));
		assert_int_equal(owed.events[1], owed_to_b);
		spool_page_free(&page);
		block_list_drop(&blocks, blocks.count);
		free(blocks.items);
		buf_free(&joined.clear);
		buf_free(&joined.plain);
		columns_free(&columns);
		batch_free(&batch);
	}
}

/* Times that equal the arrival, lie near it or far from it; arrivals on and off a millisecond. */
static void a_trickle_keeps_its_times_in_a_few_bytes(void **state)
{
	static const int64_t lags_ns[] = {0, 0, 0, NS_PER_MS, -7, NS_PER_DAY};
	struct origin origin = {.tag = STR("t"), .fields = VALUE_EMPTY_OBJECT};
	enum { COUNT = 600 };

	for (uint64_t is_mixed = 0, seed = 1; is_mixed < 2; is_mixed++) {
		struct columns columns = {0};
		struct spool_page page = {0};
		struct batch batch = {0};
		int64_t arrivals_ns[COUNT];
		int64_t now_ns = 20000 * NS_PER_DAY;

		for (size_t i = 0; i < COUNT; i++) {
			now_ns += ((int64_t)(unit_random(&seed) % 60) - 10) * NS_PER_MS;
			arrivals_ns[i] = now_ns + (is_mixed && i % 7 == 0);
			columns_add(&columns,
				    batch_add(&batch, &origin,
					      now_ns - lags_ns[is_mixed * i % ARRAY_SIZE(lags_ns)],
					      STR("")),
				    1, arrivals_ns[i]);
		}

		struct block *block = columns_take(&columns, outputs, 1);
		assert_true(is_mixed || block->plain.len < 6 * COUNT);
		assert_true(columns_decode(&block->header, DEFAULT_CLASS_NAME,
					   buf_str(&block->plain), NULL, &page));
		for (size_t i = 0; i < COUNT; i++) {
			assert_same_event(&page.batch.events[i], &batch.events[i]);
			assert_int_equal(page.arrivals_ns[i], arrivals_ns[i]);
		}
		spool_page_free(&page);
		block_free(block);
		columns_free(&columns);
		batch_free(&batch);
	}
}

static void a_block_takes_its_target_or_one_larger_event(void **state)
{
	struct origin origin = {.tag = STR("t"), .fields = VALUE_EMPTY_OBJECT};
	char *text = mem_alloc(MIB);
	struct columns columns = {0};
	struct batch batch = {0};

	batch_add(&batch, &origin, 0, str_of(text, MIB));
	for (int i = 0; i < 3; i++)
		batch_add(&batch, &origin, 0, str_of(text, 100 * KIB));
	assert_int_equal(columns_add(&columns, batch.events, 4, 0), 1);
	block_free(columns_take(&columns, outputs, 1));
	assert_int_equal(columns_add(&columns, batch.events + 1, 3, 0), 2);
	columns_free(&columns);
	batch_free(&batch);
	free(text);
}

/* A block as a reader finds it. */
static void store_and_load(struct block *block, struct frames *frames, struct spool_page *page)
{
	struct block_context context = {0};
	struct buf bytes = {0};
	struct err err;

	block_encode_columns(&context, &bytes, &block->header, STR(""), buf_str(&block->plain),
			     &block->frames);
	assert_int_equal(
		block_open(&context, &block->header, buf_str(&bytes), &block->plain, frames, &err),
		0);
	assert_true(columns_decode(&block->header, DEFAULT_CLASS_NAME, buf_str(&block->plain),
				   frames, page));
	block_context_free(&context);
	buf_free(&bytes);
}

/* Encodes the events again, and returns a bit for each column that kept its frame. */
static unsigned kept_frames(const struct event *events, size_t count)
{
	struct columns columns = {0};
	struct frames frames = {0};
	struct spool_page page = {0};
	unsigned kept = 0;

	assert_int_equal(columns_add(&columns, events, count, 0), count);
	struct block *block = columns_take(&columns, outputs, 2);
	for (unsigned i = 0; i < COLUMN_COUNT; i++)
		kept |= (block->frames.of[i].len ? 1U : 0U) << i;
	store_and_load(block, &frames, &page);
	for (size_t i = 0; i < count; i++)
		assert_same_event(&page.batch.events[i], &events[i]);
	spool_page_free(&page);
	frames_free(&frames);
	block_free(block);
	columns_free(&columns);
	return kept;
}

static void only_an_unchanged_column_keeps_its_frame(void **state)
{
	enum { NUMBERS = 1 << COLUMN_NUMBERS, FIELDS = 1 << COLUMN_FIELDS };
	enum { MESSAGES = 1 << COLUMN_MESSAGES, ALL = NUMBERS | FIELDS | MESSAGES, COUNT = 3000 };
	struct batch batch = {0};
	struct columns columns = {0};
	struct frames frames = {0};
	struct spool_page page = {0};

	add_random_events(&batch, &(uint64_t){1}, COUNT);
	assert_int_equal(columns_add(&columns, batch.events, COUNT, 0), COUNT);
	struct block *block = columns_take(&columns, outputs, 2);
	store_and_load(block, &frames, &page);

	struct event *events = page.batch.events;
	struct event *one = &events[COUNT / 2];
	while (!one->packed || one->message.len == 0)
		one++;
	struct event before = *one;
	char *copy = memcpy(arena_alloc(&batch.arena, one->message.len), one->message.ptr,
			    one->message.len);

	assert_int_equal(kept_frames(events, COUNT), ALL);
	assert_int_equal(kept_frames(events, COUNT - 1), 0);
	one->message.ptr = copy;
	assert_int_equal(kept_frames(events, COUNT), ALL);
	copy[0] ^= 1;
	assert_int_equal(kept_frames(events, COUNT), NUMBERS | FIELDS);
	*one = before;
	one->time_ns ^= 1;
	*event_fields(one, &batch.arena) = VALUE_EMPTY_OBJECT;
	assert_int_equal(kept_frames(events, COUNT), MESSAGES);

	/* Other events before or after them go elsewhere. */
	batch.count = 1;
	for (size_t i = 0; i < COUNT; i++)
		batch_add_copy(&batch, &events[i]);
	batch_add_copy(&batch, &(struct event){.origin = batch.events->origin});
	assert_int_equal(columns_add(&columns, batch.events, batch.count, 0), 1);
	block_free(columns_take(&columns, outputs, 2));
	assert_int_equal(columns_add(&columns, batch.events + 1, batch.count - 1, 0), COUNT);
	spool_page_free(&page);
	frames_free(&frames);
	block_free(block);
	columns_free(&columns);
	batch_free(&batch);
}

static void any_changed_byte_of_a_block_is_noticed(void **state)
{
	struct block_header header = {.kind = BLOCK_EVENTS, .count = 1, .first_seq = 7};
	struct block_context context = {0};
	struct buf bytes = {0};
	struct buf plain = {0};
	struct err err;

	block_encode(&context, &bytes, &header, STR("clear"), STR("body"));
	assert_int_equal(block_parse_header(&header, buf_str(&bytes)), 0);
	assert_int_equal(block_size(&header), bytes.len);
	assert_true(block_is_intact(buf_str(&bytes)));
	assert_int_equal(block_open(&context, &header, buf_str(&bytes), &plain, NULL, &err), 0);
	assert_str(buf_str(&plain), "body");
	for (size_t i = 0; i < bytes.len; i++) {
		bytes.data[i] ^= 1;
		assert_false(block_is_intact(buf_str(&bytes)));
		assert_int_equal(block_parse_header(&header, buf_str(&bytes)),
				 i < BLOCK_HEADER_SIZE ? -EBADMSG : 0);
		bytes.data[i] ^= 1;
	}
	block_context_free(&context);
	buf_free(&bytes);
	buf_free(&plain);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(events_survive_being_cut_into_blocks_and_joined),
		cmocka_unit_test(a_trickle_keeps_its_times_in_a_few_bytes),
		cmocka_unit_test(a_block_takes_its_target_or_one_larger_event),
		cmocka_unit_test(only_an_unchanged_column_keeps_its_frame),
		cmocka_unit_test(any_changed_byte_of_a_block_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
