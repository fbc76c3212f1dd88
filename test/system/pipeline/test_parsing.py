"""The grok, kv and timestamp processors."""
import datetime

import pytest

from harness.holdfast import append
from harness.shaping import assert_fields, refusal, run_once


def inputs(holdfast, processors):
    return [{"type": "filestream", "paths": [holdfast.folder / "in.log"], "processors": processors}]


def shape(holdfast, lines, *processors, env=None):
    append(holdfast.folder / "in.log", lines)
    return run_once(holdfast, env, inputs=inputs(holdfast, processors))


def test_grok_takes_the_first_pattern_that_matches(holdfast):
    patterns = ["^%{IP:source.ip} took %{NUMBER:took:float} s: %{GREEDYDATA:message}",
                "%{WORD:word} %{INT:number:int}"]
    first, second, neither = shape(holdfast, ["10.0.0.1 took 1.50 s: done", "job 7", "???"],
                                   {"grok": {"patterns": patterns}})
    assert_fields(first, {"source.ip": "10.0.0.1", "took": 1.5, "message": "done", "word": None})
    assert_fields(second, {"word": "job", "number": 7, "message": "job 7"})
    assert_fields(neither, {"message": "???", "tags": ["_grokparsefailure"]})


def test_grok_can_apply_every_pattern_and_keep_empty_captures(holdfast):
    [event] = shape(holdfast, ["b=2 a="],
                    {"grok": {"patterns": [r"a=(?<a>\d*)", r"b=(?<b>\d*)", r"c=(?<c>\d*)"],
                              "break_on_match": False, "keep_empty_captures": True}})
    assert_fields(event, {"a": "", "b": "2", "c": None})


def test_grok_definitions_come_before_files_and_the_library(holdfast):
    (holdfast.folder / "patterns").write_text("QUEUE [A-F]+\nINT never\nWORD x+\n")
    [event] = shape(holdfast, ["AB 12 xxy"],
                    {"grok": {"patterns": "%{QUEUE:queue} %{INT:n} %{WORD:w}",
                              "pattern_files": [holdfast.folder / "patterns"],
                              "pattern_definitions": {"INT": r"\d+"}}})
    assert_fields(event, {"queue": "AB", "n": "12", "w": "xx"})


def test_the_customary_pattern_for_access_logs(holdfast):
    [event] = shape(holdfast, ['::1 - ann [10/Oct/2000:13:55:36 -0700] "GET /a HTTP/1.0" 200 - '
                               '"-" "x \\"y\\""'],
                    {"grok": {"patterns": "%{COMBINEDAPACHELOG}"}})
    assert_fields(event, {"source.address": "::1", "user.name": "ann", "url.original": "/a",
                          "timestamp": "10/Oct/2000:13:55:36 -0700",
                          "http.response.status_code": 200, "http.response.body.bytes": None,
                          "user_agent.original": 'x \\"y\\"'})


@pytest.mark.parametrize("pattern, runaway", [
    ("^(?<run>(a|aa)+) =1", "a" * 60 + "! =1"),
    ("%{WORD:run} [^=]*=%{INT}", "a " * 500_000 + "="),
], ids=["at one place", "a little at every place"])
def test_a_runaway_match_tags_its_event_only(holdfast, pattern, runaway):
    slow, quick = shape(holdfast, [runaway, "aaa =1"], {"grok": {"patterns": pattern}})
    assert_fields(slow, {"message": runaway, "tags": ["_groktimeout"]})
    assert_fields(quick, {"run": "aaa"})


def test_a_capture_that_has_no_place_undoes_the_others(holdfast):
    [event] = shape(holdfast, ["a b"],
                    {"grok": {"patterns": "%{WORD:message} %{WORD:host.name.inner}"}})
    assert_fields(event, {"message": "a b", "tags": ["_grokparsefailure"]})


def test_kv_reads_quotes_repeats_and_stray_words(holdfast):
    pairs, unclosed, none = shape(
        holdfast, [r'''start a=1 msg="say \"hi\" c:\x" b='x y' a=2 url=/?q=1 empty= =lost a.b=3''',
                   'a="no end b=2', "nothing here"], {"kv": {}})
    assert pairs["kv"] == {"a": ["1", "2"], "msg": r'say "hi" c:\x', "b": "x y", "url": "/?q=1",
                           "empty": "", "a.b": "3"}
    assert unclosed["kv"] == {"a": "no end b=2"}
    assert "kv" not in none and "tags" not in none


def test_kv_with_other_separators_and_chosen_keys(holdfast):
    [event] = shape(holdfast, ['user : Ann Lee, city: "Rome, IT"; pin:1, other:2'],
                    {"kv": {"field_split": ",;", "value_split": ":", "target_field": "a.b",
                            "include_keys": ["user", "city", "pin"], "exclude_keys": ["pin"],
                            "keep_field": False}})
    assert event["a"]["b"] == {"user": "Ann Lee", "city": "Rome, IT"}
    assert "message" not in event


@pytest.mark.parametrize("overwrite", [False, True])
def test_kv_replaces_fields_only_when_asked(holdfast, overwrite):
    line = "message=new host=other level=info"
    [event] = shape(holdfast, [line], {"kv": {"target_field": "", "overwrite_keys": overwrite}})
    assert_fields(event, {"level": "info", "message": "new" if overwrite else line,
                          "_conflicts.host": "other",
                          "_conflicts.message": None if overwrite else "new"})


def test_kv_leaves_a_line_with_too_many_keys_whole(holdfast):
    lines = [" ".join(f"k{key}=v" for key in range(count)) for count in (1000, 1001)]
    most, more = shape(holdfast, lines, {"kv": {}})
    assert len(most["kv"]) == 1000
    assert_fields(more, {"message": lines[1], "kv.k0": None, "tags": ["_kv_failure"]})


def test_timestamp_tries_layouts_in_order_and_keeps_what_it_cannot_read(holdfast):
    events = shape(holdfast, ["2024-07-01 12:00:00", "01/Jan/2024", "1700000000.5", "soon"],
                   {"timestamp": {"field": "message", "timezone": "America/New_York",
                                  "layouts": ["2006-01-02 15:04:05", "%d/%b/%Y", "UNIX"],
                                  "keep_field": False}})
    assert [event["@timestamp"] for event in events[:3]] == [
        "2024-07-01T16:00:00.000Z", "2024-01-01T05:00:00.000Z", "2023-11-14T22:13:20.500Z"]
    assert "message" not in events[0]
    assert_fields(events[3], {"message": "soon", "tags": ["_timestampparsefailure"]})


def test_timestamp_reads_numbers_and_the_local_zone(holdfast):
    [event] = shape(holdfast, ["1700000000123 2024-01-01"],
                    {"grok": {"patterns": "%{INT:ms:int} %{NOTSPACE:day}"}},
                    {"timestamp": {"field": "ms", "layouts": "UNIX_MS"}},
                    {"timestamp": {"field": "day", "target_field": "day", "layouts": "%F",
                                   "timezone": "Local", "keep_field": False}},
                    env={"TZ": "Asia/Tokyo"})
    assert_fields(event, {"@timestamp": "2023-11-14T22:13:20.123Z",
                          "day": "2023-12-31T15:00:00.000Z"})


def test_a_date_without_a_year_is_in_the_last_twelve_months(holdfast):
    now = datetime.datetime.now(datetime.timezone.utc)
    days = [now + datetime.timedelta(days=ahead) for ahead in (1, -1, -180, -340)]
    events = shape(holdfast, [day.strftime("%b %e") for day in days],
                   {"timestamp": {"field": "message", "layouts": ["Jan _2"]}})
    assert [event["@timestamp"][:10] for event in events] == [str(day.date()) for day in days]


@pytest.mark.parametrize("processor, reason", [
    ({"grok": {"patterns": "%{IPV5}"}}, 'unknown pattern "IPV5"'),
    ({"grok": {"patterns": "a", "pattern_files": "missing"}}, "open missing"),
    ({"kv": {"field_split": "=,"}}, "characters of their own"),
    ({"timestamp": {"field": "a", "layouts": "yyyy-MM-dd"}}, "is not a layout"),
    ({"timestamp": {"field": "a", "layouts": "%F", "timezone": "Mars"}}, "unknown time zone"),
    ({"timestamp": {"field": "a", "layouts": "%F", "test": "1/2/24"}}, 'no layout fits "1/2/24"'),
])
def test_mistakes_are_refused_with_their_place(holdfast, processor, reason):
    message = refusal(holdfast, inputs=inputs(holdfast, [processor]))
    assert reason in message and "holdfast.yml:" in message


def test_timestamp_reads_names_in_the_locale(holdfast):
    timestamp = {"field": "message", "layouts": ["02-Jan-2006 15:04:05:999"], "locale": "de-DE"}
    grok = {"patterns": "^(?<message>%{MONTHDAY}-%{MONTH}-%{YEAR} %{TIME}) "}
    [event] = shape(holdfast, ["12-Mär-2025 10:11:12:345 hallo"], {"grok": grok},
                    {"timestamp": timestamp})
    assert event["@timestamp"] == "2025-03-12T10:11:12.345Z"
    assert "not one of en, bg" in refusal(
        holdfast, processors=[{"timestamp": {**timestamp, "locale": "german"}}])


@pytest.mark.parametrize("layout, numbers, expected", [
    ("UNIX", ["1.7e9", "1.7E+9", "17e8", "1700000000.0", "170000000000e-2", "0.17e10", '"1.7e9"'],
     "2023-11-14T22:13:20.000Z"),
    ("UNIX_NS", ["1.700000000123456789E18"], "2023-11-14T22:13:20.123456789Z"),
    ("20060102", ["2.0250312E7", "20250312.0"], "2025-03-12T00:00:00.000Z")])
def test_timestamp_reads_a_number_however_it_is_spelt(holdfast, layout, numbers, expected):
    *events, huge = shape(holdfast, [f'{{"t":{number}}}' for number in [*numbers, "1e9999999999"]],
                          {"decode_json_fields": {"fields": ["message"], "target": ""}},
                          {"timestamp": {"field": "t", "layouts": [layout]}})
    assert [event["@timestamp"] for event in events] == [expected] * len(numbers)
    assert huge["tags"] == ["_timestampparsefailure"]


def test_an_events_own_time_and_convert_read_such_numbers_exactly(holdfast):
    [event] = shape(holdfast, ['{"@timestamp":1.7000000001235e12,"n":1.700000000123456789e18}'],
                    {"decode_json_fields": {"fields": ["message"], "target": "",
                                            "overwrite_keys": True}},
                    {"convert": {"fields": [{"from": "n", "type": "long"}]}})
    assert (event["@timestamp"], event["n"]) == ("2023-11-14T22:13:20.123500Z", 1700000000123456789)
