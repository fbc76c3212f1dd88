#include "core/event/identity.h"
#include "core/event/json.h"
#include "core/event/merge.h"
#include "test/unit/support/unit.h"

#define STAMP "{\"@timestamp\":\"1970-01-01T00:00:01.000Z\""
#define ID "\"0102030405060708090a-7\""
#define SHARED "\"host\":{\"name\":\"h\"}"

static struct arena arena;

static int free_arena(void **state)
{
	arena_free(&arena);
	return 0;
}

static struct value parsed(const char *json)
{
	struct value value;
	struct err err;

	assert_int_equal(json_parse(&value, &arena, str_from(json), &err), 0);
	return value;
}

static const struct path *named(const char *text)
{
	struct path *path = ARENA_NEW(&arena, struct path);
	struct err err;

	assert_int_equal(path_parse(path, &arena, str_from(text), &err), 0);
	return path;
}

static struct event stored_line(void)
{
	static const uint8_t writer[WRITER_ID_SIZE] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
	struct origin *origin = ARENA_NEW(&arena, struct origin);

	*origin = (struct origin){.tag = STR("tag"),
				  .fields = parsed("{" SHARED ",\"log\":{\"file\":\"f\"}}"),
				  .writer = writer};
	return (struct event){.time_ns = 1000000000,
			      .message = STR("hi"),
			      .origin = origin,
			      .offset = 5,
			      .seq = 7};
}

static const char *rendered(const struct event *events, size_t count)
{
	struct buf out = {0};

	json_add_lines(&out, events, count);
	const char *text = arena_copy(&arena, str_head(buf_str(&out), out.len - 1)).ptr;
	buf_free(&out);
	return text;
}

static void a_plain_line_is_rendered_with_its_id_and_offset(void **state)
{
	struct event events[2] = {stored_line()};

	events[1] = events[0];
	events[1].offset = EVENT_NO_OFFSET;
	assert_string_equal(rendered(events, 2),
			    STAMP ",\"message\":\"hi\",\"event\":{\"id\":" ID "}," SHARED
				  ",\"log\":{\"offset\":5,\"file\":\"f\"}}\n" STAMP
				  ",\"message\":\"hi\",\"event\":{\"id\":" ID "}," SHARED
				  ",\"log\":{\"file\":\"f\"}}");
}

static void changing_one_event_leaves_its_neighbours_alone(void **state)
{
	struct event neighbour = stored_line();
	struct event event = neighbour;
	const char *before = rendered(&neighbour, 1);

	assert_true(event_set(&event, &arena, named("[host][name]"), value_int(1)));
	assert_true(event_set(&event, &arena, named("event.kind"), value_bool(true)));
	assert_true(event_set(&event, &arena, named("@metadata.secret"), value_int(2)));
	assert_false(event_set(&event, &arena, named("host.name.more"), value_int(3)));
	assert_true(event_remove(&event, &arena, named("log.file")));
	assert_true(event_remove(&event, &arena, named("message")));
	assert_string_equal(rendered(&event, 1),
			    STAMP ",\"event\":{\"id\":" ID
				  ",\"kind\":true},\"host\":{\"name\":1},\"log\":{\"offset\":5}}");
	assert_string_equal(rendered(&neighbour, 1), before);
}

static void paths_reach_dotted_keys_and_array_items(void **state)
{
	struct value root = parsed("{\"a.b\":1,\"a\":{\"b\":2},\"list\":[3,{\"c\":4}]}");
	struct path path;
	struct err err;

	assert_int_equal(path_get(&root, named("a.b"))->integer, 1);
	assert_int_equal(path_get(&root, named("[a][b]"))->integer, 2);
	assert_int_equal(path_get(&root, named("[list][-1][c]"))->integer, 4);
	assert_null(path_get(&root, named("list.2")));
	assert_int_not_equal(path_parse(&path, &arena, STR("a..b"), &err), 0);
	assert_int_not_equal(path_parse(&path, &arena, STR("[a"), &err), 0);
}

static void an_id_that_arrives_is_kept_beside_ours(void **state)
{
	struct event event = stored_line();
	struct value record = parsed("{\"event\":{\"id\":\"theirs\"}}");
	struct buf id = {0};

	event_absorb(&event, &arena, &record, (struct merge_rules){.describes_event = true});
	assert_contains(rendered(&event, 1), "\"holdfast_id\":" ID);
	assert_contains(rendered(&event, 1), "\"event\":{\"id\":\"theirs\"}");
	event_set(&event, &arena, PATH("@metadata", "_id"), value_string(STR("theirs")));
	assert_null(strstr(rendered(&event, 1), ID));
	event_add_delivery_id(&id, &event);
	assert_str(buf_str(&id), "theirs");
	buf_free(&id);
}

static void a_record_brings_its_time_host_and_message(void **state)
{
	struct event event = stored_line();
	struct value record = parsed(
		"{\"@timestamp\":1767225600000,\"host\":{\"name\":\"far\"},\"message\":\"m\"}");

	event_absorb(&event, &arena, &record, (struct merge_rules){.describes_event = true});
	assert_contains(rendered(&event, 1), "\"2026-01-01T00:00:00.000Z\",\"message\":\"m\"");
	assert_contains(rendered(&event, 1), "\"host\":{\"name\":\"far\"}");

	record = parsed("{\"@timestamp\":\"soon\"}");
	event_absorb(&event, &arena, &record, (struct merge_rules){.describes_event = true});
	assert_contains(rendered(&event, 1),
			"\"_@timestamp\":\"soon\",\"tags\":[\"_timestampparsefailure\"]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_plain_line_is_rendered_with_its_id_and_offset),
		cmocka_unit_test(changing_one_event_leaves_its_neighbours_alone),
		cmocka_unit_test(paths_reach_dotted_keys_and_array_items),
		cmocka_unit_test(an_id_that_arrives_is_kept_beside_ours),
		cmocka_unit_test(a_record_brings_its_time_host_and_message),
	};

	return cmocka_run_group_tests(tests, NULL, free_arena);
}
