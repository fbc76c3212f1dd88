"""Lines whose shape would make a careless processor take quadratic time or memory."""
import json

import pytest

from harness.trying import configure, process

DECODE = {"decode_json_fields": {"fields": ["message"], "target": "", "overwrite_keys": True}}
NO_MESSAGE = {"drop_fields": {"fields": ["message"]}}


def test_of_a_repeated_key_the_last_is_merged(holdfast):
    line = "{" + ",".join(f'"a":{{"k{number}":1}}' for number in range(100_000)) + "}"
    own = {"add_fields": {"target": "a", "fields": {"own": 1}}}
    assert process(holdfast, [own, DECODE, NO_MESSAGE], line) == [{"a": {"own": 1, "k99999": 1}}]


@pytest.mark.parametrize("width", [0, 1000])
def test_a_repeated_key_leaves_no_copy_that_escapes_redact(holdfast, width):
    others = "".join(f'"k{number}":{number},' for number in range(width))
    line = '{"u":{"m":"a@x.example"},' + others + '"u":{"m":"b@x.example","m":"c@x.example"}}'
    configure(holdfast, parsers=[{"ndjson": {}}],
              processors=[{"redact": {"fields": ["u.m"], "presets": ["email"]}}])
    shown = holdfast.run("try", "-c", holdfast.config, stdin=line + "\n").stdout
    assert '"u":{"m":"[REDACTED]"}' in shown and others[:-1] in shown
    assert "x.example" not in shown


def test_two_wide_documents_are_merged(holdfast):
    outer = {f"k{number}": {"outer": number} for number in range(60_000)}
    inner = {f"k{number}": {"inner": number} for number in range(30_000, 90_000)}
    tags = [f"t{number}" for number in range(60_000)]
    line = json.dumps({**outer, "tags": tags[:30_000],
                       "message": json.dumps({**inner, "tags": tags[:1] + tags[30_000:]})})
    [event] = process(holdfast, [DECODE, DECODE, NO_MESSAGE], line)
    assert event.pop("tags") == tags
    assert event == {key: {**outer.get(key, {}), **inner.get(key, {})} for key in outer | inner}


def test_many_slow_matches_share_one_limit(holdfast):
    replace = {"replace": {"fields": [{"field": "message", "pattern": "a.*c|a"}]}}
    line = "a" * 500_000
    assert process(holdfast, [replace], line) == [{"message": line, "tags": ["_regextimeout"]}]


def test_kv_takes_a_bounded_number_of_pairs(holdfast):
    most, more = process(holdfast, [{"kv": {}}], "a=1 " * 10_000, "a=1 " * 10_001)
    assert most["kv"] == {"a": ["1"] * 10_000}
    assert more == {"message": "a=1 " * 10_001, "tags": ["_kv_failure"]}


def test_documents_inside_one_share_its_limit(holdfast):
    inner = json.dumps([0] * 100_000)
    decode = {"decode_json_fields": {"fields": ["message"], "target": "", "max_depth": 2}}
    [event] = process(holdfast, [decode, NO_MESSAGE], json.dumps(dict.fromkeys("abc", inner)))
    assert event == {"a": [0] * 100_000, "b": [0] * 100_000, "c": inner}


def test_large_containers_keep_their_neighbours(holdfast):
    record = {"a": 1, "b": [[2], list(range(5000)), {"c": [{"d": 3}] * 9000, "e": 4}], "f": {}}
    assert process(holdfast, [], record) == [record]


def test_only_so_many_dots_are_expanded(holdfast):
    decode = {"decode_json_fields": {"fields": ["message"], "target": "", "expand_keys": True}}
    [event] = process(holdfast, [decode], json.dumps({"list": [{"a.b": 1}] * 10_001}))
    assert event["list"] == [{"a": {"b": 1}}] * 10_000 + [{"a.b": 1}]


def test_many_conflicts_share_one_field(holdfast):
    record = {f"tags.{number}": number for number in range(50_000)}
    kept = process(holdfast, [], record)[0]["_conflicts"]
    others = json.loads(kept.pop("_others"))
    assert {name.replace("_", "."): int(text) for name, text in kept.items()} | others == record
    assert len(kept) == 32


def test_replacing_cannot_multiply_a_long_text(holdfast):
    line = "1" * 100_000
    replace = {"replace": {"fields": [{"field": "message", "pattern": "1", "replacement": "one"}]}}
    assert process(holdfast, [replace], "1", line) == [
        {"message": "one"}, {"message": line, "tags": ["_replace_failure"]}]
    [masked] = process(holdfast, [{"redact": {"patterns": ["1"]}}], line)
    assert "1" not in masked["message"] and len(masked["message"]) < 2.1 * len(line)
    assert masked["tags"] == ["_regextimeout"]


def test_edits_of_one_field_follow_one_another(holdfast):
    edits = [{"field": field, "pattern": pattern, "replacement": replacement}
             for field, pattern, replacement in (("a", "x", "y"), ("b", "x", "z"), ("a", "y", "12"),
                                                 ("a", "1", ""), ("b", "z", "w"))]
    assert process(holdfast, [{"replace": {"fields": edits}}], {"a": "xx", "b": "x"},
                   {"a": "x", "b": "xx"}) == [{"a": "22", "b": "w"}, {"a": "2", "b": "ww"}]
