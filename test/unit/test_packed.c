/* An event whose fields are packed must be like the same event with a tree, in every use. */
#include "core/event/packed.h"

#include "core/event/columns.h"
#include "core/event/identity.h"
#include "core/event/json.h"
#include "test/unit/support/random_value.h"
#include "test/unit/support/unit.h"

enum { EVENTS = 50 };

static const uint8_t writer[WRITER_ID_SIZE] = {1, 2, 3};

static void add_events(struct batch *batch, uint64_t *seed)
{
	struct arena *arena = &batch->arena;
	struct origin *origin = ARENA_NEW(arena, struct origin);

	*origin = (struct origin){
		.tag = STR("t"), .fields = random_object(arena, seed), .writer = writer};
	for (uint64_t seq = 1; seq <= EVENTS; seq++) {
		uint64_t dice = unit_random(seed);
		struct event *event = batch_add(batch, origin, (int64_t)(dice % 2),
						dice % 3 ? random_text(arena, seed) : STR_NONE);

		event->seq = seq;
		event->offset = dice % 5 ? seq : EVENT_NO_OFFSET;
		if (dice % 7)
			*event_fields(event, arena) = random_object(arena, seed);
	}
}

static void store(struct buf *out, const struct batch *batch)
{
	struct columns columns = {0};

	assert_int_equal(columns_add(&columns, batch->events, EVENTS, 0), EVENTS);
	columns_write(&columns, out, &(struct frames){0});
	columns_free(&columns);
}

static bool load(struct batch *batch, struct str stored, bool is_foreign)
{
	const struct columns_context context = {.count = EVENTS,
						.first_seq = 1,
						.origin.writer = writer,
						.most_members = stored.len,
						.is_foreign = is_foreign};

	return columns_read(batch, stored, &context);
}

static void describe(struct buf *out, struct batch *batch)
{
	static const char *const names[] = {"",		  "a",	     "a.b",	  "[a][b]",
					    "a.0",	  "host",    "log",	  "event.id",
					    "log.offset", "message", "message.a", "@metadata._id"};
	struct arena *arena = &batch->arena;

	store(out, batch);
	json_add_lines(out, batch->events, batch->count);
	for (const struct event *event = batch->events; event < batch->events + EVENTS; event++) {
		struct value value = event_emitted(event, arena);
		struct path path;
		struct err err;

		value_pack(out, &value);
		buf_add_u64(out, event_fields_weight(event));
		event_add_delivery_id(out, event);
		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			assert_int_equal(path_parse(&path, arena, str_from(names[i]), &err), 0);
			if (event_get(event, arena, &path, &value))
				value_pack(out, &value);
			buf_add_char(out, ';');
		}
	}
}

static void assert_alike(struct batch *one, struct batch *other)
{
	struct buf ours = {0};
	struct buf theirs = {0};

	describe(&ours, one);
	describe(&theirs, other);
	assert_true(str_equal(buf_str(&ours), buf_str(&theirs)));
	buf_free(&ours);
	buf_free(&theirs);
}

static void packed_events_are_like_those_that_were_stored(void **state)
{
	size_t packed = 0;

	for (uint64_t round = 0, seed = 1; round < 200; round++) {
		struct batch trees = {0};
		struct batch loaded = {0};
		struct buf stored = {0};

		add_events(&trees, &seed);
		store(&stored, &trees);
		assert_true(load(&loaded, buf_str(&stored), false));
		assert_alike(&loaded, &trees);
		for (size_t i = 0; i < EVENTS; i++) {
			packed += loaded.events[i].packed != NULL;
			event_add_flag(&loaded.events[i], &loaded.arena, "changed");
			event_add_flag(&trees.events[i], &trees.arena, "changed");
		}
		assert_alike(&loaded, &trees);
		buf_free(&stored);
		batch_free(&loaded);
		batch_free(&trees);
	}
	assert_in_range(packed, 200 * EVENTS / 4, 200 * EVENTS * 3 / 4);
}

/* A peer's events always become trees. */
static void damaged_bytes_are_refused_alike(void **state)
{
	size_t refused = 0;

	for (uint64_t round = 0, seed = 2; round < 500; round++) {
		struct batch batches[3] = {0};
		struct buf stored = {0};
		struct buf json = {0};

		add_events(&batches[0], &seed);
		store(&stored, &batches[0]);
		size_t at = (size_t)(unit_random(&seed) % stored.len);
		stored.data[at] = (char)(unit_random(&seed) % (round % 2 ? 10 : 256));

		bool is_sound = load(&batches[1], buf_str(&stored), false);
		assert_int_equal(is_sound, load(&batches[2], buf_str(&stored), true));
		if (is_sound)
			json_add_lines(&json, batches[1].events, EVENTS);
		refused += !is_sound;
		buf_free(&json);
		buf_free(&stored);
		for (size_t i = 0; i < ARRAY_SIZE(batches); i++)
			batch_free(&batches[i]);
	}
	assert_in_range(refused, 20, 480);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packed_events_are_like_those_that_were_stored),
		cmocka_unit_test(damaged_bytes_are_refused_alike),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
