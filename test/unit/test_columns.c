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
	struct buf ours = {0};
	struct buf theirs = {0};

	assert_int_equal(actual->time_ns, expected->time_ns);
	assert_int_equal(actual->offset, expected->offset);
	assert_int_equal(actual->outputs, expected->outputs);
	assert_int_equal(!actual->message.ptr, !expected->message.ptr);
	assert_int_equal(!actual->fields, !expected->fields);
	assert_int_equal(actual->message.len, expected->message.len);
	assert_memory_equal(actual->message.ptr, expected->message.ptr, expected->message.len);
	assert_true(str_equal(actual->origin->tag, expected->origin->tag));
	json_add_value(&ours, event_view(actual));
	json_add_value(&theirs, event_view(expected));
	assert_string_equal(buf_cstr(&ours), buf_cstr(&theirs));
	buf_free(&ours);
	buf_free(&theirs);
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
					   buf_str(&joined.plain), &page));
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
	assert_int_equal(block_open(&context, &header, buf_str(&bytes), &plain, &err), 0);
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
		cmocka_unit_test(a_block_takes_its_target_or_one_larger_event),
		cmocka_unit_test(any_changed_byte_of_a_block_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
