#include "core/base/clock.h"
#include "pipeline/parsing/time_layout.h"
#include "test/unit/support/unit.h"

#define NOW_NS (1735689660 * NS_PER_SECOND) /* a minute into 2025 */

/* The time in UTC, or "no". Times without an offset are in Berlin. */
static void expect_in(const char *locale, const char *layout_text, const char *text,
		      const char *expected)
{
	const struct time_layout *layout = NULL;
	const struct zone *zone = NULL;
	struct time_names names = {0};
	struct arena arena = {0};
	struct buf found = {0};
	struct err err;
	int64_t time_ns;

	if (zone_load(&zone, &arena, "Europe/Berlin", &err) != 0 ||
	    time_names_find(&names, str_from(locale), &err) != 0 ||
	    time_layout_compile(&layout, &arena, str_from(layout_text), names, &err) != 0)
		fail_msg("%s", err.text);
	if (time_layout_parse(layout, str_from(text), zone, NOW_NS, &time_ns))
		time_add_rfc3339(&found, time_ns);
	else
		buf_add_str(&found, STR("no"));
	if (strcmp(buf_cstr(&found), expected) != 0)
		fail_msg("\"%s\" as \"%s\" is %s, not %s", text, layout_text, found.data, expected);
	buf_free(&found);
	arena_free(&arena);
}

static void expect(const char *layout_text, const char *text, const char *expected)
{
	expect_in("en", layout_text, text, expected);
}

static void names_in_other_languages(void **state)
{
	static const char *const cases[][3] = {
		{"de", "02-Jan-2006", "12-Mär-2025"},
		{"de_DE.UTF-8", "02-Jan-2006", "12-MRZ-2025"},
		{"de-AT", "Mon, 2. January 2006", "Mi., 12. MÄRZ 2025"},
		{"de", "2. Jan. 2006", "12. Mär. 2025"},
		{"de", "%d %b %Y", "12 Mar 2025"},
		{"fr", "%a %d %b %Y", "mer. 12 mars 2025"},
		{"es", "%A, %d de %B de %Y", "miércoles, 12 de marzo de 2025"},
		{"ru", "2 Jan 2006", "12 марта 2025"},
		{"fi", "2. Jan 2006", "12. maaliskuuta 2025"},
		{"no", "2. Jan 2006", "12. mars 2025"},
		{"zh-CN", "%d-%b-%Y %p%I:%M", "12-三月-2025 上午12:00"},
		{"ja", "2006年Jan2日", "2025年3月12日"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_in(cases[i][0], cases[i][1], cases[i][2], "2025-03-11T23:00:00.000Z");
	expect_in("fi", "2 Jan 2006", "12 marras 2025", "2025-11-11T23:00:00.000Z");
	expect_in("cs", "2 Jan 2006", "12 červenec 2025", "2025-07-11T22:00:00.000Z");
	expect_in("fr", "2 Jan 2006", "12 jui 2025", "no");
	expect("02-Jan-2006", "12-Mär-2025", "no");
}

static void a_fraction_or_utc_is_never_fixed_text(void **state)
{
	static const char *const cases[][2] = {
		{"02.01.06 15:04:05:999", "12.03.25 11:00:01:250"},
		{"02.01.06 15:04:05 000000", "12.03.25 11:00:01 250000"},
		{"20060102150405000", "20250312110001250"},
		{"2006-01-02_15-04-05-000", "2025-03-12_11-00-01-250"},
		{"2006-01-02T15:04:05.000Z", "2025-03-12T10:00:01.250Z"},
		{"2006-01-02 15:04:05 +0000 UTC", "2025-03-12 10:00:01.25 +0000 UTC"},
		{"2006-01-02 15:04:05 +0700", "2025-03-12 09:00:01.25 -0100"},
		{"%F %T GMT", "2025-03-12 10:00:01.25 GMT"},
		{"1/2/06 3:04:05 PM", "3/12/25 11:00:01.25\u202fAM"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect(cases[i][0], cases[i][1], "2025-03-12T10:00:01.250Z");
}

static void go_layouts(void **state)
{
	expect("2006-01-02T15:04:05.999-07:00", "2024-03-04T05:06:07.5-03:30",
	       "2024-03-04T08:36:07.500Z");
	expect("2006-01-02T15:04:05.999Z07:00", "2024-03-04T05:06:07Z", "2024-03-04T05:06:07.000Z");
	expect("02/Jan/2006:15:04:05 -0700", "10/Oct/2000:13:55:36 -0700",
	       "2000-10-10T20:55:36.000Z");
	expect("Mon Jan _2 15:04:05 2006", "Sun Dec  4 04:47:44.123456 2005",
	       "2005-12-04T03:47:44.123456Z");
	expect("Monday, January 2, 2006 3:04 PM", "friday, JULY 5, 2024 12:30 am",
	       "2024-07-04T22:30:00.000Z");
	expect("060102 15:04:05", "161209  9:08:33", "2016-12-09T08:08:33.000Z");
	expect("02.01.2006 15:04:05,000", "31.12.1999 23:59:59,999", "1999-12-31T22:59:59.999Z");
	expect("app_2006-002", "app_2024-366", "2024-12-30T23:00:00.000Z");
	expect("Jan _2 15:04:05", "Dec 31 23:59:59", "2024-12-31T22:59:59.000Z");
}

static void strptime_formats(void **state)
{
	expect("%d/%b/%Y:%H:%M:%S %z", "10/Oct/2000:13:55:36 +05:30", "2000-10-10T08:25:36.000Z");
	expect("%FT%T.%L%z", "2024-03-04T05:06:07.123456789Z", "2024-03-04T05:06:07.123456789Z");
	expect("%D %r", "07/05/69 12:00:01 PM", "1969-07-05T11:00:01.000Z");
	expect("%c", "Thu Sep  5 01:02:03 2024", "2024-09-04T23:02:03.000Z");
	expect("%e %B %Y 100%%", "5 Sept 2024 100%", "2024-09-04T22:00:00.000Z");
	expect("%Y%m%d%H%M%S", "20240304050607", "2024-03-04T04:06:07.000Z");
	expect("[%s]", "[1700000000.25]", "2023-11-14T22:13:20.250Z");
}

static void epochs_keep_every_digit(void **state)
{
	expect("UNIX", "1700000000.123456789", "2023-11-14T22:13:20.123456789Z");
	expect("UNIX_MS", "1700000000123.5", "2023-11-14T22:13:20.123500Z");
	expect("UNIX_US", " 1700000000123456\r", "2023-11-14T22:13:20.123456Z");
	expect("UNIX_NS", "1700000000123456789", "2023-11-14T22:13:20.123456789Z");
	expect("UNIX", "1700000000123", "no");
	expect("UNIX", "1,700", "no");
	expect("UNIX", "", "no");
}

static void iso8601_takes_the_zone_only_if_it_states_none(void **state)
{
	expect("ISO8601", "2024-07-01 12:00:00,5", "2024-07-01T10:00:00.500Z");
	expect("ISO8601", "2024-07-01", "2024-06-30T22:00:00.000Z");
	expect("ISO8601", "2024-07-01T12:00:00Z", "2024-07-01T12:00:00.000Z");
	expect("ISO8601", "2024-07-01T12:00-01", "2024-07-01T13:00:00.000Z");
}

static void the_name_of_a_zone_is_never_guessed(void **state)
{
	expect("2006-01-02 15:04 MST", "2024-07-01 12:00 CEST", "2024-07-01T10:00:00.000Z");
	expect("2006-01-02 15:04 MST", "2024-07-01 12:00 GMT+3", "2024-07-01T09:00:00.000Z");
	expect("2006-01-02 15:04 MST", "2024-07-01 12:00 CST", "no");
	expect("2006-01-02 15:04 -0700 MST", "2024-07-01 12:00 -0600 CST",
	       "2024-07-01T18:00:00.000Z");
}

static void times_that_do_not_exist_do_not_fit(void **state)
{
	expect("%F", "2023-02-29", "no");
	expect("%F", "2023-13-01", "no");
	expect("%F", "2023-01-01 and more", "no");
	expect("%F %T", "2023-01-01 24:00:00", "no");
	expect("%F %I %p", "2023-01-01 13 PM", "no");
	expect("%Y %j", "2023 366", "no");
	expect("%Y %j", "2023 0", "no");
	expect("%b %d", "Feb 30", "no");
}

static void what_is_not_a_layout_is_explained(void **state)
{
	static const char *const cases[][2] = {
		{"yyyy-MM-dd HH:mm:ss", "no month and day"},
		{"15:04:05", "no month and day"},
		{"2020-01-02", "the same part of a time twice"},
		{"%Y-%m-%d %Q", "%Q is not known"},
		{"%F %", "% is not known"},
		{"2006-01-02 15:04:05.SSS", "Joda"},
		{"%F HH:mm:ss", "Joda"},
		{"2006-01-02 15:04:05.789", "a 7 in it"},
		{"2006-01-02 03:04:05", "hour of 24"},
		{"%Y-%M-%d %H:%m:%S", "must follow the hour"},
		{"%s%L", "UNIX_MS"},
	};
	const struct time_layout *layout;
	struct arena arena = {0};
	struct err err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(time_layout_compile(&layout, &arena, str_from(cases[i][0]),
						     (struct time_names){0}, &err),
				 -EINVAL);
		assert_contains(err.text, cases[i][1]);
	}
	arena_free(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(go_layouts),
		cmocka_unit_test(names_in_other_languages),
		cmocka_unit_test(a_fraction_or_utc_is_never_fixed_text),
		cmocka_unit_test(strptime_formats),
		cmocka_unit_test(epochs_keep_every_digit),
		cmocka_unit_test(iso8601_takes_the_zone_only_if_it_states_none),
		cmocka_unit_test(the_name_of_a_zone_is_never_guessed),
		cmocka_unit_test(times_that_do_not_exist_do_not_fit),
		cmocka_unit_test(what_is_not_a_layout_is_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
