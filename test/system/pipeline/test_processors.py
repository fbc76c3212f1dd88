import base64
import hashlib
import platform

import pytest

from harness.holdfast import append, json_lines
from harness.trying import process, refusal, try_lines


def pairs(*names):
    return [{"from": source, "to": target} for source, target in names]


def cut(tokenizer, **settings):
    return {"dissect": {"tokenizer": tokenizer, "target_prefix": "d", **settings}}


@pytest.mark.parametrize("processor, before, after", [
    ({"add_fields": {"fields": {"n": 1, "s": "1", "a.b": [True]}}}, {"fields": {"n": 0, "k": 2}},
     {"fields": {"n": 1, "k": 2, "s": "1", "a": {"b": [True]}}}),
    ({"add_fields": {"target": "", "fields": {"message": "%{a}/%{[b][c]}/%{[x]:-}",
                                              "k": r"\%{a}"}}},
     {"a": 1, "b": {"c": ["p", "q"]}},
     {"a": 1, "b": {"c": ["p", "q"]}, "message": "1/p,q/-", "k": "%{a}"}),
    ({"add_fields": {"target": "", "overwrite_keys": False, "fields": {"a": 1, "b": "%{a}"}}},
     {"a": 5}, {"a": 5, "b": "5"}),
    ({"add_fields": {"fields": {"a": "%{gone}"}}}, {"k": 1},
     {"k": 1, "tags": ["_add_fields_failure"]}),
    ({"add_tags": {"tags": ["a", "%{k}"]}}, {"tags": "a", "k": 1}, {"tags": ["a", "1"], "k": 1}),
    ({"drop_fields": {"fields": ["a.b", "type", "@timestamp", "/^x\\.s/", "/^mess/"]}},
     {"a": {"b": 1}, "type": "t", "x": {"s1": 1, "t": 2}, "message": "m"},
     {"type": "t", "x": {"t": 2}}),
    ({"drop_fields": {"fields": ["gone", "a"]}}, {"a": 1}, {"tags": ["_drop_fields_failure"]}),
    ({"include_fields": {"fields": ["a.b", "gone"]}},
     {"a": {"b": 1, "c": 2}, "type": "t", "message": "m"}, {"a": {"b": 1}, "type": "t"}),
    ({"rename": {"fields": pairs(("a", "a.value"), ("message", "b.c"))}},
     {"a": 1, "message": "m"}, {"a": {"value": 1}, "b": {"c": "m"}}),
    ({"rename": {"fields": pairs(("a", "x"), ("b", "c"))}}, {"a": 1, "b": 2, "c": 3},
     {"a": 1, "b": 2, "c": 3, "tags": ["_rename_failure"],
      "error": {"message": "c exists already; drop or rename it first"}}),
    ({"rename": {"fields": pairs(("b", "c.d"), ("a", "x")), "fail_on_error": False}},
     {"a": 1, "b": 2, "c": 3}, {"x": 1, "b": 2, "c": 3}),
    ({"rename": {"fields": pairs(("gone", "x")), "ignore_missing": True}}, {"a": 1}, {"a": 1}),
    ({"copy_fields": {"fields": pairs(("a", "b"), ("k", "b.k"))}}, {"a": {"x": 1}, "k": 2},
     {"a": {"x": 1}, "k": 2, "b": {"x": 1, "k": 2}}),
    ({"convert": {"mode": "rename", "fields": [{"from": "a", "to": "b", "type": "long"}]}},
     {"a": "9007199254740993"}, {"b": 9007199254740993}),
    ({"convert": {"fields": [{"from": "a", "type": "long"}, {"from": "b", "type": "ip"}],
                  "tag_on_failure": ["bad"]}},
     {"a": "1", "b": "1.2.3"}, {"a": "1", "b": "1.2.3", "tags": ["bad"]}),
    ({"truncate_fields": {"fields": ["a", "b"], "max_bytes": 4}}, {"a": "aéé", "b": "abcd"},
     {"a": "aé", "b": "abcd", "log": {"flags": ["truncated"]}}),
    ({"truncate_fields": {"fields": ["a"], "max_characters": 3}}, {"a": "ééé"}, {"a": "ééé"}),
    ({"lowercase": {"values": ["a"]}}, {"a": "GET É"}, {"a": "get é"}),
    ({"uppercase": {"values": ["a"]}}, {"a": "get"}, {"a": "GET"}),
    ({"urldecode": {"fields": pairs(("a", "b"))}}, {"a": "x+%C3%a9"},
     {"a": "x+%C3%a9", "b": "x é"}),
    ({"urldecode": {"fields": [{"from": "a"}], "ignore_failure": True}}, {"a": "5%"}, {"a": "5%"}),
    ({"replace": {"fields": [{"field": "a", "pattern": r"(\d)(?<u>s)", "replacement": "$u$1$$"},
                             {"field": "b", "pattern": "x*", "replacement": "-"}]}},
     {"a": "1s 2s.", "b": "axé"}, {"a": "s1$ s2$.", "b": "-a-é-"}),
    ({"decode_json_fields": {"fields": ["a", "n", "gone"]}}, {"a": '{"b":"[1]"}', "n": 1},
     {"a": {"b": "[1]"}, "n": 1}),
    ({"decode_json_fields": {"fields": ["a"], "max_depth": 2, "expand_keys": True, "target": "t"}},
     {"a": '{"b.c":"[1]","l":["{}"]}'},
     {"a": '{"b.c":"[1]","l":["{}"]}', "t": {"b": {"c": [1]}, "l": ["{}"]}}),
    ({"decode_json_fields": {"fields": ["a"], "max_depth": 2, "process_array": True}},
     {"a": '["{}", "7"]'}, {"a": [{}, "7"]}),
    ({"decode_json_fields": {"fields": ["message"], "target": ""}},
     {"message": '{"message":"in","k":2,"j":3}', "k": 1},
     {"message": '{"message":"in","k":2,"j":3}', "k": 1, "j": 3}),
    ({"decode_json_fields": {"fields": ["message"], "target": "", "overwrite_keys": True}},
     {"message": '{"message":"in","k":2}', "k": 1}, {"message": "in", "k": 2}),
    ({"decode_json_fields": {"fields": ["a"], "add_error_key": True}}, {"a": "{"},
     {"a": "{", "error": {"message": "cannot decode a: not JSON: it ends before a key in double "
                                     "quotes",
                          "type": "json"},
      "tags": ["_jsonparsefailure"]}),
])
def test_processor(holdfast, processor, before, after):
    assert process(holdfast, [processor], before) == [after]


@pytest.mark.parametrize("settings, before, after", [
    ({"from": "app", "fields": ["m", "t.ms"], "to": "rpc."},
     {"app": {"m": 1, "t": {"ms": 2}, "u": 3}, "rpc": {"m": 0, "k": 4}},
     {"app": {"u": 3}, "rpc": {"m": 1, "t": {"ms": 2}, "k": 4}}),
    ({"from": "a", "exclude": ["x*"], "to": "b.c_"}, {"a": {"p.q": None, "": [], "x1": 1}},
     {"a": {"x1": 1}, "b": {"c_p.q": None, "c_": []}}),
    ({"from": "a", "to": ""}, {"a": {"a": 1, "message": "in", "host": "web"}, "message": "out"},
     {"a": 1, "message": "in", "_conflicts": {"host": "web"}}),
    ({"from": "a", "to": "a.b."}, {"a": {"b": 1}}, {"a": {"b": {"b": 1}}}),
    ({"exclude": ["host", "log"], "to": "old_"}, {"message": "m", "k": 1},
     {"old_message": "m", "old_k": 1}),
    ({"fields": ["Mem.*", "gone"], "ignore_missing": True, "to": "m."},
     {"Mem.free": 1, "Memo": 2}, {"m": {"Mem.free": 1}, "Memo": 2}),
    ({"from": "gone", "ignore_missing": True, "to": "m."}, {"k": 1}, {"k": 1}),
    ({"fields": ["k", "gone"], "to": "m."}, {"k": 1}, {"k": 1, "tags": ["_move_fields_failure"]}),
    ({"from": "k", "to": ""}, {"k": 1}, {"k": 1, "tags": ["_move_fields_failure"]}),
    ({"from": "a", "to": "k."}, {"a": {"b": 1}, "k": 1},
     {"a": {"b": 1}, "k": 1, "tags": ["_move_fields_failure"]}),
])
def test_move_fields(holdfast, settings, before, after):
    assert process(holdfast, [{"move_fields": settings}], before) == [after]


@pytest.mark.parametrize("name, settings, good, parsed, bad", [
    ("decode_json_fields", {"fields": ["message"], "target": ""}, '{"message":"in","k":2}',
     {"message": "in", "_conflicts": {"k": "2"}}, "{"),
    ("decode_json_fields", {"fields": ["message"], "target": "j"}, "[1]", {"j": [1]}, "["),
    ("decode_csv_fields", {"fields": {"message": "c"}}, "1,2", {"c": ["1", "2"]}, "1\n2"),
    ("dissect", {"tokenizer": "%{a} %{message}", "target_prefix": ""}, "1 2",
     {"a": "1", "message": "2"}, "1"),
    ("grok", {"patterns": "%{INT:a}"}, "1", {"a": "1"}, "x"),
    ("kv", {"target_field": ""}, "a=1 k=2", {"a": "1", "_conflicts": {"k": "2"}}, "x"),
    ("timestamp", {"field": "message", "layouts": ["UNIX"]}, "1700000000", {}, "x"),
    ("urldecode", {"fields": pairs(("message", "a"))}, "%41", {"a": "A"}, "%"),
    ("decode_auditd", {}, "type=X msg=audit(1700000000.000:1): a=b", None, "x"),
])
def test_a_source_field_goes_only_once_it_has_parsed(holdfast, name, settings, good, parsed, bad):
    first, second = process(holdfast, [{name: {**settings, "keep_field": False}}],
                            {"message": good, "k": 1}, {"message": bad})
    assert first.get("message") != good and "tags" not in first
    assert parsed is None or first == {"k": 1, **parsed}
    assert second["message"] == bad


@pytest.mark.parametrize("kind, results", [
    ("integer", {"010": 10, " +7 ": 7, "0x1F": 31, "2147483648": None, "1.5": None, "": None,
                 -2.9: -2}),
    ("long", {"-9223372036854775808": -2 ** 63, "9223372036854775808": None, 1e30: None}),
    ("double", {"1.50": 1.5, 2: 2.0, "1e999": None, "nan": None, "1,5": None}),
    ("float", {"1e39": None, "-.5": -0.5}),
    ("boolean", {"TRUE": True, "f": False, 0: False, "maybe": None}),
    ("string", {12: "12", 1.5: "1.5", True: "true"}),
    ("ip", {"::1": "::1", "256.1.1.1": None}),
])
def test_convert(holdfast, kind, results):
    events = process(holdfast, [{"convert": {"fields": [{"from": "a", "to": "b", "type": kind}]}}],
                     *({"a": value} for value in results))
    assert [repr(event.get("b")) for event in events] == [repr(want) for want in results.values()]


@pytest.mark.parametrize("processor, line, keys", [
    (cut("[%{a}] %{b.c} %{rest}"), "[1] 2 3 4", {"a": "1", "b": {"c": "2"}, "rest": "3 4"}),
    (cut("%{a} %{} %{?x} %{b};"), "1 2 3 4; more", {"a": "1", "b": "4"}),
    (cut("%{a} %{+a}:%{+a}"), "1 2:3", {"a": "1 2:3"}),
    (cut("%{+a/2} %{+a/1}"), "world hello", {"a": "hello world"}),
    (cut("%{*k}=%{&k} %{?j}=%{&j}"), "x=1 y=2", {"x": "1", "y": "2"}),
    (cut("%{a#2}%{b#3}%{c}"), "1234567", {"a": "12", "b": "345", "c": "67"}),
    (cut("%{a->} %{b}"), "1    2", {"a": "1", "b": "2"}),
    (cut("%{a|integer} %{b|boolean} %{c|long}"), "1 true x", {"a": 1, "b": True, "c": "x"}),
    (cut("%{a},%{b}", trim_values="right", trim_chars=" _"), " 1_ ,", {"a": " 1", "b": ""}),
])
def test_dissect(holdfast, processor, line, keys):
    assert process(holdfast, [processor], line) == [{"message": line, "d": keys}]


def test_dissect_sets_no_key_when_it_fails(holdfast):
    assert process(holdfast, [cut("<%{a} %{b#3}")], " <1 222", "<1 2") == [
        {"message": line, "log": {"flags": ["dissect_parsing_error"]}, "tags": ["_dissectfailure"]}
        for line in (" <1 222", "<1 2")]
    assert process(holdfast, [cut("%{a} %{message}", target_prefix="")], "1 2") == [
        {"message": "1 2", "tags": ["_dissectfailure"]}]


@pytest.mark.parametrize("method, encoding, encode", [
    ("sha256", "hex", bytes.hex), ("md5", "base32", lambda raw: base64.b32encode(raw).decode()),
    ("sha512", "base64", lambda raw: base64.b64encode(raw).decode()),
    ("sha1", "base32", lambda raw: base64.b32encode(raw).decode())])
def test_fingerprint(holdfast, method, encoding, encode):
    settings = {"fields": ["z", "a.b", "gone"], "ignore_missing": True, "method": method,
                "encoding": encoding}
    event, bare = process(holdfast, [{"fingerprint": settings}],
                          {"z": 7, "a": {"b": "x"}}, {"k": 1})
    assert event["fingerprint"] == encode(hashlib.new(method, b"|a.b|x|z|7|").digest())
    assert bare == {"k": 1, "tags": ["_fingerprint_failure"]}


def test_rate_limit_counts_each_combination_of_values(holdfast):
    events = [{"user": user, "n": number} for number in range(4) for user in ("a", "b")]
    assert process(holdfast, [{"rate_limit": {"limit": "2/h", "fields": ["user"]}}],
                   *events) == events[:4] + [None] * 4


def test_host_metadata_and_locale(holdfast):
    holdfast.env["TZ"] = "XST3:30"
    own, foreign = (result["event"] for result in try_lines(
        holdfast, [{"k": 1}, {"host": {"id": "far"}}], processors=[
            {"add_host_metadata": {"replace_fields": False, "geo.name": "pier"}},
            {"add_locale": None}]))
    assert own["host"]["architecture"] == platform.machine()
    assert own["host"]["os"]["kernel"] == platform.release()
    assert own["host"]["geo"] == {"name": "pier"}
    assert own["event"]["timezone"] == "-03:30"
    assert foreign["host"] == {"id": "far"}


@pytest.mark.parametrize("settings, results", [
    ({"keys": ["password", "authorization"]}, {
        "db_password=a,b&x=1": "db_password=*&x=1", "PASSWORD: two words": "PASSWORD: * words",
        '{"password": "a \\" b", "k": 1}': '{"password": "*", "k": 1}',
        '{"password":12,"k":1}': '{"password":*,"k":1}', "password='a b' c": "password='*' c",
        '"{\\"password\\":\\"a b\\"}"': '"{\\"password\\":\\"*\\"}"',
        "Authorization: Bearer abc": "Authorization: *", "passwords=3": "passwords=3"}),
    ({"presets": ["credit_card", "email", "ipv4", "url_password", "jwt", "private_key",
                  "aws_access_key", "authorization"]}, {
        "4111 1111 1111 1111 or 4111111111111112": "* or 4111111111111112",
        "to a.b+c@mail.example.": "to *.", "10.0.0.1:80 v1.2.3.4.5": "*:80 v1.2.3.4.5",
        "redis://u:p@ss@db:1/": "redis://u:*@db:1/", "t=eyJh.eyJz.c2ln;": "t=*;",
        "-----BEGIN PRIVATE KEY-----AA-B-----END": "-----BEGIN PRIVATE KEY-----*-----END",
        "AKIA" + "A" * 16: "*", "bearer abcdefgh1": "bearer *"}),
    ({"patterns": [r"pin (?<secret>\d+) (and|or) (?<secret>\d+)", r"id-\d+"]},
     {"pin 1 and 22, id-3 id-4": "pin * and *, * *"}),
    ({"patterns": [r"(password|token)=\S+", r"(\d{4}-){3}\d{4}"]},
     {"a token=hunter2 b": "a * b", "card 1234-5678-9012-3456": "card *"}),
    ({"patterns": [r"(pin=)\d+"], "keys": ["token"], "replacement": "$1*"},
     {"pin=1234 token=hunter2": "pin=* token=$1*"}),
])
def test_redact_text(holdfast, settings, results):
    events = process(holdfast, [{"redact": {"replacement": "*", **settings}}], *results)
    assert [event["message"] for event in events] == list(results.values())


def test_redact_reaches_every_depth_unless_fields_are_named(holdfast):
    event = {"a": [{"Token": {"x": 1}}, "me@x.example"], "card": 4111111111111111, "n": 5}
    settings = {"keys": ["token"], "presets": ["email", "credit_card"], "replacement": "*"}
    assert process(holdfast, [{"redact": settings}], event) == [
        {"a": [{"Token": "*"}, "*"], "card": "*", "n": 5}]
    assert process(holdfast, [{"redact": {**settings, "fields": ["card"]}}], event) == [
        {**event, "card": "*"}]


def test_redact_masks_the_rest_when_a_pattern_runs_away(holdfast):
    assert process(holdfast, [{"redact": {"patterns": r"^(\w+\s?)+$"}}], "a" * 60 + "!") == [
        {"message": "[REDACTED]", "tags": ["_regextimeout"]}]


def test_redacted_text_reaches_neither_spool_nor_log(holdfast):
    append(holdfast.folder / "in.log", ["token=hunter2", '{"token": "hunter2"}'])
    holdfast.configure(
        spool={"retain": "1d"}, outputs=[{"type": "console"}],
        inputs=[{"type": "filestream", "paths": [holdfast.folder / "in.log"],
                 "fields": {"token": "hunter2"}}],
        processors=[{"decode_json_fields": {"fields": ["message"], "target": "json"}},
                    {"redact": {"keys": ["token"]}}])
    result = holdfast.once()
    stored = holdfast.stored()
    assert [event["fields"] for event in stored] == [{"token": "[REDACTED]"}] * 2
    assert "decode_json_fields at" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr + str(stored)


def test_changes_to_what_lines_share_stay_with_their_file_and_condition(holdfast):
    for name in "ab":
        append(holdfast.folder / f"{name}.log", [f"{name}{number}" for number in range(12)])
    holdfast.configure(
        inputs=[{"type": "filestream", "paths": [holdfast.folder / "*.log"]}],
        outputs=[{"type": "console"}],
        processors=[{"rename": {"fields": pairs(("log.file.path", "source"))}},
                    {"add_tags": {"tags": ["one"], "when.contains.message": "1"}},
                    {"drop_fields": {"fields": ["host"]}},
                    {"copy_fields": {"fields": pairs(("log.offset", "at")),
                                     "when.contains.message": "2"}},
                    {"add_fields": {"target": "log", "fields": {"site": "pier"}}}])
    events = json_lines(holdfast.once().stdout)
    assert len(events) == 24
    for event in events:
        line = event["message"]
        assert event["source"].endswith(f"/{line[0]}.log") and "host" not in event
        assert event.get("tags") == (["one"] if "1" in line else None)
        assert event.get("at") == (6 if "2" in line else None)
        assert event["log"]["site"] == "pier" and "offset" in event["log"]


@pytest.mark.parametrize("item, words", [
    ({"add_feilds": {}}, 'unknown processor "add_feilds"; did you mean "add_fields"?'),
    ({"drop_event": None, "when": {"equals.a": 1}}, 'stands beside "drop_event"'),
    ({"drop_event": {"wen.equals.a": 1}}, 'did you mean "when"?'),
    ({"if": {"equals.a": 1}}, '"then" is required'),
    ({"rename": {"fields": [{"from": "a"}]}}, '"to" is required'),
    ({"convert": {"fields": [{"from": "a", "type": "int"}]}}, 'unknown value "int"'),
    ({"truncate_fields": {"fields": ["a"]}}, "either max_bytes or max_characters"),
    ({"rate_limit": {"limit": "10"}}, "not a rate"),
    ({"redact": {"fields": ["a"]}}, "needs `patterns`"),
    ({"redact": {"presets": ["mail"]}}, 'did you mean "email"?'),
    ({"add_fields": {"fields": {"a": "%{b"}}}, "is not closed"),
    (cut("%{a}%{b}"), "nothing says where %{a} ends"),
    (cut("%{&a}"), "needs a %{*a}"),
])
def test_check_refuses(holdfast, item, words):
    assert words in refusal(holdfast, processors=[item])


def test_drop_fields_gives_up_below_a_very_long_name(holdfast):
    event = {"n" * 2000: {"a": 1}, "b": {"a": 2, "c": 3}}
    assert process(holdfast, [{"drop_fields": {"fields": ["/a$/"]}}], event) == [
        {"n" * 2000: {"a": 1}, "b": {"c": 3}, "tags": ["_regextimeout"]}]
