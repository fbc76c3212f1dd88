/* Each framing takes a frame only once it is whole, and refuses a long one from its header. */
#include "core/wire/documents.h"
#include "core/wire/forward.h"
#include "core/wire/forward_handshake.h"
#include "core/wire/lumberjack.h"
#include "core/wire/relp.h"
#include "core/wire/syslog.h"
#include "test/unit/support/unit.h"

static struct buf out;
static struct err err;

static int release(void **state)
{
	buf_free(&out);
	return 0;
}

static void lumberjack_frames(void **state)
{
	struct str all = STR("2J\0\0\0\x07\0\0\0\x09{\"m\":\"a\"}");
	struct lumberjack_frame frame;
	struct str rest;

	for (size_t len = 0; len < all.len; len++) {
		rest = str_head(all, len);
		assert_int_equal(lumberjack_take_frame(&rest, 9, &frame, &err), -EAGAIN);
		assert_int_equal(rest.len, len);
	}
	rest = str_head(all, 10);
	assert_int_equal(lumberjack_take_frame(&rest, 8, &frame, &err), -EMSGSIZE);
	assert_int_equal(lumberjack_take_frame(&all, 9, &frame, &err), 0);
	assert_int_equal(frame.number, 7);
	assert_str(frame.payload, "{\"m\":\"a\"}");
	assert_int_equal(lumberjack_take_frame(&STR("1W"), 9, &frame, &err), -EBADMSG);
	assert_contains(err.text, "version 1");
}

static void relp_frames(void **state)
{
	struct str all = STR("12 syslog 3 a\nb\n");
	struct relp_frame frame;
	struct str rest;

	for (size_t len = 0; len < all.len; len++) {
		rest = str_head(all, len);
		assert_int_equal(relp_take_frame(&rest, 3, &frame, &err), -EAGAIN);
	}
	assert_int_equal(relp_take_frame(&all, 3, &frame, &err), 0);
	assert_int_equal(frame.number, 12);
	assert_str(frame.data, "a\nb");
	assert_int_equal(relp_take_frame(&STR("3 close 0\n"), 3, &frame, &err), 0);
	assert_int_equal(relp_take_frame(&STR("3 close 0 \n"), 3, &frame, &err), 0);
	assert_int_equal(relp_take_frame(&STR("1 syslog 4 "), 3, &frame, &err), -EMSGSIZE);
	assert_int_equal(relp_take_frame(&STR("1 syslog 1 ab\n"), 3, &frame, &err), -EBADMSG);
	assert_int_equal(relp_take_frame(&STR("1234567890"), 3, &frame, &err), -EBADMSG);
	assert_int_equal(relp_next_number(RELP_MAX_NUMBER), 1);
	assert_true(relp_offers_syslog(STR("200 OK\nrelp_version=0\ncommands=other,syslog")));
	assert_false(relp_offers_syslog(STR("relp_software=syslog\ncommands=syslogs")));
}

static void syslog_frames_mix_however_the_bytes_arrive(void **state)
{
	struct str all = STR("7 <13>a\nb<13>c\n2025-01-02 d\0"
			     "404 not found\n5 <13>e");
	size_t used = 0;
	size_t searched = 0;
	struct str message;

	out.len = 0;
	for (size_t arrived = 0; arrived <= all.len; arrived++) {
		struct str rest = str_skip(str_head(all, arrived), used);

		if (syslog_take_frame(&rest, &searched, 20, &message, &err) == 0) {
			buf_printf(&out, "%.*s|", STR_ARG(message));
			used = arrived - rest.len;
		}
	}
	assert_str(buf_str(&out), "<13>a\nb|<13>c|2025-01-02 d|404 not found|<13>e|");
	assert_int_equal(syslog_take_frame(&STR("21 <"), &searched, 20, &message, &err), -EMSGSIZE);
	assert_int_equal(syslog_take_frame(&STR("abcde"), &searched, 4, &message, &err), -EMSGSIZE);
}

static void forward_message_mode(void **state)
{
	struct str bytes = STR("\x94\xa1t\xd7\x00\x65\x53\xf1\x00\x1d\xcd\x65\x00\x81\xa1m\xa1x"
			       "\x81\xa5"
			       "chunk\xa2id");
	struct forward_message message;
	struct forward_entry entry;

	assert_int_equal(forward_parse_message(bytes, &message, &err), 0);
	assert_str(message.tag, "t");
	assert_str(message.chunk, "id");
	assert_int_equal(forward_check_entries(message.entries, true, 15, &err), 0);
	assert_int_equal(forward_check_entries(message.entries, true, 14, &err), -EMSGSIZE);

	struct byte_reader in = {.rest = message.entries};
	assert_int_equal(forward_take_entry(&in, message.is_single, &entry, &err), 0);
	assert_true(entry.time_ns == INT64_C(1700000000500000000));
	assert_str(in.rest, "\x81\xa1m\xa1x");
}

static void forward_digest_is_sha512_of_the_parts(void **state)
{
	const struct forward_identity client = {.shared_key = "key", .hostname = "host"};
	struct buf nonce = {0};

	out.len = 0;
	assert_int_equal(forward_answer_helo(&out, STR("\x92\xa4HELO\x81\xa5nonce\xa5nonce"),
					     &client, STR("salt"), &nonce, &err),
			 0);
	assert_non_null(str_find(buf_str(&out), STR("22ec4f9c36a2f046")));
	buf_free(&nonce);
}

static struct str cut(struct str body, enum body_type type)
{
	struct documents documents;
	struct str document;

	out.len = 0;
	if (documents_open(&documents, body, type, &err) != 0)
		return STR("refused");
	while (documents_next(&documents, &document))
		buf_printf(&out, "%.*s|", STR_ARG(document));
	return buf_str(&out);
}

static void bodies_are_cut_into_documents(void **state)
{
	assert_str(cut(STR(" [{\"a\":\"],\\\"\"},\n 2, \"x,y\"]\n"), BODY_UNKNOWN),
		   "{\"a\":\"],\\\"\"}|2|\"x,y\"|");
	assert_str(cut(STR("\xef\xbb\xbf{}\r\n\r\n{\"open\r\n{}"), BODY_JSON), "{}|{\"open|{}|");
	assert_str(cut(STR("{\n}\n{\n}"), BODY_JSON), "{\n}|{\n}|");
	assert_str(cut(STR("{}{}"), BODY_JSON), "{}|{}|");
	assert_str(cut(STR("[]"), BODY_JSON), "");
	assert_str(cut(STR("[INFO] a, b\n  [x]"), BODY_UNKNOWN), "[INFO] a, b|  [x]|");
	assert_str(cut(STR("[{},{}]"), BODY_TEXT), "[{},{}]|");
	assert_str(cut(STR("{\"open\n{}"), BODY_JSON_LINES), "{\"open|{}|");
	assert_str(cut(STR("[{},{"), BODY_JSON), "refused");
	assert_str(cut(STR("\xff\xfe{\0"), BODY_TEXT), "refused");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lumberjack_frames),
		cmocka_unit_test(relp_frames),
		cmocka_unit_test(syslog_frames_mix_however_the_bytes_arrive),
		cmocka_unit_test(forward_message_mode),
		cmocka_unit_test(forward_digest_is_sha512_of_the_parts),
		cmocka_unit_test(bodies_are_cut_into_documents),
	};

	return cmocka_run_group_tests(tests, NULL, release);
}
