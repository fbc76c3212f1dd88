#include "core/base/bytes.h"
#include "core/base/clock.h"
#include "core/base/escape.h"
#include "core/base/json_scan.h"
#include "core/base/map.h"
#include "core/base/regex.h"
#include "core/base/units.h"
#include "core/base/url.h"
#include "core/base/utf8.h"
#include "test/unit/support/unit.h"

#include <inttypes.h>
#include <stdio.h>

static void vector_scan_agrees_with_the_portable_one(void **state)
{
	static const char edges[] = "\0\x1f !\"#[\\]\x7f\x80\x9f\xa0\xa2\xdc\xff";
	uint64_t seed = 1;
	char text[LANES];

	for (size_t round = 0; round < 50000; round++) {
		enum json_role role = round % 2 ? JSON_READER : JSON_WRITER;
		size_t plain = 0;

		for (size_t i = 0; i < LANES; i++) {
			uint64_t dice = unit_random(&seed);

			text[i] = (char)(dice % 8 ? 'a' : edges[dice / 8 % (sizeof(edges) - 1)]);
		}
		text[round / 512 % LANES] = (char)(round / 2);
		while (plain < LANES && !json_is_special(text[plain], role))
			plain++;
		assert_int_equal(json_first_special(text, role), plain);
		assert_int_equal(json_first_special_portable(text, role), plain);
	}
}

static void a_byte_is_escaped_alike_wherever_it_stands(void **state)
{
	char text[3 * LANES + 2];
	struct buf alone = {0};
	struct buf out = {0};

	for (int byte = 0; byte < 256; byte++) {
		alone.len = 0;
		json_add_string(&alone, str_of(&(char){(char)byte}, 1));
		for (size_t length = 1; length <= sizeof(text); length++) {
			for (size_t at = 0; at < length; at++) {
				memset(text, 'a', length);
				text[at] = (char)byte;
				out.len = 0;
				json_add_string(&out, str_of(text, length));
				assert_int_equal(out.len, alone.len + length - 1);
				assert_true(memcmp(out.data + 1, text, at) == 0);
				assert_true(memcmp(out.data + 1 + at, alone.data + 1,
						   alone.len - 2) == 0);
				assert_true(memcmp(out.data + at + alone.len - 1, text + at + 1,
						   length - at - 1) == 0);
			}
		}
	}
	buf_free(&alone);
	buf_free(&out);
}

static void json_strings_escape_controls_and_replace_bad_bytes(void **state)
{
	struct buf out = {0};

	json_add_string(&out,
			STR("a\"\\\n\0\x1f\x7f caf\xe9 \xf0\x9f\x98\x80 \xed\xa0\x80 \xc0\xaf"));
	assert_str(buf_str(&out),
		   "\"a\\\"\\\\\\n\\u0000\\u001f\x7f caf" UTF8_REPLACEMENT
		   " \xf0\x9f\x98\x80 " UTF8_REPLACEMENT UTF8_REPLACEMENT UTF8_REPLACEMENT
		   " " UTF8_REPLACEMENT UTF8_REPLACEMENT "\"");
	buf_free(&out);
}

static void printable_text_cannot_steer_a_terminal(void **state)
{
	struct buf out = {0};

	utf8_add_printable(&out, STR("\x1b[2J\n\xc2\x9b\xc3\xa9"));
	assert_str(buf_str(&out), "\\x1b[2J\\x0a\\xc2\\x9b\xc3\xa9");
	assert_str(utf8_head(STR("a\xe2\x82\xac"), 3), "a");
	buf_free(&out);
}

static void numbers_survive_text_and_binary(void **state)
{
	uint64_t seed = 1;
	struct buf out = {0};

	for (int round = 0; round < 20000; round++) {
		uint64_t bits = round == 0 ? UINT64_C(1) << 63 : unit_random(&seed) >> (round % 64);
		int64_t number = (int64_t)(round % 3 ? bits : 0 - bits);
		int64_t parsed;
		char expected[32];

		out.len = 0;
		buf_add_i64(&out, number);
		snprintf(expected, sizeof(expected), "%" PRId64, number);
		assert_string_equal(buf_cstr(&out), expected);
		assert_true(str_to_i64(buf_str(&out), &parsed) && parsed == number);

		out.len = 0;
		buf_add_varint(&out, zigzag_encode(number));
		buf_add_be(&out, bits & 0xffffff, 3);
		buf_add_le(&out, bits, 8);
		struct byte_reader in = {.rest = buf_str(&out)};
		assert_true(zigzag_decode(bytes_varint(&in)) == number);
		assert_true(bytes_be(&in, 3) == (bits & 0xffffff));
		assert_true(bytes_le(&in, 8) == bits && !in.failed);
		assert_true(bytes_le(&in, 1) == 0 && in.failed);
	}
	assert_false(str_to_u64(STR("18446744073709551616"), &seed));
	buf_free(&out);
}

static void the_calendar_agrees_with_the_c_library(void **state)
{
	for (int64_t second = INT32_MIN; second < INT32_MAX; second += 80021) {
		time_t when = (time_t)second;
		struct tm expected;
		struct tm civil;
		int64_t again;

		gmtime_r(&when, &expected);
		assert_int_equal(time_to_civil(second * NS_PER_SECOND + 7, &civil), 7);
		assert_memory_equal(&civil, &expected, offsetof(struct tm, tm_isdst));
		assert_true(time_from_civil(&civil, &again) && again == second * NS_PER_SECOND);
	}
}

static void times_are_read_as_people_write_them(void **state)
{
	static const char *const cases[][2] = {
		{"2026-03-01", "2026-03-01T00:00:00.000Z"},
		{"2026-03-01 04:05", "2026-03-01T04:05:00.000Z"},
		{"2026-03-01T04:05:06,5+01:30", "2026-03-01T02:35:06.500Z"},
		{"2100-03-01t00:00:00.000001 -0100", "2100-03-01T01:00:00.000001Z"},
		{"1969-12-31T23:59:59.1234567891 UTC", "1969-12-31T23:59:59.123456789Z"},
		{"2024-02-29T00:00:00Z", "2024-02-29T00:00:00.000Z"},
		{"2100-02-29", ""},
		{"01/02/2026", ""},
		{"2026-03-01T04:05:06+01:", ""},
		{"9999-01-01", ""},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct buf out = {0};
		int64_t time_ns;

		if (time_parse_iso8601(str_from(cases[i][0]), &time_ns))
			time_add_rfc3339(&out, time_ns);
		assert_string_equal(buf_cstr(&out), cases[i][1]);
		buf_free(&out);
	}
}

static void units_are_read_and_shown(void **state)
{
	uint64_t number;

	assert_true(units_parse_size(STR("1.5 GiB"), &number) && number == 1610612736);
	assert_true(units_parse_size(STR("10mb"), &number) && number == 10000000);
	assert_false(units_parse_size(STR("1,5GB"), &number));
	assert_true(units_parse_duration(STR("2h45m"), &number) && number == 9900000);
	assert_true(units_parse_duration(STR("0.1"), &number) && number == 100);
	assert_true(units_parse_duration(STR("1us"), &number) && number == 1);
	assert_true(units_parse_duration(STR("400d"), &number) && number == 34560000000);
	assert_true(units_parse_duration(STR("1100.1d"), &number) && number == 95048640000);
	assert_true(units_parse_size(STR("4.1MB"), &number) && number == 4100000);
	assert_false(units_parse_duration(STR("6M"), &number));
	assert_false(units_parse_duration(STR(""), &number));
	assert_string_equal(units_size(1536).text, "1.5 KiB");
	assert_string_equal(units_duration(9900000).text, "2h 45m");
	assert_string_equal(units_count(1234567).text, "1,234,567");
}

static void urls_lose_their_credentials(void **state)
{
	static const char *const cases[][2] = {
		{"https://me:p@ss/word@host/in", "https://" SECRET_MASK "@host/in"},
		{"https://host/in?token=1", "https://host/in?" SECRET_MASK},
		{"https://host/in?user=a@b&token=1", "https://" SECRET_MASK},
		{"me@host?", "me@host?"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct buf out = {0};

		url_add_masked(&out, str_from(cases[i][0]));
		assert_string_equal(buf_cstr(&out), cases[i][1]);
		buf_free(&out);
	}
}

static void a_map_agrees_with_an_array(void **state)
{
	static char values[1000];
	void *model[ARRAY_SIZE(values)] = {0};
	struct map map = {0};
	uint64_t seed = 2;
	size_t walked = 0;

	for (int round = 0; round < 20000; round++) {
		size_t index = (size_t)(unit_random(&seed) % ARRAY_SIZE(values));
		struct str key = str_of(&index, sizeof(index));
		void *value = round % 3 ? &values[round % 1000] : NULL;

		assert_ptr_equal(value ? map_put(&map, key, value) : map_remove(&map, key),
				 model[index]);
		assert_ptr_equal(map_get(&map, key), model[index] = value);
	}
	for (struct map_entry *entry = map_next(&map, NULL); entry; entry = map_next(&map, entry))
		walked++;
	assert_true(walked > 0 && walked == map.count);
	map_free(&map, NULL);
}

static void a_runaway_expression_gives_up(void **state)
{
	struct arena arena = {0};
	struct regex *regex;
	struct err err;

	assert_int_equal(regex_compile(&regex, &arena, STR("^(?<run>a+)+$"), &err), 0);
	assert_int_equal(regex_search(regex, STR("aaa"), 0), REGEX_MATCH);
	assert_str(regex_group(regex, 1), "aaa");
	assert_string_equal(regex_group_name(regex, 1), "run");
	assert_int_equal(regex_search(regex, STR("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"), 0),
			 REGEX_GAVE_UP);

	struct buf line = {0};
	while (line.len < MIB)
		buf_add_str(&line, STR("some words "));
	buf_add_str(&line, STR("=x"));
	assert_int_equal(regex_compile(&regex, &arena, STR("\\w+ [^=]*=\\d"), &err), 0);
	assert_int_equal(regex_search(regex, buf_str(&line), 0), REGEX_GAVE_UP);
	assert_int_equal(regex_compile(&regex, &arena, STR("error|(s) =x"), &err), 0);
	assert_int_equal(regex_search(regex, buf_str(&line), line.len - 8 * KIB), REGEX_MATCH);
	assert_str(regex_group(regex, 1), "s");
	buf_free(&line);
	arena_free(&arena);
}

/* Each group must be the part of the subject that, made valid, is the group of the valid text. */
static void stray_bytes_match_as_replacement_characters(void **state)
{
	static const char *const parts[] = {
		"a", " ", "é", "警", "\xff", "\xe8\xad", "\xbd", "\xef\xbf", UTF8_REPLACEMENT};
	const struct str pattern = STR("(?<=(.)|^)(\\x{fffd}?)(\\S{1,3})");
	struct arena arena = {0};
	struct regex *regexes[2];
	struct buf texts[3] = {0};
	struct err err;
	uint64_t seed = 14;

	for (size_t i = 0; i < 2; i++)
		assert_int_equal(regex_compile(&regexes[i], &arena, pattern, &err), 0);
	for (int round = 0; round < 2000; round++) {
		size_t from[2] = {0};

		texts[0].len = texts[1].len = 0;
		for (uint64_t count = unit_random(&seed) % 40; count > 0; count--)
			buf_add_str(&texts[0],
				    str_from(parts[unit_random(&seed) % ARRAY_SIZE(parts)]));
		utf8_add_valid(&texts[1], buf_str(&texts[0]));
		while (regex_search(regexes[1], buf_str(&texts[1]), from[1]) == REGEX_MATCH) {
			assert_int_equal(regex_search(regexes[0], buf_str(&texts[0]), from[0]),
					 REGEX_MATCH);
			for (size_t group = 0; group <= 3; group++) {
				texts[2].len = 0;
				utf8_add_valid(&texts[2], regex_group(regexes[0], group));
				assert_true(str_equal(buf_str(&texts[2]),
						      regex_group(regexes[1], group)));
			}
			for (size_t i = 0; i < 2; i++)
				from[i] = (size_t)(regex_group(regexes[i], 0).ptr - texts[i].data) +
					  regex_group(regexes[i], 0).len;
		}
		assert_int_equal(regex_search(regexes[0], buf_str(&texts[0]), from[0]),
				 REGEX_NO_MATCH);
	}
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		buf_free(&texts[i]);
	arena_free(&arena);
}

static void one_byte_anywhere_makes_text_more_than_ascii(void **state)
{
	char text[100];

	memset(text, 'a', sizeof(text));
	for (size_t at = 0; at < sizeof(text); text[at++] = 'a') {
		text[at] = '\x80';
		for (size_t len = 0; len <= sizeof(text); len++)
			assert_int_equal(utf8_is_ascii(str_of(text, len)), len <= at);
	}
}

static void numbers_have_the_right_length_around_each_power(void **state)
{
	struct buf text = {0};
	char expected[24];

	for (uint64_t two = 1, ten = 1; two; two *= 2, ten *= 10) {
		const uint64_t numbers[] = {two - 1, two, ten - 1, ten, UINT64_MAX};

		for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
			text.len = 0;
			buf_add_u64(&text, numbers[i]);
			snprintf(expected, sizeof(expected), "%" PRIu64, numbers[i]);
			assert_string_equal(buf_cstr(&text), expected);
		}
	}
	buf_free(&text);
}

static void numbers_are_right_for_any_four_digits_in_any_place(void **state)
{
	struct buf text = {0};
	char expected[24];

	for (uint64_t four = 0; four < 10000; four++) {
		uint64_t number = four * UINT64_C(100010001);

		text.len = 0;
		buf_add_u64(&text, number);
		snprintf(expected, sizeof(expected), "%" PRIu64, number);
		assert_string_equal(buf_cstr(&text), expected);
	}
	buf_free(&text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(vector_scan_agrees_with_the_portable_one),
		cmocka_unit_test(a_byte_is_escaped_alike_wherever_it_stands),
		cmocka_unit_test(json_strings_escape_controls_and_replace_bad_bytes),
		cmocka_unit_test(printable_text_cannot_steer_a_terminal),
		cmocka_unit_test(numbers_survive_text_and_binary),
		cmocka_unit_test(numbers_have_the_right_length_around_each_power),
		cmocka_unit_test(numbers_are_right_for_any_four_digits_in_any_place),
		cmocka_unit_test(the_calendar_agrees_with_the_c_library),
		cmocka_unit_test(times_are_read_as_people_write_them),
		cmocka_unit_test(units_are_read_and_shown),
		cmocka_unit_test(urls_lose_their_credentials),
		cmocka_unit_test(a_map_agrees_with_an_array),
		cmocka_unit_test(a_runaway_expression_gives_up),
		cmocka_unit_test(stray_bytes_match_as_replacement_characters),
		cmocka_unit_test(one_byte_anywhere_makes_text_more_than_ascii),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
