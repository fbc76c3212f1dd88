#include "core/base/log.h"
#include "test/unit/support/chain.h"
#include "test/unit/support/unit.h"

static void add_random_stream(struct buf *stream, uint64_t *seed)
{
	static const struct str words[] = {
		{"\n", 1},
		{"\n", 1},
		{"\r\n", 2},
		{"\n\0", 2},
		{"a", 1},
		{"b", 1},
		{"1", 1},
		{" ", 1},
		{"\n  ", 3},
		{"\xc3\xa9", 2},
		{"\xef\xbb\xbf", 3},
		{"\0", 1},
		{"\0\0\0\0\0\0\0\0\0", 9},
		{"a long run of plain text", 24},
		{"\n2026-01-02T03:04:05Z stdout P ", 31},
		{"\n2026-01-02T03:04:05Z stdout F ", 31},
		{"\n2026-01-02T03:04:05Z stderr P ", 31},
		{"\n2026-01-02T03:04:05Z stderr F ", 31},
		{"\n{\"m\":\"a\",\"k.l\":1}\n", 19},
		{"\n{\"m\":\"b\"}\n", 11},
		{"\nTraceback (most recent call last):\n", 36},
	};

	for (unsigned i = 0; i < 80; i++)
		buf_add_str(stream, words[unit_random(seed) % ARRAY_SIZE(words)]);
}

static void feeds_and_restarts_change_nothing(void **state)
{
	for (uint64_t round = 0; round < 200 * ARRAY_SIZE(chain_settings); round++) {
		const char *settings = chain_settings[round % ARRAY_SIZE(chain_settings)];
		struct buf stream = {0};
		uint64_t seed = round;

		add_random_stream(&stream, &seed);
		size_t feed_size = 1 + (size_t)(unit_random(&seed) % 40);
		size_t restart_every = (size_t)(unit_random(&seed) % 6);
		if (!chain_is_steady(settings, buf_str(&stream), feed_size, restart_every))
			fail_msg("round %llu differs with %s", (unsigned long long)round, settings);
		buf_free(&stream);
	}
}

static void expect_events(const char *settings, struct str stream, struct str expected)
{
	struct arena arena = {0};
	struct reader_config config;
	struct chain_run run = {&config, stream, 1, 0, {0}};

	chain_configure(&config, &arena, settings);
	chain_read(&run);
	if (!str_equal(buf_str(&run.events), expected))
		fail_msg("%s gave:\n%s", settings, buf_cstr(&run.events));
	buf_free(&run.events);
	arena_free(&arena);
}

static void offsets_count_the_streams_own_bytes(void **state)
{
	expect_events("{}",
		      STR("\xef\xbb\xbf"
			  "a\r\n\nb"),
		      STR("0 a\n7 b\n"));
	expect_events("{encoding: latin1}", STR("\xe9\xe9\nb\n"), STR("0 \u00e9\u00e9\n3 b\n"));
	expect_events("{encoding: utf-16}", STR("\xfe\xff\0a\0\r\0\n\0b\0\n"), STR("0 a\n8 b\n"));
}

static void a_delimiter_across_two_wide_characters_is_none(void **state)
{
	expect_events("{encoding: utf-16le}", STR("\x05\n\0\x01\n\0"), STR("0 \u0a05\u0100\n"));
}

static void pieces_end_between_characters(void **state)
{
	expect_events("{message_max_bytes: 16}", STR("fifteen letters\u20ac and more\n"),
		      STR("0 fifteen letters\n15 \u20ac and more\n"));
	expect_events("{message_max_bytes: 16, encoding: gbk}",
		      STR("fifteen letters\xd6\xd0 and\n"),
		      STR("0 fifteen letters\n15 \u4e2d and\n"));
	expect_events("{message_max_bytes: 16}", STR("exactly sixteen!\r\n"),
		      STR("0 exactly sixteen!\n"));
}

static void a_few_nuls_are_text_and_many_are_a_hole(void **state)
{
	expect_events("{}", STR("a\0\0b\n\0c\n"), STR("0 a\0\0b\n6 c\n"));
	expect_events("{}", STR("cut\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0next\n"),
		      STR("0 cut\n19 next\n"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(feeds_and_restarts_change_nothing),
		cmocka_unit_test(offsets_count_the_streams_own_bytes),
		cmocka_unit_test(a_delimiter_across_two_wide_characters_is_none),
		cmocka_unit_test(pieces_end_between_characters),
		cmocka_unit_test(a_few_nuls_are_text_and_many_are_a_hole),
	};

	log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_COMMAND);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
