#include "core/base/clock.h"
#include "core/config/yaml.h"
#include "core/event/json.h"
#include "outputs/name_rules.h"
#include "test/unit/support/unit.h"

struct fixture {
	struct arena arena;
	struct origin origin;
	struct event event;
	struct buf out;
	struct err err;
};

static int set_up(void **state)
{
	struct fixture *fixture = *state = mem_alloc(sizeof(*fixture));

	fixture->origin.tag = STR("app.web");
	fixture->event =
		(struct event){.origin = &fixture->origin, .message = STR("hi"), .offset = 7};
	/* A Sunday that belongs to the last week of the year before. */
	assert_true(time_parse_iso8601(STR("2021-01-03T00:04:05.0678Z"), &fixture->event.time_ns));
	return json_parse(&fixture->origin.fields, &fixture->arena,
			  STR("{\"a\":{\"b\":1},\"l\":[\"x\",2],\"n\":null,\"team\":\"web\"}"),
			  &fixture->err);
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	arena_free(&fixture->arena);
	buf_free(&fixture->out);
	free(fixture);
	return 0;
}

/* The text, or the error. */
static const char *render(struct fixture *fixture, const char *text)
{
	struct format format;

	fixture->out.len = 0;
	if (format_parse(&format, &fixture->arena, str_from(text), &fixture->err) != 0 ||
	    format_add(&fixture->out, &format, &fixture->event, &fixture->arena, &fixture->err) !=
		    0)
		return fixture->err.text;
	return buf_cstr(&fixture->out);
}

static void fields_are_filled_in(void **state)
{
	assert_string_equal(render(*state, "%{a.b} %{[a.b]} %{[a][b]} %{a} %{l} %{[l][-1]}"),
			    "1 1 1 {\"b\":1} x,2 2");
	assert_string_equal(render(*state, "%{message}@%{log.offset} %{@tag}"), "hi@7 app.web");
	assert_string_equal(render(*state, "%{[x]:a:b}|%{n:}|100% \\%{a}"), "a:b||100% %{a}");
}

static void dates_follow_joda(void **state)
{
	assert_string_equal(render(*state, "%{+yyyy.MM.dd} %{{yy-M-d}} %{+%s}"),
			    "2021.01.03 21-1-3 1609632245");
	assert_string_equal(render(*state, "%{+xxxx'W'ww e DDD}"), "2020W53 7 003");
	assert_string_equal(render(*state, "%{+E EEEE MMM MMMM}"), "Sun Sunday Jan January");
	assert_string_equal(render(*state, "%{+HH h k K a mm:ss.SSS ZZ}"),
			    "00 12 24 0 AM 04:05.067 +00:00");
	assert_string_equal(render(*state, "%{+h 'o''clock' ''}"), "12 o'clock '");
}

static void errors_name_the_cause(void **state)
{
	assert_contains(render(*state, "x%{a.c}"), "has no field a.c");
	assert_int_equal(((struct fixture *)*state)->out.len, 0);
	assert_contains(render(*state, "%{a"), "not closed");
	assert_contains(render(*state, "%{}"), "names no field");
	assert_contains(render(*state, "%{+yyyy-MM-ddTHH}"), "\"T\" is not part of a date");
	assert_contains(render(*state, "%{+'a}"), "quote");
}

static const char *choose(struct fixture *fixture, const char *rules)
{
	struct conf_node *list;
	struct name_rules built;
	struct format fallback;
	struct arena *arena = &fixture->arena;
	struct err *err = &fixture->err;

	fixture->out.len = 0;
	assert_int_equal(conf_parse(&list, arena, "rules", str_from(rules), err), 0);
	assert_int_equal(name_rules_build(&built, list, "index", err), 0);
	assert_int_equal(format_parse(&fallback, arena, STR("else"), err), 0);
	assert_int_equal(
		name_rules_add(&fixture->out, &built, &fallback, &fixture->event, arena, err), 0);
	return buf_cstr(&fixture->out);
}

static void the_first_rule_that_fits_gives_the_name(void **state)
{
	assert_string_equal(choose(*state, "[{index: a, when.equals.team: db}, {index: '%{x}'},"
					   " {index: 'b-%{team}'}, {index: c}]"),
			    "b-web");
	assert_string_equal(choose(*state, "[{index: '%{team}', mappings: {web: front}}]"),
			    "front");
	assert_string_equal(choose(*state, "[{index: '%{team}', mappings: {db: back}}]"), "else");
	assert_string_equal(choose(*state, "[{index: '%{x}', default: other}]"), "other");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fields_are_filled_in),
		cmocka_unit_test(dates_follow_joda),
		cmocka_unit_test(errors_name_the_cause),
		cmocka_unit_test(the_first_rule_that_fits_gives_the_name),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
