/* Each message is decoded and written again, so that one line shows where all its parts went. */
#include "core/base/clock.h"
#include "core/event/json.h"
#include "core/wire/syslog.h"
#include "test/unit/support/unit.h"

#define NOW "2025-01-02T12:00:00.000Z"
#define THEN "2025-01-02T02:04:05.000Z" /* 03:04:05 in the zone */

static const struct origin origin = {.tag = {"tag", 3}, .fields = {.type = VALUE_OBJECT}};
static struct batch batch;
static struct buf out;

static int release(void **state)
{
	batch_free(&batch);
	buf_free(&out);
	return 0;
}

static struct event *new_event(struct str message)
{
	int64_t now_ns;

	assert_true(time_parse_iso8601(STR(NOW), &now_ns));
	return batch_add(&batch, &origin, now_ns, message);
}

static struct event *decoded(struct str message)
{
	struct event *event = new_event(message);

	syslog_decode(event, &batch.arena, &(struct zone){.east_seconds = 3600});
	return event;
}

static const char *written(const struct event *event)
{
	out.len = 0;
	syslog_add_header(&out, event, &(struct syslog_defaults){.facility = 16, .severity = 6});
	buf_add_str(&out, event->message);
	return buf_cstr(&out);
}

#define assert_read(message, expected) assert_string_equal(written(decoded(STR(message))), expected)

static void times_as_devices_spell_them(void **state)
{
	static const char *const times[] = {
		"Jan  2 03:04:05",
		"jan 2 03:04:05",
		"JAN 02 3:04:05",
		" Jan  2 03:04:05",
		"2025 Jan  2 03:04:05",
		"Jan  2 2025 03:04:05",
		"Jan  2 03:04:05 2025",
		"Jan  2 03:04:05:",
		"Jan  2 03:04:05.000",
		"*Jan  2 02:04:05 UTC:",
		"2025-01-02T03:04:05",
		"2025-01-02 03:04:05",
		"2025-01-02T04:04:05+02:00",
		"2025-01-02T02:04:05Z",
		"2025-01-02T03:04:05.000:",
		"2025-1-2 03:04:05",
		"2025/01/02 03:04:05",
		"jan/02/2025 03:04:05",
		"jan/02 03:04:05",
		"2025:01:02-03:04:05",
		" 01/02/2025:02:04:05 GMT",
		" 02/01/2025:03:04:05 ",
		"2025/01/02:02:04:05 GMT",
		"Jan  2 2025 10:04:05+08:00",
		"2025-01-02 02:04:05 UTC",
		"2025-01-01 21:04:05 -0500",
		"Jan  2 05:04:05 GMT+3:",
		"Jan  2 03:04:05.000 2025",
		"Jan  2 03:04:05:000",
		"2025-01-02T03:04:05,000+0100",
		"Jan  2 02:04:05 UTC 2025",
	};

	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		char *message = arena_printf(&batch.arena, "<34>%s box su[12]: text", times[i]);

		assert_string_equal(written(decoded(str_from(message))),
				    "<34>1 " THEN " box su 12 - - text");
	}
}

static void december_is_last_year_in_january(void **state)
{
	assert_read("<34>Dec 31 23:59:59.25 box su: text",
		    "<34>1 2024-12-31T22:59:59.250Z box su - - - text");
}

static void any_part_of_rfc3164_may_be_missing(void **state)
{
	assert_read("Jan  2 03:04:05 box su: text", "<13>1 " THEN " box su - - - text");
	assert_read("<34>Jan  2 03:04:05 su[12]: text", "<34>1 " THEN " - su 12 - - text");
	assert_read("<34>Jan  2 03:04:05 su: text", "<34>1 " THEN " - su - - - text");
	assert_read("<34>Jan  2 03:04:05 box two words", "<34>1 " THEN " box tag - - - two words");
	assert_read("<34>Jan  2 03:04:05 fe80::1 a/b[1] x", "<34>1 " THEN " fe80::1 a/b 1 - - x");
	assert_read("<34>su: text", "<34>1 " NOW " - su - - - text");
	assert_read("<189>52: Jan  2 03:04:05: %SYS-5-CONFIG_I: done",
		    "<189>1 " THEN " - %SYS-5-CONFIG_I - 52 - done");
}

static void an_ipv6_host_is_not_a_year(void **state)
{
	static const char *const hosts[] = {"2001:db8:4::7", "2001:DB8::",   "2001::1",
					    "::1",	     "FE80::1%eth0", "::ffff:192.0.2.1"};

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		char *message =
			arena_printf(&batch.arena, "<13>Jan  2 03:04:05 %s app: hi", hosts[i]);

		assert_string_equal(
			written(decoded(str_from(message))),
			arena_printf(&batch.arena, "<13>1 " THEN " %s app - - - hi", hosts[i]));
	}
}

static void cisco_puts_any_parts_before_the_mnemonic(void **state)
{
#define IOS "%SYS-5-CONFIG_I"
#define ASA "%ASA-session-6-302013"
	assert_read("<189>52: r1: 000041: .Jan  2 02:04:05.000 UTC: " IOS ": a",
		    "<189>1 " THEN " r1 " IOS " - 52 - a");
	assert_str(path_get(batch.events[0].fields, PATH("log", "syslog", "sequence"))->text,
		   "000041");
	assert_read("<189>192.0.2.1: *Jan  2 03:04:05: " IOS ": a",
		    "<189>1 " THEN " 192.0.2.1 " IOS " - - - a");
	assert_read("<189>: 2025 Jan  2 02:04:05 UTC: " IOS ": a",
		    "<189>1 " THEN " - " IOS " - - - a");
	assert_read("<189>52: " IOS ": a", "<189>1 " NOW " - " IOS " - 52 - a");
	assert_read("<189>52: 3w2d: " IOS ": a", "<189>1 " NOW " - tag - 52 - 3w2d: " IOS ": a");
	assert_read("<189>52: r1: 00:01:02: " IOS ": a",
		    "<189>1 " NOW " r1 tag - 52 - 00:01:02: " IOS ": a");
	assert_read("<166>Jan 02 2025 03:04:05 fw : " ASA ": a",
		    "<166>1 " THEN " fw " ASA " - - - a");
	assert_read("<166>2025-01-02T02:04:05Z fw: " ASA ": a",
		    "<166>1 " THEN " fw " ASA " - - - a");
	assert_read("<166>Jan 02 2025 03:04:05 : " ASA ": a", "<166>1 " THEN " - " ASA " - - - a");
	assert_read("<189>52: 000041: Jan  2 03:04:05: " IOS ": a",
		    "<189>1 " THEN " - " IOS " - 52 - a");
	assert_read("<166>:Jan 02 02:04:05 UTC: " ASA ": a", "<166>1 " THEN " - " ASA " - - - a");
	assert_read("<166>2001:db8::1 " ASA ": a", "<166>1 " NOW " 2001:db8::1 " ASA " - - - a");
	assert_read("<166>Jan  2 03:04:05 box mgd: " IOS ": a",
		    "<166>1 " THEN " box mgd - - - " IOS ": a");
	assert_read("<166>Jan  2 03:04:05 box 52: Jan  2 03:04:04: " IOS ": a",
		    "<166>1 " THEN " box tag - - - 52: Jan  2 03:04:04: " IOS ": a");
}

/* The header is taken, and no word of the text. */
#define assert_header(header, text, expected) \
	assert_read("<13>" header text, "<13>1 " expected " tag - - - " text)

static void other_devices_keep_their_text(void **state)
{
	assert_header("1 1735783445.000000000 gate_1 ", "flows src=192.0.2.1", THEN " gate_1");
	assert_header("Jan  2 2025 03:04:05 sw ", "%%01SHELL/5/LOGIN(l)[12]:a", THEN " sw");
	assert_header("sw ", "%%01SHELL/5/LOGIN(l): a", NOW " sw");
	assert_header(" 01/02/2025:03:04:05  ns ", "0-PPE-0 : default TCP a", THEN " ns");
	assert_header("Jan  2 03:04:05 pa ", "1,2025/01/02 03:04:05,7,TRAFFIC", THEN " pa");
	assert_header("Jan  2 03:04:05 ", "1,2025/01/02 03:04:05,7,TRAFFIC", THEN " -");
	assert_header("Jan  2 03:04:05 fg ", "CEF: 0|a|b", THEN " fg");
	assert_header("Jan  2 03:04:05 mt ", "forward: in:ether1 out:bridge", THEN " mt");
	assert_header("", "system,info,account user a logged in", NOW " -");
	assert_header("Jan  2 03:04:05 ", "last message repeated 2 times", THEN " -");
	assert_read("<13>Jan  2 03:04:05  srx mgd[7]: a", "<13>1 " THEN " srx mgd 7 - - a");
	assert_header("Jan  2 03:04:05 ", " no host here", THEN " -");
	assert_header("Jan 2 2025 3:04:05 AM box ", "a", THEN " box");
	assert_header("Jan 1 2025 8:04:05 PM -0600 box ", "a", THEN " box");
	assert_read("<13>1 2025-01-02T03:04:05 srx RT_FLOW - A - b",
		    "<13>1 " THEN " srx RT_FLOW - A - b");
}

static void pairs_give_the_time_and_the_host(void **state)
{
	assert_header("", "device=\"SFW\" date=2025-01-02 time=05:04:05 timezone=\"+03\" a=b",
		      THEN " -");
	assert_header("", "date=2025-01-02 time=03:04:05 devname=fg a=b", THEN " fg");
	assert_header("", "date=2025-01-02,time=04:04:05,devname=\"fg\",tz=\"+0200\",a=b",
		      THEN " fg");
	assert_header(
		"",
		"devname=\"fg\" date=2025-01-01 time=18:04:05 eventtime=1735783445000000000 a=b",
		THEN " fg");
	assert_header("",
		      "device=\"SFW\" date=2025-01-02 time=02:04:05 timezone=\"UTC\" "
		      "device_name=\"XG\" a=b",
		      THEN " -");
	assert_header(
		"",
		"device_name=\"SFW\" timestamp=\"2025-01-02T04:04:05+0200\" a=\" devname=x \" b=c",
		THEN " -");
}

static void an_ambiguous_time_stays_in_the_text(void **state)
{
	assert_header("", "Jan  2 03:04:05 NPT box a: b", NOW " -");
	assert_header("", "Jan  2 03:04:05 CST box a: b", NOW " -");
	assert_header("", "Jan  2 2025 03:04:05+01:00 DST sw %%01A/5/B(l):c", NOW " -");
	assert_header(" ", "05/06/2024:03:04:05 GMT ns 0-PPE-0 : a", NOW " -");
	assert_header("", "date=2025-01-02 time=03:04:05 timezone=\"(GMT-8:00)Pacific\" a=b",
		      NOW " -");
	assert_header("r1: ", "Jan  2 03:04:05 EDT: " IOS ": a", NOW " r1");
	assert_read("<13>52: r1: Jan  2 03:04:05 Berlin: " IOS ": a",
		    "<13>1 " NOW " r1 tag - 52 - Jan  2 03:04:05 Berlin: " IOS ": a");
	for (size_t i = 0; i < batch.count; i++)
		assert_str(value_get(batch.events[i].fields, STR("tags"))->members[0].value.text,
			   "_timestampparsefailure");
}

static void text_is_not_mistaken_for_a_header(void **state)
{
	assert_read("<34>{\"a\": 1}", "<34>1 " NOW " - tag - - - {\"a\": 1}");
	assert_read("<34>http://x is down", "<34>1 " NOW " - tag - - - http://x is down");
	assert_read("<34>1 file copied", "<34>1 " NOW " - tag - - - 1 file copied");
	assert_read("<34>Feb 30 03:04:05 x", "<34>1 " NOW " - tag - - - Feb 30 03:04:05 x");
	assert_read("error: no header", "<13>1 " NOW " - tag - - - error: no header");
	assert_read("<192>text", "<13>1 " NOW " - tag - - - <192>text");
}

static void rfc5424_survives_the_round_trip(void **state)
{
#define FULL "<165>1 " THEN " box app 12 ID7 [a@1 k=\"\\\"\\]\\\\\" r=\"1\" r=\"2\"][b@1] text"
	assert_read(FULL, FULL);
	out.len = 0;
	json_add_value(&out, path_get(decoded(STR(FULL))->fields,
				      PATH("log", "syslog", "structured_data")));
	assert_str(buf_str(&out), "{\"a@1\":{\"k\":\"\\\"]\\\\\",\"r\":[\"1\",\"2\"]},\"b@1\":{}}");
	assert_read("<13>1 - - - - - - \xef\xbb\xbftext", "<13>1 " NOW " - tag - - - text");
	assert_read("<13>1 - box app - - -", "<13>1 " NOW " box app - - - ");
}

static void broken_rfc5424_loses_no_text(void **state)
{
	assert_read("<13>1 - box app - - [open k=\"v text",
		    "<13>1 " NOW " box app - - - [open k=\"v text");

	struct event *event = decoded(STR("<13>1 2025-99 box app - - - text"));
	assert_str(event->message, "1 2025-99 box app - - - text");
	assert_str(value_get(event->fields, STR("tags"))->members[0].value.text,
		   "_syslogparsefailure");
}

static void fields_cannot_break_the_header(void **state)
{
	struct event *event = new_event(STR("text"));

	event->time_ns += 123456789;
	event_set(event, &batch.arena, PATH("host", "name"), value_string(STR("a b\nc")));
	event_set(event, &batch.arena, PATH("log", "level"), value_string(STR("WARN")));
	event_set(event, &batch.arena, PATH("process", "pid"), value_int(7));
	assert_string_equal(written(event),
			    "<132>1 2025-01-02T12:00:00.123456Z a_b_c tag 7 - - text");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_as_devices_spell_them),
		cmocka_unit_test(december_is_last_year_in_january),
		cmocka_unit_test(any_part_of_rfc3164_may_be_missing),
		cmocka_unit_test(an_ipv6_host_is_not_a_year),
		cmocka_unit_test_setup(cisco_puts_any_parts_before_the_mnemonic, release),
		cmocka_unit_test(other_devices_keep_their_text),
		cmocka_unit_test(pairs_give_the_time_and_the_host),
		cmocka_unit_test_setup(an_ambiguous_time_stays_in_the_text, release),
		cmocka_unit_test(text_is_not_mistaken_for_a_header),
		cmocka_unit_test(rfc5424_survives_the_round_trip),
		cmocka_unit_test(broken_rfc5424_loses_no_text),
		cmocka_unit_test(fields_cannot_break_the_header),
	};

	return cmocka_run_group_tests(tests, NULL, release);
}
