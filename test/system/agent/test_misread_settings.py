"""A setting does what was meant, or `check` refuses it with the remedy."""
import pytest

from harness.holdfast import json_lines
from harness.trying import process, refusal, try_input, try_lines

PAIRS = {"path": "two t's", "b": "2"}


@pytest.mark.parametrize("field_split, value_split, line", [
    (r"\t", "=", "path=two t's\tb=2"), ("\t", "=", "path=two t's\tb=2"),
    (r"\|", r"\:", "path:two t's|b:2"), (r"\x01\u00a6", "=", "path=two t's\x01x¦b=2"),
    ("，；", "：", "path：two t's，！；b：2"), (["||"], ["=>"], "path=>two t's||a=1|c||b=>2"),
    ([" | "], "=", "path=two t's | b=2"), ([r"\r\n"], [": "], "path: \"two t's\"b: 2"),
    ("\\", "=", r"path=two t's\b=2"), (r"\s", "=", "path=\"two t's\"\tx b=2"),
    ("[ ]", "=", "[path=\"two t's\"] [b=2]")])
def test_kv_separators(holdfast, field_split, value_split, line):
    [event] = process(holdfast, [{"kv": {"field_split": field_split, "value_split": value_split}}],
                      line)
    assert event["kv"] == PAIRS


def test_other_delimiters_take_the_same_escapes(holdfast):
    csv = {"decode_csv_fields": {"fields": {"message": "row"}, "separator": r"\t"}}
    results = try_lines(holdfast, ["a\tt\x1e", "n\tb\x1e"], source={"line_delimiter": r"\x1e\n"},
                        processors=[csv])
    assert [result["event"]["row"] for result in results] == [["a", "t"], ["n", "b"]]


def replace(pattern, replacement):
    return {"replace": {"fields": [{"field": "a", "pattern": pattern, "replacement": replacement}]}}


@pytest.mark.parametrize("processor, remedy", [
    ({"kv": {"field_split": r"\s+"}}, "not a regular expression"),
    ({"kv": {"field_split": "[,;]"}}, "not a regular expression"),
    ({"kv": {"field_split": r"\d"}}, r"\d is not known"),
    ({"kv": {"field_split": "||"}}, "['||']"),
    ({"kv": {"value_split": "=>"}}, "['=>']"),
    ({"kv": {"value_split": r"\s"}}, "characters of their own"),
    ({"dissect": {"tokenizer": r"%{a}\t%{b}"}}, "double quotes"),
    (replace("(a)", r"\1"), "write $1"),
    (replace("(a)", "$1_x"), 'no group "1_x"'),
    (replace("(a)", "$2"), 'no group "2"'),
    (replace("\bword\b", ""), "single quotes"),
    ({"redact": {"patterns": ["%{IP}"]}}, "only grok"),
    ({"redact": {"patterns": [r"(pin) \d+"], "replacement": r"\1 ***"}}, "write $1"),
    ({"kv": {"field": "%{message}"}}, "plain name"),
    ({"drop_fields": {"fields": ["$.a.b"]}}, "plain name"),
    ({"rewrite_tag": {"tag": "a.$TAG"}}, "%{@tag}"),
    ({"rewrite_tag": {"tag": "a.$2", "pattern": "(a)"}}, 'no group "2"'),
])
def test_refused_with_the_remedy(holdfast, processor, remedy):
    assert remedy in refusal(holdfast, processors=[processor])


@pytest.mark.parametrize("source, remedy", [
    ({"tag": "kube.%{kubernetes.namespace}"}, "rewrite_tag"), ({"tag": "kube.*"}, "rewrite_tag"),
    ({"index": "app-%{+yyyy}"}, "output's `index`"), ({"pipeline": "%{a}"}, "output's `pipeline`"),
    ({"fields": {"a": ["%{host.name}"]}}, "add_fields"), ({"tags": ["%{a}"]}, "add_tags")])
def test_a_format_on_an_input_is_refused(holdfast, source, remedy):
    assert remedy in refusal(holdfast, source=source)


def test_an_escaped_format_on_an_input_is_text(holdfast):
    [result] = try_lines(holdfast, ["x"], source={"fields": {"a": r"\%{Host}i"}}, tags=[r"\%{"])
    assert (result["event"]["fields"], result["event"]["tags"]) == ({"a": "%{Host}i"}, ["%{"])


@pytest.mark.parametrize("source, text, expected", [
    ({"type": "forward"}, '\ufeff{"log":"a"}\r\n\nplain\n', [{"log": "a"}, {"message": "plain"}]),
    ({"type": "forward"}, '{\n "n": 1\n}\n', [{"n": 1}]),
    ({"type": "beats"}, '{"n":1}\n{"n":\n', [{"n": 1}, {"tags": ["_jsonparsefailure"]}]),
    ({"type": "http", "target": "json"}, '[{"n":1},{"n":2}]', [{"json": {"n": n}} for n in (1, 2)]),
    ({"type": "relp"}, "<13>Dec 27 09:10:11 box app: hi\r\n\n", [{"message": "hi"}])])
def test_try_reads_what_a_listener_would(holdfast, source, text, expected):
    events = [result["event"] for result in json_lines(try_input(holdfast, source, text).stdout)]
    assert len(events) == len(expected)
    assert all(event.items() >= part.items() for event, part in zip(events, expected))


def test_try_reads_whole_forward_messages(holdfast):
    text = '["a.b",1700000000,{"n":1}]\n["c",[[1700000001,{"n":2}],[1700000002,{"n":3}]]]\n["d",'
    shown = try_input(holdfast, {"type": "forward"}, text, expect=1)
    assert [(result["tag"], result["event"]["@timestamp"][17:19], result["event"]["n"])
            for result in json_lines(shown.stdout)] == [("a.b", "20", 1), ("c", "21", 2),
                                                        ("c", "22", 3)]
    assert "not whole" in shown.stderr
