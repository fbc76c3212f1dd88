#include "core/base/utf8.h"
#include "core/event/json.h"
#include "core/event/packed.h"
#include "test/unit/support/random_value.h"
#include "test/unit/support/unit.h"

/* `expected` is NULL if the text must be refused. */
static void expect_reads_as(const char *text, const char *expected)
{
	struct arena arena = {0};
	struct buf written = {0};
	struct value value;
	struct err err;
	int rc = json_parse(&value, &arena, str_from(text), &err);

	if ((rc == 0) != (expected != NULL))
		fail_msg("%s: %s", text, rc == 0 ? "accepted" : err.text);
	if (expected) {
		json_add_value(&written, &value);
		assert_string_equal(buf_cstr(&written), expected);
	}
	buf_free(&written);
	arena_free(&arena);
}

static void numbers_and_nuls_survive(void **state)
{
	static const char exact[] = "[9007199254740993,-9223372036854775808,18446744073709551616,"
				    "1.10,1e400,-0,\"a\\u0000b\"]";

	expect_reads_as(exact, exact);
	expect_reads_as(" 12 ", "12");
	expect_reads_as("12", "12");
}

static void half_a_surrogate_pair_costs_one_character(void **state)
{
	expect_reads_as("\"\\ud83d\\uDE00\"", "\"\U0001F600\"");
	expect_reads_as("\"a\\ud83dbc\"", "\"a\uFFFDbc\"");
	expect_reads_as("\"a\\ud83d\"", "\"a\uFFFD\"");
	expect_reads_as("\"\\uD83D\\u0041\"", "\"\uFFFD"
					      "A\"");
	expect_reads_as("\"\\ude00\\ud83d\\ud83d\\ude00\"", "\"\uFFFD\uFFFD\U0001F600\"");
	expect_reads_as("{\"\\ud800\\n\":1}", "{\"\uFFFD\\n\":1}");
	expect_reads_as("\"\\\\ud83d\\ud7ff\"", "\"\\\\ud83d\uD7FF\"");
	expect_reads_as("\"\\ud8zz\"", NULL);
}

static void nothing_may_follow_the_document(void **state)
{
	expect_reads_as("{} \r\n", "{}");
	expect_reads_as("{} {}", NULL);
	expect_reads_as("{} \"unfinished", NULL);
	expect_reads_as("{}tru", NULL);
	expect_reads_as("1 2", NULL);
	expect_reads_as("", NULL);
	expect_reads_as("{\"a\":", NULL);
}

static void nesting_is_limited(void **state)
{
	char text[2 * (VALUE_MAX_DEPTH + 1) + 1] = "";

	memset(text, '[', VALUE_MAX_DEPTH + 1);
	memset(text + VALUE_MAX_DEPTH + 1, ']', VALUE_MAX_DEPTH + 1);
	expect_reads_as(text, NULL);
	text[strlen(text) - 1] = '\0';
	expect_reads_as(text + 1, text + 1);
}

static void a_fault_is_named(void **state)
{
	static const char *const cases[][2] = {
		{" ", "it ends before a value"},
		{"{\"a\":\"b", "it ends before a closing quote"},
		{"[1,]", "expected a value at byte 4"},
		{"{\"a\":1,}", "expected a key in double quotes at byte 8"},
		{"{\"a\" 1}", "expected a colon at byte 6"},
		{"{\"a\":01}", "expected a comma or } at byte 7"},
		{"[1}", "expected a comma or ] at byte 3"},
		{"{a:1}", "expected a key in double quotes at byte 2"},
		{"[tru]", "expected a value at byte 2"},
		{"/**/1", "expected a value at byte 1"},
		{"\"\t\"", "expected an escape for the control character at byte 2"},
		{"\"\\", "it ends before the letter of an escape"},
		{"\"\\u12", "expected four hexadecimal digits at byte 4"},
		{"-", "it ends before a digit"},
		{"1.e3", "expected a digit at byte 3"},
		{"1e+", "it ends before a digit"},
		{"nullx", "text follows the document"},
	};
	struct arena arena = {0};
	struct value value;
	struct err err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(json_parse(&value, &arena, str_from(cases[i][0]), &err), -EBADMSG);
		assert_contains(err.text, cases[i][1]);
	}
	arena_free(&arena);
}

static void documents_share_a_limit_on_values(void **state)
{
	struct arena arena = {0};
	size_t remaining = 7;
	struct value value;
	struct err err;

	assert_int_equal(json_parse_within(&value, &arena, STR("{\"a\":[1,2]}"), &remaining, &err),
			 0);
	assert_int_equal(remaining, 3);
	assert_int_not_equal(json_parse_within(&value, &arena, STR("[[],1,2]"), &remaining, &err),
			     0);
	assert_contains(err.text, "holds more than");
	arena_free(&arena);
}

/* Writes a value in one of the many ways that JSON has. */
struct speller {
	struct buf text;
	uint64_t seed;
};

static bool one_in(struct speller *speller, unsigned chances)
{
	return unit_random(&speller->seed) % chances == 0;
}

static void spell_mark(struct speller *speller, char mark)
{
	if (one_in(speller, 8))
		buf_add_char(&speller->text, " \t\n\v\f\r"[unit_random(&speller->seed) % 6]);
	buf_add_char(&speller->text, mark);
	if (one_in(speller, 8))
		buf_add_char(&speller->text, ' ');
}

static void spell_string(struct speller *speller, struct str text)
{
	struct buf *out = &speller->text;

	buf_add_char(out, '"');
	while (text.len) {
		struct str bytes = str_head(text, MAX(utf8_char_length(text), 1));
		uint32_t code = utf8_take(&text);
		bool is_mark = code == '"' || code == '\\' || code == '/';

		if ((is_mark || code == '\n') && one_in(speller, 2))
			buf_printf(out, "\\%c", is_mark ? (int)code : 'n');
		else if (!is_mark && code >= ' ' && (code == 0xfffd || !one_in(speller, 30)))
			buf_add_str(out, bytes);
		else if (code < 0x10000)
			buf_printf(out, "\\u%04x", code);
		else
			buf_printf(out, "\\u%04X\\u%04X", 0xd7c0 + (code >> 10),
				   0xdc00 + code % 0x400);
	}
	buf_add_char(out, '"');
}

static void spell(struct speller *speller, const struct value *value)
{
	bool is_object = value->type == VALUE_OBJECT;

	if (value->type == VALUE_STRING) {
		spell_string(speller, value->text);
		return;
	}
	if (!value_has_members(value)) {
		json_add_value(&speller->text, value);
		return;
	}
	spell_mark(speller, is_object ? '{' : '[');
	for (uint32_t i = 0; i < value->count; i++) {
		if (i > 0)
			spell_mark(speller, ',');
		/* Of a repeated key, the last value counts. */
		while (is_object) {
			spell_string(speller, value->members[i].key);
			spell_mark(speller, ':');
			if (!one_in(speller, 10))
				break;
			buf_add_str(&speller->text, STR("[0],"));
		}
		spell(speller, &value->members[i].value);
	}
	spell_mark(speller, is_object ? '}' : ']');
}

/* From memory of just that size, so that a sanitizer sees a read beyond it. */
static int parse_and_pack(struct buf *packed, struct str text)
{
	char *exact = memcpy(mem_alloc(text.len), text.ptr, text.len);
	struct arena arena = {0};
	struct value value;
	struct err err;
	int rc = json_parse(&value, &arena, str_of(exact, text.len), &err);

	if (rc == 0)
		value_pack(packed, &value);
	arena_free(&arena);
	free(exact);
	return rc;
}

static void any_spelling_reads_as_the_same_and_no_part_of_it_does(void **state)
{
	struct speller speller = {.seed = 1};

	for (uint64_t round = 0, seed = 2; round < 5000; round++) {
		struct arena arena = {0};
		struct value value = random_object(&arena, &seed);
		struct buf expected = {0};
		struct buf actual = {0};

		speller.text.len = 0;
		spell(&speller, &value);
		value_pack(&expected, &value);
		struct str text = str_trim(buf_str(&speller.text));
		if (parse_and_pack(&actual, text) != 0 ||
		    !str_equal(buf_str(&actual), buf_str(&expected)))
			fail_msg("misread: %.*s", STR_ARG(text));
		text.len = (size_t)(unit_random(&seed) % text.len);
		assert_int_equal(parse_and_pack(&actual, text), -EBADMSG);
		buf_free(&expected);
		buf_free(&actual);
		arena_free(&arena);
	}
	buf_free(&speller.text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_and_nuls_survive),
		cmocka_unit_test(half_a_surrogate_pair_costs_one_character),
		cmocka_unit_test(nothing_may_follow_the_document),
		cmocka_unit_test(nesting_is_limited),
		cmocka_unit_test(a_fault_is_named),
		cmocka_unit_test(documents_share_a_limit_on_values),
		cmocka_unit_test(any_spelling_reads_as_the_same_and_no_part_of_it_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
