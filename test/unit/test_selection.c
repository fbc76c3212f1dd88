#include "core/base/clock.h"
#include "core/base/report.h"
#include "core/query/selection.h"
#include "core/query/typed_time.h"
#include "test/unit/support/unit.h"

static int64_t at(const char *iso)
{
	int64_t time_ns = 0;

	assert_true(time_parse_iso8601(str_from(iso), &time_ns));
	return time_ns;
}

#define NOW at("2026-03-10T12:00Z")

static void times_are_taken_as_people_type_them(void **state)
{
	static const char *const cases[][2] = {
		{"2026-03-01", "2026-03-01"},
		{" 2026/3/1 ", "2026-03-01"},
		{"2026.03.01", "2026-03-01"},
		{"1 March 2026", "2026-03-01"},
		{"Mar 1, 2026 9:30", "2026-03-01T09:30"},
		{"01/Mar/2026:09:30:15 +0200", "2026-03-01T07:30:15"},
		{"Sun, 01 Mar 2026 09:30:15 GMT", "2026-03-01T09:30:15"},
		{"2026-03-01T09:30:15.000000001-05:00", "2026-03-01T14:30:15.000000001"},
		{"2026-03-01 +02:00", "2026-02-28T22:00"},
		{"2h", "2026-03-10T10:00"},
		{"1d12h ago", "2026-03-09"},
		{"2 hours ago", "2026-03-10T10:00"},
		{"30 min ago", "2026-03-10T11:30"},
		{"1 week", "2026-03-03T12:00"},
		{"-90m", "2026-03-10T10:30"},
		{"Yesterday", "2026-03-09"},
		{"now", "2026-03-10T12:00"},
		{"@1772323200", "2026-03-01"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct err err = {"another time"};
		int64_t time_ns = 0;

		if (typed_time_parse(cases[i][0], NOW, &time_ns, &err) ||
		    time_ns != at(cases[i][1]))
			fail_msg("%s: %s", cases[i][0], err.text);
	}
}

static void what_could_mean_two_things_is_refused(void **state)
{
	static const char *const cases[][2] = {
		{"01/03/2026", "day and month"},
		{"01.03.26", "day and month"},
		{"26-03-01", "day and month"},
		{"20260301", "ambiguous"},
		{"09:30", "no date"},
		{"2026-02-30", "not a time"},
		{"2026-03-011:30", "not a time"},
		{"2026-03-01 09:30 EST", "not a time"},
		{"2026-03-01 9:30 PM", "not a time"},
		{"6M", "not a time"},
		{"@99999999999999", "not a time"},
		{"@9223359999", "not within the years"},
		{"@-9223359999", "not within the years"},
		{"2261-12-31 23:00 -05:00", "not a time"},
		{"1678-01-01 00:00 +01:00", "not a time"},
		{"", "not a time"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct err err;
		int64_t time_ns;

		if (typed_time_parse(cases[i][0], NOW, &time_ns, &err) == 0)
			fail_msg("%s was taken", cases[i][0]);
		assert_contains(err.text, cases[i][1]);
	}
}

static void a_selection_survives_being_stored(void **state)
{
	const char *where[] = {"a = \"b\"", "@timestamp>=@60"};
	const struct selection_words words = {.since = "1970-01-01",
					      .until = "2026-03-01T00:00:00.000000001Z",
					      .from_seq = "7",
					      .to_seq = "9",
					      .by_arrival = true,
					      .tag = "app.**",
					      .grep = "\"\\d",
					      .where = {where, ARRAY_SIZE(where)}};
	struct arena arena = {0};
	struct selection typed;
	struct selection read;
	struct err err;

	assert_int_equal(selection_parse(&typed, &arena, &words, NOW, &err), 0);
	cJSON *json = selection_to_json(&typed);
	assert_int_equal(selection_from_json(&read, &arena, json, &err), 0);
	assert_true(read.since_ns == 0 && read.until_ns == typed.until_ns && read.by_arrival);
	assert_true(read.from_seq == 7 && read.to_seq == 9);
	assert_string_equal(read.tag, words.tag);
	assert_string_equal(read.grep, words.grep);
	assert_int_equal(read.where.count, 2);
	assert_string_equal(read.where.items[0], where[0]);
	assert_string_equal(read.where.items[1], "@timestamp >= 1970-01-01T00:01:00.000Z");

	cJSON_AddTrueToObject(json, "from_a_newer_version");
	assert_int_equal(selection_from_json(&read, &arena, json, &err), -EINVAL);
	cJSON_Delete(json);
	arena_free(&arena);
}

static void no_block_with_a_selected_event_is_skipped(void **state)
{
	const struct origin origin = {.tag = STR("app"), .fields = VALUE_EMPTY_OBJECT};
	uint64_t seed = 1;
	size_t selected = 0;

	for (int round = 0; round < 20000; round++) {
		struct matcher matcher = {.selection = {.by_arrival = round % 2}};
		struct event event = {.origin = &origin, .seq = unit_random(&seed) % 4};
		int64_t arrival_ns = (int64_t)(unit_random(&seed) % 4);

		event.time_ns = (int64_t)(unit_random(&seed) % 4);
		matcher.selection.from_seq = unit_random(&seed) % 4;
		matcher.selection.to_seq = unit_random(&seed) % 4;
		matcher.selection.since_ns = (int64_t)(unit_random(&seed) % 4);
		matcher.selection.until_ns = (int64_t)(unit_random(&seed) % 4);
		if (!matcher_matches(&matcher, &event, arrival_ns))
			continue;
		selected++;
		assert_true(matcher_may_match(
			&matcher,
			&(struct event_bounds){event.seq, event.seq + 2, event.time_ns - 2,
					       event.time_ns, arrival_ns, arrival_ns + 2}));
	}
	assert_in_range(selected, 100, 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_are_taken_as_people_type_them),
		cmocka_unit_test(what_could_mean_two_things_is_refused),
		cmocka_unit_test(a_selection_survives_being_stored),
		cmocka_unit_test(no_block_with_a_selected_event_is_skipped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
