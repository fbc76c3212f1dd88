#include "core/base/compress.h"
#include "test/unit/support/unit.h"

static const enum compression formats[] = {COMPRESSION_GZIP, COMPRESSION_ZSTD, COMPRESSION_ZLIB};

static void add_noise(struct buf *out, size_t len, uint64_t seed)
{
	for (size_t i = 0; i < len; i++)
		buf_add_char(out, (char)('a' + unit_random(&seed) % 16));
}

static void what_does_not_compress_comes_back_too(void **state)
{
	struct buf plain = {0}, packed = {0}, back = {0};
	uint64_t seed = 1;
	struct err err;

	for (size_t size = 1; size < MIB; size += 1 + size / 2) {
		while (plain.len < size)
			buf_add_char(&plain, (char)(unit_random(&seed) >> 8));
		for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
			packed.len = back.len = 0;
			compress_add(&packed, formats[i], 1, buf_str(&plain));
			assert_int_equal(
				decompress_add(&back, formats[i], buf_str(&packed), size, &err), 0);
			assert_true(str_equal(buf_str(&back), buf_str(&plain)));
		}
	}
	buf_free(&plain);
	buf_free(&packed);
	buf_free(&back);
}

static void several_members_come_back_whole_up_to_the_limit(void **state)
{
	static const size_t sizes[] = {0, 1, 65535, 65536, 65537, 300000};
	struct buf plain = {0}, packed = {0}, back = {0};
	struct err err;

	for (size_t i = 0; i < ARRAY_SIZE(formats) * ARRAY_SIZE(sizes); i++) {
		enum compression format = formats[i % ARRAY_SIZE(formats)];
		size_t size = sizes[i / ARRAY_SIZE(formats)];

		plain.len = packed.len = back.len = 0;
		add_noise(&plain, 2 * size, i);
		compress_add(&packed, format, 1, str_head(buf_str(&plain), size));
		compress_add(&packed, format, 9, str_skip(buf_str(&plain), size));
		assert_int_equal(decompress_add(&back, format, buf_str(&packed), plain.len, &err),
				 0);
		assert_true(str_equal(buf_str(&back), buf_str(&plain)));
		if (size == 0)
			continue;
		assert_int_equal(
			decompress_add(&back, format, buf_str(&packed), plain.len - 1, &err),
			-EFBIG);
		assert_int_equal(back.len, plain.len);
	}
	buf_free(&plain);
	buf_free(&packed);
	buf_free(&back);
}

static void every_cut_and_trailing_garbage_are_refused(void **state)
{
	struct buf packed = {0}, back = {0};
	struct err err;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		packed.len = 0;
		compress_add(&packed, formats[i], 1, STR("a line, a line, a line"));
		size_t whole = packed.len;

		buf_add_str(&packed, STR("garbage"));
		for (size_t len = 0; len <= packed.len; len++) {
			back.len = 0;
			assert_int_equal(decompress_add(&back, formats[i], str_of(packed.data, len),
							SIZE_MAX, &err),
					 len == whole ? 0 : -EBADMSG);
			assert_int_equal(back.len > 0, len == whole);
		}
	}
	buf_free(&packed);
	buf_free(&back);
}

static void a_bomb_costs_little_more_than_the_limit(void **state)
{
	char *zeroes = test_calloc(16, MIB);
	struct err err;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct buf packed = {0}, back = {0};

		compress_add(&packed, formats[i], 1, str_of(zeroes, 16 * MIB));
		assert_int_equal(decompress_add(&back, formats[i], buf_str(&packed), KIB, &err),
				 -EFBIG);
		assert_in_range(back.capacity, 1, 256 * KIB);
		buf_free(&packed);
		buf_free(&back);
	}
	test_free(zeroes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_does_not_compress_comes_back_too),
		cmocka_unit_test(several_members_come_back_whole_up_to_the_limit),
		cmocka_unit_test(every_cut_and_trailing_garbage_are_refused),
		cmocka_unit_test(a_bomb_costs_little_more_than_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
