#include "core/event/json.h"
#include "core/event/msgpack.h"
#include "test/unit/support/unit.h"

static struct arena arena;
static struct buf out;
static struct err err;

static int release(void **state)
{
	arena_free(&arena);
	buf_free(&out);
	return 0;
}

static struct str as_json(struct str bytes)
{
	struct byte_reader in = {.rest = arena_copy(&arena, bytes)};
	struct value value;

	assert_int_equal(msgpack_take_value(&in, &arena, &value, &err), 0);
	assert_int_equal(in.rest.len, 0);
	out.len = 0;
	json_add_value(&out, &value);
	return buf_str(&out);
}

static struct str packed(struct str json)
{
	msgpack_packer packer = msgpack_packer_into(&out);
	struct value value;

	assert_int_equal(json_parse(&value, &arena, json, &err), 0);
	out.len = 0;
	msgpack_add_value(&packer, &value);
	return buf_str(&out);
}

static void assert_refused(struct str bytes, const char *reason)
{
	struct value value;

	assert_int_equal(msgpack_check_value(&(struct byte_reader){.rest = bytes}, &err), -EBADMSG);
	assert_int_equal(
		msgpack_take_value(&(struct byte_reader){.rest = bytes}, &arena, &value, &err),
		-EBADMSG);
	assert_contains(err.text, reason);
}

static void reads_every_width(void **state)
{
	assert_str(as_json(STR("\x93\xc0\xc2\xc3")), "[null,false,true]");
	assert_str(as_json(STR("\x94\x7f\xcc\xff\xcd\x01\x00\xce\xff\xff\xff\xff")),
		   "[127,255,256,4294967295]");
	assert_str(as_json(STR("\x95\xff\xe0\xd0\x80\xd1\x00\x05\xd2\xff\xff\xff\xfe")),
		   "[-1,-32,-128,5,-2]");
	assert_str(as_json(STR("\xca\x3f\xc0\x00\x00")), "1.5");
	assert_str(as_json(STR("\x94\xd9\x01x\xda\x00\x01y\xc4\x01z\xc6\x00\x00\x00\x00")),
		   "[\"x\",\"y\",\"z\",\"\"]");
	assert_str(as_json(STR("\xdd\x00\x00\x00\x02\xdc\x00\x00\xde\x00\x01\xa1k\xdf\0\0\0\0")),
		   "[[],{\"k\":{}}]");
}

static void gives_text_for_what_json_lacks(void **state)
{
	assert_str(as_json(STR("\x82\x01\x02\xc3\x03")), "{\"1\":2,\"true\":3}");
	assert_str(as_json(STR("\xd7\x00\x65\x53\xf1\x00\x1d\xcd\x65\x00")),
		   "\"2023-11-14T22:13:20.500Z\"");
	assert_str(as_json(STR("\xd7\xff\x77\x35\x94\x00\x65\x53\xf1\x00")),
		   "\"2023-11-14T22:13:20.500Z\"");
	assert_str(as_json(STR("\xd6\xff\x65\x53\xf1\x00")), "\"2023-11-14T22:13:20.000Z\"");
	assert_str(as_json(STR("\xd5\x07hi")), "\"aGk=\"");
}

static void numbers_survive_both_ways(void **state)
{
#define NUMBERS "[9007199254740993,18446744073709551615,-9223372036854775808,0.1,2.0,1e+300]"
	assert_str(as_json(packed(STR(NUMBERS))), NUMBERS);
	assert_str(as_json(packed(STR("[18446744073709551616,1e999]"))),
		   "[\"18446744073709551616\",\"1e999\"]");
}

static void finds_the_end_however_the_bytes_arrive(void **state)
{
	struct str all = packed(STR("{\"a\":[1,300,{\"b\":\"text\"},[]],\"c\":1.5}"));
	struct msgpack_scan scan = {0};
	struct str whole;

	for (size_t len = 0; len < all.len; len++) {
		struct str part = str_head(all, len);

		assert_int_equal(msgpack_take_whole(&part, &scan, all.len, &whole, &err), -EAGAIN);
	}
	size_t len = all.len;
	buf_add_char(&out, 1);
	all = buf_str(&out);
	assert_int_equal(msgpack_take_whole(&all, &scan, len, &whole, &err), 0);
	assert_int_equal(whole.len, len);
	assert_str(all, "\x01");
}

static void refuses_a_claimed_size_before_it_arrives(void **state)
{
	struct str claims[] = {STR("\xdb\x7f\xff\xff\xff"), STR("\x91\xdd\xff\xff\xff\xff")};
	struct str whole;

	for (size_t i = 0; i < ARRAY_SIZE(claims); i++)
		assert_int_equal(msgpack_take_whole(&claims[i], &(struct msgpack_scan){0}, MIB,
						    &whole, &err),
				 -EMSGSIZE);
}

static void holds_a_record_to_its_limits(void **state)
{
	char nested[VALUE_MAX_DEPTH + 1];

	memset(nested, 0x91, sizeof(nested));
	nested[VALUE_MAX_DEPTH] = (char)0x90;
	assert_int_equal(as_json(str_of(nested + 1, VALUE_MAX_DEPTH)).len, 2 * VALUE_MAX_DEPTH);
	assert_refused(str_of(nested, sizeof(nested)), "deeper than 100");
	assert_refused(STR("\xdd\xff\xff\xff\xff"), "more than 250,000 values");
	assert_refused(STR("\x81\x90\x01"), "as a key");
	assert_refused(STR("\x92\x01"), "cut short");
	assert_refused(STR("\x91\xc1"), "invalid");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_every_width),
		cmocka_unit_test(gives_text_for_what_json_lacks),
		cmocka_unit_test(numbers_survive_both_ways),
		cmocka_unit_test(finds_the_end_however_the_bytes_arrive),
		cmocka_unit_test(refuses_a_claimed_size_before_it_arrives),
		cmocka_unit_test(holds_a_record_to_its_limits),
	};

	return cmocka_run_group_tests(tests, NULL, release);
}
