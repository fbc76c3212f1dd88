"""Text is matched, changed, masked and measured in characters."""
import json

import pytest

from harness.holdfast import json_lines
from harness.trying import configure, process, try_lines

MASK = "[REDACTED]"


def events(holdfast, data, **sections):
    configure(holdfast, **sections)
    shown = holdfast.run("try", "-c", holdfast.config, "--json", stdin=data).stdout
    return [result["event"] for result in json_lines(shown)]


def replace(pattern, replacement="_"):
    return {"replace": {"fields": [{"field": "message", "pattern": pattern,
                                    "replacement": replacement}]}}


@pytest.mark.parametrize("pattern, dropped, kept", [
    ("(?i)σφάλμα", "ΣΦΆΛΜΑ 1", "σφάλμ"), ("^[警告]", "告 a", "语 a"), ("^.{3}$", "äöü", "äa"),
    (r"^\p{Lu}", "Élan", "élan"), ("^é?x", "x", "ex"), (r"\berror\b", "发生error了", "errors")])
@pytest.mark.parametrize("padding", ["", "\n" + "z" * 3000])
def test_line_filters_match_characters(holdfast, pattern, dropped, kept, padding):
    source = {"exclude_lines": ["(?m)" + pattern], "line_delimiter": "|"}
    found = events(holdfast, f"{dropped}{padding}|{kept}{padding}|", source=source)
    assert [event["message"] for event in found] == [kept + padding]


@pytest.mark.parametrize("processor, line, expected", [
    (replace("[äöü]"), "grüße café".encode(), "gr_ße café"),
    (replace("[äöü]"), b"\xff gr\xc3\xbc\xc3 \xc3\xb6", "\ufffd gr_\ufffd _"),
    (replace("", "-"), b"\xc3\xa4\xffb", "-ä-\ufffd-b-"),
    (replace("[[:^ascii:]]"), b"a\xe4\xc3\xa4b", "a__b"),
    ({"grok": {"patterns": "^%{WORD} %{GREEDYDATA:message}"}}, b"j\xfcrgen caf\xe9 ouvert",
     "caf\ufffd ouvert"),
    ({"grok": {"patterns": "^%{USER:message} "}}, "张三-jü x".encode(), "张三-jü"),
    ({"grok": {"patterns": r"(*UCP)(?<message:lowercase>\w+)"}}, "GRÖSSE 1".encode(), "grösse"),
    ({"redact": {"patterns": [r"pin \S+"]}}, b"pin 12\xff34 ok", MASK + " ok"),
    ({"redact": {"presets": ["email"]}}, b"j\xfcrgen@b\xfccher.example ok", MASK + " ok"),
    ({"uppercase": {"values": ["message"]}}, "Größe ς ɐ ".encode() + b"\xe4", "GRÖßE Σ Ɐ \ufffd"),
    ({"lowercase": {"values": ["message"]}}, "ÉCOLE ОШИБКА İ".encode(), "école ошибка i"),
])
def test_processors_keep_characters_whole_and_pass_over_stray_bytes(holdfast, processor, line,
                                                                    expected):
    [event] = events(holdfast, line + b"\n", processors=[processor])
    assert (event["message"], event.get("tags")) == (expected, None)


def test_a_width_that_ends_inside_a_character_does_not_fit(holdfast):
    dissect = {"dissect": {"tokenizer": "%{a#2}%{b}"}}
    whole, cut = process(holdfast, [dissect], "äb", "aäb")
    assert whole["dissect"] == {"a": "ä", "b": "b"}
    assert cut["tags"] == ["_dissectfailure"]


def test_dissect_trims_whole_characters(holdfast):
    dissect = {"dissect": {"tokenizer": "%{a}", "trim_values": "all", "trim_chars": r"「」\t"}}
    assert process(holdfast, [dissect], "\t「」あtč」")[0]["dissect"] == {"a": "あtč"}


def test_tags_are_matched_in_characters(holdfast):
    [result] = try_lines(holdfast, ["x"], "--tag", "größe.警告",
                         routes=[{"match": "größe.{警告,ä}", "to": ["out"]}])
    assert result["outputs"] == ["out"]


@pytest.mark.parametrize("settings, cases", [
    ({"presets": ["email"]}, {
        "von jürgen.müller@beispiel.example an": "von * an", "<josé@bücher.example>": "<*>",
        "иван@пример.рф, δοκιμή@παράδειγμα.δοκιμή": "*, *", "ju\u0308rgen@x.example": "*",
        "用户zhang@example.com登录失败": "用户*登录失败", "a@b.example，张三@例子.中国。": "*，*。",
        "to='o'brien@x.example'": "to='*'", "?to=j%C3%BC%40x.example&a=1": "?to=*&a=1",
        json.dumps("jürgen@bücher.example"): '"*"', "«a＠x.example»": "«*»", "a @ b.c": "a @ b.c"}),
    ({"keys": ["password", "密码", "пароль", "pin"]}, {
        "密码：xyz": "密码：*", "password：abc x": "password：* x", "用户1密码＝\u3000xyz": "用户1密码＝\u3000*",
        "ПАРОЛЬ: «два слова» ok": "ПАРОЛЬ: «*» ok", "“password”：“a b”": "“password”：“*”",
        "password\u00a0: a": "password\u00a0: *",
        "dbPassword=a spin=1 SPIN=2": "dbPassword=* spin=1 SPIN=2",
        json.dumps({"密码": "a b"}): json.dumps({"密码": "*"}), "password => a": "password => *"}),
    ({"presets": ["credit_card", "ipv4", "aws_access_key"]}, {
        "卡号4111\u00a01111\u00a01111\u00a01111已用": "卡号*已用", "来自192.0.2.1的": "来自*的",
        "键AKIAABCDEFGHIJKLMNOP和": "键*和"}),
])
def test_redact_in_any_script(holdfast, settings, cases):
    found = process(holdfast, [{"redact": {**settings, "replacement": "*"}}], *cases)
    assert found == [{"message": masked} for masked in cases.values()]


@pytest.mark.parametrize("settings, cases", [
    ({"keys": ["password", "pin", "api_key"]}, {
        '{"password": ["a", {"b": "]"}], "n": 1}': '{"password": *, "n": 1}',
        "{'pin': 1234, 'n': 1}": "{'pin': *, 'n': 1}", "password=[a b]c d": "password=* d",
        'password={"a": "cut': "password=*", "password=b'a b' c": "password=b'*' c",
        r"password='a\'b''c' d": "password='*' d", "[password] => a b": "[password] => * b",
        '["pin"]=> string(1) "a"': '["pin"]=> string(1) "*"', "pin := `a b`": "pin := `*`",
        "<pin>a b</pin> </c>": "<pin>*</pin> </c>",
        r"{\x22pin\x22:\x22a b\x22}": r"{\x22pin\x22:\x22*\x22}",
        "u=a%26pin%3D1&n=1": "u=a%26pin%3D*&n=1", r'"a\npin=1 b"': r'"a\npin=* b"',
        "\x1b[36mpin\x1b[0m=1 a": "\x1b[36mpin\x1b[0m=* a", "PGPASSWORD=a b": "PGPASSWORD=* b",
        "X-Api-Key: a apiKey=b": "X-Api-Key: * apiKey=*"}),
    ({"presets": ["credit_card", "aws_access_key", "jwt", "authorization", "url_password"]}, {
        r"a\n4111111111111111\tAKIAABCDEFGHIJKLMNOP\neyJa.b.c\nBearer abcdefgh":
        r"a\n*\t*\n*\nBearer *", r"redis:\/\/a:b@db": r"redis:\/\/a:*@db"}),
])
def test_redact_in_text_that_programs_have_quoted(holdfast, settings, cases):
    found = process(holdfast, [{"redact": {**settings, "replacement": "*"}}], *cases)
    assert found == [{"message": masked} for masked in cases.values()]


def test_redact_knows_the_names_of_fields_in_any_script(holdfast):
    record = {"ПАРОЛЬ": 1, "user1密码": "x", "apiToken": "y", "tokens": 2}
    assert process(holdfast, [{"redact": {"keys": ["пароль", "密码", "token"]}}], record) == [
        {**dict.fromkeys(record, MASK), "tokens": 2}]


@pytest.mark.parametrize("run", ["a", "ü", "警", "a警", "a'", "a@", "\\", "\\u00", "密码%22"])
def test_redact_passes_a_long_run_without_giving_up(holdfast, run):
    line = run * 200_000
    redact = {"redact": {"presets": ["email"], "keys": ["密码"]}}
    assert process(holdfast, [redact], line) == [{"message": line}]


@pytest.mark.parametrize("encoding, good, bad", [
    ("plain", "größe 警告".encode(), ["größe".encode("cp1252"), "警告".encode("gbk")]),
    ("gbk", "警告".encode("gbk"), [b"a\xff", b"\x81 b"])])
def test_each_file_in_another_encoding_is_named_once(holdfast, encoding, good, bad):
    (holdfast.folder / "good.log").write_bytes((good + b"\n") * 50_000 + good * 1000 + b"\n")
    (holdfast.folder / "late.log").write_bytes(b"ascii\n" * 100_000 + (bad[0] + b"\n") * 50_000)
    (holdfast.folder / "last.log").write_bytes(bad[1])
    holdfast.configure(outputs=[{"type": "console"}], inputs=[{
        "type": "filestream", "paths": [holdfast.folder / "*.log"], "encoding": encoding,
        "message_max_bytes": 1001}])
    said = [line for line in holdfast.once().stderr.splitlines() if "`encoding`" in line]
    assert len(said) == 2 and "late.log" in "".join(said) and "last.log" in "".join(said)


def test_a_stream_in_another_encoding_is_named_by_its_tag(holdfast):
    configure(holdfast)
    shown = holdfast.run("try", "-c", holdfast.config, stdin=b"gr\xf6\xdfe\n\xe4\n")
    assert shown.stderr.count("tagged in has bytes that are not UTF-8") == 1


def test_tables_align_wide_and_combining_characters(holdfast):
    widths = {"警告警告警告": 12, "cafe\u0301": 4, "plain": 5}
    holdfast.configure(inputs=[{"type": "stdin"}],
                       outputs=[{"type": "console", "id": name} for name in widths])
    holdfast.run("run", "-c", holdfast.config, "--once", stdin="x\n")
    rows = holdfast.run("status", "-c", holdfast.config, expect=None).stdout.splitlines()
    ends = [len(row) - len(name) + width
            for name, width in widths.items() for row in rows if name in row]
    assert len(ends) == 3 and len(set(ends)) == 1, rows
