"""What the reader chain makes of lines, seen through standard input."""
import json
import socket
import subprocess

import pytest

from harness.holdfast import json_lines, messages
from harness.tailing import flags

TIME = "2026-01-02T03:04:05.123456789Z"


def configure(holdfast, output=None, **settings):
    holdfast.configure(inputs=[{"type": "stdin", "id": "in", **settings}],
                       outputs=[output or {"type": "console", "id": "out"}])


@pytest.fixture
def read(holdfast):
    def read(data, **settings):
        configure(holdfast, **settings)
        if isinstance(data, list):
            data = "".join(f"{json.dumps(line) if isinstance(line, dict) else line}\n"
                           for line in data)
        return json_lines(holdfast.once(stdin=data).stdout)
    return read


@pytest.mark.parametrize("settings, data, expected", [
    ({}, b"a\r\n\n b \nc", ["a", " b ", "c"]),
    ({"line_terminator": "line_feed"}, b"a\r\n", ["a\r"]),
    ({"line_terminator": "carriage_return"}, b"a\rb\r", ["a", "b"]),
    ({"line_terminator": "null_terminator"}, b"a\nb\0c\0", ["a\nb", "c"]),
    ({"line_delimiter": "<END>"}, b"a\nb<END>c<END>", ["a\nb", "c"]),
    ({"encoding": "windows1252"}, b"\x80 \x81 \xe9\n", ["\u20ac \ufffd \xe9"]),
    ({"encoding": "iso8859-2"}, b"\xb3\n", ["\u0142"]),
    ({"encoding": "koi8r"}, b"\xc1\n", ["\u0430"]),
    ({"encoding": "shift-jis"}, b"C:\\~\x95\\\n", ["C:\\~\u8868"]),
    ({"encoding": "euc-kr"}, b"\x8c\x63\n", ["\ub620"]),
    ({"encoding": "ebcdic-037"}, "a\nb\n".encode("cp037"), ["a", "b"]),
    ({"encoding": "utf-32be"}, "a\r\nb\n".encode("utf-32-be"), ["a", "b"]),
    ({"include_lines": ["^E", "^W"], "exclude_lines": "noise"}, b"E\nI\nW\nE noise\n", ["E", "W"]),
    ({"parsers": [{"include_message": {"patterns": ["a"]}}]}, b"a\nb\n", ["a"]),
])
def test_lines(read, settings, data, expected):
    assert messages(read(data, **settings)) == expected


def test_truncation_is_by_choice(read):
    events = read(["x" * 100, "y" * 17, "z"], message_max_bytes=16, long_lines="truncate")
    assert messages(events) == ["x" * 16, "y" * 16, "z"]
    assert list(map(flags, events)) == [["truncated"], ["truncated"], []]


def test_the_pieces_of_a_line_are_filtered_together(read):
    events = read(["keep" + "x" * 20, "drop" + "y" * 20], message_max_bytes=16,
                  include_lines="^keep")
    assert "".join(messages(events)) == "keep" + "x" * 20


@pytest.mark.parametrize("multiline, text, expected", [
    ({"pattern": "^b"}, "a b b c b", ["a b b", "c b"]),
    ({"pattern": "^b", "match": "before"}, "b b a b c", ["b b a", "b c"]),
    ({"pattern": "^b", "negate": True}, "b a c b d", ["b a c", "b d"]),
    ({"pattern": "^b", "negate": True, "match": "before"}, "a c b d b", ["a c b", "d b"]),
    ({"pattern": "^s", "negate": True, "flush_pattern": "e"}, "s a e x s", ["s a e", "x", "s"]),
    ({"type": "while_pattern", "pattern": "^b"}, "a b b c d b", ["a", "b b", "c", "d", "b"]),
    ({"type": "count", "count_lines": 2}, "a b c d e", ["a b", "c d", "e"]),
    ({"pattern": "^b", "skip_newline": True}, "a b c", ["ab", "c"]),
    ({"pattern": "^a", "negate": True}, "a  b  a", ["a  b", "a"]),
])
def test_multiline(read, multiline, text, expected):
    events = read(text.split(" "), multiline=multiline)
    assert [message.replace("\n", " ") for message in messages(events)] == expected


def test_the_excess_of_a_long_event_is_a_further_one(read):
    events = read(["a", " 1", " 2", " 3", " 4", "b"], multiline={"pattern": "^ ", "max_lines": 2})
    assert messages(events) == ["a\n 1", " 2\n 3", " 4", "b"]
    assert list(map(flags, events)) == [
        ["multiline", "split"], ["multiline", "split", "continued"], ["split", "continued"], []]


@pytest.mark.parametrize("preset, traces", [
    ("java", ["ERROR failed\njava.lang.IllegalStateException: no\n\tat a.B.c(B.java:1)\n"
              "Caused by: java.io.IOException\n\tat a.B.d(B.java:2)\n\t... 3 more",
              "java.lang.Error: second\n\tat a.B.e(B.java:3)",
              'Exception in thread "main" a.Failure: x\n\tat a.B.main(B.java:4)']),
    ("python", ['ERROR:root:failed\nTraceback (most recent call last):\n  File "a.py", line 1\n'
                "    f()\nKeyError: 'k'\n\nDuring handling of the above exception, another "
                'exception occurred:\n\nTraceback (most recent call last):\n  File "a.py", '
                "line 3\nKeyboardInterrupt",
                'Traceback (most recent call last):\n  File "b.py", line 1\nos.error: second']),
    ("python", ['\x1b[31mfailed\x1b[0m\n\x1b[31mTraceback (most recent call last):\x1b[0m\n'
                '  File \x1b[35m"a.py"\x1b[0m\n\x1b[1;35mKeyError\x1b[0m: \x1b[35m1\x1b[0m']),
    ("go", ["panic: runtime error: nil\n[signal SIGSEGV: segmentation violation]\n\n"
            "goroutine 1 [running]:\nmain.(*T).f(0x0, {0x1, 0x2})\n\t/a/main.go:1 +0x1d\n"
            "created by main.main in goroutine 1\n\t/a/main.go:9 +0x2\nexit status 2"]),
    ("java", ["ERROR x\njava.sql.SQLException: no such table; statement:\nselect * from basket\n"
              "\tat a.B.c(B.java:1)\nCaused by: a.Failure: \nExpected: 1\n     but: 2\n\n"
              "where t = '2025-01-02 03:04:05'\n\tat a.B.d(B.java:2)", "plain",
              "2025-01-02 ERROR failed: a.BadException: one\ntwo\n\tat a.B.e(B.java:3)",
              "java.io.IOException: without frames",
              "[main] WARN a.B - next\njava.lang.NullPointerException", "plain again"]),
    ("java", ["ERROR x\norg.apache.axis2.AxisFault: one\ntwo\n\tat a.B.c(B.java:1)",
              "ERROR y\norg.junit.ComparisonFailure: one\n\tat a.B.c(B.java:1)"]),
    ("python", ['12:00:01 failed\nTraceback (most recent call last):\n  File "a.py", line 1\n'
                "ValueError: 2 errors\nname\n  required\nage\n\nThe above exception was the direct "
                'cause of the following exception:\n\nTraceback (most recent call last):\n  File "a'
                '.py", line 2\ndb.Error: no such table\nselect * from basket',
                'Traceback (most recent call last):\n  File "b.py", line 1\nKeyError: a\nb',
                "Jan  2 03:04:05 box app: next",
                'failed\nTraceback (most recent call last):\n  File "c.py", line 1\n'
                "db.Error: statement:\nselect 1\n[SQL: select 1]",
                'Traceback (most recent call last):\n  File "d.py", line 1\nKeyError: a', "plain"]),
    ("go", ["panic: one\ntwo\n\ngoroutine 1 [running]:\nmain.f()\n\t/a/main.go:1 +0x1d"]),
])
def test_presets(read, preset, traces):
    expected = ["INFO one", *traces, "INFO two", "INFO three"]
    assert messages(read(expected, multiline={"preset": preset})) == expected


def test_the_text_of_an_exception_has_an_end(read):
    lines = ["java.io.IOException: no frames follow", *["plain"] * 102]
    assert messages(read(lines, multiline={"preset": "java"})) == [
        "\n".join(lines[:101]), "plain", "plain"]


def test_json_values_are_kept_exactly(holdfast):
    values = r'"big":9007199254740993,"text":1.10,"huge":1e400,"nul":"a\u0000b"'
    configure(holdfast, parsers=[{"ndjson": {}}])
    written = holdfast.once(stdin='{%s,"pair":"\\ud83d\\ude00","half":"\\ud83dx"}\n' % values)
    assert values in written.stdout
    event, = json_lines(written.stdout)
    assert (event["pair"], event["half"], "message" in event) == ("\U0001f600", "\ufffdx", False)


def test_what_is_no_json_object_stays_text(read):
    lines = ["plain", '{"cut":', "[1]", '{"a":1} "more', json.dumps({"a": [0] * 250_000}),
             '{"a":' * 101 + "1" + "}" * 101]
    events = read(lines + ["  "], parsers=[{"ndjson": {"add_error_key": True}}])
    assert messages(events) == lines
    assert all(event["tags"] == ["_jsonparsefailure"] for event in events)
    assert "deeper than 100" in events[-1]["error"]["message"]


def test_json_times_hosts_and_metadata(read):
    iso, epoch, unusable, own = read([
        {"@timestamp": "2026-01-02T04:04:05+01:00"}, {"@timestamp": 1767323045678},
        {"@timestamp": "yesterday"}, {"host": {"name": "theirs"}, "@metadata": {"a": 1}},
    ], parsers=[{"ndjson": {}}])
    assert iso["@timestamp"] == "2026-01-02T03:04:05.000Z"
    assert epoch["@timestamp"] == "2026-01-02T03:04:05.678Z"
    assert (unusable["_@timestamp"], unusable["tags"]) == ("yesterday", ["_timestampparsefailure"])
    assert iso["host"] == {"name": socket.gethostname()}
    assert own["host"] == {"name": "theirs"} and "@metadata" not in own


def test_an_unusable_time_displaces_no_member(read):
    [event] = read([{"@timestamp": "yesterday", "_@timestamp": "mine"}], parsers=[{"ndjson": {}}])
    assert [value for key, value in event.items() if key.startswith("_@timestamp")] == [
        "mine", "yesterday"]


@pytest.mark.parametrize("ndjson, record, expected", [
    ({"target": "app.json"}, {"a": 1}, {"app": {"json": {"a": 1}}}),
    ({}, {"site": "theirs"}, {"site": "ours"}),
    ({"overwrite_keys": True}, {"site": "theirs"}, {"site": "theirs"}),
    ({"expand_keys": True}, {"a.b": 1, "a": {"c.d": 2}, "e": 3, "e.f": 4},
     {"a": {"b": 1, "c": {"d": 2}}, "e": 3, "e.f": 4}),
    ({"message_key": "msg"}, {"msg": "hi"}, {"message": "hi", "msg": "hi"}),
    ({"message_key": "msg"}, {"msg": "hi", "message": "own"}, {"message": "own", "msg": "hi"}),
    ({"document_id": "key"}, {"key": 7}, {"key": None, "id": "7"}),
])
def test_json_options(read, ndjson, record, expected):
    copy_id = {"copy_fields": {"fields": [{"from": "@metadata._id", "to": "id"}],
                               "ignore_missing": True}}
    event, = read([record], parsers=[{"ndjson": ndjson}], fields={"site": "ours"},
                  fields_under_root=True, processors=[copy_id])
    assert {key: event.get(key) for key in expected} == expected


def test_json_before_and_after_multiline(read):
    joined, alone = read([{"msg": "a", "n": 1}, {"msg": " b", "n": 2}, {"n": 3}],
                         parsers=[{"ndjson": {"message_key": "msg"}}], multiline={"pattern": "^ "})
    assert (joined["msg"], joined["n"], alone["n"]) == ("a\n b", 1, 3)
    pretty, = read(["{", ' "a": 1', "}"],
                   parsers=[{"multiline": {"pattern": "^{", "negate": True}}, {"ndjson": {}}])
    assert pretty["a"] == 1


def cri(stream, text, is_partial=False):
    return f"{TIME} {stream} {'P' if is_partial else 'F'} {text}"


def docker(stream, text, is_partial=False):
    return {"log": text + ("" if is_partial else "\n"), "stream": stream, "time": TIME}


@pytest.mark.parametrize("record", [cri, docker])
def test_container_streams_are_joined_apart(read, record):
    events = read([record("stdout", "o1 ", True), record("stderr", "e1 ", True), "garbage",
                   record("stderr", "e2"), record("stdout", "o2"), record("stdout", "")],
                  parsers=[{"container": {}}])
    assert [(event["message"], event.get("stream")) for event in events] == [
        ("garbage", None), ("e1 e2", "stderr"), ("o1 o2", "stdout")]
    assert (events[0]["tags"], events[1]["@timestamp"]) == (["_containerparsefailure"], TIME)


def test_container_lines_have_a_size_limit(read):
    events = read([cri("stdout", "x" * 10, True)] * 3 + [cri("stdout", "y" * 30)],
                  parsers=[{"container": {}}], message_max_bytes=20)
    assert messages(events) == ["x" * 20, "x" * 10, "y" * 20, "y" * 10]
    assert all("split" in flags(event) for event in events)


def test_one_container_stream_as_json(read):
    event, = read([docker("stderr", "no"), {**docker("stdout", '{"a":1}'), "attrs": {"k": "v"}}],
                  parsers=[{"container": {"stream": "stdout"}}, {"ndjson": {}}])
    assert (event["a"], event["stream"], event["docker"]) == (1, "stdout", {"attrs": {"k": "v"}})


def test_an_open_pipe_times_out_and_a_stop_sends_the_rest(holdfast, tcp):
    configure(holdfast, tcp.output(), multiline={"pattern": "^ ", "timeout": "50ms"})
    agent = holdfast.start(stdin=subprocess.PIPE, bufsize=0)
    with agent.process.stdin as pipe:
        pipe.write(b"a\n b\nhalf")
        tcp.wait_for(1)
        agent.stop()
    holdfast.once()
    assert tcp.first_deliveries == ["a\n b", "half"]


@pytest.mark.parametrize("settings, complaint", [
    ({"encoding": "klingon"}, 'unknown encoding "klingon"'),
    ({"encoding": "utf-32"}, "byte order"),
    ({"parsers": [{"ndjsn": {}}]}, "ndjson"),
    ({"parsers": [{"ndjson": {}}, {"container": {}}]}, "must be the first parser"),
    ({"multiline": {"negate": True}}, '"pattern" or "preset" is required'),
    ({"multiline": {"type": "count"}}, "count_lines"),
])
def test_mistakes_are_named(holdfast, settings, complaint):
    configure(holdfast, **settings)
    assert complaint in holdfast.run("check", "-c", holdfast.config, expect=2).stderr


def test_syslog_headers_become_fields(read):
    old, new, bare, broken = read(
        ["Jan  2 03:04:05 box su[7]: first", "Jan  2 03:04:06 box su[7]:  second",
         '<34>1 2025-01-02T03:04:05.678Z box app - ID7 [id k="v"] text', "",
         "<34>1 2025-01-02T03:04:05.678Z box app - - -", "<34>1 2025-99 box"],
        parsers=[{"syslog": {"timezone": "+0200"}}], multiline={"pattern": "^ "})
    assert messages([old, new, bare, broken]) == ["first\n second", "text", "", "1 2025-99 box"]
    assert old["@timestamp"].endswith("-01-02T01:04:05.000Z")
    assert old["log"]["syslog"] == {"hostname": "box", "appname": "su", "procid": "7"}
    assert new["log"]["syslog"]["structured_data"] == {"id": {"k": "v"}}
    assert bare["log"]["syslog"]["priority"] == 34 and broken["tags"] == ["_syslogparsefailure"]


def test_a_line_without_a_syslog_header_is_left_alone(read):
    [event] = read(["no header: here"], parsers=[{"syslog": None}])
    assert (event["message"], event["log"]) == ("no header: here", {"offset": 0})


@pytest.mark.parametrize("key", ["message", "line"])
def test_syslog_inside_json(read, key):
    inner, other = read([{key: "<34>Jan  2 03:04:05 box su: text"}, {"n": 1}],
                        parsers=[{"ndjson": {"message_key": key}}, {"syslog": None}])
    assert inner[key] == inner["message"] == "text" and inner["log"]["syslog"]["appname"] == "su"
    assert other["n"] == 1 and "syslog" not in other.get("log", {})
