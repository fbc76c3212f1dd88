"""A setting does what was meant, or `check` refuses it with the remedy."""
import pytest

from harness.trying import process, refusal, try_lines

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
    ({"rewrite_tag": {"tag": "a.$TAG"}}, "%{@tag}"),
    ({"rewrite_tag": {"tag": "a.$2", "pattern": "(a)"}}, 'no group "2"'),
])
def test_refused_with_the_remedy(holdfast, processor, remedy):
    assert remedy in refusal(holdfast, processors=[processor])
