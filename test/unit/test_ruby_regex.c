#include "agent/convert/ruby_regex.h"
#include "agent/convert/time_format.h"
#include "core/base/regex.h"
#include "test/unit/support/unit.h"

static struct arena arena;

static int tear_down(void **state)
{
	arena_free(&arena);
	return 0;
}

static const char *translate(const char *text, struct ruby_regex_use use)
{
	const char *result;
	struct err err;

	if (ruby_regex_translate(&result, &arena, str_from(text), &use, &err) != 0)
		fail_msg("%s: %s", text, err.text);
	return result;
}

static void finds_what_ruby_finds(void **state)
{
	/* The pattern, a subject, and what Ruby 3.1 matches in it. */
	static const char *const cases[][3] = {
		{"^b$", "a\nb\nc", "b"},
		{"/a.c/m", "a\nc", "a\nc"},
		{"(?m:a.)(?-m:.)", "a\n\na\nb", "a\nb"},
		{"/A b # note\n c/ix", "abc", "abc"},
		{"(?x)a [ ] \\ b", "a  b", "a  b"},
		{"a(?i)b|c", "C aC", "aC"},
		{"\\h+\\H", "x0fAg", "0fAg"},
		{"[\\h-z]+", "q-fz", "-fz"},
		{"[\\w-.]+", " a-b.c ", "a-b.c"},
		{"[a[0-3]x]+", "9a2x", "a2x"},
		{"[]a]+", "x]a", "]a"},
		{"[:a:]+", "x:a", ":a"},
		{"a{,2}", "aaa", "aa"},
		{"x{a}%{B}", "x{a}%{B}", "x{a}%{B}"},
		{"\\u00e9\\u{1F600}\\x41", "é😀A", "é😀A"},
		{"\\v", "\n\v", "\v"},
		{"\\Q.\\E\\N", "QxEN", "QxEN"},
		{"[[:alpha:]]+", "1été", "été"},
		{"\\p{Upper}\\P{Alnum}", "aÉ!", "É!"},
		{"\\p{Han}+", "、日本", "日本"},
		{"\\bt.", "été to", "to"},
		{"(?<a>.)(?#same)\\k<a>", "abb", "bb"},
		{"/var/log", "/var/log", "/var/log"},
	};
	struct regex *regex;
	struct err err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *pattern = translate(cases[i][0], (struct ruby_regex_use){0});

		assert_int_equal(regex_compile(&regex, &arena, str_from(pattern), &err), 0);
		if (regex_search(regex, str_from(cases[i][1]), 0) != REGEX_MATCH ||
		    !str_equal(regex_group(regex, 0), str_from(cases[i][2])))
			fail_msg("%s became %s", cases[i][0], pattern);
	}
}

static const char *bracketed(void *context, struct str name)
{
	return arena_printf(&arena, "[%.*s]", STR_ARG(name));
}

static void names_and_flags_suit_the_use(void **state)
{
	struct ruby_regex_use grok = {.capture = bracketed};

	assert_string_equal(translate("/^(?<a.b>.)(x)(?'@c'[(?<])/", grok),
			    "(?m-s)^(?<[a.b]>.)(x)(?<[@c]>[\\(?<])");
	grok.is_one_line = grok.is_bytes = true;
	assert_string_equal(translate("/^\\/.\\b[[:alpha:]]$/", grok), "^/.\\b[[:alpha:]]$");
	assert_string_equal(translate("(x)(?<a.b>y)(?<c>z)", (struct ruby_regex_use){0}),
			    "(?:x)(y)(?<c>z)");
}

static void refuses_what_would_differ(void **state)
{
	static const char *const patterns[] = {
		"[a-z&&[^b]]", "[a[^b]]", "a{2}?",	   "a{1,2}+",
		"(?~ab)",      "(?u)\\w", "(?<a>x)\\g<a>", "\\xe9",
		"\\351",       "(*ANY)",  "(?P<a>x)",	   "(a",
		"a)",	       "[a",	  "a\\",	   "\\p{Nope}",
	};
	const char *result;
	struct err err;

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (ruby_regex_translate(&result, &arena, str_from(patterns[i]),
					 &(struct ruby_regex_use){0}, &err) == 0)
			fail_msg("%s became %s", patterns[i], result);
}

static void time_formats_become_layouts(void **state)
{
	static const char *const cases[][2] = {
		{"%-d/%^b/%Y:%_H:%M:%S.%6N %::z", "%d/%b/%Y:%H:%M:%S.%N %z"},
		{"%x %X 100%%", "%D %T 100%%"},
		{"%iso8601", "ISO8601"},
		{"%Q", "UNIX_MS"},
		{"%H:%M:%S", NULL},
		{"%G-%V-%u", NULL},
		{"2006-01-02", NULL},
	};
	const char *layout;
	struct err err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int rc = time_format_translate(&layout, &arena, str_from(cases[i][0]), &err);

		assert_int_equal(rc, cases[i][1] ? 0 : -EINVAL);
		if (cases[i][1])
			assert_string_equal(layout, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_what_ruby_finds),
		cmocka_unit_test(names_and_flags_suit_the_use),
		cmocka_unit_test(refuses_what_would_differ),
		cmocka_unit_test(time_formats_become_layouts),
	};

	return cmocka_run_group_tests(tests, NULL, tear_down);
}
